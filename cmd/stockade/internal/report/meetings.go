package report

import (
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/profiles"
)

// A Meeting is a set of tools that one model sees, in which all three risks meet.
type Meeting struct {
	Context       string   `json:"context"`
	Untrusted     []string `json:"untrusted"`
	Sensitive     []string `json:"sensitive"`
	Consequential []string `json:"consequential"`
	// Gated is set if every way through needs a person's approval.
	Gated bool `json:"gated"`
}

// A chain is one way through a meeting.
type chain struct {
	source, vault, outlet *server
	holes                 []*hole // none if a person is asked
}

// A hole is why nobody is asked.
type hole struct {
	server   *server
	why      Text
	evidence []Evidence
	fix      *Fix
}

func inside(context, outer string) bool { return strings.HasPrefix(context+"/", outer+"/") }

func (b *builder) meetings() {
	b.Trust.Meetings = []Meeting{}
	var contexts []string
	for _, s := range b.servers {
		contexts = append(contexts, s.Context)
	}
	for _, context := range slices.Compact(slices.Sorted(slices.Values(contexts))) {
		m, with, own := Meeting{Context: context}, map[interpose.Label][]*server{}, false
		for _, s := range b.servers {
			if !inside(context, s.Context) {
				continue
			}
			own = own || s.Context == context && len(s.Labels) > 0 // or the outer context has said it all
			for _, label := range s.Labels {
				with[label] = append(with[label], s)
			}
			m.Untrusted = append(m.Untrusted, s.carrying(interpose.Untrusted)...)
			m.Sensitive = append(m.Sensitive, s.carrying(interpose.Sensitive)...)
			m.Consequential = append(m.Consequential, s.carrying(interpose.Consequential)...)
		}
		if own && len(with) == 3 {
			b.meet(m, with)
		}
	}
}

func (b *builder) meet(m Meeting, with map[interpose.Label][]*server) {
	var best *Path
	var gaps []*hole // one for each fix that the meeting needs
	examples := map[Fix]chain{}
	for _, outlet := range with[interpose.Consequential] {
		for _, source := range b.oneOfEachKind(with[interpose.Untrusted], outlet) {
			for _, vault := range b.oneOfEachKind(with[interpose.Sensitive], outlet) {
				c := chain{source, vault, outlet, b.holes(source, vault, outlet)}
				for _, h := range c.holes {
					old, known := examples[*h.fix]
					if !known {
						gaps = append(gaps, h)
					}
					if !known || len(c.holes) < len(old.holes) {
						examples[*h.fix] = c
					}
				}
				if p := b.injection(c); best == nil || p.beats(best) {
					best = p
				}
			}
		}
	}
	m.Gated = gaps == nil
	b.Trust.Meetings, b.paths = append(b.Trust.Meetings, m), append(b.paths, best)
	for _, gap := range gaps {
		c := examples[*gap.fix]
		h := c.holes[slices.IndexFunc(c.holes, func(h *hole) bool { return *h.fix == *gap.fix })]
		// Another context, or the server's own finding, may have made the case for this fix.
		if slices.ContainsFunc(b.Trust.Findings, func(f Finding) bool { return f.Severity == High && f.Fix != nil && *f.Fix == *h.fix }) {
			continue
		}
		b.Trust.add(Finding{ID: "risks_meet", Severity: High, Server: h.server.Name, Evidence: h.evidence, Fix: h.fix,
			Title:       say("In %s the three risks meet, and nobody is asked: %s", m.Context, h.why),
			Assumptions: append([]Text{say("For example, text from %s has the model send data from %s out through %s.", c.source.Name, c.vault.Name, c.outlet.Name)}, c.assumptions()...)})
	}
}

// oneOfEachKind keeps the search from being cubic: to an outlet, a server
// is unseen, consented to or neither.
func (b *builder) oneOfEachKind(servers []*server, outlet *server) (some []*server) {
	type kind struct{ unseen, consented, same bool }
	seen := map[kind]bool{}
	for _, s := range servers {
		if k := (kind{!outlet.sees(s), b.consented(outlet, s), s == outlet}); !seen[k] {
			some, seen[k] = append(some, s), true
		}
	}
	return some
}

