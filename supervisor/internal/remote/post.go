package remote

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

const (
	headerLastEvent = "Last-Event-Id"

	eventStream = "text/event-stream"
)

const (
	// lingering is how long a response may stay open after its answer. One that
	// ends by itself leaves its connection for the next request.
	lingering = time.Second
	// tellTimeout is how long the server has to take a message that needs no answer.
	tellTimeout = 30 * time.Second
)

// newRequest returns a request with the user's headers and the session's.
func (c *Conn) newRequest(ctx context.Context, method string, body []byte) *http.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	to := c.Endpoint.URL.String()
	if method == http.MethodPost {
		to = c.postTo
	}
	req, _ := http.NewRequestWithContext(ctx, method, to, bytes.NewReader(body)) // either URL has been parsed
	req.Header.Set("User-Agent", "stockade")
	for name, values := range c.Endpoint.Header {
		req.Header[name] = slices.Clone(values)
	}
	if req.Header.Set("Accept", eventStream); method != http.MethodGet {
		req.Header.Set("Accept", "application/json, "+eventStream)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.session != "" {
		req.Header.Set(mcpheader.Session, c.session)
	}
	if c.revision != "" {
		req.Header.Set(mcpheader.Version, c.revision)
	}
	return req
}

// post sends a message, unless the session is known to be gone.
func (c *Conn) post(ctx context.Context, m interpose.Message, modern bool) (*http.Response, error) {
	req := c.newRequest(ctx, http.MethodPost, bytes.TrimSuffix(m.Line(), []byte("\n")))
	if modern {
		c.mirror(req.Header, m)
	}
	if expired, _ := c.state(); expired {
		return nil, errExpired
	}
	return c.client.Do(req)
}

func (c *Conn) state() (expired, oldSSE bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.expired, c.oldSSE
}

// tell posts a notification or an answer. Nobody waits for one, so nobody hears if it is lost.
func (c *Conn) tell(m interpose.Message) {
	ctx, cancel := context.WithTimeout(c.ctx, tellTimeout)
	defer cancel()
	res, err := c.post(ctx, m, false)
	if err != nil {
		return
	}
	defer res.Body.Close()
	if _, oldSSE := c.state(); m.Method() == "notifications/initialized" && !oldSSE {
		c.listen()
	}
}

// exchange sees that a request gets its answer: the server's, or else the cause.
func (c *Conn) exchange(ctx context.Context, r *request) {
	if why := c.ask(ctx, r); why != nil {
		c.fail(r, why)
	}
}

// ask returns nil if the answer has come, or will come on the session's stream.
func (c *Conn) ask(ctx context.Context, r *request) *Failure {
	_, oldSSE := c.state()
	if c.Endpoint.OnlySSE && !oldSSE {
		return c.askBySSE(ctx, r, nil)
	}
	res, err := c.post(ctx, r.Message, r.modern)
	if err != nil {
		return failureOf(err)
	}
	defer res.Body.Close()
	switch accepted := res.StatusCode/100 == 2; {
	case accepted && oldSSE:
		_, _ = io.CopyN(io.Discard, res.Body, 1<<10) // "Accepted", before the connection is free
		return nil
	case accepted && mediaType(res) == eventStream:
		return c.follow(ctx, r, res)
	case !accepted:
		return c.rejected(ctx, r, res)
	}
	body, err := io.ReadAll(io.LimitReader(res.Body, maxMessage+1))
	if len(body) > maxMessage {
		return errTooLarge
	} else if err != nil {
		return errCut
	}
	if c.receive(res, interpose.ParseFiltered(body)...); c.isOpen(r) {
		return c.refusedBy(res)
	}
	return nil
}

// rejected tells the kinds of error status apart: a session that is gone, a
// server of another era, the server's own JSON-RPC error, and a plain failure.
func (c *Conn) rejected(ctx context.Context, r *request, res *http.Response) *Failure {
	body, _ := io.ReadAll(io.LimitReader(res.Body, 1<<20)) // what is cut does not parse
	var answer interpose.Message
	if messages := interpose.ParseFiltered(body); len(messages) == 1 && messages[0].Method() == "" {
		answer = messages[0]
	}
	code := res.StatusCode
	own := answer.Code() != 0 && interpose.IDKey(answer.ID()) == r.key
	modernError := slices.Contains([]int64{interpose.CodeVersion, interpose.CodeHeader, interpose.CodeCapability}, answer.Code()) ||
		code == http.StatusNotFound && answer.Code() == interpose.CodeNoMethod
	misfit := code == http.StatusBadRequest || code == http.StatusNotFound || code == http.StatusMethodNotAllowed
	_, oldSSE := c.state()
	switch {
	case (oldSSE || res.Request.Header.Get(mcpheader.Session) != "") && forgotten(code, body, own && modernError, own):
		c.expire()
		return errExpired
	case misfit && !modernError && r.Method() == "server/discover":
		c.receive(res, notFound(r))
	case misfit && !modernError && !own && r.Method() == "initialize" && !oldSSE && !c.Endpoint.OnlyHTTP:
		return c.askBySSE(ctx, r, c.refusedBy(res))
	case code == http.StatusUnauthorized, code == http.StatusTooManyRequests, !own && (!misfit || answer.Code() == 0):
		return c.refusedBy(res)
	default:
		c.receive(res, answer.WithID(r.ID())) // an error about the envelope has no id
	}
	return nil
}

// forgotten reports whether a request in a session was turned away for that
// session. The specification says 404, but servers that follow the TypeScript
// SDK's example say 400. The request's own error may be a tool's, which has run.
func forgotten(code int, body []byte, unknownMethod, answered bool) bool {
	saysSo := holdsAny(bytes.ToLower(body), [][]byte{[]byte("session"), []byte("not initialized")})
	return code == http.StatusNotFound && !unknownMethod && (!answered || saysSo) || code == http.StatusBadRequest && !answered && saysSo
}

// notFound is what a legacy server on a pipe says to server/discover, and what sends a host back to initialize.
func notFound(r *request) interpose.Message {
	return r.Refuse(interpose.CodeNoMethod, interpose.Refusal{Reason: "method_not_found", Message: "The server does not speak revision " + interpose.ModernRevision + "."})
}
