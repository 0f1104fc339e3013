package wire

import (
	"cmp"
	"fmt"

	"stockade/interpose/internal/raw"
)

// A Refusal is why something does not pass. Its message reaches the model, so it
// holds no server-written text beyond a plain name, and no command that approves.
type Refusal struct {
	Reason, Message string
	// Code makes it a JSON-RPC error even for tools/call, where other
	// refusals are results that the model gets to read.
	Code int64
	Data raw.Value // where the specification lays down the error's data
}

// ErrTimeout is the refusal of whatever has waited too long.
var ErrTimeout = Refuse("timeout", "The server did not finish its handshake or its list of descriptors in time. Try again, or restart it.")

// Refuse makes a refusal without a code.
func Refuse(reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// BadParams refuses a request for what it holds.
func BadParams(reason, message string) *Refusal {
	return &Refusal{Reason: reason, Message: message, Code: CodeParams}
}

// BadResult refuses a server's answer for what it holds.
func BadResult(what string) *Refusal {
	return Refuse("invalid_result", "The server's answer was withheld: %s.", what).WithCode(CodeInternal)
}

func (r *Refusal) Error() string { return r.Message }

// WithCode returns a copy that has the code.
func (r *Refusal) WithCode(code int64) *Refusal { return &Refusal{r.Reason, r.Message, code, r.Data} }

// Of makes a sentence of a frame's fault, which is only a clause.
func (r *Refusal) Of(what string) *Refusal {
	return Refuse(r.Reason, "%s was not passed on: %s.", what, r.Message).WithCode(r.Code)
}

// OfAnswer is Of for a server's answer, whose fault is not the asker's.
func (r *Refusal) OfAnswer() *Refusal { return r.Of("The server's answer").WithCode(CodeInternal) }

// Text is the message as a host gets it.
func (r *Refusal) Text() string { return "stockade: " + r.Message }

// Record is the reason as a host gets it.
func (r *Refusal) Record() raw.Value { return raw.Obj(raw.Field("reason", raw.String(r.Reason))) }

// Answer returns the JSON-RPC error for an id, which is nil if it is unknown.
func (r *Refusal) Answer(id raw.Value) *Message {
	data := r.Data
	if data == nil {
		data = r.Record()
	}
	if id == nil {
		id = raw.Null
	}
	return Error(id, cmp.Or(r.Code, CodeRefused), r.Text(), data)
}
