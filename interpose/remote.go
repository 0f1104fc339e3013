package interpose

import (
	"encoding/json"

	"stockade/interpose/internal/wire"
)

// A Carrier is a [Server] across a network, where one request can fail while the others go on.
type Carrier interface {
	Server
	// Failure is asked about each error that is read. If the carrier wrote that
	// one in the server's place, it returns why.
	Failure(id json.RawMessage) (why Refusal, own bool)
	// Drained reports, after its end, that each request that it sent on has had its answer.
	Drained() bool
}

// The reasons of a [Carrier] on which the filter acts, under [Options.Remote].
const (
	// ReasonExpired says that the server has forgotten the session, and has not
	// acted on the request. The carrier ends soon after.
	ReasonExpired = "session_expired"
	// ReasonLogin says that nothing will work until the user has logged in.
	ReasonLogin = "login_required"
)

// carrierFailure returns the refusal that an answer stands for, if the server did not write it.
func carrierFailure(c *msgContext, m *wire.Message) error {
	if c.conn.carrier == nil || !m.Failed {
		return nil
	}
	why, own := c.conn.carrier.Failure(json.RawMessage(m.ID))
	if !own {
		return nil
	}
	if r := c.conn.sent[wire.KeyOf(m.ID)]; r != nil && why.Reason == ReasonExpired {
		r.deliveries--
	}
	return carrierError{why.withCode(wire.CodeRefused)}
}

// takeBack unsends a request that reached its carrier only as that was ending a forgotten session.
func takeBack(conn *connection, r *request) {
	if r.atServer() && conn.dead.Reason == ReasonExpired && conn.carrier != nil && conn.carrier.Drained() {
		delete(conn.sent, r.sentAs)
		r.deliveries--
	}
}

type carrierError struct{ *wire.Refusal }

func (e carrierError) Unwrap() error { return e.Refusal }

// recoverFrom deals with a refusal that the host need not get, and reports whether it did.
func recoverFrom(c *msgContext, r *request, why *wire.Refusal) bool {
	switch {
	case !c.Remote || !c.Restart:
		return false
	case why.Reason == ReasonExpired && r.deliveries == 0 && r.again != nil && r.conn != nil:
		r.again(c)
		return true
	case why.Reason == ReasonLogin:
		return standInUntilLogin(c, r, why)
	}
	return false
}

// startOver takes a request that no server has acted on through every check
// again, once, on the next connection. That lists afresh, so its pin is checked too.
func startOver(c *msgContext, old *request, original *wire.Message) {
	old.batch.hold()
	finish(c, old, nil)
	r := newRequest(original, old.batch)
	c.open.byID[r.key] = r
	go func() {
		select {
		case <-old.conn.ended:
		case <-c.ctx.Done():
		}
		c.act(func(c *msgContext) {
			if !r.done {
				pass(c, r)
			}
		})
	}()
}
