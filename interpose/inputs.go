package interpose

import (
	"fmt"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const maxInputs = 64

// An inputRequest is something that the server asks, whatever carried it.
type inputRequest struct {
	input.Request
	capabilities raw.Value
	repeat       bool      // a task shows it again at each poll
	answer       raw.Value // set where we answer in the host's place
}

func (t *turn) screenInput(in *inputRequest) error {
	for _, guard := range inputGuards {
		if err := guard(t, in); err != nil {
			return err
		}
	}
	if !in.repeat {
		t.Log(Event{Verdict: Allowed, Method: in.Method})
	}
	return nil
}

func (f *filter) narrow(capabilities raw.Value) raw.Value {
	return input.Narrow(capabilities, f.Settings.Sampling, f.Settings.SamplingURL != "")
}

// narrowCapabilities keeps from the server what the client can do but it may not use.
func narrowCapabilities(t *turn, r *request) error {
	switch {
	case r.modern:
		r.capabilities = t.narrow(r.capabilities)
		r.meta.Set(wire.MetaCapabilities, r.capabilities)
	case r.Method == "initialize":
		t.clientCapabilities = t.narrow(r.capabilities)
		r.Body.Set("capabilities", t.clientCapabilities)
	}
	r.Body.Update(t.narrow, "_meta", wire.MetaCapabilities)
	return nil
}

func checkCovered(t *turn, in *inputRequest) error {
	if in.Method == input.Sample && !t.Settings.Sampling {
		return &refusal{reason: "sampling_disabled", message: fmt.Sprintf("Server %q asked to use the model (sampling), which the user's settings do not allow.", t.Settings.Name)}
	}
	if err := in.Complete(); err != nil {
		return err
	}
	return in.CoveredBy(in.capabilities)
}

func constrainSampling(t *turn, in *inputRequest) (err error) {
	if in.Method != input.Sample {
		return nil
	}
	if err := in.ConstrainSampling(); err != nil {
		return err
	}
	ours := t.Settings.SamplingURL != ""
	if (ours || !in.repeat) && !t.samples.Allow() {
		return &refusal{reason: "sampling_rate", message: "The server has asked to use the model more than 10 times in a minute. Try again shortly."}
	}
	if ours {
		endpoint := input.Endpoint{URL: t.Settings.SamplingURL, Model: t.Settings.SamplingLLM, Transport: t.Sampler}
		t.aside(func() { in.answer, err = endpoint.Answer(t.ctx, &in.Request) })
	}
	return err
}

func screenElicitation(t *turn, in *inputRequest) (err error) {
	if in.Method == input.Elicit {
		t.unlocked(func() { err = in.ScreenElicitation(t.Settings.Name) })
	}
	return err
}

// asks are the input requests that the host was shown, by their keys.
type asks map[string]input.Ask

// screenInputs judges the inputRequests of an MRTR result or a task, and leaves
// in it those that are for the host. It returns them, and our own answers to
// the others. Known are those that have been shown before.
func (t *turn) screenInputs(carrier *raw.Object, capabilities raw.Value, known asks) (asked asks, answers raw.Object, err error) {
	all := carrier.Get("inputRequests")
	entries := all.Object()
	if all.Given() && !all.IsObject() || len(entries) > maxInputs {
		return nil, nil, badResult("its inputRequests is not an object of at most 64 entries")
	}
	asked = asks{}
	for i, m := range entries {
		o, digest := m.Value.Object(), m.Value.Canonical().Digest()
		repeat := known[m.Name].Digest == digest
		in := &inputRequest{Request: input.Request{Method: o.Get("method").Text(), Params: o.Get("params").Object()}, capabilities: capabilities, repeat: repeat}
		if err := t.screenInput(in); err != nil {
			return nil, nil, err
		}
		if in.answer != nil {
			entries[i].Value, answers = nil, append(answers, raw.Field(m.Name, in.answer))
			continue
		}
		if in.Params != nil {
			o.Set("params", in.Params.Value())
		}
		ask := in.Ask()
		ask.Digest = digest
		entries[i].Value, asked[m.Name] = o.Value(), ask
	}
	switch {
	case len(asked) > 0:
		carrier.Set("inputRequests", entries.Value())
	case len(answers) > 0:
		carrier.Set("inputRequests", nil)
	}
	return asked, answers, nil
}

// acceptResponses matches the host's inputResponses to what was asked, by key,
// and returns what the server may see of them. Keys may be missing: the server
// can ask again.
func (t *turn) acceptResponses(responses raw.Value, asked asks) (accepted raw.Object, err error) {
	if responses.Given() && !responses.IsObject() {
		return nil, badParams("input_response_invalid", "inputResponses must be an object.")
	}
	accepted = responses.Object()
	for i, m := range accepted {
		ask, ok := asked[m.Name]
		if !ok {
			return nil, badParams("input_response_unasked", "inputResponses answers something that the server has not asked.")
		}
		if t.unlocked(func() { accepted[i].Value, err = ask.Accept(m.Value, t.Visible) }); err != nil {
			why := refusalOf(err)
			return nil, badParams(why.reason, why.message)
		}
	}
	return accepted, nil
}

// screenURLError judges error -32042, by which a legacy server asks the user
// to open URLs.
func (t *turn) screenURLError(r *request, failure *raw.Object) error {
	list := failure.Get("data").Get("elicitations")
	entries := list.Items()
	if r.modern || !list.IsArray() || len(entries) > maxInputs {
		return badResult("it is error -32042, which needs a legacy connection and a list of at most 64 elicitations")
	}
	for i, params := range entries {
		in := &inputRequest{Request: input.Request{Method: input.Elicit, Params: params.Object()}, capabilities: r.capabilities}
		if err := t.screenInput(in); err != nil {
			return err
		}
		entries[i] = in.Params.Value()
	}
	failure.Put(raw.Array(entries...), "data", "elicitations")
	return nil
}
