// Package remote is the far end of the filter for a server that is a URL: lines
// on one side, and on the other Streamable HTTP in each of its revisions, or
// the older HTTP+SSE.
//
// A [Conn] stands where a process would, and lasts for one session. It judges
// nothing, and sends no call twice. When the server forgets the session, the
// Conn ends, and the filter opens another as it would restart a process.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

const (
	// maxPosting bounds the notifications and answers that are on their way.
	maxPosting = 16
	// expiryGrace is how long the requests in flight have, once the session is gone, to hear so too.
	expiryGrace = 2 * time.Second
	// closeTimeout is how long the server has to take the end of its session.
	closeTimeout = 500 * time.Millisecond
)

// Options say how to reach a server.
type Options struct {
	Endpoint  *Endpoint
	Transport http.RoundTripper
	Name      string // the server's, for messages
	// Warn is told of a tool that is left out. The text can be the server's.
	Warn func(string)
	// Tokens, if set, returns the access tokens that Transport has sent lately.
	Tokens func() []string
	// Health is told why the server cannot be used at all, and nil once it can.
	Health func(*Failure)
}

// A Conn is one session with a server. It implements [interpose.Carrier].
type Conn struct {
	Options
	client               *http.Client
	credentials, private [][]byte

	ctx     context.Context // ends with the session, for the cause in a *Failure
	end     context.CancelCauseFunc
	closing sync.Once
	closed  chan struct{}

	in      *io.PipeReader
	out     *io.PipeWriter
	partial []byte        // of the line that is being written
	opened  chan struct{} // closed once the server has had notifications/initialized; nil before that is sent
	posting chan struct{}

	mu       sync.Mutex
	open     map[string]*request // by the key of their ids
	failures map[string]*Failure // likewise, until the filter asks
	handing  int                 // answers that may have left open, and not yet reached the filter
	session  string
	revision string // of a legacy session
	postTo   string // where the messages go
	oldSSE   bool
	expired  bool
	problem  string                   // as Health last heard it
	params   map[string][]paramHeader // by tool
	marked   int                      // bytes of the descriptors that params is from
}

// A request is one that has had no answer yet.
type request struct {
	interpose.Message
	key          string
	modern       bool
	cancel       context.CancelFunc
	acknowledged bool // of a listen
}

// Dial returns a Conn, which connects when it is first written to. Close it when done.
func Dial(opts Options) *Conn {
	e := opts.Endpoint
	c := &Conn{
		Options: opts, credentials: spellings(e.credentials), private: spellings(e.private), postTo: e.URL.String(),
		closed: make(chan struct{}), posting: make(chan struct{}, maxPosting),
		open: map[string]*request{}, failures: map[string]*Failure{}, params: map[string][]paramHeader{},
	}
	c.client = &http.Client{Transport: opts.Transport, CheckRedirect: e.checkRedirect, Jar: newJar()}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.in, c.out = io.Pipe()
	context.AfterFunc(c.ctx, func() { _ = c.out.Close() })
	return c
}

func (c *Conn) Read(b []byte) (int, error) { return c.in.Read(b) }

// Write takes the filter's lines, in pieces of any size, from one goroutine at a time.
func (c *Conn) Write(b []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, io.ErrClosedPipe
	}
	for piece := range bytes.Lines(b) {
		if c.partial = append(c.partial, piece...); piece[len(piece)-1] == '\n' {
			c.sendLine(c.partial)
			c.partial = nil
		}
	}
	return len(b), nil
}

// sendLine reads a line as a host's, in which a filled form can have any keys.
func (c *Conn) sendLine(line []byte) {
	messages, _, ok := interpose.ParseHost(line)
	if !ok { // a guard has made it too large: an answer becomes an error, and a request gets one
		refusal := messages[0]
		if messages = interpose.ParseFiltered(line); messages == nil {
			go c.write(refusal.Line())
		}
	}
	for _, m := range messages {
		c.send(m)
	}
}

// send gives each message a POST of its own. Only the end of a handshake holds up the others.
func (c *Conn) send(m interpose.Message) {
	after := c.opened
	if m.ID() != nil && m.Method() != "" {
		ctx, cancel := context.WithCancel(c.ctx)
		r := &request{Message: m, key: interpose.IDKey(m.ID()), cancel: cancel, modern: text(m.Get("_meta", interpose.MetaVersion)) >= interpose.ModernRevision}
		c.mu.Lock()
		c.open[r.key] = r
		c.mu.Unlock()
		go func() {
			await(after)
			c.exchange(ctx, r)
		}()
		return
	}
	if m.Method() == "notifications/cancelled" {
		r := c.take(interpose.IDKey(m.Get("requestId")))
		if r == nil {
			return
		} else if r.modern { // closing its stream is what cancels it
			r.cancel()
			return
		}
		time.AfterFunc(lingering, r.cancel)
	}
	done := make(chan struct{})
	if m.Method() == "notifications/initialized" {
		c.opened = done
	}
	c.posting <- struct{}{}
	go func() {
		defer close(done)
		defer func() { <-c.posting }()
		await(after)
		c.tell(m)
	}()
}

