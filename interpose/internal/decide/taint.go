package decide

import (
	"slices"
	"time"

	"stockade/profiles"
)

// LocalData is the source that a consent for a window has besides those that were
// shown: sensitive output of any server that is confined to this machine. Nobody
// outside wrote that, so it brings no order that the person has not ruled on.
const LocalData = "any local server"

// Taint lists those whose output is in the model's context, by label.
type Taint struct {
	Untrusted []string `json:"untrusted"`
	Sensitive []string `json:"sensitive"`
}

// Sources is the taint rule. It returns those whose output must have a person's
// consent to reach a consequential tool of the outlet, or none.
func (t Taint) Sources(mode profiles.Taint, outlet string) []string {
	switch {
	case mode == profiles.TaintStrict:
		return t.Untrusted
	case len(t.Untrusted) == 0 || len(t.Sensitive) == 0:
		return nil
	}
	// What goes back to where it came from has not leaked.
	return slices.DeleteFunc(sortedSet(slices.Concat(t.Untrusted, t.Sensitive)), func(s string) bool { return s == outlet })
}

// Taint returns the principal's at a time, by server.
func (s *State) Taint(now time.Time) Taint {
	return s.taint(now, func(e Exposure) string { return e.Server })
}

func (s *State) taint(now time.Time, name func(Exposure) string) Taint {
	by := func(label Label) []string {
		sources := []string{}
		for _, e := range s.Exposures {
			if e.Label == label && s.counts(e, now) {
				sources = append(sources, name(e))
			}
		}
		return sortedSet(sources)
	}
	return Taint{by(Untrusted), by(Sensitive)}
}

func (s *State) counts(e Exposure, now time.Time) bool {
	return e.Principal == s.Principal && now.Before(e.Until)
}

func (e Exposure) source() string { return SourceName(e.Server, e.Resource) }

// outlet is the source that a call sends back to, or "" if it could send anywhere.
func (s *State) outlet(resource string) string {
	if resource == AnyResource {
		return ""
	}
	return SourceName(s.Settings.Name, resource)
}

// allows reports whether a person has let a source's output reach what the call works on.
func (s *State) allows(source string, call CallFacts) bool {
	consented := func(name string) bool {
		return slices.ContainsFunc(s.Consents, func(c Consent) bool {
			return c.Source == name && (c.Resource == "" || c.Resource == call.Resource) &&
				c.Principal == s.Principal && (c.Until.IsZero() || call.Now.Before(c.Until))
		})
	}
	if slices.Contains(call.Approved.Sources, source) || consented(source) || consented(ServerOf(source)) {
		return true
	}
	return consented(LocalData) && !slices.ContainsFunc(s.Exposures, func(e Exposure) bool {
		return e.source() == source && s.counts(e, call.Now) && (!e.Local || e.Label == Untrusted)
	})
}

// Exposed reports whether this server's output is on record, under a label and for a resource, until a time.
func (s *State) Exposed(label Label, resource string, until time.Time) bool {
	return slices.ContainsFunc(s.Exposures, func(e Exposure) bool {
		return e.Here && e.Principal == s.Principal && e.Label == label && !e.Until.Before(until) &&
			(e.Resource == "" || e.Resource == resource) && (!e.Local || IsLocal(s.Settings))
	})
}

// IsLocal reports whether settings confine a server to this machine.
func IsLocal(s *profiles.Settings) bool { return s.Backend != profiles.BackendNone && !s.ReachesOut() }
