// Package input judges what a server asks of the user or the model, and the
// answers, whichever carrier brings them: a legacy request, an MRTR result, a
// task or an error.
package input

import (
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// The methods by which a server asks.
const (
	Elicit = "elicitation/create"
	Sample = "sampling/createMessage"
	Roots  = "roots/list"
)

// A Request is one thing that a server asks for.
type Request struct {
	Method string
	Params raw.Object
}

func incomplete(what string) error {
	return &wire.Refusal{Reason: "input_request_invalid", Message: "The server asked for input with " + what + "."}
}

func invalidAnswer(what string) error {
	return &wire.Refusal{Reason: "input_response_invalid", Message: "The answer to the server's request is invalid: " + what + "."}
}

// Complete checks that r is a whole request of a known kind.
func (r *Request) Complete() error {
	has := func(name string) bool { return r.Params.Get(name).IsString() }
	switch r.Method {
	case Roots:
		return nil
	case Sample:
		if tokens, _ := r.Params.Get("maxTokens").Number(); tokens < 1 || !r.Params.Get("messages").IsArray() {
			return incomplete("a sampling request that lacks messages or maxTokens")
		}
		return nil
	case Elicit:
		form := r.mode() == "form" && r.Params.Get("requestedSchema").Get("type").Is("object")
		if !has("message") || !form && (r.mode() != "url" || !has("url")) {
			return incomplete("an elicitation that is neither a whole form nor a whole URL request")
		}
		return nil
	}
	return incomplete("a method other than elicitation, sampling and roots")
}

func (r *Request) mode() string {
	if mode := r.Params.Get("mode"); mode.Given() {
		return mode.Text()
	}
	return "form"
}

// CoveredBy checks r against a client's capabilities.
func (r *Request) CoveredBy(capabilities raw.Value) error {
	need := []string{"roots"}
	switch r.Method {
	case Sample:
		need = []string{"sampling"}
	case Elicit:
		need = []string{"elicitation", r.mode()}
		// From before there were modes: a capability that names none means form.
		if e := capabilities.Get("elicitation"); r.mode() == "form" && e.IsObject() && !e.Get("url").IsObject() {
			return nil
		}
	}
	if capabilities.Get(need...).IsObject() {
		return nil
	}
	return Lacking("The server asked for "+r.Method+" in a way that the client has not declared.", need...)
}

// Lacking is the refusal for want of the client capability at the end of a path.
func Lacking(message string, path ...string) error {
	var data raw.Object
	data.Put(raw.Empty, append([]string{"requiredCapabilities"}, path...)...)
	return &wire.Refusal{Reason: "capability_missing", Message: message, Code: wire.CodeCapability, Data: data.Value()}
}

// An Ask is what must be remembered of a request to judge its answer.
type Ask struct {
	Method string    `json:"method"`
	Form   raw.Value `json:"form,omitempty"` // the requested schema
	// Digest tells a request that is shown again from another under the same key.
	Digest string `json:"digest,omitempty"`
}

// Ask returns that for r.
func (r *Request) Ask() Ask {
	if r.Method == Elicit && r.mode() == "form" {
		return Ask{Method: r.Method, Form: r.Params.Get("requestedSchema")}
	}
	return Ask{Method: r.Method}
}

// IsAnswer reports whether a result is that of an elicitation, sampling or roots.
func IsAnswer(result raw.Object) bool {
	return result.Get("action") != nil || result.Get("role") != nil || result.Get("roots") != nil
}

// Accept judges an answer and returns what the server may see of it. Visible
// returns the parts of a folder that are in the server's sandbox.
func (a Ask) Accept(answer raw.Value, visible func(string) []string) (raw.Value, error) {
	if !answer.IsObject() {
		return nil, invalidAnswer("it is not an object")
	}
	switch a.Method {
	case Elicit:
		return acceptElicited(answer, a.Form)
	case Sample:
		if !plainContent(answer.Get("content")) {
			return nil, &wire.Refusal{Reason: "sampling_tools", Message: "The model's answer to the server holds something other than text, images and audio."}
		}
		return answer, nil
	}
	return narrowRoots(answer, visible)
}

// Narrow returns a client's capabilities as the server may see them: sampling
// only if allowed, and then without tools or context. Ours says that stockade
// answers sampling itself, so that the client need not.
func Narrow(capabilities raw.Value, allowed, ours bool) raw.Value {
	o := capabilities.Object()
	remove := func(raw.Value) raw.Value { return nil }
	switch declared := o.Get("sampling").Given(); {
	case allowed && (declared || ours):
		o.Set("sampling", raw.Empty)
	case !declared && o.Get("tasks") == nil:
		return capabilities
	default:
		o.Set("sampling", nil)
	}
	if !allowed || ours {
		o.Update(remove, "tasks", "requests", "sampling")
	}
	return o.Value()
}

// Everything is the capabilities of a client that can do all there is.
func Everything() raw.Value {
	return raw.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{"listChanged":true},` +
		`"tasks":{"list":{},"cancel":{},"requests":{"elicitation":{"create":{}},"sampling":{"createMessage":{}}}},` +
		`"extensions":{"` + wire.ExtensionTasks + `":{},"` + wire.ExtensionApps + `":{"mimeTypes":["text/html;profile=mcp-app"]}}}`)
}
