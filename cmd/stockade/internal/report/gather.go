package report

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

type builder struct {
	Input
	*Report
	servers []*server
	history map[string]*history // by server name
	paths   []*Path             // the candidates
}

// gather finds the servers: those of the configs, and then those that only the store knows.
func (b *builder) gather(ctx context.Context) {
	names, err := b.Store.Names()
	if err != nil {
		b.unreadable("", "ledger", err)
	}
	b.Sources.Configs, b.Sources.Floor = []string{}, supervisor.FloorMode()
	taken := map[string]bool{}
	for _, e := range b.Survey.Servers {
		if !slices.Contains(b.Sources.Configs, e.File) {
			b.Sources.Configs = append(b.Sources.Configs, e.File)
		}
		if !e.Disabled {
			s := b.configured(ctx, e, names)
			b.admit(s)
			if s.known != nil {
				taken[s.Name] = true
			}
		}
		taken[e.Name] = true // switched off or unwrapped since, it has no other life
	}
	for _, name := range names {
		if !taken[name] {
			d := b.Store.Dossier(ctx, name, nil)
			if d.Hosted || d.Err != nil { // or no model has ever seen it
				b.admit(&server{Server: Server{Name: name, Context: d.Effective.Scope, Status: wrapping.Protected}, known: &d})
			}
		}
	}
	// Two hosts may have an entry of one name, and a qualified name must mean one tool.
	used := map[string]bool{}
	for _, s := range b.servers {
		used[s.Name] = used[s.Name] || s.known != nil
	}
	for _, s := range b.servers {
		if s.known == nil && used[s.Name] {
			s.Name = s.Context + "/" + s.Name
		}
		used[s.Name] = true
	}
}

func (b *builder) configured(ctx context.Context, e *wrapping.Server, names []string) *server {
	s := &server{Server: Server{Name: e.Key, File: e.File, Context: e.HostScope(), Status: e.Status}, entry: e}
	if !e.Wrapped() {
		s.Program = programOf(e.Entry.Argv)
		return s
	}
	flags, command, err := b.Parse(e.Entry.Argv[2:])
	for _, paths := range [][]string{flags["read"], flags["write"]} {
		for i, path := range paths { // or ${userHome} would not be seen for what it is
			if expanded := e.Entry.Expand(path); !strings.Contains(expanded, hostconfig.Unknown) {
				paths[i] = expanded
			}
		}
	}
	name := e.Name
	for i := 0; name == "" && i < len(names); i++ { // it goes by the name of its program
		if slices.Equal(b.Store.Dossier(ctx, names[i], nil).Command, supervisor.MaskCommand(command)) {
			name = names[i]
		}
	}
	if !profiles.ValidName(name) {
		name = wrapping.NameOf(e.Key)
	}
	d := b.Store.Dossier(ctx, name, flags)
	s.Name, s.known, s.remote, d.Err = name, &d, supervisor.IsRemote(command), cmp.Or(err, d.Err)
	return s
}

// programOf leaves out the arguments, which may hold secrets, but for a launcher's package.
func programOf(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	program, _, _ := strings.Cut(argv[0], " ")
	program, _, _ = strings.Cut(program, "=")
	rest := slices.DeleteFunc(profiles.Mask(argv[1:]), func(arg string) bool { return arg == "-y" || arg == "--yes" })
	if launcher := filepath.Base(program); (launcher == "npx" || launcher == "uvx") && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") && !strings.Contains(rest[0], ":") {
		return launcher + " " + rest[0]
	}
	return program
}

// admit works out a server's tools and risks.
func (b *builder) admit(s *server) {
	b.servers = append(b.servers, s)
	d := s.known
	if d == nil {
		// Nothing limits a local one, and a remote one is somebody else's machine.
		s.Labels, s.Assumed = []interpose.Label{interpose.Untrusted, interpose.Sensitive, interpose.Consequential}, true
		if s.entry.Entry.Kind == hostconfig.Remote {
			s.Labels = []interpose.Label{interpose.Untrusted, interpose.Consequential}
		}
		return
	}
	if d.Err != nil {
		b.unreadable(s.Name, "settings", d.Err)
	}
	s.remote = s.remote || d.Sandbox != nil && d.Sandbox.Backend == supervisor.RemoteBackend
	if s.Status != wrapping.Moved && !s.remote && d.Effective.Backend == profiles.BackendNone { // from a settings file, perhaps
		s.Status = wrapping.FilterOnly
	}
	s.Program, s.tools, s.Labels = d.Program, routesOf(d), []interpose.Label{}
	if !d.Enrolled {
		s.Labels, s.Assumed = interpose.Labels(d.Effective, ""), true
		if s.remote && d.LastStart.IsZero() { // its settings do not know yet what it is
			s.Labels = []interpose.Label{interpose.Untrusted, interpose.Consequential}
		}
	}
	for _, label := range []interpose.Label{interpose.Untrusted, interpose.Sensitive, interpose.Consequential} {
		if !s.has(label) && len(s.carrying(label)) > 0 {
			s.Labels = append(s.Labels, label)
		}
	}
}

// filtered returns the servers whose messages pass the filter, each name once.
func (b *builder) filtered() (some []*server) {
	seen := map[string]bool{}
	for _, s := range b.servers {
		if s.known != nil && !seen[s.Name] {
			some, seen[s.Name] = append(some, s), true
		}
	}
	return some
}

func (b *builder) names(keep func(*server) bool) []string {
	names := []string{}
	for _, s := range b.servers {
		if keep(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

// blindSpot says whom a section that rests on the filter cannot speak for.
func (b *builder) blindSpot() Text {
	if names := b.names(func(s *server) bool { return s.known == nil }); len(names) > 0 {
		return say(" It says nothing of %s, whose messages stockade does not see.", names)
	}
	return ""
}

func (b *builder) unreadable(server, source string, err error) {
	title := Text("Settings, policy or ledger could not be read, so this report is incomplete")
	if server != "" {
		title += say(" for %s", server)
	}
	b.Trust.add(Finding{ID: "state_unreadable", Severity: Medium, Server: server, Title: title,
		Evidence: from(source, "%s", err),
		Fix:      &Fix{"Run `stockade doctor`, and correct what it names.", byUser, "This finding is gone from the next report."}})
}

// Dossier returns what the store knows of a wrapped entry. names lists all of the store's servers.
func (in Input) Dossier(ctx context.Context, e *wrapping.Server, names []string) supervisor.Dossier {
	return *(&builder{Input: in}).configured(ctx, e, names).known
}
