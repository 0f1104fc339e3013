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
	Resource      string         // that it works on, if its server has resources
	PolicyAsks    string         // why a policy wants a person, if one does
	Approved      Need           // what a person has said yes to, for this request
	Now           time.Time
}

// A Need is why a request needs a person.
type Need struct {
	Why []string `json:"why"`
	// Sources are the servers, or resources of servers, whose output taints it.
	// A person can let them reach its Resource for longer than the one call.
	Sources  []string `json:"sources,omitempty"`
	Resource string   `json:"resource,omitempty"`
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
	taint := s.taint(c.Now, Exposure.source)
	sources := taint.Sources(s.Settings.Taint, s.outlet(c.Resource))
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
		out.Ask = Need{append(out.Ask.Why, why+"."), sources, c.Resource}
	}
	return out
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
