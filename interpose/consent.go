package interpose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/client"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A HeldCall is a request that waits for a person, as that person is shown it.
type HeldCall struct {
	// Binding is the digest of the server, program, principal, method, target, the
	// target's pin and the exact arguments.
	Binding   string        `json:"binding"`
	Principal string        `json:"principal"`
	Method    string        `json:"method"`
	Target    string        `json:"target"`    // server-written
	Arguments string        `json:"arguments"` // as JSON, and cut if it is long
	Window    time.Duration `json:"window"`
	Need
}

// Span is how far a person's yes reaches.
type Span string

// The spans.
const (
	ForCall   Span = "call"   // this exact call, with all its rounds
	ForWindow Span = "window" // these sources to this server, for the taint window
	ForToday  Span = "today"  // the same, for a working day
	ForAlways Span = "always"
)

// Lasts returns how long a yes of this span holds, or 0 if it is not for a time.
func (s Span) Lasts(window time.Duration) time.Duration {
	return map[Span]time.Duration{ForWindow: window, ForToday: max(window, 12*time.Hour)}[s]
}

// promptKey is the key of our own question among a round's inputRequests.
const promptKey = "stockade"

func heldCall(c *msgContext, r *request, need Need) HeldCall {
	arguments := argumentsOf(r)
	if r.Method == "resources/read" {
		arguments = raw.Obj(raw.Field("uri", r.Body.Get("uri")))
	}
	return HeldCall{binding(c, r, true), c.Principal, r.Method, clip(r.call.name), arguments.Abridged(4 << 10), c.Settings.TaintWindow, need}
}

// askPerson lets a request that needs a person through only with their yes: in
// the host if it can show a form, and else through a review.
func askPerson(c *msgContext, r *request, need Need) error {
	call := heldCall(c, r, need)
	approved, err := waitFor(c, func() (bool, error) { return c.Ledger.TakeApproval(call.Binding) })
	if approved {
		r.call.approve(need)
	}
	if err != nil || approved || r.done {
		return ledgerRefusal(err)
	}
	prompt := input.Request{Method: input.Elicit, Params: promptFor(c, call)}
	if prompt.CoveredBy(r.capabilities) != nil {
		return holdForReview(c, call)
	}
	c.log.request(r, Held, "needs_approval", "The user is being asked. "+strings.Join(call.Why, " "))
	if r.modern {
		return promptByRound(c, r, need, prompt)
	}
	return applyAnswer(c, r, need, promptByRequest(c, r, prompt))
}

func (c *call) approve(need Need) {
	c.approved = Need{Why: slices.Concat(c.approved.Why, need.Why), Sources: slices.Concat(c.approved.Sources, need.Sources)}
}

// applyRoundAnswer spends the state first, so that a yes cannot be used twice.
func applyRoundAnswer(c *msgContext, r *request) error {
	need := *r.round.prompted
	r.round.prompted = nil
	if err := spendNonces(c, r); err != nil {
		return err
	}
	return applyAnswer(c, r, need, r.round.choice)
}

func holdForReview(c *msgContext, call HeldCall) (err error) {
	const again = "Then make exactly the same call again."
	c.wait(func() { err = c.Ledger.HoldCall(call) })
	switch {
	case errors.Is(err, ErrFull):
		return wire.Refuse("ledger_full", "This call needs the user's approval, but too many calls of server %q wait for that already. %s %s", c.Settings.Name, c.state.SeeReview(), again)
	case err != nil:
		return ledgerRefusal(err)
	}
	return wire.Refuse("needs_approval", "This call needs the user's approval. %s %s %s", strings.Join(call.Why, " "), c.state.SeeReview(), again)
}

// applyAnswer acts on the answer to our prompt, which is nil if there was none.
func applyAnswer(c *msgContext, r *request, need Need, answer raw.Value) error {
	call, span := heldCall(c, r, need), Span(answer.Get("content", "allow").Text())
	switch action := answer.Get("action").Text(); {
	case r.done:
		return nil
	case action != "accept" && action != "decline": // some hosts declare forms and cancel them all
		return holdForReview(c, call)
	case action == "decline" || !slices.Contains(spans(c, need), span):
		return declined(c, call)
	}
	if span != ForCall {
		if err := c.callLedger(func() error { return c.Ledger.Consent(call, span) }); err != nil {
			return err
		}
	}
	r.call.approve(need)
	c.log.request(r, Approved, string(span), "The user approved in the host. "+strings.Join(need.Why, " "))
	return nil
}

