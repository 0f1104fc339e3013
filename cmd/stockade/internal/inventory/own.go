package inventory

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"github.com/landlock-lsm/go-landlock/landlock/syscall"

	"stockade/cmd/stockade/internal/hostconfig"
	"stockade/cmd/stockade/internal/report"
	"stockade/cmd/stockade/internal/wrapping"
	"stockade/profiles"
	"stockade/supervisor"
)

// A Reader has what package main knows.
type Reader struct {
	Stockade string // its version
	Machine  func(*supervisor.Store) wrapping.Machine
	// Parse reads the arguments of a wrapped entry, after "run".
	Parse func(args []string) (flags map[string][]string, command []string, err error)
	Warn  func(string)
}

var landlockABI = syscall.LandlockGetABIVersion

// Own lists the servers of this process's account, whose home is the account's own if empty.
// From then on, on a kernel with Landlock, the process can neither write nor run a file.
func (r Reader) Own(ctx context.Context, home string) (*Inventory, error) {
	if err := landlock.V3.BestEffort().RestrictPaths(landlock.PathAccess(unix.LANDLOCK_ACCESS_FS_READ_FILE|unix.LANDLOCK_ACCESS_FS_READ_DIR, "/")); err != nil {
		return nil, err
	}
	store, err := supervisor.OpenToRead(home)
	if err != nil {
		return nil, err
	}
	inv, err := r.begin(ctx)
	if err != nil {
		return nil, err
	}
	own := Account{Name: store.User(), UID: os.Getuid(), Home: store.Home()}
	if _, err := os.Stat(store.Home() + "/."); err != nil { // locked or not mounted, it would pass for empty
		own.Holdings = Holdings{[]Server{}, []wrapping.Fault{{File: store.Home(), Error: "its home cannot be entered: " + errors.Unwrap(err).Error()}}}
	} else {
		own.Holdings = r.read(ctx, store, false)
	}
	inv.Accounts = []Account{own}
	return inv, nil
}

// read lists either the administrator's entries, or what is the account's.
func (r Reader) read(ctx context.Context, store *supervisor.Store, system bool) Holdings {
	survey := r.Machine(store).Known()
	h := Holdings{Servers: []Server{}, Unreadable: []wrapping.Fault{}}
	for _, fault := range survey.Faults {
		if system || !slices.Contains(hostconfig.SystemFiles(), fault.File) {
			h.Unreadable = append(h.Unreadable, fault)
		}
	}
	fail := func(err error) {
		if err != nil && !supervisor.Forbidden(err) && !slices.Contains(h.Unreadable, wrapping.Fault{File: store.State(), Error: err.Error()}) {
			h.Unreadable = append(h.Unreadable, wrapping.Fault{File: store.State(), Error: err.Error()})
		}
	}
	names, err := store.Names()
	fail(err)
	listed := map[string]bool{}
	for _, e := range survey.Servers {
		s, command := r.ofEntry(store, e)
		if e.Wrapped() {
			d := report.Input{Store: store, Parse: r.Parse}.Dossier(ctx, e, names)
			fail(d.Err)
			s.learn(d)
		} else if slices.Contains(names, e.Name) { // unwrapped since, it keeps its past and none of its grants
			s.learn(store.Dossier(ctx, e.Name, nil))
			s.Grants, s.Refused = nil, ""
		}
		if s.Program == "" && len(command) > 0 {
			s.Program = withoutSecrets(nameOfMissing(command))
		}
		if system || !slices.Contains(hostconfig.SystemFiles(), e.File) || !s.LastStart.IsZero() {
			h.Servers, listed[s.Name] = append(h.Servers, s), true
		}
	}
	for _, name := range names {
		if listed[name] {
			continue
		}
		d := store.Dossier(ctx, name, nil)
		if fail(d.Err); !d.LastStart.IsZero() {
			s := Server{Status: wrapping.Protected}
			if d.Effective.Backend == profiles.BackendNone {
				s.Status = wrapping.FilterOnly
			}
			s.learn(d)
			h.Servers = append(h.Servers, s)
		}
	}
	return h
}

