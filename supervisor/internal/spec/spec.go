// Package spec decides what a server may do. [Read] takes in the flags, the
// user's files and the floor, and [Resolve] makes one [Spec] of them. A start,
// status, the report and every other command go by that value.
package spec

import (
	"cmp"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/target"
)

// Facts are what is known of the program.
type Facts struct {
	Program floor.Program
	Dir     string // the caller's working folder
	Changed bool   // another program is enrolled under the name
	// Profile is the one of an earlier Spec, and holds while the same is chosen.
	Profile Profile
	// Target is the program itself. Without one, as for a start that is only
	// foreseen, Named stands in for what its arguments show.
	Target *target.Target
	Named  []string
	// Run holds the settings that its `docker run` line stands for, if it has one.
	Run map[string][]string
}

// A Profile is the layer that a value of --profile came to, for a package.
type Profile struct {
	Choice, Package string
	profiles.Layer
}

// A Spec is all that holds for one start. It is never changed.
type Spec struct {
	Settings profiles.Settings // with Name, and the labels that its grants imply
	Profile  Profile
	Floor    floor.Scope
	// Breaches are where the floor refuses the start, or has changed it.
	Breaches []floor.Breach
	// Read and Write are the granted paths, absolute.
	Read, Write []string
	Warnings    []sandbox.Alert
	Granted     Variables // those that --env and the line itself pass
	// Plan is set once the target has been examined, unless the floor refuses it.
	Plan *sandbox.Plan
	// Remote is set with Plan, if the server is a URL.
	Remote *remote.Endpoint

	identity func() Variables // for git; nil without a sandbox
}

// Resolve lays the sources over each other, under the floor. A start calls it
// twice: a fetch needs settings, and the floor can go by the fetched version.
// With an error, the settings are still the best that can be had.
func Resolve(in Inputs, facts Facts) (Spec, error) {
	r := resolver{Inputs: in, facts: facts}
	r.Floor = in.scope(facts.Program, facts.Dir)
	if facts.Changed {
		r.Stored = restrictions(in.Stored)
	}
	// Once to learn the profile, again with it, and last with what the grants imply.
	if err := r.merge(); err != nil {
		r.Flags, r.facts.Run = profiles.Layer{}, nil // a mistyped flag must not hide a start from the administrator's log
		_ = r.merge()                                // each file that was read is valid
		return r.Spec, cmp.Or(in.Err, err)
	}
	for _, step := range []func() error{r.chooseProfile, r.judge, r.plan, r.keepSecrets, r.route, r.imply} {
		if err := step(); err != nil {
			return r.Spec, cmp.Or(in.Err, err)
		}
	}
	return r.Spec, in.Err
}

type resolver struct {
	Inputs
	Spec
	facts     Facts
	implied   profiles.Layer
	fromStore Variables // the values of `stockade secret`
}

// merge takes the layers in order: a later one wins, and the floor stands over all.
func (r *resolver) merge() error {
	layers := r.withRun(slices.Concat([]profiles.Layer{r.implied, r.Profile.Layer}, r.Floor.Grants, []profiles.Layer{r.Config, r.Stored, r.Flags}))
	wanted, err := profiles.Merge(layers...)
	if len(wanted.Secrets) > 0 {
		wanted, err = profiles.Merge(append(r.needsOfSecrets(wanted), layers...)...)
	}
	if err != nil {
		return err
	}
	r.Settings, r.Breaches, err = r.Floor.Apply(wanted)
	if err == nil {
		err = r.readStored()
	}
	r.Settings.Name, r.Granted = r.Name, r.granted()
	return err
}

func (r *resolver) chooseProfile() error {
	earlier, t := r.facts.Profile, r.facts.Target
	launch := profiles.Launch{Package: earlier.Package, Home: r.Account.Home, Dir: r.facts.Dir}
	if t != nil {
		launch.Args, launch.Dir, launch.Environ = t.Program.Args, t.Dir(), slices.Concat(r.Host.List(), r.typed().List())
		if launch.Package = t.PackageName(); r.Settings.Backend == profiles.BackendNone {
			launch.Package = "" // nothing is fetched to show whose program it is
		} else if run := t.Run(); run != nil {
			launch.Image, launch.Offline = true, run.Offline
		}
	}
	if r.Profile = earlier; earlier.Choice != r.Settings.Profile || earlier.Package != launch.Package {
		layer, err := profiles.Profile(r.Settings.Profile, launch)
		if t != nil && err != nil {
			return err
		}
		// Without a target, only the earlier layer has what the arguments added.
		if t != nil || err == nil && layer.Source != earlier.Source {
			r.Profile = Profile{r.Settings.Profile, launch.Package, layer}
		}
	}
	if r.Profile.Source == "" {
		return nil
	}
	return r.merge()
}

