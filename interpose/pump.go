package interpose

import (
	"io"
	"sync"

	"stockade/interpose/internal/wire"
)

// How far one side may get ahead before we stop reading from it.
const (
	maxQueued      = 64 << 10 // bytes that the other side has not taken
	maxQueuedBack  = 1 << 20  // bytes of our replies that it has not taken itself
	maxParked      = 4096     // messages that wait for something
	maxParkedBytes = 2 * wire.MaxSize
)

// A pump reads one side's messages and handles each in a turn. One goroutine
// at a time is the pump, so messages keep their order unless one has to wait.
type pump struct {
	*filter
	from   wire.Side
	in     *wire.Reader
	handle func(*turn, wire.Frame)
	eof    chan struct{}
	turns  sync.WaitGroup // those that are parked

	rest  []wire.Frame // of the current line
	batch *batch

	parked, parkedBytes int // guarded by mu
}

func (f *filter) startPump(r io.Reader, from wire.Side, handle func(*turn, wire.Frame)) *pump {
	p := &pump{filter: f, from: from, in: wire.NewReader(r, from), handle: handle, eof: make(chan struct{})}
	go p.run()
	return p
}

func (p *pump) run() {
	for p.fill() {
		frame := p.rest[0]
		p.rest[0], p.rest = wire.Frame{}, p.rest[1:]
		t := &turn{filter: p.filter, pump: p, from: p.from, batch: p.batch, size: len(frame.Line)}
		p.mu.Lock()
		p.handle(t, frame)
		t.batch.release(t)
		if t.moved {
			p.parked, p.parkedBytes = p.parked-1, p.parkedBytes-t.size
		}
		p.mu.Unlock()
		if t.moved {
			p.turns.Done()
			return
		}
	}
	close(p.eof)
}

// fill reads until there is a frame to handle, or reports that none will come.
func (p *pump) fill() bool {
	for len(p.rest) == 0 {
		if p.in.Wait() != nil { // first, so that back-pressure does not hide an EOF
			return false
		}
		p.keepPace()
		frames, isBatch, err := p.in.Next()
		if err != nil || p.ctx.Err() != nil {
			return false
		}
		if p.rest, p.batch = frames, nil; isBatch {
			p.batch = &batch{from: p.from, holds: len(frames)}
		}
	}
	return true
}

func (p *pump) keepPace() {
	if p.from == wire.Host {
		p.toServer.Wait(p.ctx, p.from, maxQueued)
		p.toHost.Wait(p.ctx, p.from, maxQueuedBack)
		return
	}
	// After the host's EOF the server's time is short, so we take its answers for it.
	p.toHost.Wait(p.hostOpen, p.from, maxQueued)
	p.toHost.Wait(p.ctx, p.from, wire.MaxSize)
	p.toServer.Wait(p.ctx, p.from, maxQueuedBack)
}
