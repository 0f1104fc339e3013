package interpose

import (
	"errors"
	"io"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/wire"
)

// Refuse answers every request with the refusal, until the host closes its end.
func Refuse(host io.ReadWriter, why Refusal) error {
	for in := wire.NewReader(host, wire.Host); ; {
		frames, _, err := in.Next()
		if err != nil {
			return nil //nolint:nilerr // however the host's end closed, the job is done
		}
		for _, frame := range frames {
			if id := frame.RequestID(); id != nil {
				if _, err := host.Write(why.withCode(wire.CodeRefused).Answer(id).Line()); err != nil {
					return err
				}
			}
		}
	}
}

func (r Refusal) withCode(code int64) *wire.Refusal {
	return &wire.Refusal{Reason: r.Reason, Message: r.Message, Code: code}
}

// refusalOf makes a refusal of whatever a check returned, so that failure closes.
func refusalOf(err error) *wire.Refusal {
	if why, ok := errors.AsType[*wire.Refusal](err); ok {
		return why
	}
	return &wire.Refusal{Reason: "internal_error", Message: err.Error(), Code: wire.CodeInternal}
}

// ledgerRefusal words the failure of a call on the ledger, and is nil if err is.
func ledgerRefusal(err error) error {
	const answerRefused = "This answer to the server's question was refused: %v. Make the request again from the start."
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrExpired):
		return wire.Refuse("state_expired", answerRefused, ErrExpired).WithCode(wire.CodeParams)
	case errors.Is(err, ErrSpent):
		return wire.Refuse("state_replayed", answerRefused, ErrSpent).WithCode(wire.CodeParams)
	case errors.Is(err, ErrFull):
		return wire.Refuse("ledger_full", "Refused: %v.", ErrFull).WithCode(wire.CodeRefused)
	}
	return wire.Refuse("ledger_unavailable", "This could not be checked, so it was refused: %v", err)
}

func plainOr(name, otherwise string) string {
	if names.Plain(name) {
		return name
	}
	return otherwise
}
