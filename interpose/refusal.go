package interpose

import (
	"cmp"
	"errors"
	"fmt"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A refusal is a guard's no. Its message reaches the model, so it holds no
// server-written text beyond a plain name, and no command that approves.
type refusal struct {
	reason, message string
	// code makes it a JSON-RPC error even for tools/call, where other
	// refusals are results that the model gets to read.
	code int64
	data raw.Value // where the specification lays down the error's data
}

func (r *refusal) Error() string { return r.message }

var (
	tooSlow = &refusal{reason: "timeout", message: "The server did not finish its handshake or its list of descriptors in time. Try again, or restart it."}
	stopped = &refusal{reason: "stopped", message: "The connection was closed before the server answered.", code: wire.CodeRefused}
)

func (r Refusal) withCode(code int64) *refusal {
	return &refusal{reason: r.Reason, message: r.Message, code: code}
}

func badParams(reason, message string) *refusal {
	return &refusal{reason: reason, message: message, code: wire.CodeParams}
}

func badResult(what string) *refusal {
	return &refusal{reason: "invalid_result", message: "The server's answer was withheld: " + what + ".", code: wire.CodeInternal}
}

func faulty(what string, code int64, fault *wire.Fault) *refusal {
	return &refusal{reason: fault.Reason, message: what + " was not passed on: " + fault.Detail + ".", code: code}
}

// ledgerRefusal words the failure of a call on the ledger, and is nil if err is.
func ledgerRefusal(err error) error {
	const answerRefused = "This answer to the server's question was refused: %v. Make the request again from the start."
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrExpired):
		return badParams("state_expired", fmt.Sprintf(answerRefused, ErrExpired))
	case errors.Is(err, ErrSpent):
		return badParams("state_replayed", fmt.Sprintf(answerRefused, ErrSpent))
	case errors.Is(err, ErrFull):
		return &refusal{reason: "ledger_full", message: fmt.Sprintf("Refused: %v.", ErrFull), code: wire.CodeRefused}
	}
	return &refusal{reason: "ledger_unavailable", message: fmt.Sprintf("This could not be checked, so it was refused: %v", err)}
}

// refusalOf makes a refusal of whatever a guard returned, so that failure closes.
func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if o, ok := errors.AsType[*input.Objection](err); ok {
		r := &refusal{reason: o.Reason, message: o.Message}
		if o.Missing != nil {
			r.code, r.data = wire.CodeCapability, raw.Obj(raw.Field("requiredCapabilities", o.Missing))
		}
		return r
	}
	return &refusal{reason: "internal_error", message: err.Error(), code: wire.CodeInternal}
}

func (r *refusal) text() string { return "stockade: " + r.message }

func (r *refusal) record() raw.Value { return raw.Obj(raw.Field("reason", raw.String(r.reason))) }

func (r *refusal) asError(id raw.Value) *wire.Message {
	data := r.data
	if data == nil {
		data = r.record()
	}
	return wire.Error(id, cmp.Or(r.code, wire.CodeRefused), r.text(), data)
}

// answerTo returns the refusal in the form that suits the request.
func (r *refusal) answerTo(req *request) *wire.Message {
	if req.Method != "tools/call" || r.code != 0 {
		return r.asError(req.id)
	}
	result := textResult(req, r.text())
	result.Set("isError", raw.True)
	result.Put(r.record(), "_meta", "stockade/refusal")
	return wire.Result(req.id, result)
}

func textResult(req *request, text string) raw.Object {
	result := raw.Object{raw.Field("content", raw.Array(textBlock(text)))}
	if req.modern {
		result.Set("resultType", raw.String("complete"))
	}
	return result
}

func textBlock(text string) raw.Value {
	return raw.Obj(raw.Field("type", raw.String("text")), raw.Field("text", raw.String(text)))
}

// called is how a message to the model refers to something that a server named.
func called(kind Kind, name string) string {
	if names.Plain(name) {
		return fmt.Sprintf("The %s %q", kind, name)
	}
	return "That " + string(kind)
}

func plainOr(name, otherwise string) string {
	if names.Plain(name) {
		return name
	}
	return otherwise
}

func (f *filter) seeReview() string {
	return "Ask the user to run `stockade review " + f.Settings.Name + "` in a terminal."
}