// ofEntry fills in what a config alone says. It also returns the server's own command.
func (r Reader) ofEntry(store *supervisor.Store, e *wrapping.Server) (Server, []string) {
	s := Server{Entry: e.Key, Host: e.Host, File: e.File, Project: e.Project, Plugin: e.Plugin, Disabled: e.Disabled, Status: e.Status}
	opts := supervisor.Options{Command: slices.Clone(e.Entry.Argv), Dir: cmp.Or(e.Project, store.Home())}
	if e.Entry.Kind == hostconfig.Remote {
		opts.Command = supervisor.RemoteCommand(e.Entry.URL)
	} else if e.Wrapped() {
		s.Binary, opts.Flags.Source = e.Entry.Expand(opts.Command[0]), supervisor.FromFlags
		opts.Flags.Set, opts.Command, _ = r.Parse(opts.Command[2:]) // its dossier has the error
	}
	if len(opts.Command) == 0 {
		return s, nil
	} else if !supervisor.IsRemote(opts.Command) { // a variable in a URL may be a key, and so is not filled in
		opts.Environ = os.Environ()
		for i, word := range opts.Command {
			opts.Command[i] = e.Entry.Expand(word)
		}
	}
	f := store.Forecast(opts)
	s.Program, s.Asks = withoutSecrets(f.Program), f.Packages
	if e.Wrapped() {
		s.Grants, s.Refused = grantsOf(f.Settings), text(f.Refused)
	}
	return s, opts.Command
}

// learn adds what the store knows. Once it has started, that is more than its line can tell.
func (s *Server) learn(d supervisor.Dossier) {
	if supervisor.Forbidden(d.Err) { // such as a floor that root can read, and users cannot
		s.Refused = text(d.Err)
	}
	if s.Name = d.Name; d.LastStart.IsZero() {
		return
	}
	s.Program, s.Grants, s.Refused = cmp.Or(s.Program, withoutSecrets(d.Program)), grantsOf(d.Settings), cmp.Or(text(d.Refused), s.Refused)
	s.LastStart, s.Running = d.LastStart, d.Awake
	if p := d.Package; p != nil {
		s.Package, s.Version, s.Digest = profiles.PackageKey(p.Name), p.Version, p.Digest
	}
	for _, dependency := range d.Dependencies {
		s.Dependencies = append(s.Dependencies, strings.TrimSuffix(profiles.PackageKey(dependency.Name)+"@"+dependency.Version, "@"))
	}
}

// grantsOf keeps the settings that say what a server can reach. Those have variables by name only.
func grantsOf(settings supervisor.Settings) map[string][]string {
	grants := map[string][]string{}
	for _, key := range []string{"read", "write", "net", "publish", "env", "secret", "allow_request"} {
		for _, v := range settings[key] {
			grants[key] = append(grants[key], v.Text)
		}
	}
	return grants
}

// nameOfMissing names a program that is not on our PATH: by its first word, since the
// command may be a whole line with a secret in it, and by the first file that it is given.
func nameOfMissing(command []string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(command[0]), " ")
	name, _, _ = strings.Cut(name, "=")
	for _, arg := range command[1:] {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() && filepath.IsAbs(arg) {
			return name + " " + arg
		}
	}
	return name
}

// withoutSecrets cuts each URL in a program's identity at its query, or at a variable's default, and masks what else looks like a secret.
func withoutSecrets(program string) string {
	words := strings.Split(program, " ")
	for i, word := range words {
		if strings.Contains(word, "://") {
			word, _, _ = strings.Cut(word, "?")
			words[i], _, _ = strings.Cut(word, ":-")
		}
	}
	return strings.Join(profiles.Mask(words), " ")
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
