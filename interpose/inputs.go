package interpose

import (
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

// inputChecks judge what the server asks of the user or the model: in a legacy
// request, an MRTR result, a task, a task's notification or error -32042.
var inputChecks = []func(*msgContext, *inputRequest) error{checkCovered, scanInput, judgeInput, constrainSampling, screenElicitation}

func screenInput(c *msgContext, in *inputRequest) error {
	for _, check := range inputChecks {
		if err := check(c, in); err != nil {
			return err
		}
	}
	if !in.repeat {
		c.Log(Event{Verdict: Allowed, Method: in.Method})
	}
	return nil
}

func narrow(o *Options, capabilities raw.Value) raw.Value {
	return input.Narrow(capabilities, o.Settings.Sampling, o.Settings.SamplingURL != "")
}

// narrowCapabilities keeps from the server what the client can do but it may not use.
func narrowCapabilities(c *msgContext, r *request) error {
	if r.modern {
		r.capabilities = narrow(c.Options, r.capabilities)
		r.meta.Set(wire.MetaCapabilities, r.capabilities)
	}
	r.Body.Update(func(v raw.Value) raw.Value { return narrow(c.Options, v) }, "_meta", wire.MetaCapabilities)
	return nil
}

func checkCovered(c *msgContext, in *inputRequest) error {
	if in.Method == input.Sample && !c.Settings.Sampling {
		return wire.Refuse("sampling_disabled", "Server %q asked to use the model (sampling), which the user's settings do not allow.", c.Settings.Name)
	}
	if err := in.Complete(); err != nil {
		return err
	}
	return in.CoveredBy(in.capabilities)
}

func constrainSampling(c *msgContext, in *inputRequest) (err error) {
	if in.Method != input.Sample {
		return nil
	}
	if err := in.ConstrainSampling(); err != nil {
		return err
	}
	ours := c.Settings.SamplingURL != ""
	if (ours || !in.repeat) && !c.limits.samples.Allow() {
		return wire.Refuse("sampling_rate", "The server has asked to use the model more than 10 times in a minute. Try again shortly.")
	}
	if ours {
		endpoint := input.Endpoint{URL: c.Settings.SamplingURL, Model: c.Settings.SamplingLLM, Transport: c.Sampler}
		c.wait(func() { in.answer, err = endpoint.Answer(c.ctx, &in.Request) })
	}
	return err
}

func screenElicitation(c *msgContext, in *inputRequest) (err error) {
	if in.Method == input.Elicit {
		c.unlocked(func() { err = in.ScreenElicitation(c.Settings.Name) })
	}
	return err
}

// asks are the input requests that the host was shown, by their keys.
type asks map[string]input.Ask

// screenInputs judges the inputRequests of an MRTR result or a task, and leaves
// in it those that are for the host. It returns them, and our own answers to
// the others. Known are those that have been shown before.
func screenInputs(c *msgContext, carrier *raw.Object, capabilities raw.Value, known asks) (asked asks, answers raw.Object, err error) {
	all := carrier.Get("inputRequests")
	entries := all.Object()
	if all.Given() && !all.IsObject() || len(entries) > maxInputs {
		return nil, nil, wire.BadResult("its inputRequests is not an object of at most 64 entries")
	}
	asked = asks{}
	for i, m := range entries {
		o, digest := m.Value.Object(), m.Value.Canonical().Digest()
		repeat := known[m.Name].Digest == digest
		in := &inputRequest{Request: input.Request{Method: o.Get("method").Text(), Params: o.Get("params").Object()}, capabilities: capabilities, repeat: repeat}
		if err := screenInput(c, in); err != nil {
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
func acceptResponses(c *msgContext, responses raw.Value, asked asks) (accepted raw.Object, err error) {
	if responses.Given() && !responses.IsObject() {
		return nil, wire.BadParams("input_response_invalid", "inputResponses must be an object.")
	}
	accepted = responses.Object()
	for i, m := range accepted {
		ask, ok := asked[m.Name]
		if !ok {
			return nil, wire.BadParams("input_response_unasked", "inputResponses answers something that the server has not asked.")
		}
		if c.compute(func() { accepted[i].Value, err = ask.Accept(m.Value, c.Visible) }); err != nil {
			return nil, refusalOf(err).WithCode(wire.CodeParams)
		}
	}
	return accepted, nil
}

// screenURLError judges error -32042, by which a legacy server asks the user
// to open URLs.
func screenURLError(c *msgContext, r *request, failure *raw.Object) error {
	list := failure.Get("data").Get("elicitations")
	entries := list.First(maxInputs + 1)
	if r.modern || !list.IsArray() || len(entries) > maxInputs {
		return wire.BadResult("it is error -32042, which needs a legacy connection and a list of at most 64 elicitations")
	}
	for i, params := range entries {
		in := &inputRequest{Request: input.Request{Method: input.Elicit, Params: params.Object()}, capabilities: r.capabilities}
		if err := screenInput(c, in); err != nil {
			return err
		}
		entries[i] = in.Params.Value()
	}
	failure.Put(raw.Array(entries...), "data", "elicitations")
	return nil
}