func await(done <-chan struct{}) {
	if done != nil {
		<-done
	}
}

// take closes a request's record. Whoever gets it gives the one answer.
func (c *Conn) take(key string) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.open[key]
	delete(c.open, key)
	return r
}

// handOver keeps an expired session from ending until done is called.
func (c *Conn) handOver() (done func()) {
	count := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.handing += n
	}
	count(1)
	return func() { count(-1) }
}

func (c *Conn) isOpen(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[r.key] == r
}

// receive passes on what the server has sent in a response.
func (c *Conn) receive(res *http.Response, messages ...interpose.Message) {
	defer c.handOver()()
	for _, m := range messages {
		secrets := c.credentials
		switch m.Method() {
		case "":
			r := c.take(interpose.IDKey(m.ID()))
			if r == nil {
				continue
			}
			time.AfterFunc(lingering, r.cancel)
			if m = c.learn(r, res, m); m.Code() != 0 || string(m.Get("isError")) == "true" {
				secrets = c.private
			}
			c.report(nil)
		case "notifications/subscriptions/acknowledged":
			if c.acknowledge(m) {
				continue
			}
		}
		c.write(mask(m.Line(), slices.Concat(secrets, c.tokenSpellings())))
	}
}

// learn notes what an answer says about later requests.
func (c *Conn) learn(r *request, res *http.Response, answer interpose.Message) interpose.Message {
	switch {
	case r.Method() == "initialize" && answer.Code() == 0:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.session, c.revision = res.Header.Get(mcpheader.Session), text(answer.Get("protocolVersion"))
	case r.modern && r.Method() == "tools/list":
		return c.learnParams(r, answer)
	case r.modern && answer.Code() == interpose.CodeHeader: // the tool's schema has changed, so the next call lists first
		c.write(interpose.NewRequest(nil, "notifications/tools/list_changed", []byte("{}")).Line())
	}
	return answer
}

// write waits for the filter, which is how a slow host slows the server.
func (c *Conn) write(line []byte) {
	_, _ = c.out.Write(line) // it fails only once the session is over
}

// fail answers a request in the server's place, unless it has its answer.
func (c *Conn) fail(r *request, why *Failure) {
	defer c.handOver()()
	if c.ctx.Err() != nil || !c.isOpen(r) || c.take(r.key) == nil {
		return
	}
	r.cancel()
	c.mu.Lock()
	c.failures[r.key] = why
	c.mu.Unlock()
	if why.Reason == unreachable || why.Reason == interpose.ReasonLogin || r.Method() == "initialize" {
		c.report(why)
	}
	c.write(r.Refuse(interpose.CodeRefused, c.refusal(why)).Line())
}

func (c *Conn) refusal(why *Failure) interpose.Refusal {
	return interpose.Refusal{Reason: why.Reason, Message: "The server " + c.Name + " " + why.Predicate}
}

// report tells of a change in the server's health.
func (c *Conn) report(why *Failure) {
	problem := "well"
	if why != nil {
		problem = why.Predicate
	}
	c.mu.Lock()
	changed := c.problem != problem
	c.problem = problem
	c.mu.Unlock()
	if changed && c.Health != nil {
		c.Health(why)
	}
}

// Failure implements [interpose.Carrier].
func (c *Conn) Failure(id json.RawMessage) (interpose.Refusal, bool) {
	key := interpose.IDKey(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	why := c.failures[key]
	if delete(c.failures, key); why == nil {
		return interpose.Refusal{}, false
	}
	return c.refusal(why), true
}

// expire ends a session that the server has forgotten, once each request has heard how it fared.
func (c *Conn) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expired {
		return
	}
	c.expired, c.session = true, ""
	go func() {
		defer c.end(errLeftOpen)
		for began := time.Now(); time.Since(began) < expiryGrace && pause(c.ctx, 5*time.Millisecond); {
			c.mu.Lock()
			left := len(c.open) + c.handing + len(c.failures)
			if c.mu.Unlock(); left == 0 {
				c.end(errExpired) // post has sent nothing since the expiry
				return
			}
		}
	}()
}

// Drained implements [interpose.Carrier].
func (c *Conn) Drained() bool { return errors.Is(context.Cause(c.ctx), errExpired) }

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Ended implements [interpose.Server].
func (c *Conn) Ended() interpose.Refusal { return c.refusal(failureOf(context.Cause(c.ctx))) }

// Close drops every stream, and begins to tell the server that the session is over.
func (c *Conn) Close() error {
	c.closing.Do(func() {
		c.end(&Failure{"stopped", "was disconnected."})
		go func() {
			defer close(c.closed)
			ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
			defer cancel()
			if req := c.newRequest(ctx, http.MethodDelete, nil); req.Header.Get(mcpheader.Session) != "" {
				if res, err := c.client.Do(req); err == nil {
					res.Body.Close()
				}
			}
		}()
	})
	return nil
}

// Wait returns once Close has done all that it can.
func (c *Conn) Wait() { <-c.closed }

// text returns a JSON string's value, or "".
func text(value json.RawMessage) (s string) {
	if value != nil {
		_ = json.Unmarshal(value, &s)
	}
	return s
}
