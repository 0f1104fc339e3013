package spec

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/program"
)

// absolute resolves granted paths as a shell would. A relative one stands for a
// project, so where the working folder makes it HOME or above, it is dropped.
func (r *resolver) absolute(paths []string) (kept []string) {
	for _, spelled := range paths {
		path := files.Abs(spelled, r.Account.Home, r.facts.Dir)
		if filepath.IsAbs(spelled) || spelled[0] == '~' || !files.Within(files.Real(r.Account.Home), files.Real(path)) {
			kept = append(kept, path)
			continue
		}
		r.Warnings = append(r.Warnings, sandbox.Alert{Kind: sandbox.AlertGrantSkipped, Path: path, Message: fmt.Sprintf(
			"%q grants nothing, as here it would be %q, which is HOME or above: start the server in a project, or grant a folder by its name", spelled, path)})
	}
	return kept
}

// plan turns the program and its settings into what the sandbox shows.
func (r *resolver) plan() error {
	t, a := r.facts.Target, r.Account
	if t == nil || t.Facts.Unread || r.Err != nil || r.Refusal() != nil {
		return nil
	}
	if t.Remote != nil {
		return r.planRemote()
	}
	writable := r.writable()
	plan := &sandbox.Plan{
		Backend:    string(r.Settings.Backend),
		Path:       t.Program.Argv[0],
		Args:       t.Program.Argv,
		Env:        r.environment().List(),
		Dir:        t.Dir(),
		Read:       r.Read,
		Write:      r.Write,
		Home:       a.Home,
		RuntimeDir: a.Sandboxes(),
		Limits:     Limits(r.Settings),
		Packages:   a.Cache,
		HistoryDir: a.History(),
		Net:        r.Settings.Net,
		Publish:    r.Settings.Publish,
	}
	if r.Settings.Backend != profiles.BackendNone {
		if r.Settings.Home == profiles.HomeKeep && !r.facts.Changed {
			plan.PrivateHome = a.PrivateHome(r.Name)
		}
		plan.Own, r.identity = a.Own(writable), sync.OnceValue(r.gitIdentity)
		if err := r.showProgram(plan, writable); err != nil {
			return err
		}
	}
	r.narrow(plan)
	r.Plan = plan
	return nil
}

// writable returns the real paths of the writable grants.
func (r *resolver) writable() (paths []string) {
	for _, path := range r.Write {
		paths = append(paths, files.Real(path))
	}
	return paths
}

func (r *resolver) showProgram(plan *sandbox.Plan, writable []string) error {
	hostile, err := sandbox.Writable(plan.HistoryDir)
	if err != nil {
		return err
	}
	hostile = append(hostile, writable...)
	if err := r.checkPlanted(hostile); err != nil {
		return err
	}
	t := r.facts.Target
	if t.Process != nil {
		return r.showImage(plan, hostile)
	}
	if t.Tree != nil { // its links and shebangs are the server's own work
		hostile = append(hostile, t.Tree.Files)
	}
	view, err := t.Program.View(program.Grants{Visible: slices.Concat(plan.Read, plan.Write), Hostile: hostile})
	plan.Program, plan.Named = view.Reads, view.Arguments
	for _, link := range view.Links {
		plan.Links = append(plan.Links, sandbox.Link(link))
	}
	return err
}

// checkPlanted refuses a start in which a server may have chosen the grants, or who gets them.
func (r *resolver) checkPlanted(hostile []string) error {
	if file := r.Profile.Source; filepath.IsAbs(file) && program.Writable(file, r.Account.Home, hostile) {
		return fmt.Errorf("a server could rewrite the profile %q, and so grant itself anything: read it, and move it to %s", file, r.Account.Config)
	}
	// What is installed wins over a locked package, and would get the variables and grants on its line.
	if t := r.facts.Target; r.facts.Changed && t.Line != nil && t.Line.Local != "" && t.Program.LiesIn(hostile) {
		return fmt.Errorf("its line now leads to another program, in a folder that a server could write to; ask the user to run `stockade review %s` in a terminal", r.Name)
	}
	return nil
}

// narrow takes out of the plan what the floor does not let the server read, and
// that it would get without a grant: paths in its arguments, and in the
// variables that name CA files.
func (r *resolver) narrow(plan *sandbox.Plan) {
	if !r.Floor.Present || plan.Image != nil {
		return
	}
	shownAnyway := append([]string{"/usr", "/etc/ssl", "/etc/pki", "/etc/ca-certificates"}, plan.Program...)
	barred := func(path, source string) bool {
		b := r.Floor.Forbids("read", profiles.Value{Text: path, Source: source})
		if b == nil || path == "" || files.WithinAny(files.Real(path), shownAnyway) {
			return false
		}
		r.Breaches = append(r.Breaches, *b)
		return !r.Floor.Audit
	}
	plan.Named = slices.DeleteFunc(plan.Named, func(path string) bool { return barred(path, "its arguments") })
	plan.Env = slices.DeleteFunc(plan.Env, func(variable string) bool {
		name, paths, _ := strings.Cut(variable, "=")
		return slices.Contains(profiles.CertificateVariables(), name) &&
			slices.ContainsFunc(filepath.SplitList(paths), func(path string) bool { return barred(path, name) })
	})
}

// Limits returns the bounds that settings put on a sandbox.
func Limits(s profiles.Settings) sandbox.Limits {
	return sandbox.Limits{Memory: s.Memory, CPUs: s.CPUs, Pids: int(s.Pids), OpenFiles: int(s.OpenFiles), Required: s.RequireCgroups}
}

// Visible returns the parts of a host folder that the server can see: the
// folder itself, grants inside it, or nothing.
func (s Spec) Visible(folder string) (parts []string) {
	if s.Settings.Backend == profiles.BackendNone && s.Remote == nil {
		return []string{folder}
	}
	folder = filepath.Clean(folder)
	for _, shown := range slices.Concat(s.Read, s.Write, s.Plan.Named) {
		switch {
		case files.Within(folder, shown), files.Within(folder, files.Real(shown)):
			return []string{folder}
		case files.Within(shown, folder):
			parts = append(parts, shown)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(parts)))
}
