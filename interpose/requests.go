package interpose

import (
	"bytes"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const (
	maxOpen = 8192
	// maxHeld is the longest that a request waits for us. Hosts give up at 30 s.
	maxHeld = 25 * time.Second
)

// requests are the host's requests that have not been answered.
type requests struct {
	open    map[wire.Key]*request // by the host's id
	sent    map[wire.Key]*request // by the id that the server was given
	tokens  map[wire.Key]*request // by progress token
	listens map[*request]bool
	own     map[wire.Key]chan ownAnswer
}

func newRequests() requests {
	return requests{map[wire.Key]*request{}, map[wire.Key]*request{}, map[wire.Key]*request{}, map[*request]bool{}, map[wire.Key]chan ownAnswer{}}
}

// A request is one of the host's, and what the guards have learnt about it.
type request struct {
	*wire.Message           // as the server will get it; its Body goes once it is sent
	id            raw.Value // the host's
	key, sentAs   wire.Key  // in open, and in sent
	batch         *batch
	arrived       time.Time
	token         wire.Key
	done          bool
	onDone        func()

	modern       bool
	meta         raw.Object // of a modern request: what one of our own needs
	capabilities raw.Value  // as the server sees them
	target       *entry     // the tool or prompt
	arguments    string     // the digest of the host's own
	brief        raw.Value  // the arguments, for Options.Explain
	page         page
	round        round
	task         taskRef
	listen       *subscription
	labels       []Label
	needs        Need
	counted      bool // in the ledger, for the policy's rate limits
}

// A result is the body of a successful answer.
type result = raw.Object

// idle reports whether no request awaits an answer. A listen awaits none.
func (f *filter) idle() bool { return len(f.open) == len(f.listens) }

// atServer reports whether the server has the request, and has not answered it.
func (f *filter) atServer(r *request) bool { return f.sent[r.sentAs] == r }

func (t *turn) hostRequest(m *wire.Message) {
	r := &request{Message: m, id: bytes.Clone(m.ID), key: wire.KeyOf(m.ID), batch: t.batch, arrived: time.Now()}
	m.ID, r.sentAs = r.id, r.key
	if err := t.admit(r.key); err != nil {
		t.logRequest(r, Refused, err.reason, err.message)
		t.reply(wire.Host, t.batch, err.asError(r.id))
		return
	}
	t.open[r.key] = r
	r.batch.hold()
	for _, guard := range requestGuards {
		if err := guard(t, r); err != nil || r.done {
			t.uncount(r)
			t.refuse(r, err)
			return
		}
	}
	if r.target != nil || r.Method == "resources/read" {
		t.logRequest(r, Allowed, "", "")
	}
	if r.token = wire.KeyOf(r.Body.Get("_meta").Get("progressToken")); r.token != "" {
		t.tokens[r.token] = r
	}
	if t.Explain != nil {
		r.brief = briefly(r.Body.Get("arguments"))
	}
	t.send(r)
}

func (t *turn) admit(key wire.Key) *refusal {
	switch {
	case t.dead != nil:
		return t.dead
	case t.open[key] != nil:
		return &refusal{reason: "duplicate_id", message: "A request with this id is still open.", code: wire.CodeInvalid}
	case len(t.open) >= maxOpen:
		return &refusal{reason: "too_many_requests", message: "8192 requests are open already. Wait for their answers, or cancel some."}
	}
	return nil
}

func (t *turn) send(r *request) {
	t.sent[r.sentAs], t.progress = r, time.Now()
	t.tellServer(r.Message)
	if t.Settings.SamplingURL == "" { // or we may have to retry it ourselves
		*r.Message = *wire.Request(r.ID, r.Method, nil)
	}
}

// serverAnswer judges the answer to a request of the host's.
func (t *turn) serverAnswer(r *request, m *wire.Message) {
	delete(t.sent, r.sentAs) // a second answer now matches nothing
	if t.keepListening(r, m) {
		return
	}
	var err error
	if m.Failed {
		err = t.screenError(r, m)
	} else {
		for _, guard := range resultGuards {
			if err = guard(t, r, &m.Body); err != nil || r.done || t.atServer(r) {
				break
			}
		}
	}
	switch {
	case err != nil:
		t.refuse(r, err)
	case !t.atServer(r): // unless a guard has sent it again
		m.ID = r.id
		t.finish(r, m)
	}
}

func (t *turn) refuse(r *request, err error) {
	if !r.done {
		why := refusalOf(err)
		t.logRequest(r, Refused, why.reason, why.message)
		t.finish(r, why.answerTo(r))
	}
}

// finish is the only way out for a request, so each gets one answer. That is
// nil if it was cancelled.
func (t *turn) finish(r *request, answer *wire.Message) {
	if r.done {
		return
	}
	r.done = true
	delete(t.open, r.key)
	delete(t.sent, r.sentAs)
	delete(t.listens, r)
	if t.tokens[r.token] == r {
		delete(t.tokens, r.token)
	}
	if answer != nil {
		t.reply(wire.Host, r.batch, answer)
	}
	r.batch.release(t)
	if r.onDone != nil {
		r.onDone()
	}
	select {
	case t.stirred <- struct{}{}:
	default:
	}
}

func (t *turn) cancelRequest(m *wire.Message) {
	r := t.open[wire.KeyOf(m.Body.Get("requestId"))]
	if r == nil {
		return
	}
	if t.atServer(r) {
		m.Body.Set("requestId", r.ID)
		t.tellServer(m)
	}
	t.finish(r, nil)
}

// failAll answers every open request, and all that come later, with why.
func (t *turn) failAll(why *refusal) {
	t.abandonOwn(why)
	for _, r := range t.open {
		if r.listen != nil && why == stopped {
			t.finish(r, r.listen.end(r))
		} else {
			t.refuse(r, why)
		}
	}
}
