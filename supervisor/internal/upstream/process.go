// Package upstream starts and stops a server: the far end of the filter.
package upstream

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"stockade/sandbox"
)

// Hosts close stdin and send SIGTERM two seconds later. A server gets most of
// that time to leave by itself, but never less than the two graces.
const (
	termAfterEOF = 1200 * time.Millisecond
	killAfterEOF = 1700 * time.Millisecond
	eofGrace     = 100 * time.Millisecond
	termGrace    = 300 * time.Millisecond
)

// A Process is one running copy of a local server.
type Process struct {
	Sandbox *sandbox.Process

	relayed           chan struct{}             // closed at the end of its stderr
	hungUp            atomic.Pointer[time.Time] // when the host left
	stopping          sync.Once
	closed, signalled atomic.Bool
}

// Start runs a plan, and hands its stderr to relay. Close its Sandbox when done.
func Start(ctx context.Context, plan sandbox.Plan, relay func(io.Reader)) (*Process, error) {
	confined, err := sandbox.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	p := &Process{Sandbox: confined, relayed: make(chan struct{})}
	go func() {
		defer close(p.relayed)
		relay(confined.Stderr)
	}()
	return p, nil
}

func (p *Process) Read(b []byte) (int, error)  { return p.Sandbox.Stdout.Read(b) }
func (p *Process) Write(b []byte) (int, error) { return p.Sandbox.Stdin.Write(b) }

// HangUp notes when the host left, from which the stop sequence is timed.
func (p *Process) HangUp() {
	now := time.Now()
	p.hungUp.CompareAndSwap(nil, &now)
}

// Close begins the stop sequence of the MCP specification: close stdin, wait,
// SIGTERM, wait, SIGKILL.
func (p *Process) Close() error {
	p.stopping.Do(func() {
		select {
		case <-p.Sandbox.Done():
		default:
			p.closed.Store(true)
		}
		_ = p.Sandbox.Stdin.Close() // a pipe has nothing to flush
		p.HangUp()
		go func() {
			since := *p.hungUp.Load()
			if !p.EndsWithin(max(time.Until(since.Add(termAfterEOF)), eofGrace)) {
				p.Terminate()
			}
			if !p.EndsWithin(max(time.Until(since.Add(killAfterEOF)), termGrace)) {
				p.Sandbox.Kill()
			}
		}()
	})
	return nil
}

// Terminate sends SIGTERM, once.
func (p *Process) Terminate() {
	if !p.signalled.Swap(true) {
		_ = p.Sandbox.Signal(syscall.SIGTERM) // fails only if it has ended
	}
}

// Closed reports whether it was still running when we began to stop it.
func (p *Process) Closed() bool { return p.closed.Load() }

// Signalled reports whether it was we who ended it.
func (p *Process) Signalled() bool { return p.signalled.Load() }

// EndsWithin waits so long for its end.
func (p *Process) EndsWithin(limit time.Duration) bool {
	select {
	case <-p.Sandbox.Done():
		return true
	case <-time.After(limit):
		return false
	}
}

// Wait waits for its end, and briefly for the last of its stderr.
func (p *Process) Wait() sandbox.Exit {
	exit := p.Sandbox.Wait()
	select {
	case <-p.relayed:
	case <-time.After(eofGrace): // unconfined, it may have given its stderr away
	}
	return exit
}
