package interpose

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const maxOpen = 8192

// openRequests are the host's requests that have not been answered.
type openRequests struct {
	byID, byToken map[wire.Key]*request // the host's id, and the progress token
	listens       map[*request]bool
}

// idle reports whether no request awaits an answer. A listen awaits none.
func (o *openRequests) idle() bool { return len(o.byID) == len(o.listens) }

func (o *openRequests) all() []*request { return slices.Collect(maps.Values(o.byID)) }

// A request is one of the host's, and what has been learnt about it.
type request struct {
	*wire.Message // as the server will get it; its Body goes once it is sent
	handler
	id                 raw.Value // the host's
	key, sentAs, token wire.Key
	batch              *batch
	conn               *connection // nil until it has one
	arrived            time.Time
	done               bool
	onDone             func()

	modern       bool
	meta         raw.Object // of a modern request: what one of our own needs
	capabilities raw.Value  // as the server sees them
	kept         raw.Value  // what is needed of the params when the answer comes
	epoch        int        // of the list that it asks for, or that its target is in

	standIn *wire.Message // its answer, if no server is running to give one
	ours    bool          // it is a template

	again      func(*msgContext) // lets it start over, as the host sent it; nil if it may not
	deliveries int               // how often a server may have acted on it

	call   call
	round  round
	task   taskRef
	listen *subscription
}

// template returns what it takes to make the same request again ourselves.
func (r *request) template() *request {
	return &request{Message: wire.Request(nil, r.Method, nil), handler: handler{describes: true}, modern: r.modern, meta: r.meta, capabilities: r.capabilities, ours: true}
}

// atServer reports whether the server has the request, and has not answered it.
func (r *request) atServer() bool { return r.conn != nil && r.conn.sent[r.sentAs] == r }

// requestChecks are what every request passes, in this order, whatever its method.
// Each passes it, perhaps in a narrower form, or returns the refusal.
var requestChecks = []func(*msgContext, *request) error{
	awaitLink,
	connect,
	checkEra,
	wakeFor, // which can bring new settings
	narrowCapabilities,
	handleRequest,
	openState,
}

// resultChecks are what every result passes, in this order.
var resultChecks = []func(*msgContext, *request, *raw.Object) error{
	scanResult, // first, as it may respell keys
	checkShape,
	handleResult,
	sealState,
	trackUnfinished,
	screenAddresses,
	limitCaching,
}

func checkEra(c *msgContext, r *request) error {
	if err := checkBatch(c); err != nil { // first, as admit can settle the era
		return err
	}
	return c.link.admit(r)
}

func handleRequest(c *msgContext, r *request) error {
	if r.onRequest == nil {
		return nil
	}
	return r.onRequest(c, r)
}

func handleResult(c *msgContext, r *request, res *raw.Object) error {
	// It is logged only now, since a host may probe in one era and settle in the other.
	if c.link.revision != "" {
		c.log.once("revision", "", c.link.revision)
	}
	if r.onResult == nil {
		return nil
	}
	return r.onResult(c, r, res)
}

func newRequest(m *wire.Message, b *batch) *request {
	r := &request{Message: m, handler: handlers[m.Method], id: bytes.Clone(m.ID), key: wire.KeyOf(m.ID), batch: b, arrived: time.Now()}
	m.ID, r.sentAs = r.id, r.key
	return r
}

func hostRequest(c *msgContext, m *wire.Message) {
	r := newRequest(m, c.batch)
	if why := checkRoom(c, r); why != nil {
		c.log.request(r, Refused, why.Reason, why.Message)
		c.batch.reply(c, c.toHost, why.Answer(r.id))
		return
	}
	c.open.byID[r.key] = r
	r.batch.hold()
	if c.Remote && c.link.era == legacy { // only those have sessions
		original := *m
		original.Body = slices.Clone(m.Body)
		r.again = func(c *msgContext) { startOver(c, r, &original) }
	}
	pass(c, r)
}

// pass takes an open request through its checks, and on to the server.
func pass(c *msgContext, r *request) {
	for _, check := range requestChecks {
		if err := check(c, r); err != nil || r.done {
			refuse(c, r, err)
			return
		}
	}
	if err := forward(c, r); err != nil || r.done {
		uncount(c, r)
		refuse(c, r, err)
	} else if r.conn.asleep {
		answerAsleep(c, r)
	}
}

