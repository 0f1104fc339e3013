package interpose

import (
	"cmp"
	"fmt"
	"slices"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
	"stockade/interpose/internal/wire"
)

// scanAhead does without the lock the scans that verdicts on entries will need.
func scanAhead(c *msgContext, entries []*catalog.Entry) {
	memos := map[Pin]*catalog.Memo{}
	for _, e := range entries {
		if same := memos[e.Pin]; same != nil { // an enrolment sees each several times
			e.Memo = same
		} else if _, approved := c.state.Approved[e.Pin]; !approved {
			memos[e.Pin] = e.Memo
		}
	}
	c.unlocked(func() {
		for _, memo := range memos {
			memo.Scan()
		}
	})
}

// scanInput refuses a poisoned input request, and cleans the prose of any other.
func scanInput(c *msgContext, in *inputRequest) error {
	if in.Params == nil {
		return nil
	}
	var found []Finding
	params := in.Params.Value()
	c.unlocked(func() { found, params = scan.Strong(scan.Descriptor(params)), scan.Clean(params) })
	if found == nil {
		in.Params = params.Object()
		return nil
	}
	if in.Method == input.Elicit { // a sampling request may quote the user's data
		c.log.note(Noted, "input_passage", in.Method, fmt.Sprintf("%s at %s: %s", found[0].Rule, found[0].Path, found[0].Passage))
	}
	return wire.Refuse("input_poisoned", "Server %q asked for input in words that look like an attack (%s).", c.Settings.Name, scan.Rules(found))
}

// scanResult covers every answer but those that carry descriptors.
func scanResult(c *msgContext, r *request, res *raw.Object) error {
	if r.describes {
		return nil
	}
	m := wire.Message{ID: r.id, Body: *res}
	err := scanData(c, r, &m)
	*res = m.Body
	return err
}

// isData is false for what has a guard of its own, or goes back to the server.
func isData(m raw.Member) bool { return m.Name != "inputRequests" && m.Name != "requestState" }

// smallData is what takes less time to scan than the lock may take to get back.
const smallData = 16 << 10

// scanData looks at what a server returns. That is the user's data, so a finding
// only makes it untrusted, and the log gets the rule but not the passage.
func scanData(c *msgContext, r *request, m *wire.Message) error {
	var found []Finding
	if m.Body.Size() <= smallData {
		found = scan.Result(m.Body, isData)
	} else {
		c.unlocked(func() { found = scan.Result(m.Body, isData) })
	}
	if found == nil {
		return nil
	}
	c.suspect = true
	verdict, message := Noted, fmt.Sprintf("The result counts as untrusted, as its text looks like an attack (%s).", scan.Rules(found))
	if slices.ContainsFunc(found, func(f Finding) bool { return f.Rule == scan.RuleTags }) {
		var err error
		if c.unlocked(func() { m.Body, err = untag(*m) }); err != nil {
			return err
		}
		verdict, message = Changed, message+" Its tag characters were removed."
	}
	c.log.request(r, verdict, "result_suspect", message)
	return expose(c, cmp.Or(r.call.resource, r.task.Resource), []Label{Untrusted})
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
		return nil, wire.BadResult("without their tag characters, its keys are ambiguous")
	}
	return frames[0].Message.Body, nil
}
