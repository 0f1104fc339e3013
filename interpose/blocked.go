package interpose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/raw"
)

// explainBlocks adds to a tool's result what the sandbox blocked meanwhile,
// since "fetch failed" is all that most servers say.
func explainBlocks(t *turn, res *toolResult) error {
	if !res.final {
		return nil
	}
	content := res.body.Get("content")
	var blocks []raw.Value
	for _, note := range t.notes(res.request, content, res.body.Get("isError").IsTrue()) {
		blocks = append(blocks, textBlock(note))
	}
	if blocks != nil {
		res.body.Set("content", content.With(blocks...))
	}
	return nil
}

// notes returns what we add to a result's content, or to an error's message.
func (t *turn) notes(r *request, said raw.Value, failed bool) (notes []string) {
	if note := t.blockNote(r.arrived, failed); note != "" {
		notes = append(notes, note)
	}
	if t.Explain != nil {
		t.unlocked(func() {
			notes = append(notes, t.Explain(Finished{r.arrived, []byte(r.brief), textsOf(said), failed})...)
		})
	}
	return notes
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

// blockNote names the hosts blocked since a time. Many servers report a failure
// as an ordinary result, so one of those gets a note too, but once for each host.
func (f *filter) blockNote(since time.Time, failed bool) string {
	if f.Blocked == nil {
		return ""
	}
	const enough, maxNoted = 3, 100
	hosts := slices.DeleteFunc(slices.Clone(f.Blocked(since)), func(host string) bool { return !failed && f.notedNet[host] })
	if len(hosts) == 0 || !failed && len(f.notedNet) > maxNoted {
		return ""
	}
	hosts = hosts[:min(len(hosts), enough)]
	for i, host := range hosts {
		if !failed {
			f.notedNet[host] = true
		}
		if plainOr(strings.Replace(host, ":", "", 1), "") == "" {
			hosts[i] = "a host"
		}
	}
	return fmt.Sprintf("stockade: During this call the sandbox kept server %q from reaching %s. If it needs that: %s", f.Settings.Name, strings.Join(hosts, ", "), f.seeReview())
}
