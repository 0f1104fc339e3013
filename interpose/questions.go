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

// A question is a request that the host has not answered: a legacy server's, or our own.
type question struct {
	id, hostID raw.Value   // as the server and the host know it
	conn       *connection // nil if it is ours
	batch      *batch
	method     string
	ask        *input.Ask // nil unless the answer is an input response
	asTask     bool
	taskID     string             // of a tasks/result
	ours       chan *wire.Message // takes the answer if we asked, and not the server
	sent       bool
	done       bool
}

var errHostClosed = wire.Refuse("stopped", "The host has closed the connection.")

// serverRequest is the legacy carrier of input requests.
func serverRequest(c *msgContext, m *wire.Message) {
	q := &question{id: bytes.Clone(m.ID), conn: c.conn, batch: c.batch, method: clip(m.Method)}
	q.hostID = c.conn.hostID(q.id)
	if c.link.era != legacy { // where even an error from us would be out of place
		c.log.failure(Dropped, m.Method, c.link.checkMethod(m.Method, serverRequests[m.Method], undecided))
		return
	}
	if c.asked[wire.KeyOf(q.hostID)] != nil || len(c.asked) >= maxQuestions || !c.limits.questions.Allow() {
		why := wire.Refuse("too_many_requests", "The server has made too many requests, or two with one id.")
		c.log.failure(Refused, m.Method, why)
		c.batch.reply(c, c.conn.out, why.Answer(q.id))
		return
	}
	c.asked[wire.KeyOf(q.hostID)], c.conn.askedForRoots = q, c.conn.askedForRoots || m.Method == input.Roots
	q.batch.hold()
	switch answer, err := screenQuestion(c, q, m); {
	case err != nil:
		refuseQuestion(c, q, err)
	case answer != nil:
		settle(c, q, wire.Result(q.id, answer.Object()))
	case c.shutdown.hostGone:
		settle(c, q, errHostClosed.Answer(q.id))
	case !q.done:
		q.sent, m.ID = true, q.hostID
		c.tellHost(m)
	}
}

// screenQuestion returns an answer if the host need not be asked.
func screenQuestion(c *msgContext, q *question, m *wire.Message) (raw.Value, error) {
	if m.Method != "ping" {
		_ = awaitHandshake(c, handshakeGrace)
	}
	if err := checkBatch(c); err != nil {
		return nil, err
	}
	if err := c.link.checkMethod(m.Method, serverRequests[m.Method], c.link.era); err != nil {
		return nil, err
	}
	switch m.Method {
	case "tasks/result":
		q.taskID = m.Body.Get("taskId").Text()
		ask, ok := c.conn.deferred[q.taskID]
		if !ok {
			return nil, wire.BadParams("task_unknown", "The host has started no such task, or its result has been collected.")
		}
		q.ask = &ask
	case input.Elicit, input.Sample, input.Roots:
		in := &inputRequest{Request: input.Request{Method: m.Method, Params: m.Body}, capabilities: c.link.hello.Get("capabilities")}
		if err := screenInput(c, in); err != nil || in.answer != nil {
			return in.answer, err
		}
		ask := in.Ask()
		ask.Form = bytes.Clone(ask.Form)
		m.Body, q.ask, q.asTask = in.Params, &ask, in.Params.Get("task").IsObject()
	}
	return nil, nil
}

func hostAnswer(c *msgContext, m *wire.Message) {
	q := c.asked[wire.KeyOf(m.ID)]
	if q == nil || !q.sent {
		c.log.note(Noted, "unmatched_answer", "", "An answer from the host matched no open request, and was not passed on.")
		return
	}
	q.sent = false // a second answer now matches nothing
	if err := screenAnswer(c, q, m); err != nil {
		refuseQuestion(c, q, err)
		return
	}
	m.ID = q.id
	settle(c, q, m)
}

func screenAnswer(c *msgContext, q *question, m *wire.Message) (err error) {
	if err := checkBatch(c); err != nil || m.Failed || q.ours != nil {
		return err
	}
	if q.ask == nil {
		// A server can put a ping under the id of a question that it has just
		// withdrawn, or under a number that the host rounds to the same.
		if input.IsAnswer(m.Body) {
			return wire.BadParams("input_response_unasked", "The host's answer is to another request than the one that is open under its id.")
		}
		return nil
	}
	if task := m.Body.Get("task"); q.asTask && task.IsObject() {
		if len(q.conn.deferred) >= maxQuestions {
			return wire.Refuse("too_many_requests", "The server has left too many of the host's tasks uncollected.")
		}
		q.conn.deferred[task.Get("taskId").Text()] = *q.ask
		m.Body = raw.Object{raw.Field("task", task), raw.Field("_meta", m.Body.Get("_meta"))}
		return nil
	}
	delete(q.conn.deferred, q.taskID)
	var accepted raw.Value
	c.compute(func() { accepted, err = q.ask.Accept(m.Body.Value(), c.Visible) })
	m.Body = accepted.Object()
	return err
}

func refuseQuestion(c *msgContext, q *question, err error) {
	why := *refusalOf(err)
	if why.Code == wire.CodeCapability { // which legacy revisions do not have
		why.Code, why.Data = wire.CodeParams, nil
	}
	c.log.failure(Refused, q.method, err)
	settle(c, q, why.Answer(q.id))
}

// settle is the only way out for a question. The answer is nil if it was cancelled.
func settle(c *msgContext, q *question, answer *wire.Message) {
	if q.done {
		return
	}
	q.done = true
	delete(c.asked, wire.KeyOf(q.hostID))
	if q.ours != nil {
		q.ours <- answer
	} else if answer != nil {
		q.batch.reply(c, q.conn.out, answer)
	}
	q.batch.release(c)
}

// withdraw takes back a question that nobody waits for any more.
func withdraw(c *msgContext, q *question) {
	if q.sent && !q.done {
		c.tellHost(wire.Request(nil, "notifications/cancelled", raw.Object{raw.Field("requestId", q.hostID)}))
	}
	settle(c, q, nil)
}

// failQuestions answers for a host that has gone, so that calls can finish.
func failQuestions(c *msgContext) {
	c.shutdown.hostGone = true
	for _, q := range c.asked {
		if q.sent {
			settle(c, q, errHostClosed.Answer(q.id))
		}
	}
}
