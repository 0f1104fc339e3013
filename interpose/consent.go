package interpose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A HeldCall is a request that waits for a person, as that person is shown it.
type HeldCall struct {
	// Binding is the digest of the server, principal, method, target and exact arguments.
	Binding   string        `json:"binding"`
	Principal string        `json:"principal"`
	Method    string        `json:"method"`
	Target    string        `json:"target"`    // server-written
	Arguments string        `json:"arguments"` // as JSON, and cut if it is long
	Window    time.Duration `json:"window"`
	Need
}

// A Need is why a request needs a person.
type Need struct {
	Why []string `json:"why"`
	// Sources are the servers whose output taints it. A person can let them
	// reach this server for longer than the one call.
	Sources []string `json:"sources,omitempty"`
}

// Span is how far a person's yes reaches.
type Span string

// The spans.
const (
	ForCall   Span = "call"   // this exact call, with all its rounds
	ForWindow Span = "window" // these sources to this server, for the taint window
	ForAlways Span = "always"
)

// A Consent lets one source's output reach this server.
type Consent struct {
	Source    string    `json:"source"`
	Principal string    `json:"principal"`
	Until     time.Time `json:"until,omitzero"` // zero for always
}

// promptKey is the key of our own question among a round's inputRequests.
const promptKey = "stockade"

func (f *filter) consented(source string) bool {
	return slices.ContainsFunc(f.Consents, func(c Consent) bool {
		return c.Source == source && c.Principal == f.Principal && (c.Until.IsZero() || time.Now().Before(c.Until))
	})
}

func (f *filter) heldCall(r *request, need Need) HeldCall {
	arguments := argumentsOf(r)
	if r.Method == "resources/read" {
		arguments = raw.Obj(raw.Field("uri", r.Body.Get("uri")))
	}
	return HeldCall{f.binding(r), f.Principal, r.Method, clip(r.round.target), arguments.Abridged(4 << 10), f.Settings.TaintWindow, need}
}

// askPerson lets a request that needs a person through only with their yes: in
// the host if it can show a form, and else through a review.
func askPerson(t *turn, r *request) error {
	switch {
	case r.round.prompted != nil:
		// The state is spent first, so that a yes cannot be used twice.
		if err := spendNonces(t, r); err != nil {
			return err
		}
		r.round.nonces = nil
		return t.obey(r, *r.round.prompted, r.round.choice)
	case len(r.needs.Why) == 0, r.round.number > 0: // a later round of a call that has passed
		return nil
	}
	call := t.heldCall(r, r.needs)
	var approved bool
	if err := t.consult(func() (err error) { approved, err = t.Ledger.TakeApproval(call.Binding); return err }); err != nil || approved || r.done {
		return err
	}
	prompt := input.Request{Method: input.Elicit, Params: t.prompt(call)}
	if prompt.CoveredBy(r.capabilities) != nil {
		return t.holdForReview(call)
	}
	t.logRequest(r, Held, "needs_approval", "The user is being asked. "+strings.Join(call.Why, " "))
	if r.modern {
		return t.promptByRound(r, prompt)
	}
	return t.obey(r, r.needs, t.promptByRequest(r, prompt))
}

func (t *turn) holdForReview(call HeldCall) (err error) {
	const again = "Then make exactly the same call again."
	t.aside(func() { err = t.Ledger.HoldCall(call) })
	switch {
	case errors.Is(err, ErrFull):
		return &refusal{reason: "ledger_full", message: fmt.Sprintf(
			"This call needs the user's approval, but too many calls of server %q wait for that already. %s %s", t.Settings.Name, t.seeReview(), again)}
	case err != nil:
		return ledgerRefusal(err)
	}
	return &refusal{reason: "needs_approval", message: fmt.Sprintf("This call needs the user's approval. %s %s %s", strings.Join(call.Why, " "), t.seeReview(), again)}
}