// judge adds the floor's word on the program, and on the variables in its command.
func (r *resolver) judge() error {
	r.Read, r.Write = r.absolute(r.Settings.Read), r.absolute(r.Settings.Write)
	t := r.facts.Target
	if t == nil || !r.Floor.Present {
		return nil
	}
	denied := r.Floor.Admit(r.facts.Program)
	if denied == nil && t.Fetchable() {
		denied = r.Floor.AdmitOrigins(t.Ecosystem(), t.Origins())
	}
	if denied != nil && !r.Floor.Audit {
		r.Breaches = denied // its settings are beside the point
		return nil
	}
	r.Breaches = append(denied, r.Breaches...)
	_, set := program.Unwrap(t.Request)
	if t.Run() != nil && r.Settings.Backend != profiles.BackendNone {
		set = t.Line.Loaded // the rest are for the engine
	} else if t.Run() != nil {
		set = t.Line.Set
	} else if t.Line != nil {
		set = slices.Concat(t.Line.Loaded, t.Line.Set)
	}
	for _, variable := range set {
		r.judgeLine("env", profiles.Value{Text: variable, Source: "its command"})
	}
	return nil
}

// judgeLine holds to the floor a value that is part of the server's line, and so cannot be left out.
func (r *resolver) judgeLine(setting string, value profiles.Value) {
	if b := r.Floor.Forbids(setting, value); b != nil {
		b.Yields = false
		r.Breaches = append(r.Breaches, *b)
	}
}

// imply gives a server the risk labels that its grants imply, unless its
// profile speaks of that kind of grant or label and so knows better.
func (r *resolver) imply() error {
	s, named := r.Settings, r.facts.Named
	if r.Plan != nil {
		named = r.Plan.Named
	}
	implied, all := map[string][]string{}, []string{"*"}
	knows := func(settings ...string) bool {
		return slices.ContainsFunc(settings, func(name string) bool { return len(r.Profile.Set[name]) > 0 })
	}
	if s.ReachesOut() && !knows("net", "untrusted", "consequential") {
		implied["untrusted"], implied["consequential"] = all, all
	}
	// A service on this machine is private, as a folder is.
	if len(s.Net) > 0 && !s.ReachesOut() && !knows("net", "sensitive") {
		implied["sensitive"] = all
	}
	// A value that the profile itself sets is no secret, and says nothing of the user's grants.
	own := r.Profile.Set["env"]
	granted := func(v string) bool { return !strings.Contains(v, "=") || !slices.Contains(own, v) }
	private := len(named)+len(s.Read)+len(s.Write) > 0 || slices.ContainsFunc(s.Env, granted)
	if private && !knows("read", "write", "sensitive") && !slices.ContainsFunc(own, granted) {
		implied["sensitive"] = all
	}
	if r.facts.Program.Remote != "" {
		r.implyRemote(implied)
	}
	if len(implied) == 0 {
		return nil
	}
	breaches := r.Breaches // no label breaches the floor
	r.implied = profiles.Layer{Source: "its grants", Set: implied}
	err := r.merge()
	r.Breaches = breaches
	return err
}

// Refusal returns the breaches that refuse a start, if any do.
func (s Spec) Refusal() error {
	breaches := slices.DeleteFunc(slices.Clone(s.Breaches), func(b floor.Breach) bool { return b.Yields })
	if len(breaches) == 0 || s.Floor.Audit {
		return nil
	}
	return floor.Refusal(breaches)
}

// Bars reports whether a grant would be refused, and so is not worth proposing.
func (s Spec) Bars(setting, value string) bool {
	return !s.Floor.Audit && s.Floor.Forbids(setting, profiles.Value{Text: value}) != nil
}

func (in Inputs) scope(p floor.Program, dir string) floor.Scope {
	if !in.Policy.Present {
		return floor.Scope{}
	}
	return in.Policy.For(p, floor.Place{Account: accountHome(), Home: in.Account.Home, Dir: cmp.Or(dir, "/")})
}
