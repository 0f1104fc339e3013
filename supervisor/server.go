package supervisor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"stockade/interpose"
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

// A server is one running copy of a launch, as the filter sees it.
type server struct {
	launch  *launch
	process *sandbox.Process
	relayed chan struct{} // closed at the end of its stderr
	stderr  tail

	hungUp    atomic.Pointer[time.Time] // when the host left
	stopping  sync.Once
	lastNotes func() []string // once it has ended
	signalled atomic.Bool     // we ended it
}

// start runs one copy. Call its end when done with it.
func (l *launch) start(ctx context.Context, plan sandbox.Plan) (*server, error) {
	return l.spawn(ctx, plan, l.store.stderr.Copy)
}

func (l *launch) spawn(ctx context.Context, plan sandbox.Plan, relay func(io.Reader)) (*server, error) {
	process, err := sandbox.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	s := &server{launch: l, process: process, relayed: make(chan struct{})}
	s.lastNotes = sync.OnceValue(s.explainEnd)
	go func() {
		defer close(s.relayed)
		relay(io.TeeReader(process.Stderr, &s.stderr))
	}()
	return s, nil
}

func (s *server) Read(p []byte) (int, error)  { return s.process.Stdout.Read(p) }
func (s *server) Write(p []byte) (int, error) { return s.process.Stdin.Write(p) }

// hangUp notes when the host left, from which the stop sequence is timed.
func (s *server) hangUp() {
	now := time.Now()
	s.hungUp.CompareAndSwap(nil, &now)
}

// Close begins the stop sequence of the MCP specification: close stdin, wait,
// SIGTERM, wait, SIGKILL.
func (s *server) Close() error {
	s.stopping.Do(func() {
		_ = s.process.Stdin.Close() // a pipe has nothing to flush
		s.hangUp()
		go func() {
			since := *s.hungUp.Load()
			if !s.endsBy(since.Add(termAfterEOF), eofGrace) {
				s.terminate()
			}
			if !s.endsBy(since.Add(killAfterEOF), termGrace) {
				s.process.Kill()
			}
		}()
	})
	return nil
}

func (s *server) terminate() {
	if !s.signalled.Swap(true) {
		_ = s.process.Signal(syscall.SIGTERM) // fails only if it has ended
	}
}

func (s *server) endsBy(deadline time.Time, atLeast time.Duration) bool {
	select {
	case <-s.process.Done():
		return true
	case <-time.After(max(time.Until(deadline), atLeast)):
		return false
	}
}

// Ended implements [interpose.Server].
func (s *server) Ended() interpose.Refusal {
	name := s.launch.name
	if !s.endsBy(time.Time{}, time.Second) {
		_ = s.Close()
		return interpose.Refusal{Reason: "server_exited", Message: "The server " + name + " closed its output. Ask the user to restart it."}
	}
	exit := s.process.Wait()
	if exit.OutOfMemory {
		return interpose.Refusal{Reason: "out_of_memory", Message: fmt.Sprintf(
			"The server %s was %s. Ask the user to run `stockade status %s` in a terminal.", name, s.launch.describe(exit), name)}
	}
	return interpose.Refusal{Reason: "server_exited", Message: strings.Join(append([]string{fmt.Sprintf(
		"The server %s %s. Ask the user to restart it, or to run `stockade inspect %s` in a terminal to see its errors.", name, exit, name)}, s.lastNotes()...), "\n")}
}

func (l *launch) describe(exit sandbox.Exit) string {
	if exit.OutOfMemory {
		return fmt.Sprintf("%s of %s", exit, l.settings.Values("memory")[0].Text)
	}
	return exit.String()
}

// end sees the stop sequence through, and returns once nothing is left.
func (s *server) end() sandbox.Exit {
	_ = s.Close()
	exit := s.process.Wait()
	s.lastNotes()
	if err := s.process.Close(); err != nil {
		s.launch.store.stderr.Say("the next start will clean up what is left: " + err.Error())
	}
	return exit
}
