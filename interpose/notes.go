package interpose

import (
	"fmt"
	"slices"
	"strings"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
)

// notesOn returns what we add to a result's content or to an error's message,
// since "fetch failed" is all that most servers say of the sandbox.
func notesOn(c *msgContext, r *request, said raw.Value, failed bool) (notes []string) {
	if c.Blocked != nil {
		notes = blockedNote(c, c.Blocked(r.arrived), failed)
	}
	if c.link.stateLost && c.conn == c.current && r.usesContent {
		c.link.stateLost = false
		notes = append(notes, fmt.Sprintf("stockade: Server %q was started anew since you last used it. What it held in memory, such as sessions or open pages, is gone.", c.Settings.Name))
	}
	if c.Explain != nil {
		f := Finished{Since: r.arrived, Texts: textsOf(said), Failed: failed}
		if r.Method == "tools/call" {
			f.Arguments = []byte(r.kept)
		}
		c.unlocked(func() { notes = append(notes, c.Explain(f)...) })
	}
	return notes
}

// blockedNote names blocked hosts. Many servers report a failure as an ordinary
// result, so one of those gets a note too, but once for each host.
func blockedNote(c *msgContext, blocked []string, failed bool) []string {
	const enough, maxNamed = 3, 100
	var hosts []string
	for _, host := range blocked {
		if named := c.limits.namedHosts; len(hosts) == enough || !failed && (named[host] || len(named) > maxNamed) {
			continue
		} else if !failed {
			named[host] = true
		}
		if !names.Plain(strings.Replace(host, ":", "", 1)) {
			host = "a host"
		}
		hosts = append(hosts, host)
	}
	if hosts == nil {
		return nil
	}
	return []string{fmt.Sprintf("stockade: During this call the sandbox kept server %q from reaching %s. If it needs that: %s", c.Settings.Name, strings.Join(hosts, ", "), c.state.SeeReview())}
}

// textsOf costs little however long or many the blocks are.
func textsOf(said raw.Value) (texts []string) {
	const blocks, end = 8, 8 << 10
	if said.IsString() {
		return []string{said.Ends(end)}
	}
	for _, block := range said.First(blocks) {
		if text := block.Get("text"); text.IsString() {
			texts = append(texts, text.Ends(end))
		} else if link := block.Get("uri"); link.IsString() {
			texts = append(texts, link.Ends(end))
		}
	}
	return texts
}

// briefly copies enough of the arguments to explain a failure by, so that an
// open request does not keep a large message in memory.
func briefly(arguments raw.Value) raw.Value {
	const whole, member = 64 << 10, 4 << 10
	if len(arguments) > whole {
		arguments = slices.DeleteFunc(arguments.Object(), func(m raw.Member) bool { return len(m.Value) > member }).Value()
	}
	if len(arguments) > whole {
		return nil
	}
	return slices.Clone(arguments)
}
