package supervisor

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
)

// A Trace is what a server wanted during one inspection, and was refused.
type Trace struct {
	Files []sandbox.Denial `json:"files"`
	Hosts []Block          `json:"hosts"`
	// Commands are those that it did not find, each by its path on the user's PATH.
	Commands []string `json:"commands"`
	// AddOns are the packages whose native add-on it looked for, and which are not built.
	AddOns []string `json:"add_ons"`
	// Unneeded says why a host is left out of Grant: one of the Host constants.
	Unneeded map[string]string `json:"unneeded_hosts,omitempty"`
	// Grant is the command that would allow all of it that can be proposed.
	Grant string `json:"grant,omitempty"`

	env []string // the variables that go with the files
}

// Why a [Trace] proposes no grant for a host.
const (
	HostTelemetry = "telemetry"
	HostStored    = "stored" // a proposed folder holds what it would download there
)

// trace sums up a copy that ran with [sandbox.Plan.Trace], and has ended.
// Writes is set if the tool that was called says that it changes things.
func (l *launch) trace(srv *process, writes bool) *Trace {
	t := &Trace{
		Files: append([]sandbox.Denial{}, srv.Sandbox.Denials()...), Hosts: blocksOf(l.spec, l.watch.blocksSince(time.Time{})),
		Commands: []string{}, AddOns: []string{}, Unneeded: map[string]string{},
	}
	var found sandbox.Traced
	if l.plan.Image == nil { // whose paths are not the user's, so that only its hosts are traced
		found = srv.Sandbox.Traced()
		l.traceCommands(t, found)
		l.traceLanguages(t, found)
	}
	for _, name := range l.unbuilt() {
		if slices.ContainsFunc(found.AddOns, func(path string) bool { return strings.Contains(path, "/node_modules/"+name+"/") }) {
			t.AddOns = append(t.AddOns, name)
		}
	}
	for _, host := range t.Hosts {
		if name, _, _ := strings.Cut(host.Host, ":"); isTelemetry(name) {
			t.Unneeded[host.Host] = HostTelemetry
		}
	}
	// Such a tool gives up when it finds no project, before it has tried to write.
	if writes && found.Project != "" && slices.ContainsFunc(t.Files, func(d sandbox.Denial) bool { return d.Grant == found.Project }) &&
		!slices.ContainsFunc(t.Files, func(d sandbox.Denial) bool { return d.Grant == found.Project && d.Write }) {
		t.Files = append(t.Files, sandbox.Denial{Path: found.Project, Write: true, Grant: found.Project})
	}
	for i, file := range t.Files {
		if file.Write && l.spec.Bars("write", file.Grant) || l.spec.Bars("read", file.Grant) {
			t.Files[i].Grant = ""
		}
	}
	if flags := l.proposal(t); len(flags) > 0 {
		t.Grant = "stockade grant " + l.name + " " + strings.Join(flags, " ")
	}
	return t
}

