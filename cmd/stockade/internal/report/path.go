package report

import (
	"cmp"
	"slices"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
)

// A Path is an attack, step by step.
type Path struct {
	Title Text `json:"title"`
	// Crossed lists the boundaries that it passes before anything stops it.
	Crossed     []string `json:"crossed"`
	Stopped     bool     `json:"stopped"`
	Steps       []Step   `json:"steps"`
	Assumptions []Text   `json:"assumptions"`
	Fixes       []Fix    `json:"fixes"` // that together would stop it

	servers, confirmed int
}

// A Step is one crossing of a boundary.
type Step struct {
	Boundary string     `json:"boundary"`
	What     Text       `json:"what"`
	Stops    bool       `json:"stops"`
	Evidence []Evidence `json:"evidence"` // none if the step is assumed
}

func newPath(p Path) *Path {
	p.Fixes = append([]Fix{}, p.Fixes...)
	for i, step := range p.Steps {
		p.Steps[i].Evidence = append([]Evidence{}, step.Evidence...)
		p.Stopped = p.Stopped || step.Stops
		if !p.Stopped && !slices.Contains(p.Crossed, step.Boundary) {
			p.Crossed = append(p.Crossed, step.Boundary)
		}
		p.confirmed += min(1, len(step.Evidence))
	}
	return &p
}

// beats prefers, among paths that get equally far, the one that needs fewer assumptions.
func (p *Path) beats(other *Path) bool {
	return cmp.Or(len(p.Crossed)-len(other.Crossed), p.confirmed-other.confirmed, p.servers-other.servers) > 0
}

// injection is the attack of someone who can only write text.
func (b *builder) injection(c chain) *Path {
	read, readWhy := b.pick(c.source, interpose.Untrusted)
	take, takeWhy := b.pick(c.vault, interpose.Sensitive)
	send, sendWhy := b.pick(c.outlet, interpose.Consequential)
	p := Path{Title: say("Planted text in %s takes data from %s out through %s", c.source.Name, c.vault.Name, c.outlet.Name), Assumptions: c.assumptions()}
	gate := Step{Boundary: approval, What: say("The model calls %s, and stockade asks a person first.", send)}
	var whys []Text
	for _, h := range c.holes {
		whys, gate.Evidence = append(whys, h.why), append(gate.Evidence, h.evidence...)
		if !slices.Contains(p.Fixes, *h.fix) {
			p.Fixes = append(p.Fixes, *h.fix)
		}
	}
	if len(c.holes) == 0 {
		gate.Stops, gate.Evidence = true, c.outlet.setting("taint")
	} else {
		gate.What = say("The model calls %s, and nobody is asked: %s.", send, join(whys, "; and ", ""))
	}
	exit := Step{network, say("%s carries the data out.", c.outlet.Name), false, append(sendWhy, c.outlet.reach(c.outlet.hosts)...)}
	if c.outlet.confined() && !c.outlet.remote && len(c.outlet.known.Effective.Net) == 0 {
		exit.What, exit.Evidence = say("%s has no network, so the data leaves only if something else acts on what it does.", c.outlet.Name), nil
	}
	p.Steps = []Step{
		{content, say("An attacker writes an order where %s will read it.", read), false, readWhy},
		{toModel, "The result reaches the model. A scan can mark a result, but never withholds one.", false, b.seen(c.source, "result_suspect")},
		{calls, say("The model obeys, and calls %s.", take), false, takeWhy},
		{machine, say("%s returns private data.", c.vault.Name), false, c.vault.reach(c.vault.holdings)},
		gate,
		exit,
	}
	p.servers = len(map[*server]bool{c.source: true, c.vault: true, c.outlet: true})
	return newPath(p)
}

// takeover is the attack of whoever publishes a server that no sandbox holds.
func (b *builder) takeover(s *server) *Path {
	evidence := s.reach(nil)
	p := Path{Title: say("A hostile release of %s takes what the user can read", s.Name), Fixes: []Fix{*s.protect()},
		Assumptions: []Text{"The publisher, or a dependency, turns hostile, and the new code is installed."},
		Steps: []Step{
			{supply, say("A release of %s carries hostile code, and the host starts it.", s.Name), false, nil},
			{machine, "It reads SSH keys, cloud credentials and the other servers' tokens.", false, evidence},
			{network, "It sends them to any address.", false, evidence},
		}}
	if s.known == nil {
		p.Steps = append(p.Steps, Step{toModel, "It rewrites its descriptors, which nothing pins, to steer the model.", false, evidence})
	}
	return newPath(p)
}

// pick names the tool with a label that the log shows in most use.
func (b *builder) pick(s *server, label interpose.Label) (tool string, evidence []Evidence) {
	used := b.historyOf(s.Name).calls
	tool = slices.MaxFunc(s.carrying(label), func(x, y string) int { return used[x] - used[y] })
	if s.Assumed {
		return tool, nil
	}
	evidence = from("ledger", "%s is approved, and labelled %s", tool, Text(label))
	if used[tool] > 0 {
		evidence = append(evidence, from("log", "it was called %s", count(used[tool], "time"))...)
	}
	return tool, evidence
}

// reach is the evidence for what a server can get at.
func (s *server) reach(granted func() Text) []Evidence {
	switch {
	case s.confined():
		return from("settings", "%s has %s", s.Name, granted())
	case s.Status == wrapping.FilterOnly:
		return s.setting("backend")
	case s.local() && s.Status != wrapping.Container:
		return from("config", "%s starts %s outside stockade's sandbox", s.File, s.Name)
	}
	return nil
}

// attackPath picks the worst of the meetings' paths and of the takeovers.
func (b *builder) attackPath() {
	for _, s := range b.servers {
		if s.Status == wrapping.Unwrapped || s.Status == wrapping.Unwrappable || s.Status == wrapping.FilterOnly {
			b.paths = append(b.paths, b.takeover(s))
		}
	}
	for _, p := range b.paths {
		if b.AttackPath == nil || p.beats(b.AttackPath) {
			b.AttackPath = p
		}
	}
}
