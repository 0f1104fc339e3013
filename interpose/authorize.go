package interpose

import (
	"reflect"
	"slices"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/wire"
)

// A call is what the decision on a request rests on.
type call struct {
	target    *catalog.Entry // the tool, prompt or template, if it has one
	name      string         // or URI, as the server knows it
	arguments string         // the digest of the host's own
	labels    []Label
	resource  string // that it works on, if the server has resources

	judged     Taint // under which the policy was last asked; unlike the zero value, it has no nil lists
	judgedBy   int   // the policy's epoch
	policyAsks string
	counted    bool // in the ledger, for the policy's rate limits
	approved   Need // by a person
}

// maxWaits is far more than a request needs, unless things change under it all the time.
const maxWaits = 16

// authorize decides whether a request goes to the server. Each step that can
// wait is followed by a new decision, so that a pass rests on the state as it is
// when authorize returns: the lock has been held since.
func authorize(c *msgContext, r *request) (err error) {
	for range maxWaits {
		var step func() error
		if step, err = nextStep(c, r); step == nil || r.done {
			return err
		}
		if err = step(); err != nil || r.done {
			return err
		}
	}
	return wire.ErrTimeout
}

// nextStep returns what has to be done before the request can pass, or the
// refusal, or neither. It does not wait once it has the ledger's latest state.
func nextStep(c *msgContext, r *request) (step func() error, _ error) {
	call := &r.call
	if call.target != nil || r.usesContent && c.policy != nil || consequential(c, r) || subject(c, r) != nil {
		if err := refresh(c); err != nil {
			return nil, err
		}
	}
	if c.conn.dead != nil {
		return nil, c.conn.dead
	}
	if e := call.target; e != nil {
		if list := c.conn.catalog.List(e.Kind); list.Epoch != r.epoch || list.Live[e.Public] != e || unjudged(c, e) {
			return func() error { return confirmTarget(c, r) }, nil
		}
	}
	now := time.Now()
	out := c.state.Call(decide.CallFacts{Target: subject(c, r), Consequential: consequential(c, r), Resource: call.resource,
		PolicyAsks: call.policyAsks, Approved: call.approved, Now: now})
	switch {
	case out.Refusal != nil:
		return nil, out.Refusal
	case r.usesContent && c.policy != nil && (call.judgedBy != c.policyEpoch || !reflect.DeepEqual(call.judged, c.state.Taint(now))):
		return func() error { return applyPolicy(c, r) }, nil
	case r.round.prompted != nil:
		return func() error { return applyRoundAnswer(c, r) }, nil
	case len(out.Ask.Why) > 0 && r.round.number == 0: // a later round belongs to a call that has passed
		return func() error { return askPerson(c, r, out.Ask) }, nil
	case len(r.round.nonces) > 0: // last, so that a refused request spends nothing
		return func() error { return spendNonces(c, r) }, nil
	case out.Note != "":
		c.log.request(r, Noted, "taint", out.Note)
	}
	return nil, nil
}

// subject is the descriptor whose verdict is the request's. A resource has one
// only if its latest listing was held.
func subject(c *msgContext, r *request) *catalog.Entry {
	if r.Method == "resources/read" {
		return c.conn.catalog.Held[r.call.name]
	}
	return r.call.target
}

// consequential reports whether a request can carry data out. Where every tool of
// a server can, so can a URI that the model has made up.
func consequential(c *msgContext, r *request) bool {
	if r.Method == "resources/read" {
		return slices.Contains(c.Settings.Consequential, "*") && !c.conn.catalog.OffersResource(r.call.name)
	}
	return r.Method == "tools/call" && slices.Contains(r.call.labels, Consequential)
}

// resolveTarget finds the live, approved descriptor that a request names at the
// end of a path, and gives the server its own name for it.
func resolveTarget(c *msgContext, r *request, kind Kind, path ...string) error {
	name := r.Body.Get(path[0]).Get(path[1:]...)
	if !name.IsString() {
		return wire.BadParams("invalid_params", "The request does not name a "+string(kind)+".")
	}
	if err := lookUp(c, r, kind, name.Text()); err != nil {
		return err
	}
	e := r.call.target
	if r.call.name = e.Name; e.Public != e.Name {
		r.Body.Put(e.Source.Get("name"), path...)
	}
	return nil
}

// confirmTarget looks again for a target whose list, or the policy on it, has changed. The arguments,
// the policy and a person's yes were all about the old descriptor, so it has to be the same.
func confirmTarget(c *msgContext, r *request) error {
	old := r.call.target
	if err := lookUp(c, r, old.Kind, old.Public); err != nil || r.call.target.Pin == old.Pin {
		return err
	}
	return wire.Refuse(decide.PinChanged, "%s of server %q changed while this request waited. List it again before you use it.", decide.Called(old.Kind, old.Public), c.Settings.Name)
}

// lookUp sets the request's target. If that has not been listed since the server
// last announced a change, we list.
func lookUp(c *msgContext, r *request, kind Kind, public string) error {
	list := c.conn.catalog.List(kind)
	fresh := func() bool { return c.state.Enrolled && list.Fresh(public) }
	if err := refresh(c); err != nil {
		return err
	}
	if c.conn.listing.busy() || !fresh() {
		if err := relist(c, r, list, fresh); err != nil {
			return err
		}
	}
	e := list.Live[public]
	if r.call.target, r.epoch = e, list.Epoch; e == nil {
		r.call.target = &catalog.Entry{Descriptor: Descriptor{Pin: Pin{Kind: kind, Name: public}}} // for the log
		why := wire.Refuse("unknown_"+string(kind), "%s is not one that server %q lists.", decide.Called(kind, public), c.Settings.Name)
		if kind != KindTool {
			why.Code = wire.CodeParams
		}
		return why
	}
	if err := judgeListed(c, []*catalog.Entry{e}); err != nil {
		return err
	}
	return c.state.Call(decide.CallFacts{Target: e}).Refusal // early, so that no work is done for what is withheld
}
