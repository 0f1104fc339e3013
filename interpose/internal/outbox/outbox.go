// Package outbox queues lines for a reader that may be slow.
//
// Adding never blocks, so the filter can do it under its lock and keep its
// order. Whoever causes lines calls [Outbox.Wait] before taking more input,
// which turns a slow reader into back-pressure. Each side waits only for the
// lines that it caused, so the two never wait for each other.
package outbox

import (
	"context"
	"io"
	"sync"

	"stockade/interpose/internal/wire"
)

// An Outbox writes its lines in order. After a failed write it discards them.
type Outbox struct {
	w      io.Writer
	broken chan struct{}

	mu      sync.Mutex
	queue   []queued
	size    [2]int // by cause, of the queue and the line being written
	writing bool
	failed  bool
	shrunk  chan struct{} // closed when size falls; nil if nobody waits
}

type queued struct {
	line  []byte
	cause wire.Side
}

// A tryWriter can write without blocking, and says how much it took. That saves
// most lines the hand-over to a goroutine, which costs more than checking them.
type tryWriter interface{ TryWrite([]byte) int }

// New returns an empty outbox.
func New(w io.Writer) *Outbox { return &Outbox{w: w, broken: make(chan struct{})} }

// Add queues a line, which the outbox then owns.
func (o *Outbox) Add(line []byte, cause wire.Side) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failed {
		return
	}
	if w, ok := o.w.(tryWriter); ok && !o.writing {
		if line = line[w.TryWrite(line):]; len(line) == 0 {
			return
		}
	}
	o.queue = append(o.queue, queued{line, cause})
	o.size[cause] += len(line)
	if !o.writing {
		o.writing = true
		go o.write()
	}
}

func (o *Outbox) write() {
	const piece = 128 << 10 // so that a slow reader can be told from one that has stopped
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		next := o.queue[0]
		if len(next.line) > piece {
			next.line, o.queue[0].line = next.line[:piece], next.line[piece:]
		} else {
			o.queue[0], o.queue = queued{}, o.queue[1:]
		}
		o.mu.Unlock()
		_, err := o.w.Write(next.line)
		o.mu.Lock()
		o.size[next.cause] -= len(next.line)
		if err != nil {
			o.queue, o.size, o.failed = nil, [2]int{}, true
			close(o.broken)
		}
		if o.shrunk != nil {
			close(o.shrunk)
			o.shrunk = nil
		}
	}
	o.writing = false
}

// Drain blocks until all is written, or ctx ends. It returns how many bytes are left.
func (o *Outbox) Drain(ctx context.Context) int {
	o.Wait(ctx, wire.Host, 0)
	o.Wait(ctx, wire.Server, 0)
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size[wire.Host] + o.size[wire.Server]
}

// Wait blocks until at most limit bytes of this cause are left, or ctx ends.
func (o *Outbox) Wait(ctx context.Context, cause wire.Side, limit int) {
	for ctx.Err() == nil {
		o.mu.Lock()
		if o.size[cause] <= limit {
			o.mu.Unlock()
			return
		}
		if o.shrunk == nil {
			o.shrunk = make(chan struct{})
		}
		shrunk := o.shrunk
		o.mu.Unlock()
		select {
		case <-shrunk:
		case <-ctx.Done():
		}
	}
}

// Broken is closed once a write has failed.
func (o *Outbox) Broken() <-chan struct{} { return o.broken }
