package interpose

import (
	"fmt"
	"slices"
	"strings"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
	"stockade/interpose/internal/wire"
)

// A Finding is a passage that looks meant to steer the model behind the user's
// back. docs/poisoning.md lists the rules.
type Finding = scan.Finding

// Findings scans the descriptor. Strong findings come first.
func (d Descriptor) Findings() []Finding { return scan.Descriptor(raw.Value(d.Body)) }

// poisoned reports whether nothing short of a person's decision may approve e.
func (e *entry) poisoned() bool { return scan.Strong(e.findings()) != nil }

// scanAhead does without the lock the scans that verdicts on entries will need.
func (t *turn) scanAhead(entries []*entry) {
	scans := map[Pin]func() []Finding{}
	for _, e := range entries {
		if same := scans[e.Pin]; same != nil { // an enrolment sees each several times
			e.findings = same
		} else if _, approved := t.Approved[e.Pin]; !approved {
			scans[e.Pin] = e.findings
		}
	}
	if len(scans) > 0 {
		t.unlocked(func() {
			for _, run := range scans {
				run()
			}
		})
	}
}

// rulesOf names findings in our own words, so that the model may read it.
func rulesOf(found []Finding) string {
	ids := make([]string, len(found))
	for i, f := range found {
		ids[i] = f.Rule
	}
	return strings.Join(ids, ", ")
}

// scanInput refuses a poisoned input request, and cleans the prose of any other.
func scanInput(t *turn, in *inputRequest) error {
	if in.Params == nil {
		return nil
	}
	var found []Finding
	params := in.Params.Value()
	t.unlocked(func() { found, params = scan.Strong(scan.Descriptor(params)), scan.Clean(params) })
	if found == nil {
		in.Params = params.Object()
		return nil
	}
	if in.Method == input.Elicit { // a sampling request may quote the user's data
		t.logNoise(Noted, "input_passage", in.Method, fmt.Sprintf("%s at %s: %s", found[0].Rule, found[0].Path, found[0].Passage))
	}
	return &refusal{reason: "input_poisoned", message: fmt.Sprintf("Server %q asked for input in words that look like an attack (%s).", t.Settings.Name, rulesOf(found))}
}

// scanResult covers every answer but those that carry descriptors.
func scanResult(t *turn, r *request, res *result) error {
	if r.page.shelf != nil || r.Method == "resources/list" || r.Method == "initialize" || r.Method == "server/discover" {
		return nil
	}
	m := wire.Message{ID: r.id, Body: *res}
	err := t.scanData(r, &m)
	*res = m.Body
	return err
}

// isData is false for what has a guard of its own, or goes back to the server.
func isData(m raw.Member) bool { return m.Name != "inputRequests" && m.Name != "requestState" }

// smallData is what takes less time to scan than the lock may take to get back.
const smallData = 16 << 10

// scanData looks at what a server returns. That is the user's data, so a finding
// only makes it untrusted, and the log gets the rule but not the passage.
func (t *turn) scanData(r *request, m *wire.Message) error {
	var found []Finding
	if m.Body.Size() <= smallData {
		found = scan.Result(m.Body, isData)
	} else {
		t.unlocked(func() { found = scan.Result(m.Body, isData) })
	}
	if found == nil {
		return nil
	}
	t.suspect = true
	verdict, message := Noted, fmt.Sprintf("The result counts as untrusted, as its text looks like an attack (%s).", rulesOf(found))
	if slices.ContainsFunc(found, func(f Finding) bool { return f.Rule == scan.RuleTags }) {
		var err error
		if t.unlocked(func() { m.Body, err = untag(*m) }); err != nil {
			return err
		}
		verdict, message = Changed, message+" Its tag characters were removed."
	}
	t.logRequest(r, verdict, "result_suspect", message)
	return t.expose([]Label{Untrusted})
}

// untag parses its work again, since a key that loses a character may turn into
// one that the wire's checks would have refused.
func untag(m wire.Message) (raw.Object, error) {
	m.Body = slices.Clone(m.Body)
	for i, member := range m.Body {
		if isData(member) {
			m.Body[i] = scan.Untag(raw.Obj(member)).Object()[0]
		}
	}
	frames, _ := wire.Parse(m.Line(), wire.Server)
	if len(frames) != 1 || frames[0].Fault != nil {
		return nil, badResult("without their tag characters, its keys are ambiguous")
	}
	return frames[0].Message.Body, nil
}
