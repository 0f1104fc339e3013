package interpose

import (
	"bytes"
	"cmp"
	"io"
	"sync"
	"time"

	"stockade/interpose/internal/wire"
)

// How far one side may get ahead before we stop reading from it.
const (
	maxQueued      = 64 << 10 // bytes that the other side has not taken
	maxQueuedBack  = 1 << 20  // bytes of our replies that it has not taken itself
	maxParked      = 4096     // messages that wait for something
	maxParkedBytes = 2 * wire.MaxSize
)

// A reader takes one side's messages and handles each under the lock. One
// message at a time has the turn, so they keep their order unless one has to wait.
type reader struct {
	s          *session
	conn       *connection // nil for the host's
	from       wire.Side
	in         *wire.Reader
	handle     func(*msgContext, wire.Frame)
	eof        chan struct{}
	parkedDone sync.WaitGroup

	rest  []wire.Frame // of the current line
	batch *batch

	// Guarded by the session's lock.
	parked, parkedBytes int
	turn                *msgContext
	turnEnded           sync.Cond
}

func startReader(s *session, conn *connection, in io.Reader, from wire.Side, handle func(*msgContext, wire.Frame)) *reader {
	r := &reader{s: s, conn: conn, from: from, in: wire.NewReader(in, from), handle: handle, eof: make(chan struct{})}
	r.turnEnded.L = &s.mu
	go r.run()
	return r
}

func (r *reader) run() {
	for r.fill() {
		frame := r.rest[0]
		r.rest[0], r.rest = wire.Frame{}, r.rest[1:]
		c := &msgContext{session: r.s, conn: r.conn, reader: r, from: r.from, batch: r.batch, size: len(frame.Line)}
		c.mu.Lock()
		r.takeTurn(c)
		c.Options = r.s.Options
		r.handle(c, frame)
		c.batch.release(c)
		r.endTurn(c)
		if c.parked {
			r.parked, r.parkedBytes = r.parked-1, r.parkedBytes-c.size
			c.mu.Unlock()
			r.parkedDone.Done()
			return
		}
		c.mu.Unlock()
	}
	close(r.eof)
}

// takeTurn keeps messages that waited for the same thing from overtaking each other afterwards.
func (r *reader) takeTurn(c *msgContext) {
	for r.turn != nil && r.turn != c {
		r.turnEnded.Wait()
	}
	r.turn = c
}

func (r *reader) endTurn(c *msgContext) {
	if r.turn == c {
		r.turn = nil
		r.turnEnded.Signal()
	}
}

// park leaves a message to its goroutine, and reads on in a new one.
func (r *reader) park(c *msgContext) {
	r.endTurn(c)
	if !c.parked && r.parked < maxParked && r.parkedBytes+c.size <= maxParkedBytes {
		c.parked, r.parked, r.parkedBytes = true, r.parked+1, r.parkedBytes+c.size
		r.parkedDone.Add(1)
		go r.run()
	}
}

// passSlowWork parks a message that has been in compute for long.
func (r *reader) passSlowWork() {
	if r == nil || r.turn == nil {
		return
	}
	if c := r.turn; (c.computing || c.parked) && time.Since(c.unlockedAt) > tick/2 {
		r.park(c)
	}
}

// fill reads until there is a frame to handle, or reports that none will come.
func (r *reader) fill() bool {
	for len(r.rest) == 0 {
		if r.in.Wait() != nil { // first, so that back-pressure does not hide an EOF
			return false
		}
		r.keepPace()
		frames, isBatch, err := r.in.Next()
		if err != nil || r.s.ctx.Err() != nil {
			return false
		}
		if r.rest, r.batch = frames, nil; isBatch {
			r.batch = &batch{holds: len(frames)}
		}
	}
	return true
}

func (r *reader) keepPace() {
	s := r.s
	if r.from == wire.Host {
		locked(s, func() *connection { return s.current }).out.Wait(s.ctx, r.from, maxQueued)
		s.toHost.Wait(s.ctx, r.from, maxQueuedBack)
		return
	}
	// After the host's EOF the server's time is short, so we take its answers for it.
	s.toHost.Wait(s.hostOpen, r.from, maxQueued)
	s.toHost.Wait(s.ctx, r.from, wire.MaxSize)
	r.conn.out.Wait(s.ctx, r.from, maxQueuedBack)
}

func fromHost(c *msgContext, frame wire.Frame) {
	c.conn = c.current
	switch m, remains := frame.Message, frame.Remains; {
	case m == nil:
		why := frame.Fault.Of("The host's message")
		c.log.failure(Refused, "", why)
		if !remains.Answer || remains.Request {
			c.batch.reply(c, c.toHost, why.Answer(remains.ID))
		} else if q := c.asked[wire.KeyOf(remains.ID)]; q != nil {
			settle(c, q, why.Answer(q.id))
		}
	case m.IsRequest():
		hostRequest(c, m)
	case m.Method != "":
		hostNotification(c, m)
	default:
		hostAnswer(c, m)
	}
}

func fromServer(c *msgContext, frame wire.Frame) {
	switch m := frame.Message; {
	case c.conn.dead != nil: // we have ended it, and the options in force may be the next server's
	case m == nil:
		serverFault(c, frame)
	case m.IsRequest():
		serverRequest(c, m)
	case m.Method != "":
		serverNotification(c, m)
	default:
		serverAnswer(c, m.ID, m, cmp.Or(carrierFailure(c, m), checkBatch(c)))
	}
}

func serverFault(c *msgContext, frame wire.Frame) {
	switch remains := frame.Remains; {
	case remains.ID != nil && remains.Request:
		why := frame.Fault.Of("The server's request")
		if c.log.failure(Refused, "", why); c.link.era == legacy {
			c.batch.reply(c, c.conn.out, why.Answer(remains.ID))
		}
	case remains.ID != nil && remains.Answer:
		serverAnswer(c, remains.ID, nil, frame.Fault.OfAnswer())
	case remains.Request && bytes.Contains(frame.Line, []byte(`"jsonrpc"`)): // or it is a log line with a "method"
		c.log.failure(Dropped, "", frame.Fault.Of("A notification from the server"))
	default:
		c.log.note(Noted, "stdout_noise", "", "The server wrote a line to stdout that is not a message.")
		if c.Stray != nil && frame.First {
			c.unlocked(func() { c.Stray(bytes.TrimRight(frame.Line, "\r\n")) })
		}
	}
}
