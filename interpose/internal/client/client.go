// Package client makes stockade's own requests of a server: beside the host's
// on a live connection, or as a minimal host on a connection of its own.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A Caller makes a request and returns its result.
type Caller func(ctx context.Context, method string, params raw.Object) (raw.Object, error)

// A ServerError is a JSON-RPC error that a Caller was answered with.
type ServerError struct{ *wire.Message }

func (e *ServerError) Error() string { return fmt.Sprintf("the server answered error %d", e.Code()) }

// Answered returns the ServerError in err, or nil.
func Answered(err error) *ServerError {
	failure, _ := errors.AsType[*ServerError](err)
	return failure
}

// NewID returns an id that no host or server uses, or can guess.
func NewID() raw.Value { return raw.String("stockade-" + rand.Text()) }

// A Client matches answers to requests. It is safe for concurrent use.
type Client struct {
	// Changed is set by a dialled client whose server has announced a change.
	Changed atomic.Bool

	send    func(*wire.Message)
	waiting sync.Map        // of chan answer, by wire.Key
	alive   context.Context // its cause is why no answer will come
	// Fail ends every request, and all that come later.
	Fail context.CancelCauseFunc
}

type answer struct {
	body raw.Object
	err  error
}

// New returns a client for a connection that somebody else reads.
func New(send func(*wire.Message)) *Client {
	c := &Client{send: send}
	c.alive, c.Fail = context.WithCancelCause(context.Background())
	return c
}

// With returns a Caller that sends this _meta, if any, with every request.
func (c *Client) With(meta raw.Object) Caller {
	return func(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
		if meta != nil {
			params = append(params, raw.Field("_meta", meta.Value()))
		}
		return c.Call(ctx, method, params)
	}
}

// Call is a Caller.
func (c *Client) Call(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
	id, answered := NewID(), make(chan answer, 1)
	c.waiting.Store(wire.KeyOf(id), answered)
	defer c.waiting.Delete(wire.KeyOf(id))
	c.send(wire.Request(id, method, params))
	select {
	case a := <-answered:
		return a.body, a.err
	case <-ctx.Done():
		return nil, wire.ErrTimeout
	case <-c.alive.Done():
	}
	if len(answered) > 0 { // the server's last words
		a := <-answered
		return a.body, a.err
	}
	return nil, context.Cause(c.alive)
}

// UnawaitedID returns the id for a request whose answer is taken, and dropped.
func (c *Client) UnawaitedID() raw.Value {
	id := NewID()
	c.waiting.Store(wire.KeyOf(id), make(chan answer, 1))
	return id
}

// Take ends the request with this id by m, or else by why. It reports whether there was one.
func (c *Client) Take(id raw.Value, m *wire.Message, why error) bool {
	answered, ours := c.waiting.LoadAndDelete(wire.KeyOf(id))
	switch {
	case !ours:
	case why != nil:
		answered.(chan answer) <- answer{err: why}
	case m.Failed:
		answered.(chan answer) <- answer{err: &ServerError{m}}
	default:
		answered.(chan answer) <- answer{body: m.Body}
	}
	return ours
}

// Dial returns a client that reads the server itself, until that or ctx ends.
// It has no roots, and declines whatever else it is asked.
func Dial(ctx context.Context, server io.ReadWriter) *Client {
	out := outbox.New(server)
	c := New(func(m *wire.Message) { out.Add(m.Line(), wire.Host) })
	go func() {
		for in := wire.NewReader(server, wire.Server); ctx.Err() == nil; out.Wait(ctx, wire.Host, 1<<20) {
			frames, _, err := in.Next()
			if err != nil {
				c.Fail(wire.Refuse("server_exited", "The server ended without answering."))
				return
			}
			for _, frame := range frames {
				c.handle(frame)
			}
		}
	}()
	return c
}

func (c *Client) handle(frame wire.Frame) {
	switch m := frame.Message; {
	case m == nil && frame.Remains.Answer:
		c.Take(frame.Remains.ID, nil, frame.Fault.OfAnswer())
	case m == nil:
	case m.Method == "":
		c.Take(m.ID, m, nil)
	case m.IsRequest():
		c.send(decline(m))
	case strings.HasSuffix(m.Method, "/list_changed"):
		c.Changed.Store(true)
	}
}

func decline(m *wire.Message) *wire.Message {
	switch m.Method {
	case "ping":
		return wire.Result(m.ID, nil)
	case input.Roots:
		return wire.Result(m.ID, raw.Object{raw.Field("roots", raw.Array())})
	case input.Elicit:
		return wire.Result(m.ID, raw.Object{raw.Text("action", "cancel")})
	}
	return wire.Error(m.ID, wire.CodeNoMethod, "stockade is only listing", nil)
}

var info = raw.Value(`{"name":"stockade","version":"1"}`)

// Meta is the _meta of a modern request of our own.
func Meta(capabilities raw.Value) raw.Object {
	return raw.Object{raw.Text(wire.MetaVersion, wire.ModernRevision), raw.Field(wire.MetaClient, info), raw.Field(wire.MetaCapabilities, capabilities)}
}

// Initialize opens a legacy connection, and returns the server's answer.
func (c *Client) Initialize(ctx context.Context, revision string, capabilities raw.Value) (raw.Object, error) {
	opening, err := c.Call(ctx, "initialize", raw.Object{
		raw.Text("protocolVersion", revision), raw.Field("capabilities", capabilities), raw.Field("clientInfo", info)})
	if err == nil {
		c.send(wire.Request(nil, "notifications/initialized", nil))
	}
	return opening, err
}
