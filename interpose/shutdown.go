package interpose

import (
	"context"
	"time"

	"stockade/interpose/internal/wire"
)

const (
	// eofGrace is how long the server has for a request once the host has closed
	// its end. With the half second of Server.Close it stays under 2 s.
	eofGrace = 1300 * time.Millisecond
	// unreadGrace is how long a host that has closed its end may go without
	// taking any of its answers.
	unreadGrace = 5 * time.Second
)

var errStopped = wire.Refuse("stopped", "The connection was closed before the server answered.").WithCode(wire.CodeRefused)

// shutdown is what the end of a session goes by.
type shutdown struct {
	progress        time.Time // when the server last got work, or did some of ours
	enrolling       bool      // requests wait for enrolment's copies, not for the server
	hostGone        bool
	requestFinished chan struct{}
}

// stopServer closes the server, and sees that every request has its answer.
func stopServer(s *session) error {
	finishInFlight(s)
	conn := locked(s, func() *connection { return s.current })
	last, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	conn.out.Drain(last)
	err := conn.close()
	if !locked(s, s.open.idle) { // some servers flush only at EOF
		select {
		case <-conn.ended:
		case <-time.After(600 * time.Millisecond):
		case <-s.ctx.Done():
		}
	}
	s.act(func(c *msgContext) {
		c.conn.die(errStopped)
		for _, r := range s.open.byID {
			if r.listen != nil {
				finish(c, r, r.listen.end(r))
			}
			refuse(c, r, errStopped)
		}
		for b := range s.batches { // whose answers wait for a message that is parked
			b.flush(c)
		}
	})
	return err
}

// finishInFlight gives the server time for what the host has already asked.
// The time that a request spent waiting for us does not count against it.
func finishInFlight(s *session) {
	for first, hostEOF := true, s.fromHost.eof; ; first = false {
		left := locked(s, func() time.Duration {
			if first || s.shutdown.enrolling {
				s.shutdown.progress = time.Now()
			}
			if (hostEOF == nil || s.current.dead != nil && !s.Restart) && s.open.idle() {
				return 0
			}
			return time.Until(s.shutdown.progress.Add(eofGrace))
		})
		if left <= 0 {
			return
		}
		select {
		case <-hostEOF:
			hostEOF = nil
			s.act(failQuestions)
		case <-s.shutdown.requestFinished:
		case <-time.After(min(left, tick)):
		case <-s.toHost.Broken():
			return
		case <-s.ctx.Done():
			return
		}
	}
}

// drainToHost waits for a host that is slow to take its answers, unless it has
// left and takes none. A signal is not to be kept waiting.
func drainToHost(ctx context.Context, s *session) {
	for left, since, last := -1, time.Now(), false; left != 0 && !last; {
		last = ctx.Err() != nil
		step, cancel := context.WithTimeout(context.Background(), tick/2)
		now := s.toHost.Drain(step)
		cancel()
		select {
		case <-s.fromHost.eof:
			last = last || now == left && time.Since(since) > unreadGrace
		default:
		}
		if now != left {
			left, since = now, time.Now()
		}
	}
}
