package interpose

import (
	"bytes"
	"time"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const (
	maxQuestions = 256
	// handshakeGrace is how long the server's messages wait for the host to get
	// the answer to initialize. A server may need their answers in order to list.
	handshakeGrace = 2 * time.Second
)

// questions are a legacy server's own requests that the host has not answered.
type questions struct {
	asked map[wire.Key]*question
	// deferred holds the input requests that the host runs as tasks, by task
	// id: their answers come as those to tasks/result.
	deferred map[string]input.Ask
}

func newQuestions() questions { return questions{map[wire.Key]*question{}, map[string]input.Ask{}} }

type question struct {
	id     raw.Value
	batch  *batch
	method string
	ask    *input.Ask // nil unless the answer is an input response
	asTask bool
	taskID string             // of a tasks/result
	ours   chan *wire.Message // takes the answer if we asked, and not the server
	sent   bool
	done   bool
}

var hostClosed = &refusal{reason: "stopped", message: "The host has closed the connection."}

// serverRequest is the legacy carrier of input requests.
func (t *turn) serverRequest(m *wire.Message) {
	q := &question{id: bytes.Clone(m.ID), batch: t.batch, method: clip(m.Method)}
	if t.era != legacy { // where even an error from us would be out of place
		t.logDropped(m.Method, t.checkMethod(serverRequests, m.Method, undecided))
		return
	}
	if t.asked[wire.KeyOf(q.id)] != nil || len(t.asked) >= maxQuestions || !t.questionsAsked.Allow() {
		why := &refusal{reason: "too_many_requests", message: "The server has made too many requests, or two with one id."}
		t.logNoise(Refused, why.reason, m.Method, why.message)
		t.reply(wire.Server, t.batch, why.asError(q.id))
		return
	}
	t.asked[wire.KeyOf(q.id)] = q
	q.batch.hold()
	switch answer, err := t.screenQuestion(q, m); {
	case err != nil:
		t.refuseQuestion(q, err)
	case answer != nil:
		t.settle(q, wire.Result(q.id, answer.Object()))
	case t.hostGone:
		t.settle(q, hostClosed.asError(q.id))
	case !q.done:
		q.sent = true
		t.tellHost(m)
	}
}

// screenQuestion returns an answer if the host need not be asked.
func (t *turn) screenQuestion(q *question, m *wire.Message) (raw.Value, error) {
	if m.Method != "ping" {
		_ = t.awaitHandshake(handshakeGrace)
	}
	if err := t.checkBatch(); err != nil {
		return nil, err
	}
	if err := t.checkMethod(serverRequests, m.Method, t.era); err != nil {
		return nil, err
	}
	switch m.Method {
	case "tasks/result":
		q.taskID = m.Body.Get("taskId").Text()
		ask, ok := t.deferred[q.taskID]
		if !ok {
			return nil, badParams("task_unknown", "The host has started no such task, or its result has been collected.")
		}
		q.ask = &ask
	case input.Elicit, input.Sample, input.Roots:
		in := &inputRequest{Request: input.Request{Method: m.Method, Params: m.Body}, capabilities: t.clientCapabilities}
		if err := t.screenInput(in); err != nil || in.answer != nil {
			return in.answer, err
		}
		ask := in.Ask()
		ask.Form = bytes.Clone(ask.Form)
		m.Body, q.ask, q.asTask = in.Params, &ask, in.Params.Get("task").IsObject()
	}
	return nil, nil
}

func (t *turn) hostAnswer(m *wire.Message) {
	q := t.asked[wire.KeyOf(m.ID)]
	if q == nil || !q.sent {
		t.logNoise(Noted, "unmatched_answer", "", "An answer from the host matched no open request, and was not passed on.")
		return
	}
	q.sent = false // a second answer now matches nothing
	if err := t.screenAnswer(q, m); err != nil {
		t.refuseQuestion(q, err)
		return
	}
	m.ID = q.id
	t.settle(q, m)
}

func (t *turn) screenAnswer(q *question, m *wire.Message) (err error) {
	if err := t.checkBatch(); err != nil || m.Failed || q.ours != nil {
		return err
	}
	if q.ask == nil {
		// A server can put a ping under the id of a question that it has just
		// withdrawn, or under a number that the host rounds to the same.
		if input.IsAnswer(m.Body) {
			return badParams("input_response_unasked", "The host's answer is to another request than the one that is open under its id.")
		}
		return nil
	}
	if task := m.Body.Get("task"); q.asTask && task.IsObject() {
		if len(t.deferred) >= maxQuestions {
			return &refusal{reason: "too_many_requests", message: "The server has left too many of the host's tasks uncollected."}
		}
		t.deferred[task.Get("taskId").Text()] = *q.ask
		m.Body = raw.Object{raw.Field("task", task), raw.Field("_meta", m.Body.Get("_meta"))}
		return nil
	}
	delete(t.deferred, q.taskID)
	var accepted raw.Value
	t.unlocked(func() { accepted, err = q.ask.Accept(m.Body.Value(), t.Visible) })
	m.Body = accepted.Object()
	return err
}

func (t *turn) refuseQuestion(q *question, err error) {
	why := *refusalOf(err)
	if why.code == wire.CodeCapability { // which legacy revisions do not have
		why.code, why.data = wire.CodeParams, nil
	}
	t.logNoise(Refused, why.reason, q.method, why.message)
	t.settle(q, why.asError(q.id))
}

// settle is the only way out for a question. The answer is nil if it was cancelled.
func (t *turn) settle(q *question, answer *wire.Message) {
	if q.done {
		return
	}
	q.done = true
	delete(t.asked, wire.KeyOf(q.id))
	if q.ours != nil {
		q.ours <- answer
	} else if answer != nil {
		t.reply(wire.Server, q.batch, answer)
	}
	q.batch.release(t)
}

// failQuestions answers for a host that has gone, so that calls can finish.
func (t *turn) failQuestions() {
	t.hostGone = true
	for _, q := range t.asked {
		if q.sent {
			t.settle(q, hostClosed.asError(q.id))
		}
	}
}
