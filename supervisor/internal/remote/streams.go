package remote

import (
	"context"
	"net/http"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

const (
	// maxResumptions is how often in a row a request's stream may be resumed, only to end at once with nothing new.
	maxResumptions = 3
	// listenGrace is how long the first requests wait for the session's stream, on which their side effects come.
	listenGrace = 50 * time.Millisecond
)

// relay passes on the messages of a stream until it ends.
func (c *Conn) relay(res *http.Response, at *position) *Failure {
	for e, why := range at.events(res.Body) {
		if why != nil {
			return why
		}
		c.receiveEvent(res, e)
	}
	return nil
}

func (c *Conn) receiveEvent(res *http.Response, e event) {
	if e.name == "" || e.name == "message" {
		c.receive(res, interpose.ParseFiltered(e.data)...)
	}
}

// get opens a stream, from a position if that has an id.
func (c *Conn) get(ctx context.Context, from position) (*http.Response, error) {
	req := c.newRequest(ctx, http.MethodGet, nil)
	if from.lastID != "" {
		req.Header.Set(headerLastEvent, from.lastID)
	}
	return c.client.Do(req)
}

func isStream(res *http.Response) bool {
	return res.StatusCode == http.StatusOK && mediaType(res) == eventStream
}

// follow reads a request's stream to its answer. A legacy stream that ends early
// is resumed by a GET, which does not send the request again.
func (c *Conn) follow(ctx context.Context, r *request, res *http.Response) *Failure {
	at := position{retry: usualRetry}
	why := c.relay(res, &at)
	if r.modern && r.Method() == "subscriptions/listen" && why == nil {
		return c.listenAgain(ctx, r)
	}
	for tries := 0; why == nil && c.isOpen(r); tries++ {
		if r.modern || r.Method() == "initialize" || at.lastID == "" || tries == maxResumptions || !pause(ctx, at.retry) {
			return errCut
		}
		from, lasted := at.lastID, false
		if res, err := c.get(ctx, at); err == nil {
			if why = errCut; isStream(res) {
				began := time.Now()
				why = c.relay(res, &at)
				lasted = time.Since(began) > at.retry // proxies cut a stream that is idle
			}
			res.Body.Close()
		}
		if at.lastID != from || lasted {
			tries = -1
		}
	}
	return why
}

// listenAgain keeps up a modern subscription, which proxies cut when it is idle.
// It changes nothing at the server, so it may be sent again.
func (c *Conn) listenAgain(ctx context.Context, r *request) *Failure {
	c.mu.Lock()
	acknowledged := r.acknowledged
	c.mu.Unlock()
	for wait := usualRetry; acknowledged && c.isOpen(r) && pause(ctx, wait); wait = min(2*wait, maxRetry) {
		res, err := c.post(ctx, r.Message, true)
		if err != nil {
			continue
		}
		if began := time.Now(); isStream(res) && c.relay(res, new(position)) == nil && time.Since(began) > wait {
			wait = usualRetry / 2
		}
		res.Body.Close()
	}
	return errCut
}

// acknowledge reports whether a listen has been acknowledged before.
func (c *Conn) acknowledge(m interpose.Message) (repeated bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.open[interpose.IDKey(m.Get("_meta", interpose.MetaSubscription))]; r != nil {
		repeated, r.acknowledged = r.acknowledged, true
	}
	return repeated
}

// listen keeps open the stream on which a legacy server speaks unasked, if it has one.
func (c *Conn) listen() {
	tried, done := context.WithTimeout(c.ctx, listenGrace)
	defer done()
	go func() {
		at, had := position{retry: usualRetry}, false
		for wait := time.Duration(0); pause(c.ctx, wait); {
			began := time.Now()
			res, err := c.get(c.ctx, at)
			if done(); err == nil {
				if isStream(res) {
					had, _ = true, c.relay(res, &at) // nobody waits for what was too large
				}
				res.Body.Close()
				switch code := res.StatusCode; {
				case had && code == http.StatusNotFound && res.Request.Header.Get(mcpheader.Session) != "":
					c.expire()
					return
				case !had && code < 500 && code != http.StatusTooManyRequests:
					return
				}
			}
			if wait = min(max(2*wait, at.retry), maxRetry); time.Since(began) > wait {
				wait = at.retry
			}
		}
	}()
	<-tried.Done()
}
