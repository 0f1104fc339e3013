package supervisor

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/spec"
)

// traceCommands adds the commands that the user has and the server did not find,
// with their files and a PATH that finds them.
func (l *launch) traceCommands(t *Trace, found sandbox.Traced) {
	have := filepath.SplitList(spec.VariablesOf(l.plan.Env)["PATH"])
	var more []string
	for _, name := range found.Missed {
		req := l.target.Request
		req.Argv = []string{name}
		p, err := program.Resolve(req)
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
