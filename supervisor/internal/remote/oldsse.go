package remote

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"strings"
	"time"

	"stockade/interpose"
)

// askBySSE opens a session of the old HTTP+SSE transport, which is one stream
// that names where to post, and sends its first request. If the URL has no such
// stream, the failure is otherwise.
func (c *Conn) askBySSE(ctx context.Context, r *request, otherwise *Failure) *Failure {
	if r.modern {
		c.receive(&http.Response{}, notFound(r))
		return nil
	}
	stream, drop := context.WithCancel(c.ctx)
	late := time.AfterFunc(connectTimeout, drop)
	res, err := c.get(stream, position{}) //nolint:bodyclose // it ends with its context
	if err != nil {
		return cmp.Or(otherwise, failureOf(err))
	}
	if !isStream(res) {
		drop()
		if res.StatusCode == http.StatusUnauthorized {
			otherwise = nil
		}
		return cmp.Or(otherwise, c.refusedBy(res))
	}
	next, stop := iter.Pull2(new(position).events(res.Body))
	first, _, _ := next()
	if why := c.postWhere(res, first); why != nil || !late.Stop() {
		drop()
		stop()
		return cmp.Or(why, errNoEndpoint)
	}
	go func() {
		defer stop()
		e, why, more := next()
		for ; more && why == nil; e, why, more = next() {
			c.receiveEvent(res, e)
		}
		c.end(cmp.Or(why, errStreamEnded)) // the stream is the session
	}()
	return c.ask(ctx, r)
}

var (
	errNoEndpoint  = &Failure{failed, "opened a stream that does not say where to post. Ask the user to check its URL."}
	errStreamEnded = &Failure{interpose.ReasonExpired, "closed its stream. The next request opens a new one."}
)

// postWhere takes the first event of an old stream.
func (c *Conn) postWhere(res *http.Response, e event) *Failure {
	to, err := res.Request.URL.Parse(strings.TrimSpace(string(e.data)))
	if err != nil || e.name != "endpoint" {
		return errNoEndpoint
	} else if !c.Endpoint.SameOrigin(to) {
		return &Failure{redirected, "asks for its messages at another origin, where its headers must not go."}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postTo, c.oldSSE = to.String(), true
	return nil
}
