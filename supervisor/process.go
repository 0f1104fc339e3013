package supervisor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stockade/internal/tail"
	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor/internal/upstream"
)

// A process is a server that runs on this machine.
type process struct {
	*upstream.Process
	launch    *launch
	stderr    tail.Buffer
	lastNotes func() []string // once it has ended
	// read is closed when the filter has read all of its output.
	read chan struct{}
	quit atomic.Bool // it closed its stdin or stdout before we began to stop it
}

func (l *launch) startProcess(ctx context.Context, plan sandbox.Plan) (_ server, err error) {
	s := &process{launch: l, stderr: tail.Buffer{Size: 8 << 10}, read: make(chan struct{})}
	s.lastNotes = sync.OnceValue(s.explainEnd)
	s.Process, err = upstream.Start(ctx, l.spec.WithGitIdentity(plan), func(stderr io.Reader) { l.store.stderr.Copy(io.TeeReader(stderr, &s.stderr)) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (l *launch) startQuietProcess(ctx context.Context) (_ server, err error) {
	plan := l.plan
	plan.Publish = nil // the first copy has those ports
	s := &process{launch: l, read: make(chan struct{}), lastNotes: func() []string { return nil }}
	s.Process, err = upstream.Start(ctx, l.spec.WithGitIdentity(plan), func(stderr io.Reader) { _, _ = io.Copy(io.Discard, stderr) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *process) report() *sandbox.Report          { return &s.Sandbox.Report }
func (s *process) flawedGrants() []sandbox.PathNote { return s.Sandbox.FlawedGrants() }
func (s *process) hostLeft()                        { s.HangUp() }
func (s *process) terminate()                       { s.Terminate() }
func (s *process) kill()                            { s.Sandbox.Kill() }
func (s *process) drained() <-chan struct{}         { return s.read }

func (s *process) Write(b []byte) (int, error) {
	n, err := s.Process.Write(b)
	if err != nil && !s.Closed() {
		s.quit.Store(true)
	}
	return n, err
}

// Ended implements [interpose.Server].
func (s *process) Ended() interpose.Refusal {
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

func (s *process) describe(exit sandbox.Exit) string {
	if exit.OutOfMemory {
		return fmt.Sprintf("%s of %s", exit, s.launch.spec.Settings.Values("memory")[0].Text)
	}
	return exit.String()
}

func (s *process) end() ending {
	crashed := !s.Closed() || s.quit.Load()
	_ = s.Close()
	exit := s.Wait()
	s.lastNotes()
	if err := s.Sandbox.Close(); err != nil {
		s.launch.store.stderr.Say("the next start will clean up what is left: " + err.Error())
	}
	return ending{Exit: exit, how: s.describe(exit), crashed: crashed, signalled: s.Signalled()}
}
