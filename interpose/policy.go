package interpose

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/schema"
	"stockade/interpose/internal/wire"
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
	return wire.Refuse(decide.PolicyDenied, "%s", strings.TrimSpace("Refused by policy. "+cmp.Or(sentences(d.Deny), "No rule allows it.")+" "+d.Help))
}

func sentences(messages []string) string {
	var text []string
	for _, m := range messages[:min(len(messages), 5)] {
		text = append(text, strings.TrimSuffix(clip(m), ".")+".")
	}
	return strings.Join(text, " ")
}

func policyInput(c *msgContext, method string, params raw.Value, tool *catalog.Entry) PolicyInput {
	in := PolicyInput{Method: method, Params: []byte(params), Principal: c.Principal, Server: c.Settings.Name, Scope: c.Settings.Scope,
		Labels: decide.Labels(&c.Settings, ""), Taint: c.state.Taint(time.Now())}
	if tool != nil && tool.Kind == KindTool {
		in.Tool, in.QualifiedName, in.Labels = tool.Name, c.Settings.Name+"__"+tool.Name, decide.Labels(&c.Settings, tool.Name)
	}
	return in
}

// judge returns the policy's decision, with its refusal if it denies.
func judge(c *msgContext, in PolicyInput) (d Decision, err error) {
	for epoch := -1; epoch != c.policyEpoch; { // it can be replaced while it thinks
		policy := c.policy
		if epoch = c.policyEpoch; policy == nil {
			return Decision{}, nil
		}
		c.unlocked(func() {
			// OPA makes a tree of its input, at hundreds of bytes a value, outside the server's cgroup.
			if err = schema.ErrTooMany; !schema.TooMany(raw.Value(in.Params)) {
				d, err = policy.Judge(c.ctx, in)
			}
		})
	}
	if err != nil {
		// The cause can quote the input, so it goes to the log and not to the model.
		c.log.note(Refused, "policy_error", in.Method, err.Error())
		if errors.Is(err, schema.ErrTooMany) {
			return Decision{}, wire.Refuse("policy_error", "This is too large for the policy to judge: %v. Send it in smaller parts.", err)
		}
		return Decision{}, wire.Refuse("policy_error", "The policy could not be evaluated, so this was refused. Ask the user to run `stockade log --server %s` in a terminal.", c.Settings.Name)
	}
	return d, d.refusal()
}

// applyPolicy judges a call, a resource read or a prompt.
func applyPolicy(c *msgContext, r *request) (err error) {
	call, epoch := &r.call, c.policyEpoch // the input is made for this policy, so its successor is asked anew
	in := policyInput(c, r.Method, r.Body.Value(), call.target)
	if r.Method == "tools/call" && c.policy.Counts() {
		// A call is added before it is judged, so that calls which race cannot all slip
		// under a limit. It counts once: in its first round, if it is then sent.
		add := 0
		if r.round.number == 0 && !call.counted {
			add = 1
		}
		if in.Calls, err = waitFor(c, func() (Calls, error) { return c.Ledger.Count(c.Principal, in.Tool, add) }); err != nil {
			return ledgerRefusal(err)
		}
		call.counted = call.counted || add > 0
	}
	d, err := judge(c, in)
	call.judged, call.policyAsks, call.labels = in.Taint, sentences(d.Ask), append(call.labels, d.Labels...)
	call.judgedBy = epoch
	slices.Sort(call.labels)
	call.labels = slices.Compact(call.labels)
	return err
}

func uncount(c *msgContext, r *request) {
	if r.call.counted {
		c.wait(func() { _, _ = c.Ledger.Count(c.Principal, r.call.name, -1) }) // a count that stays is only stricter
	}
}

// unjudged reports whether the policy in force has yet to say if e may be listed.
func unjudged(c *msgContext, e *catalog.Entry) bool {
	return c.policy != nil && e.Kind == KindTool && e.Policy == nil
}

// judgeListed asks the policy about each tool of a list.
func judgeListed(c *msgContext, entries []*catalog.Entry) error {
	for _, e := range entries {
		if !unjudged(c, e) {
			continue
		}
		in := policyInput(c, "tools/list", e.Source, e)
		in.Taint = Taint{Untrusted: []string{}, Sensitive: []string{}} // a list must not change with what was called
		d, err := judge(c, in)
		if err != nil && !d.Denied() {
			return err
		}
		e.Policy = &catalog.PolicyVerdict{Refusal: err, Denied: len(d.Deny) > 0}
	}
	return nil
}

// judgeInput lets the policy refuse what the server asks. An elicitation goes
// to a person anyway; for the others, asking one is refusing.
func judgeInput(c *msgContext, in *inputRequest) error {
	if c.policy == nil {
		return nil
	}
	if err := refresh(c); err != nil {
		return err
	}
	d, err := judge(c, policyInput(c, in.Method, in.Params.Value(), nil))
	if in.Method != input.Elicit {
		d.Deny = slices.Concat(d.Deny, d.Ask)
	}
	return cmp.Or(d.refusal(), err)
}
