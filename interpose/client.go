package interpose

import (
	"context"
	"io"
	"strings"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A client is a minimal host, for enrolment and for Inspect. It makes one
// request at a time, has no roots, and declines whatever else it is asked.
type client struct {
	w       io.Writer
	frames  chan wire.Frame
	next    int64
	changed bool // the server has announced a change
}

var (
	ourInfo    = raw.Value(`{"name":"stockade","version":"1"}`)
	serverLeft = &refusal{reason: "server_exited", message: "The server ended without answering."}
)

func ourMeta(capabilities raw.Value) raw.Object {
	return raw.Object{raw.Field(wire.MetaVersion, raw.String(ModernRevision)), raw.Field(wire.MetaClient, ourInfo), raw.Field(wire.MetaCapabilities, capabilities)}
}

// newClient reads until ctx ends. A write that blocks ends when the server does.
func newClient(ctx context.Context, server io.ReadWriter) *client {
	c := &client{w: server, frames: make(chan wire.Frame, 16)}
	go func() {
		defer close(c.frames)
		for in := wire.NewReader(server, wire.Server); ; {
			frames, _, err := in.Next()
			if err != nil {
				return
			}
			for _, frame := range frames {
				select {
				case c.frames <- frame:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return c
}

// tell ignores a failed write: the read that follows says more.
func (c *client) tell(m *wire.Message) { _, _ = c.w.Write(m.Line()) }

func (c *client) call(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
	c.next++
	id := raw.Int(c.next)
	c.tell(wire.Request(id, method, params))
	for {
		select {
		case <-ctx.Done():
			return nil, tooSlow
		case frame, ok := <-c.frames:
			switch m := frame.Message; {
			case !ok:
				return nil, serverLeft
			case m == nil && frame.Remains.Answer && wire.KeyOf(frame.Remains.ID) == wire.KeyOf(id):
				return nil, faulty("The server's answer", wire.CodeInternal, frame.Fault)
			case m == nil:
			case m.IsRequest():
				c.tell(decline(m))
			case m.Method != "":
				c.changed = c.changed || strings.HasSuffix(m.Method, "/list_changed")
			case wire.KeyOf(m.ID) == wire.KeyOf(id):
				return outcome(m)
			}
		}
	}
}

func decline(m *wire.Message) *wire.Message {
	switch m.Method {
	case "ping":
		return wire.Result(m.ID, nil)
	case input.Roots:
		return wire.Result(m.ID, raw.Object{raw.Field("roots", raw.Array())})
	case input.Elicit:
		return wire.Result(m.ID, raw.Object{raw.Field("action", raw.String("cancel"))})
	}
	return wire.Error(m.ID, wire.CodeNoMethod, "stockade is only listing", nil)
}

func (c *client) initialize(ctx context.Context, revision string, capabilities raw.Value) (raw.Object, error) {
	opening, err := c.call(ctx, "initialize", raw.Object{
		raw.Field("protocolVersion", raw.String(revision)), raw.Field("capabilities", capabilities), raw.Field("clientInfo", ourInfo)})
	if err == nil {
		c.tell(wire.Request(nil, "notifications/initialized", nil))
	}
	return opening, err
}

// untilSettled lists a second time if the server announced a change meanwhile.
func (c *client) untilSettled(list func() error) error {
	if err := list(); err != nil || !c.changed {
		return err
	}
	return list()
}
