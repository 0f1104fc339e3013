package decide

import (
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/profiles"
)

// CallFacts are what is known of one request.
type CallFacts struct {
	Target        *catalog.Entry // nil if it has no descriptor
	Consequential bool           // it can carry data out
	PolicyAsks    string         // why a policy wants a person, if one does
	Approved      Need           // what a person has said yes to, for this request
	Now           time.Time
}

// A Need is why a request needs a person.
type Need struct {
	Why []string `json:"why"`
	// Sources are the servers whose output taints it. A person can let them
	// reach this server for longer than the one call.
	Sources []string `json:"sources,omitempty"`
}

// An Outcome lets a request pass unless it has a Refusal, or an Ask with a Why.
type Outcome struct {
	Refusal error
	Ask     Need
	Note    string // what a person would be asked about, were taint not only logged
}

// Call decides on a request.
func (s *State) Call(c CallFacts) (out Outcome) {
	if e := c.Target; e != nil {
		if reason := s.Withheld(e); reason != "" && (reason != PolicyDenied || e.Policy.Denied) {
			return Outcome{Refusal: s.Explain(e, reason)}
		}
	}
	if c.PolicyAsks != "" && !slices.Contains(c.Approved.Why, c.PolicyAsks) {
		out.Ask.Why = []string{c.PolicyAsks}
	}
	if !c.Consequential {
		return out
	}
	taint := s.Taint(c.Now)
	sources := taint.Sources(s.Settings.Taint, s.Settings.Name)
	if !slices.ContainsFunc(sources, func(source string) bool { return !s.allows(source, c) }) {
		return out
	}
	why := "It can send data out or act beyond this machine, and the model has read untrusted content from " + strings.Join(taint.Untrusted, ", ")
	if len(taint.Sensitive) > 0 {
		why += " and sensitive data from " + strings.Join(taint.Sensitive, ", ")
	}
	if s.Settings.Taint == profiles.TaintLog {
		out.Note = why + "."
	} else {
		out.Ask = Need{append(out.Ask.Why, why+"."), sources}
	}
	return out
}

// allows reports whether a person has let a source's output reach the server.
func (s *State) allows(source string, call CallFacts) bool {
	return slices.Contains(call.Approved.Sources, source) || slices.ContainsFunc(s.Consents, func(c Consent) bool {
		return c.Source == source && c.Principal == s.Principal && (c.Until.IsZero() || call.Now.Before(c.Until))
	})
}

// Taint lists the servers whose output is in the model's context, by label.
type Taint struct {
	Untrusted []string `json:"untrusted"`
	Sensitive []string `json:"sensitive"`
}

// Sources is the taint rule. It returns the servers whose output must have a
// person's consent to reach a consequential tool of the outlet, or none.
func (t Taint) Sources(mode profiles.Taint, outlet string) []string {
	switch {
	case mode == profiles.TaintStrict:
		return t.Untrusted
	case len(t.Untrusted) == 0 || len(t.Sensitive) == 0:
		return nil
	}
	// What one server could do alone, it can do without the model's help.
	return slices.DeleteFunc(sortedSet(slices.Concat(t.Untrusted, t.Sensitive)), func(s string) bool { return s == outlet })
}

// Taint returns the principal's at a time.
func (s *State) Taint(now time.Time) Taint {
	by := func(label Label) []string {
		servers := []string{}
		for _, e := range s.Exposures {
			if e.Label == label && e.Principal == s.Principal && now.Before(e.Until) {
				servers = append(servers, e.Server)
			}
		}
		return sortedSet(servers)
	}
	return Taint{by(Untrusted), by(Sensitive)}
}

// Exposed reports whether this server's output is on record under a label until a time.
func (s *State) Exposed(label Label, until time.Time) bool {
	return slices.ContainsFunc(s.Exposures, func(e Exposure) bool {
		return e.Here && e.Principal == s.Principal && e.Label == label && !e.Until.Before(until)
	})
}

// Labels returns those that settings give a tool or, for "", the whole server.
func Labels(s *profiles.Settings, tool string) []Label {
	labels := []Label{}
	for i, globs := range []profiles.Globs{s.Untrusted, s.Sensitive, s.Consequential} {
		if len(globs) > 0 && (tool == "" || globs.Match(namesOf(s, tool)...)) {
			labels = append(labels, []Label{Untrusted, Sensitive, Consequential}[i])
		}
	}
	return labels
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