func checkRoom(c *msgContext, r *request) *wire.Refusal {
	switch {
	case c.open.byID[r.key] != nil:
		return wire.Refuse("duplicate_id", "A request with this id is still open.").WithCode(wire.CodeInvalid)
	case len(c.open.byID) >= maxOpen:
		return wire.Refuse("too_many_requests", "8192 requests are open already. Wait for their answers, or cancel some.")
	}
	return nil
}

// forward sends a request that is allowed. The lock is held from the decision to the sending.
func forward(c *msgContext, r *request) error {
	if err := authorize(c, r); err != nil || r.done {
		return err
	}
	if r.call.target != nil || r.usesContent {
		c.log.request(r, Allowed, "", "")
	}
	if r.token = wire.KeyOf(r.Body.Get("_meta").Get("progressToken")); r.token != "" {
		c.open.byToken[r.token] = r
	}
	send(c, r)
	return nil
}

func send(c *msgContext, r *request) {
	conn := r.conn
	conn.sent[r.sentAs], c.shutdown.progress = r, time.Now()
	if conn.probe = nil; r.Method == "server/discover" && c.link.era == undecided {
		conn.probe = r
	}
	if r.Method != "ping" {
		conn.lastUsed, conn.used = c.shutdown.progress, conn.used || r.usesContent
	}
	conn.out.Add(r.Line(), c.from)
	r.deliveries++
	if c.Settings.SamplingURL == "" { // or we may have to retry it ourselves
		*r.Message = *wire.Request(r.ID, r.Method, nil)
	}
}

// serverAnswer judges an answer for whoever asked, unless err has refused it already.
func serverAnswer(c *msgContext, id raw.Value, m *wire.Message, err error) {
	r := c.conn.sent[wire.KeyOf(id)]
	if r == nil {
		if !c.conn.client.Take(id, m, err) { // as is usual after a cancellation
			c.log.note(Noted, "unmatched_answer", "", "An answer from the server matched no open request, and was not passed on.")
		}
		return
	}
	if _, unheard := errors.AsType[carrierError](err); !unheard {
		c.conn.heard = true
	}
	delete(c.conn.sent, r.sentAs) // a second answer now matches nothing
	if err == nil {
		keepAnswer(c, r, m)
	}
	switch {
	case err != nil:
	case keepListening(c, r, m):
		return
	case m.Failed:
		err = screenError(c, r, m)
	default:
		for _, check := range resultChecks {
			if err = check(c, r, &m.Body); err != nil || r.done || r.atServer() {
				break
			}
		}
	}
	if err != nil {
		refuse(c, r, err)
	} else if !r.atServer() { // unless we have sent it again
		m.ID = r.id
		finish(c, r, m)
	}
}

// refuse answers in the form that suits the request, unless it has its answer.
func refuse(c *msgContext, r *request, err error) {
	if r.done {
		return
	}
	why := refusalOf(err)
	if recoverFrom(c, r, why) {
		return
	}
	c.log.request(r, Refused, why.Reason, why.Message)
	answer := why.Answer(r.id)
	if r.Method == "tools/call" && why.Code == 0 {
		answer = textResult(r, why.Text())
		answer.Body.Set("isError", raw.True)
		answer.Body.Put(why.Record(), "_meta", "stockade/refusal")
	}
	finish(c, r, answer)
}

// finish is the only way out for a request, so each gets one answer. That is
// nil if it was cancelled.
func finish(c *msgContext, r *request, answer *wire.Message) {
	if r.done {
		return
	}
	r.done = true
	delete(c.open.byID, r.key)
	delete(c.open.listens, r)
	if r.atServer() {
		delete(r.conn.sent, r.sentAs)
	}
	if c.open.byToken[r.token] == r {
		delete(c.open.byToken, r.token)
	}
	if answer != nil {
		r.batch.reply(c, c.toHost, answer)
	}
	r.batch.release(c)
	if r.onDone != nil {
		r.onDone()
	}
	select {
	case c.shutdown.requestFinished <- struct{}{}:
	default:
	}
}
