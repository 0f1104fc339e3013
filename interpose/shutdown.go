package interpose

import (
	"context"
	"time"

	"stockade/interpose/internal/wire"
)

// eofGrace is how long the server has for a request once the host has closed
// its end. With the half second of Server.Close it stays under 2 s.
const eofGrace = 1300 * time.Millisecond

// outlive waits for the server to end, and fails what it left unanswered.
func (f *filter) outlive(server Server, from *pump, closeServer func() error) {
	select {
	case <-from.eof:
	case <-f.toServer.Broken(): // it has closed its stdin, so it is of no more use
		_ = closeServer()
	}
	select {
	case <-from.eof:
	case <-f.ctx.Done():
		return
	}
	dead := server.Ended().withCode(wire.CodeRefused)
	f.act(func(*turn) { f.abandonOwn(dead) })
	from.turns.Wait() // answers that are still being judged count
	f.act(func(t *turn) { t.failAll(dead) })
}

func (f *filter) awaitHost(eof <-chan struct{}) {
	select {
	case <-eof:
	case <-f.toHost.Broken():
	case <-f.ctx.Done():
	}
}

// finishInFlight gives the server time for what the host has already asked.
// The time that a request spent waiting for us does not count against it.
func (f *filter) finishInFlight(hostEOF, serverDone <-chan struct{}) {
	f.act(func(*turn) { f.progress = time.Now() })
	for {
		var left time.Duration
		f.act(func(t *turn) {
			if f.excused {
				f.progress = time.Now()
			}
			if left = time.Until(f.progress.Add(eofGrace)); (hostEOF == nil || f.dead != nil) && f.idle() {
				left = 0
			}
		})
		if left <= 0 {
			break
		}
		select {
		case <-hostEOF:
			hostEOF = nil
			f.act((*turn).failQuestions)
		case <-f.stirred:
		case <-time.After(min(left, tick)):
		case <-serverDone:
			serverDone = nil
		case <-f.toHost.Broken():
			return
		case <-f.ctx.Done():
			return
		}
	}
	last, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	f.toServer.Drain(last)
}

func (f *filter) pause(until <-chan struct{}, most time.Duration) {
	select {
	case <-until:
	case <-time.After(most):
	case <-f.ctx.Done():
	}
}

// drainToHost waits for a host that is slow to take its answers, but only
// briefly once ctx has ended: a signal is not to be kept waiting.
func (f *filter) drainToHost(ctx context.Context) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(tick, cancel) })()
	f.toHost.Drain(grace)
}