// obey acts on the answer to our prompt, which is nil if there was none.
func (t *turn) obey(r *request, need Need, answer raw.Value) error {
	call, span := t.heldCall(r, need), Span(answer.Get("content", "allow").Text())
	switch action := answer.Get("action").Text(); {
	case r.done:
		return nil
	case action != "accept" && action != "decline": // some hosts declare forms and cancel them all
		return t.holdForReview(call)
	case action == "decline" || !slices.Contains(spans(need), span):
		return &refusal{reason: "approval_declined", message: "The user has declined this call. Do not try it again, or in another way, unless they ask."}
	}
	if span != ForCall {
		if err := t.consult(func() error { return t.Ledger.Consent(call, span) }); err != nil {
			return err
		}
	}
	t.logRequest(r, Approved, string(span), "The user approved in the host. "+strings.Join(need.Why, " "))
	return nil
}

func spans(need Need) []Span {
	if len(need.Sources) == 0 {
		return []Span{ForCall}
	}
	return []Span{ForCall, ForWindow, ForAlways}
}

// prompt begins "stockade:", which a server's own cannot: see ScreenElicitation.
func (f *filter) prompt(call HeldCall) raw.Object {
	route := strings.Join(call.Sources, ", ") + " to " + f.Settings.Name
	titles := map[Span]string{
		ForCall:   "This call only",
		ForWindow: fmt.Sprintf("Anything from %s, for %.0f minutes", route, call.Window.Minutes()),
		ForAlways: "Anything from " + route + ", always",
	}
	var values, names []string
	for _, span := range spans(call.Need) {
		values, names = append(values, string(span)), append(names, titles[span])
	}
	// enumNames, unlike oneOf, is in every revision that has forms.
	field := raw.Obj(raw.Field("type", raw.String("string")), raw.Field("title", raw.String("Allow")),
		raw.Field("enum", raw.Strings(values)), raw.Field("enumNames", raw.Strings(names)))
	form := raw.Obj(raw.Field("type", raw.String("object")), raw.Field("properties", raw.Obj(raw.Field("allow", field))),
		raw.Field("required", raw.Strings([]string{"allow"})))
	message := fmt.Sprintf("stockade: Allow %s of MCP server %q? %s\n\nArguments: %s",
		plainOr(call.Target, "this request"), f.Settings.Name, strings.Join(call.Why, " "), call.Arguments)
	return raw.Object{raw.Field("message", raw.String(message)), raw.Field("requestedSchema", form)}
}

// promptByRound answers the request with a round of our own, of which the
// server sees nothing.
func (t *turn) promptByRound(r *request, prompt input.Request) error {
	prompt.Params.Set("mode", raw.String("form"))
	sealed, err := t.seal(state{Binding: t.binding(r), Asked: asks{promptKey: prompt.Ask()}, Prompted: &r.needs})
	if err != nil {
		return err
	}
	question := raw.Obj(raw.Field("method", raw.String(prompt.Method)), raw.Field("params", prompt.Params.Value()))
	t.finish(r, wire.Result(r.id, raw.Object{raw.Field("resultType", raw.String("input_required")),
		raw.Field("inputRequests", raw.Obj(raw.Field(promptKey, question))), raw.Field("requestState", sealed)}))
	return nil
}

// promptByRequest asks a legacy host, under an id that the server never learns.
func (t *turn) promptByRequest(r *request, prompt input.Request) (answer raw.Value) {
	if t.hostGone {
		return nil
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.Settings.StateTTL)
	defer cancel()
	q := &question{id: ownID(), method: prompt.Method, sent: true, ours: make(chan *wire.Message, 1)}
	t.asked[wire.KeyOf(q.id)], r.onDone = q, cancel
	t.tellHost(wire.Request(q.id, prompt.Method, prompt.Params))
	t.aside(func() {
		select {
		case m := <-q.ours:
			if m != nil && !m.Failed {
				answer = m.Body.Value()
			}
		case <-ctx.Done():
		}
	})
	if !q.done {
		t.tellHost(wire.Request(nil, "notifications/cancelled", raw.Object{raw.Field("requestId", q.id)}))
		t.settle(q, nil)
	}
	return answer
}
