package supervisor

import (
	"context"
	"io"
	"os"

	"golang.org/x/term"

	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
)

// NotStarted is the status of a [Store.Run] that could not start its server.
const NotStarted = 125

// Run starts a server and filters it for the host on in and out, until either
// ends or ctx does. It returns the server's exit status, or 0 for one that had
// to be stopped after the host had left. If the server cannot start, Run
// answers each request with the cause, and then returns [NotStarted].
func (s *Store) Run(ctx context.Context, in *os.File, out io.Writer, opts Options) int {
	l := s.newLaunch(opts, true)
	defer l.close()
	var srv *server
	err := l.prepare(ctx)
	if err == nil {
		srv, err = l.start(ctx, l.plan)
	}
	if err != nil {
		if ctx.Err() == nil {
			s.stderr.Say(err.Error())
			refuse(ctx, in, out, l.failed(err))
		}
		return NotStarted
	}
	go shrinkWhenIdle(ctx)
	return srv.serve(ctx, in, out)
}

// serve filters a started server for one host, and sees it to its end.
func (s *server) serve(ctx context.Context, in *os.File, out io.Writer) (status int) {
	l := s.launch
	ctx, cancel := l.whileStateInPlace(ctx)
	defer cancel()
	// The server is booting by now, so none of this delays its first answer.
	defer l.started(s.Sandbox.Report)()
	l.watch.notePaths(s.Sandbox.FlawedGrants())
	stopWatching := context.AfterFunc(ctx, func() {
		_ = s.Close()
		s.Terminate()
	})

	filter, wait := s.filter(ctx)
	filter.HungUp = watchHangUp(in, s.HangUp)
	input, release := polled(in)
	defer release()
	if err := interpose.Run(ctx, hostPipe{input, out, s.HangUp}, s, filter); err != nil && ctx.Err() == nil {
		l.store.stderr.Say(l.name + ": " + err.Error())
	}
	interrupted := !stopWatching()
	exit := s.end()
	wait()
	l.stopped(s, exit)
	if s.Signalled() && !interrupted {
		return 0
	}
	return exit.Code
}

// stopped logs a server's end, and keeps a failure for status to show.
func (l *launch) stopped(srv *server, exit sandbox.Exit) {
	stop := audit.Record{Event: audit.Stop, Message: srv.describe(exit)}
	if exit.Code == 0 || srv.Signalled() {
		l.journal.add(stop)
		return
	}
	if stop.Reason = "server_exited"; exit.OutOfMemory {
		stop.Reason = "out_of_memory"
	}
	l.journal.tell(stop)
	problem := "its last run ended badly: " + stop.Message
	if exit.OutOfMemory {
		problem += "; if it needs more, raise --memory"
	} else {
		problem += l.likelyCure()
	}
	l.remember(&srv.Sandbox.Report, problem)()
}

// Refuse stands in for a server whose command line or store is unusable: hosts
// hide stderr, so it answers each request with the cause, until EOF.
func Refuse(ctx context.Context, in *os.File, out io.Writer, cause error) {
	refuse(ctx, in, out, interpose.Refusal{Reason: "start_failed", Message: "Could not start this server: " + cause.Error()})
}

func refuse(ctx context.Context, in *os.File, out io.Writer, refusal interpose.Refusal) {
	if term.IsTerminal(int(in.Fd())) {
		return // a person, who has read stderr
	}
	done := make(chan error, 1)
	go func() { done <- interpose.Refuse(hostPipe{in, out, func() {}}, refusal) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
