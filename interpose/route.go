package interpose

import (
	"bytes"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

func (t *turn) fromHost(frame wire.Frame) {
	switch m := frame.Message; {
	case m == nil:
		t.hostFault(frame)
	case m.IsRequest():
		t.hostRequest(m)
	case m.Method != "":
		t.hostNotification(m)
	default:
		t.hostAnswer(m)
	}
}

func (t *turn) hostFault(frame wire.Frame) {
	why := faulty("The host's message", frame.Fault.Code, frame.Fault)
	t.logNoise(Refused, why.reason, "", why.message)
	switch remains := frame.Remains; {
	case remains.Answer && !remains.Request:
		if q := t.asked[wire.KeyOf(remains.ID)]; q != nil {
			t.settle(q, why.asError(q.id))
		}
	case remains.ID != nil:
		t.reply(wire.Host, t.batch, why.asError(remains.ID))
	default:
		t.reply(wire.Host, t.batch, why.asError(raw.Null))
	}
}

func (t *turn) fromServer(frame wire.Frame) {
	m := frame.Message
	switch {
	case m == nil:
		t.serverFault(frame)
	case m.IsRequest():
		t.serverRequest(m)
	case m.Method != "":
		t.serverNotification(m)
	default:
		t.takeAnswer(m.ID, m, t.checkBatch())
	}
}

func (t *turn) serverFault(frame wire.Frame) {
	switch remains := frame.Remains; {
	case remains.ID != nil && remains.Request:
		why := faulty("The server's request", frame.Fault.Code, frame.Fault)
		t.logNoise(Refused, why.reason, "", why.message)
		if t.era == legacy {
			t.reply(wire.Server, t.batch, why.asError(remains.ID))
		}
	case remains.ID != nil && remains.Answer:
		t.takeAnswer(remains.ID, nil, faulty("The server's answer", wire.CodeInternal, frame.Fault))
	case remains.Request && bytes.Contains(frame.Line, []byte(`"jsonrpc"`)): // or it is a log line with a "method"
		t.logNoise(Dropped, frame.Fault.Reason, "", "A notification from the server was not passed on: "+frame.Fault.Detail+".")
	default:
		t.logNoise(Noted, "stdout_noise", "", "The server wrote a line to stdout that is not a message.")
		if t.Stray != nil && frame.First {
			t.unlocked(func() { t.Stray(bytes.TrimRight(frame.Line, "\r\n")) })
		}
	}
}

// takeAnswer gives an answer, or the refusal of it, to whoever asked.
func (t *turn) takeAnswer(id raw.Value, m *wire.Message, why error) {
	key := wire.KeyOf(id)
	switch r := t.sent[key]; {
	case t.own[key] != nil:
		t.answerOwn(key, m, why)
	case r == nil: // as is usual after a cancellation
		t.logNoise(Noted, "unmatched_answer", "", "An answer from the server matched no open request, and was not passed on.")
	case why != nil:
		t.heard = true
		t.refuse(r, why)
	default:
		t.heard = true
		t.serverAnswer(r, m)
	}
}