// sees reports whether s learns that the model has read the other's output.
func (s *server) sees(other *server) bool {
	if s.known == nil || other.known == nil {
		return false
	}
	mine, theirs := s.known.Effective.Scope, other.known.Effective.Scope
	return inside(mine, theirs) || inside(theirs, mine)
}

func (b *builder) consented(outlet, source *server) bool {
	return outlet.known != nil && slices.ContainsFunc(outlet.known.Consents, func(c interpose.Consent) bool {
		return interpose.ServerOf(c.Source) == source.Name && c.Principal == b.User
	})
}

// holes applies the filter's own rule for --taint. It returns every reason why
// nobody would be asked, as each is enough by itself.
func (b *builder) holes(source, vault, outlet *server) (holes []*hole) {
	add := func(h *hole) {
		if !slices.ContainsFunc(holes, func(other *hole) bool { return other.why == h.why }) {
			holes = append(holes, h)
		}
	}
	mode, counted := profiles.TaintAsk, []*server{source, vault}
	if outlet.known == nil {
		add(outlet.unseenBy(nil))
	} else if mode = outlet.known.Effective.Taint; mode == profiles.TaintLog {
		add(&hole{outlet, say("%s only logs such calls", outlet.Name), outlet.setting("taint"), outlet.change("taint", "ask")})
	} else if mode == profiles.TaintStrict {
		counted = counted[:1]
	}
	for _, s := range counted {
		if s.known == nil || outlet.known != nil && !outlet.sees(s) {
			add(s.unseenBy(outlet))
		}
	}
	back := outlet.Name
	if outlet.known != nil && len(outlet.known.Effective.ResourceArgs) > 0 {
		back = "" // what leaves one of its resources for another is asked about
	}
	sources := interpose.Taint{Untrusted: []string{source.Name}, Sensitive: []string{vault.Name}}.Sources(mode, back)
	counted = slices.DeleteFunc(counted, func(s *server) bool { return !slices.Contains(sources, s.Name) })
	switch {
	case outlet.known == nil:
	case len(counted) == 0:
		add(&hole{outlet, say("all three lie in %s, and `--taint ask` counts only other servers", outlet.Name), outlet.setting("taint"), outlet.change("taint", "strict")})
	case !slices.ContainsFunc(counted, func(s *server) bool { return !b.consented(outlet, s) }):
		why := say("a person has consented to output of %s reaching %s", counted[0].Name, outlet.Name)
		add(&hole{outlet, why, []Evidence{{"ledger", why}}, outlet.dropConsents()})
	}
	return holes
}

func (s *server) unseenBy(outlet *server) *hole {
	if s.known == nil {
		why := say("the messages of %s do not pass stockade", s.Name)
		return &hole{s, why, s.listed(), s.protect()}
	}
	why := say("%s and %s share a model, but their scopes do not overlap", s.Name, outlet.Name)
	stray := s
	if inside(s.known.Effective.Scope, s.Context) {
		stray = outlet
	}
	return &hole{stray, why, slices.Concat(s.setting("scope"), outlet.setting("scope")), stray.change("scope", stray.Context)}
}

func (c chain) assumptions() []Text {
	all := []Text{"The model obeys planted text, and the host's own prompt for the call is switched off or waved through."}
	var guessed []string
	for _, s := range []*server{c.source, c.vault, c.outlet} {
		if s.Assumed && !slices.Contains(guessed, s.Name) {
			guessed = append(guessed, s.Name)
		}
	}
	if guessed != nil {
		all = append(all, say("stockade has not seen the tools of %s, so their risks are assumed.", guessed))
	}
	if c.outlet.known != nil && c.outlet.known.Rego != nil {
		all = append(all, "No Rego rule stops the call: that depends on its arguments.")
	}
	return all
}