// proposal returns the flags that grant what a trace found.
func (l *launch) proposal(t *Trace) (flags []string) {
	for _, file := range t.Files {
		covered := slices.ContainsFunc(t.Files, func(other sandbox.Denial) bool {
			wider := other.Grant != file.Grant && other.Write == file.Write || other.Write && !file.Write
			return wider && files.Within(file.Grant, other.Grant)
		})
		switch {
		case file.Grant == "" || covered:
		case file.Write:
			flags = append(flags, "--write "+CommandLine(file.Grant))
		default:
			flags = append(flags, "--read "+CommandLine(file.Grant))
		}
	}
	for _, host := range t.Hosts {
		if host.Grant != "" && t.Unneeded[host.Host] == "" {
			flags = append(flags, "--net "+CommandLine(host.Net))
		}
	}
	for _, pair := range t.env {
		if !l.spec.Bars("env", pair) {
			flags = append(flags, "--env "+CommandLine(pair))
		}
	}
	if len(t.AddOns) > 0 && !l.spec.Bars("install-scripts", "true") {
		flags = append(flags, "--install-scripts")
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}

// saysItWrites reports whether the tool of a call is marked as not read-only.
func saysItWrites(call *interpose.Call, offers []interpose.Offer) bool {
	return call != nil && slices.ContainsFunc(offers, func(o interpose.Offer) bool {
		var tool struct{ Annotations struct{ ReadOnlyHint *bool } }
		return o.Kind == interpose.KindTool && (o.Name == call.Tool || o.Public == call.Tool) &&
			json.Unmarshal(o.Body, &tool) == nil && tool.Annotations.ReadOnlyHint != nil && !*tool.Annotations.ReadOnlyHint
	})
}

// traceCommands adds the commands that the user has and the server did not find,
// with their files and a PATH that finds them.
func (l *launch) traceCommands(t *Trace, found sandbox.Traced) {
	have := l.serversPath()
	var more []string
	for _, name := range found.Missed {
		p, err := l.usersCommand(name)
		if err != nil || slices.Contains(found.Ran, name) {
			continue
		}
		denial, denied := found.Reading(p.Argv[0])
		dirs := slices.DeleteFunc(p.Path, func(dir string) bool {
			return slices.Contains(have, dir) || dir != filepath.Dir(p.Argv[0]) && files.Within(dir, "/usr")
		})
		if len(dirs) == 0 {
			continue // its PATH leads there, so a refused file tells the rest
		}
		t.Commands = append(t.Commands, p.Argv[0])
		if denied {
			t.Files = append(t.Files, denial)
		}
		if denied && denial.Grant != "" && !files.Within(p.Argv[0], denial.Grant) { // a link into its toolchain
			t.Files = append(t.Files, sandbox.Denial{Path: p.Argv[0], Grant: p.Argv[0]})
		}
		for _, dir := range dirs {
			if !slices.Contains(more, dir) && (!denied || denial.Grant != "") {
				more = append(more, dir)
			}
		}
	}
	if more != nil {
		// The program's own folders are put before it at each start.
		t.env = append(t.env, "PATH="+strings.Join(append(more, have[len(l.target.Program.Path):]...), ":"))
	}
}

// traceLanguages adds the stores of each toolchain that the server reached for.
// It would ask for them only once it had the toolchain, in a second round.
func (l *launch) traceLanguages(t *Trace, found sandbox.Traced) {
	wanted := slices.Clone(t.Commands)
	for _, file := range t.Files {
		if filepath.Base(filepath.Dir(file.Path)) == "bin" {
			wanted = append(wanted, file.Path)
		}
	}
	for _, language := range profiles.Languages() {
		isOurs := func(command string) bool { return slices.Contains(language.Commands, filepath.Base(command)) }
		stores := language.StoresOf(profiles.Launch{Environ: l.Environ, Home: l.store.account.Home, Dir: l.Dir})
		// One that ran may have stopped for want of the project, before it came to its stores.
		stopped := len(t.Files) > 0 || slices.ContainsFunc(t.Hosts, func(b Block) bool { return slices.Contains(language.Hosts, b.Host) })
		if !slices.ContainsFunc(wanted, isOurs) && (!stopped || !slices.ContainsFunc(found.Ran, isOurs)) {
			continue
		}
		for _, store := range stores {
			if name, _, _ := strings.Cut(store.Variable, "="); name != "" && l.spec.Granted[name] == "" {
				t.env = append(t.env, store.Variable)
			}
			if denial, denied := found.Reading(store.Path); denied && denial.Grant != "" {
				t.Files = append(slices.DeleteFunc(t.Files, func(d sandbox.Denial) bool { return d == denial }), denial)
				for _, host := range t.Hosts {
					if slices.Contains(language.Hosts, host.Host) {
						t.Unneeded[host.Host] = HostStored
					}
				}
			}
		}
	}
}
