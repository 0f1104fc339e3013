package supervisor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor/internal/upstream"
)

// A server is one running copy of a launch, as the filter sees it.
type server struct {
	*upstream.Process
	launch    *launch
	stderr    tail
	lastNotes func() []string // once it has ended
	// read is closed when the filter has read all of its output.
	read chan struct{}
	quit atomic.Bool // it closed its stdin or stdout before we began to stop it
}

// start runs the copy that a host or a person talks to. Call its end when done with it.
func (l *launch) start(ctx context.Context, plan sandbox.Plan) (s *server, err error) {
	s = &server{launch: l, read: make(chan struct{})}
	s.lastNotes = sync.OnceValue(s.explainEnd)
	s.Process, err = upstream.Start(ctx, l.spec.WithGitIdentity(plan), func(stderr io.Reader) { l.store.stderr.Copy(io.TeeReader(stderr, &s.stderr)) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

// startCopy runs a further one, for enrolment. What it says would repeat the first one's.
func (l *launch) startCopy(ctx context.Context) (s *server, err error) {
	plan := l.plan
	plan.Publish = nil // the first copy has those ports
	s = &server{launch: l, read: make(chan struct{}), lastNotes: func() []string { return nil }}
	s.Process, err = upstream.Start(ctx, l.spec.WithGitIdentity(plan), func(stderr io.Reader) { _, _ = io.Copy(io.Discard, stderr) })
	return s, err
}

func (s *server) Write(b []byte) (int, error) {
	n, err := s.Process.Write(b)
	if err != nil && !s.Closed() {
		s.quit.Store(true)
	}
	return n, err
}

// Ended implements [interpose.Server].
func (s *server) Ended() interpose.Refusal {
	defer close(s.read)
	if !s.Closed() {
		s.quit.Store(true)
	}
	name := s.launch.name
	if !s.EndsWithin(time.Second) {
		_ = s.Close()
		return interpose.Refusal{Reason: "server_exited", Message: "The server " + name + " closed its output. Ask the user to restart it."}
	}
	exit := s.Wait()
	if exit.OutOfMemory {
		return interpose.Refusal{Reason: "out_of_memory", Message: fmt.Sprintf(
			"The server %s was %s. Ask the user to run `stockade status %s` in a terminal.", name, s.describe(exit), name)}
	}
	advice := "Ask the user to restart it, or to"
	if comesBack(s.launch.spec.Settings) {
		advice = "The next request starts it again. If that happens often, ask the user to"
	}
	message := fmt.Sprintf("The server %s %s. %s run `stockade inspect %s` in a terminal to see its errors.", name, exit, advice, name)
	return interpose.Refusal{Reason: "server_exited", Message: strings.Join(append([]string{message}, s.lastNotes()...), "\n")}
}

func (s *server) describe(exit sandbox.Exit) string {
	if exit.OutOfMemory {
		return fmt.Sprintf("%s of %s", exit, s.launch.spec.Settings.Values("memory")[0].Text)
	}
	return exit.String()
}

// end sees the stop sequence through, and returns once nothing is left.
func (s *server) end() sandbox.Exit {
	_ = s.Close()
	exit := s.Wait()
	s.lastNotes()
	if err := s.Sandbox.Close(); err != nil {
		s.launch.store.stderr.Say("the next start will clean up what is left: " + err.Error())
	}
	return exit
}
