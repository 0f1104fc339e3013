package spec

import (
	"maps"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

// hostVariables are how hosts tell a server who started it, and for which folders. None is a secret.
var hostVariables = []string{"CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDECODE", "WORKSPACE_FOLDER_PATHS", "GEMINI_CLI"}

// Variables is an environment by name.
type Variables map[string]string

// VariablesOf takes the last value of each name, and skips bare names.
func VariablesOf(lists ...[]string) Variables {
	v := Variables{}
	for _, pair := range slices.Concat(lists...) {
		if name, value, ok := strings.Cut(pair, "="); ok {
			v[name] = value
		}
	}
	return v
}

// List returns NAME=VALUE pairs, sorted.
func (v Variables) List() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+"="+v[name])
	}
	return pairs
}

// granted returns the variables that --env passes.
func (r *resolver) granted() Variables {
	if t := r.facts.Target; t != nil && t.Line != nil {
		return VariablesOf(t.Line.Loaded, r.typed().List())
	}
	return r.typed()
}

// typed returns those of them that no server can have chosen.
func (r *resolver) typed() Variables {
	env := VariablesOf(r.Settings.Env)
	if t := r.facts.Target; t != nil && t.Line != nil && t.Run() == nil {
		env = VariablesOf(t.Line.Set, r.Settings.Env)
	}
	for _, name := range r.Settings.Env {
		if value, set := r.Host[name]; set {
			env[name] = value
		}
	}
	maps.Copy(env, r.fromStore)
	return env
}

// environment returns what the server gets, but for [Spec.WithGitIdentity]. With no
// sandbox that is the caller's own: the server could read it from /proc anyway.
func (r *resolver) environment() Variables {
	env := Variables{"PATH": program.SystemPath, "HOME": r.Account.Home, "USER": r.Account.Name, "LOGNAME": r.Account.Name}
	for name, value := range r.Host {
		locale := name == "LANG" || name == "LANGUAGE" || name == "TZ" || isLocaleCategory(name)
		if locale || slices.Contains(hostVariables, name) || slices.Contains(profiles.CertificateVariables(), name) || r.Settings.Backend == profiles.BackendNone {
			env[name] = value
		}
	}
	maps.Copy(env, r.Granted)
	if line := r.facts.Target.Line; line != nil {
		maps.DeleteFunc(env, launcher.HoldsToken)
		if line.SkippedEnvFile {
			r.Warnings = append(r.Warnings, sandbox.Alert{Kind: sandbox.AlertGrantSkipped,
				Message: "UV_ENV_FILE is set, but not by this server's entry, so it gets none of those variables: to pass them, add --env UV_ENV_FILE"})
		}
	}
	env["PATH"] = strings.Join(append(slices.Clone(r.facts.Target.Program.Path), env["PATH"]), ":")
	return env
}

// isLocaleCategory does not go by the prefix: people pass secrets through ssh as LC_*.
func isLocaleCategory(name string) bool {
	category, ok := strings.CutPrefix(name, "LC_")
	return ok && slices.Contains(strings.Fields(
		"ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY NAME NUMERIC PAPER TELEPHONE TIME"), category)
}

// route names the floor's proxy in the plan of a server that has a way out.
func (r *resolver) route() error {
	s, proxy := r.Settings, r.Floor.Sources().ProxyVariables()
	if r.Plan != nil && proxy != nil && (len(s.Net) > 0 || r.Remote != nil || s.SamplingURL != "" || s.Backend == profiles.BackendNone) {
		r.Plan.Env = VariablesOf(r.Plan.Env, proxy).List()
	}
	return nil
}