// declined leaves the call in review as well: some hosts decline with nobody
// asked, in the same bytes as a person does.
func declined(c *msgContext, call HeldCall) (err error) {
	const no = "This call was declined, by the user or by their host's settings. Do not try it again, or in another way, unless they ask."
	if c.wait(func() { err = c.Ledger.HoldCall(call) }); err != nil {
		return wire.Refuse("approval_declined", "%s It could not be left for review: %v.", no, err)
	}
	return wire.Refuse("approval_declined", "%s If they saw no prompt, it waits for them. %s", no, c.state.SeeReview())
}

// spans has only the one call for another program than the enrolled one, whose consents are not stored.
func spans(c *msgContext, need Need) []Span {
	if len(need.Sources) == 0 || c.state.Stranger {
		return []Span{ForCall}
	}
	return []Span{ForCall, ForWindow, ForToday, ForAlways}
}

// promptFor begins "stockade:", which a server's own cannot: see ScreenElicitation.
func promptFor(c *msgContext, call HeldCall) raw.Object {
	route := strings.Join(call.Sources, ", ") + " to " + decide.SourceName(c.Settings.Name, call.Resource)
	titles := map[Span]string{
		ForCall:   "This call only",
		ForWindow: fmt.Sprintf("Anything from %s, and local data too, for %.0f minutes", route, call.Window.Minutes()),
		ForToday:  fmt.Sprintf("Anything from %s, and local data too, for %.0f hours", route, ForToday.Lasts(call.Window).Hours()),
		ForAlways: "Anything from " + route + ", always",
	}
	var values, names []string
	for _, span := range spans(c, call.Need) {
		values, names = append(values, string(span)), append(names, titles[span])
	}
	// enumNames, unlike oneOf, is in every revision that has forms.
	field := raw.Obj(raw.Text("type", "string"), raw.Text("title", "Allow"),
		raw.Field("enum", raw.Strings(values)), raw.Field("enumNames", raw.Strings(names)))
	form := raw.Obj(raw.Text("type", "object"), raw.Field("properties", raw.Obj(raw.Field("allow", field))),
		raw.Field("required", raw.Strings([]string{"allow"})))
	message := fmt.Sprintf("stockade: Allow %s of MCP server %q? %s\n\nArguments: %s",
		plainOr(call.Target, "this request"), c.Settings.Name, strings.Join(call.Why, " "), call.Arguments)
	return raw.Object{raw.Text("message", message), raw.Field("requestedSchema", form)}
}

// promptByRound answers the request with a round of our own, of which the
// server sees nothing.
func promptByRound(c *msgContext, r *request, need Need, prompt input.Request) error {
	prompt.Params.Set("mode", raw.String("form"))
	state, err := sealed(c, state{Binding: binding(c, r, true), Asked: asks{promptKey: prompt.Ask()}, Prompted: &need, Approved: r.call.approved})
	if err != nil {
		return err
	}
	question := raw.Obj(raw.Text("method", prompt.Method), raw.Field("params", prompt.Params.Value()))
	finish(c, r, wire.Result(r.id, raw.Object{raw.Text("resultType", "input_required"),
		raw.Field("inputRequests", raw.Obj(raw.Field(promptKey, question))), raw.Field("requestState", state)}))
	return nil
}

// promptByRequest asks a legacy host, under an id that the server never learns.
func promptByRequest(c *msgContext, r *request, prompt input.Request) (answer raw.Value) {
	if c.shutdown.hostGone {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.Settings.StateTTL)
	defer cancel()
	q := &question{hostID: client.NewID(), method: prompt.Method, sent: true, ours: make(chan *wire.Message, 1)}
	c.asked[wire.KeyOf(q.hostID)], r.onDone = q, cancel
	c.tellHost(wire.Request(q.hostID, prompt.Method, prompt.Params))
	c.wait(func() {
		select {
		case m := <-q.ours:
			if m != nil && !m.Failed {
				answer = m.Body.Value()
			}
		case <-ctx.Done():
		}
	})
	withdraw(c, q)
	return answer
}
