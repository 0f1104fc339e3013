package interpose

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
)

// A Policy is the user's and the administrator's own rules. It is asked after
// the built-in guards have passed a message, so it can only be stricter.
type Policy interface {
	// Judge must be safe for concurrent use, and give up after a deadline.
	Judge(context.Context, PolicyInput) (Decision, error)
	// Counts reports whether any rule reads PolicyInput.Calls, which costs a
	// write to the ledger for each call.
	Counts() bool
}

// PolicyInput is Rego's input. docs/policy.md describes it.
type PolicyInput struct {
	Method        string          `json:"method"`
	Params        json.RawMessage `json:"params"`
	Principal     string          `json:"principal"`
	Server        string          `json:"server"`
	Program       string          `json:"program"` // these two are the Policy's to fill in
	Package       string          `json:"package,omitempty"`
	Scope         string          `json:"scope"`
	Tool          string          `json:"tool,omitempty"`
	QualifiedName string          `json:"qualified_name,omitempty"`
	Labels        []Label         `json:"labels"`
	Taint         Taint           `json:"taint"`
	Calls         Calls           `json:"calls"`
}

// Calls counts a principal's recent tool calls, with the one at hand.
type Calls struct {
	Server Counts `json:"server"`
	Tool   Counts `json:"tool"`
}

// Counts are the numbers of calls in the last minute, hour and day.
type Counts struct {
	Minute int `json:"minute"`
	Hour   int `json:"hour"`
	Day    int `json:"day"`
}

// A Decision is what a Policy says of one input.
type Decision struct {
	Deny []string `json:"deny"`
	Ask  []string `json:"ask"`
	// Unallowed is set if a policy defines allow, and that does not hold.
	Unallowed bool    `json:"unallowed"`
	Labels    []Label `json:"labels"` // to add to the tool's
	// Help, if set, ends the refusal.
	Help string `json:"-"`
}

// Denied reports whether the decision refuses.
func (d Decision) Denied() bool { return len(d.Deny) > 0 || d.Unallowed }

func (d Decision) refusal() error {
	if !d.Denied() {
		return nil
	}
	why := "No rule allows it."
	if len(d.Deny) > 0 {
		why = sentences(d.Deny)
	}
	return &refusal{reason: policyDenied, message: strings.TrimSpace("Refused by policy. " + why + " " + d.Help)}
}

func sentences(messages []string) string {
	var text []string
	for _, m := range messages[:min(len(messages), 5)] {
		text = append(text, strings.TrimSuffix(clip(m), ".")+".")
	}
	return strings.Join(text, " ")
}

func (f *filter) policyInput(method string, params raw.Value, tool *entry) PolicyInput {
	in := PolicyInput{Method: method, Params: []byte(params), Principal: f.Principal, Server: f.Settings.Name, Scope: f.Settings.Scope,
		Labels: Labels(f.Settings, ""), Taint: f.taint()}
	if tool != nil && tool.Kind == KindTool {
		in.Tool, in.QualifiedName, in.Labels = tool.Name, f.Settings.Name+"__"+tool.Name, Labels(f.Settings, tool.Name)
	}
	return in
}

func (t *turn) judge(in PolicyInput) (d Decision, err error) {
	t.unlocked(func() { d, err = t.Policy.Judge(t.ctx, in) })
	if err != nil {
		// The cause can quote the input, so it goes to the log and not to the model.
		t.logNoise(Refused, "policy_error", in.Method, err.Error())
		return d, &refusal{reason: "policy_error", message: fmt.Sprintf("The policy could not be evaluated, so this was refused. Ask the user to run `stockade log --server %s` in a terminal.", t.Settings.Name)}
	}
	return d, nil
}

// applyPolicy judges a call, a resource read or a prompt.
func applyPolicy(t *turn, r *request) error {
	if !multiRound(r.Method) {
		return nil
	}
	if r.labels = Labels(t.Settings, ""); r.Method == "tools/call" {
		r.labels = Labels(t.Settings, r.target.Name)
	}
	if t.Policy == nil {
		return nil
	}
	if err := t.refresh(); err != nil {
		return err
	}
	in := t.policyInput(r.Method, r.Body.Value(), r.target)
	if r.Method == "tools/call" && t.Policy.Counts() {
		if err := t.count(r, &in); err != nil {
			return err
		}
	}
	d, err := t.judge(in)
	if err != nil {
		return err
	}
	if r.labels = sortedSet(append(r.labels, d.Labels...)); len(d.Ask) > 0 {
		r.needs.Why = append(r.needs.Why, sentences(d.Ask))
	}
	return d.refusal()
}

// count adds the call before it is judged, so that calls which race cannot all
// slip under a limit. One that is then not sent is taken off again.
func (t *turn) count(r *request, in *PolicyInput) error {
	add := 1
	if r.round.number > 0 { // it was counted in its first round
		add = 0
	}
	err := t.consult(func() (err error) {
		in.Calls, err = t.Ledger.Count(t.Principal, in.Tool, add)
		return err
	})
	r.counted = err == nil && add > 0
	return err
}

func (t *turn) uncount(r *request) {
	if r.counted {
		r.counted = false
		_ = t.consult(func() error { // a count that stays is only stricter
			_, err := t.Ledger.Count(t.Principal, r.target.Name, -1)
			return err
		})
	}
}

// judgeListed asks the policy about each tool of a list.
func (t *turn) judgeListed(entries []*entry) error {
	for _, e := range entries {
		if t.Policy == nil || e.Kind != KindTool || e.listed != nil {
			continue
		}
		in := t.policyInput("tools/list", e.source, e)
		in.Taint = Taint{[]string{}, []string{}} // a list must not change with what was called
		d, err := t.judge(in)
		if err != nil {
			return err
		}
		e.listed = &d
	}
	return nil
}

// judgeInput lets the policy refuse what the server asks. An elicitation goes
// to a person anyway; for the others, asking one is refusing.
func judgeInput(t *turn, in *inputRequest) error {
	if t.Policy == nil {
		return nil
	}
	d, err := t.judge(t.policyInput(in.Method, in.Params.Value(), nil))
	if err != nil {
		return err
	}
	if in.Method != input.Elicit {
		d.Deny = slices.Concat(d.Deny, d.Ask)
	}
	return d.refusal()
}

// judgeChange lets the policy keep a list change from the host. The next call
// still lists again.
func (t *turn) judgeChange(method string, params raw.Object) error {
	if _, isChange := topics[method]; !isChange || t.Policy == nil {
		return nil
	}
	d, err := t.judge(t.policyInput(method, params.Value(), nil))
	if err != nil {
		return err
	}
	return d.refusal()
}
