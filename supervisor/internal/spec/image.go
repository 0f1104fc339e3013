package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/program"
)

// withRun adds a `docker run` line's settings under the last of the layers, our own flags.
// Under the backend none it is the engine that reads that line.
func (r *resolver) withRun(layers []profiles.Layer) []profiles.Layer {
	if r.facts.Run == nil {
		return layers
	} else if without, _ := profiles.Merge(layers...); r.backendOf(without) == profiles.BackendNone {
		return layers
	}
	layers = slices.Insert(layers, len(layers)-1, profiles.Layer{Source: profiles.FromRun, Set: r.facts.Run})
	for i := range layers {
		layers[i].Set, layers[i].Revoke = byLocalhost(layers[i].Set), byLocalhost(layers[i].Revoke)
	}
	return layers
}

func (r *resolver) backendOf(wanted profiles.Settings) profiles.Backend {
	held, _, _ := r.Floor.Apply(wanted) // the caller meets the same error
	return held.Backend
}

// byLocalhost spells a grant of host.docker.internal as what it is, for the floor and the sandbox.
func byLocalhost(settings map[string][]string) map[string][]string {
	if len(settings["net"]) == 0 {
		return settings
	}
	settings = maps.Clone(settings)
	settings["net"] = slices.Clone(settings["net"])
	for i, grant := range settings["net"] {
		settings["net"][i] = profiles.OutsideContainer(grant)
	}
	return settings
}

// proxiesByLocalhost does the same for a proxy, since it is we who dial that.
func proxiesByLocalhost(env Variables) Variables {
	for name, proxy := range env {
		if strings.EqualFold(name, "HTTP_PROXY") || strings.EqualFold(name, "HTTPS_PROXY") {
			proxy = strings.TrimSuffix(proxy, "/")
			host := strings.LastIndexAny(proxy, "/@") + 1
			env[name] = proxy[:host] + profiles.OutsideContainer(proxy[host:])
		}
	}
	return env
}

// showImage is in place of showing a program's files.
func (r *resolver) showImage(plan *sandbox.Plan, hostile []string) error {
	t := r.facts.Target
	run, p := t.Run(), t.Process
	for _, file := range run.Copying {
		if program.Writable(file, r.Account.Home, hostile) {
			return fmt.Errorf("a server could rewrite %q, and so have any of your variables copied: give those that have no value there with -e instead", file)
		}
	}
	// Of the caller's variables it gets none unasked. Those of a file reach it, but do not steer us.
	env := maps.Clone(r.Granted)
	maps.DeleteFunc(env, func(name, _ string) bool { return launcher.Steers(name) })
	maps.Copy(env, r.typed())
	plan.Env = proxiesByLocalhost(env).List()
	plan.Image = &sandbox.Image{
		Files: t.Tree.Files, Dir: p.Dir, UID: p.UID, GID: p.GID, Env: p.Env, ReadOnly: run.ReadOnly, Binds: run.Binds, Ports: run.Ports,
	}
	return nil
}
