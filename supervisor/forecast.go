package supervisor

import (
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/remote"
)

// A Forecast is what a command line says of a server that may never have started. It holds no argument.
type Forecast struct {
	Program string // empty if it cannot be found from here
	// Packages are those that the line names, or that its script says it is: "npm:NAME",
	// "pypi:NAME" or "image:NAME", with "@VERSION" if the line fixes one.
	Packages []string
	Settings Settings
	Refused  error // by the floor, as far as that shows before a fetch
}

// Forecast reads a command line as a start would. It fetches, starts and stores nothing.
func (s *Store) Forecast(opts Options) Forecast {
	l := s.newLaunch(opts, false)
	_, _ = l.identify(false), l.resolve() // each leaves what it could find
	f := Forecast{Settings: shown(l.spec.Settings), Refused: l.spec.Refusal()}
	if line, isRemote := remote.LineOf(opts.Command); isRemote {
		address, _, _ := strings.Cut(line.Masked().URL, "?")
		f.Program = "url:" + address
	}
	if l.target != nil {
		f.Program = l.target.Program.Identity
		if name, version := l.target.Program.Claim(); name != "" {
			f.Packages = append(f.Packages, strings.TrimSuffix("npm:"+name+"@"+version, "@"))
		}
	}
	// A line that stockade would refuse to run still names its packages.
	request, _ := program.Unwrap(program.Request{Argv: opts.Command, Dir: opts.Dir, Home: s.account.Home, Env: opts.Environ})
	for _, request.Argv = range append(program.ShellCommands(request), request.Argv) {
		if line, _ := launcher.Parse(request, nil); line != nil {
			f.Packages = append(f.Packages, packagesOf(line)...)
		}
	}
	f.Packages = slices.Compact(slices.Sorted(slices.Values(f.Packages)))
	return f
}

func packagesOf(line *launcher.Line) (packages []string) {
	if strings.HasPrefix(line.Identity, "image:") {
		return []string{line.Identity}
	}
	for _, spec := range line.Specs {
		name, separator := "npm:"+spec.Name, "@"
		if line.Tool.Python() {
			name, separator = profiles.PackageKey("pypi:"+spec.Name), "=="
		}
		if spec.Name == "" { // a path or a URL
			continue
		}
		if _, version, _ := strings.Cut(spec.Text[1:], separator); exact(version, line.Tool.Python()) {
			name += "@" + version
		}
		packages = append(packages, name)
	}
	return packages
}

// exact tells a version from a range or a tag. To npm, 1.2 is a range.
func exact(version string, python bool) bool {
	return version != "" && '0' <= version[0] && version[0] <= '9' && !strings.ContainsAny(version, " ,;|*xX") && (python || strings.Count(version, ".") >= 2)
}

// Effective returns the settings that a start with these options would get. It
// starts and stores nothing. Of a program that cannot be found, it leaves out the profile.
func (s *Store) Effective(opts Options) (profiles.Settings, error) {
	l := s.newLaunch(opts, false)
	_ = l.identify(false)
	err := l.resolve()
	return l.spec.Settings, err
}

// SuitsLazy reports whether a lazy start is worth proposing: the server is a
// package that gets locked, and no setting, profile or floor says how it starts.
// It fetches and records nothing.
func (s *Store) SuitsLazy(opts Options) bool {
	l := s.newLaunch(opts, false)
	if l.identify(false) != nil || l.resolve() != nil || l.target == nil || !l.target.Fetchable() {
		return false
	}
	line, settings := l.target.Line, l.spec.Settings
	return len(line.Specs) > 0 && line.Source == "" && settings.Backend != profiles.BackendNone &&
		len(settings.Publish) == 0 && settings.Values("start")[0].Source == "default"
}
