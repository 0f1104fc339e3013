package supervisor

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"stockade/interpose"
	"stockade/supervisor/internal/audit"
)

// NotStarted is the status of a [Store.Run] that could not start its server.
const NotStarted = 125

// Run starts a server and filters it for the host on in and out, until either
// ends or ctx does. It returns the server's exit status, or 0 for one that had
// to be stopped after the host had left. If the server cannot start, Run
// answers each request with the cause, and then returns [NotStarted].
func (s *Store) Run(ctx context.Context, in *os.File, out io.Writer, opts Options) int {
	input, release := polled(in)
	defer release()
	r := &runner{store: s, opts: opts}
	refusal := r.open(ctx)
	if refusal != nil && ctx.Err() == nil && !term.IsTerminal(int(in.Fd())) { // or it is a person, who has read stderr
		input, refusal = r.refuseUntilOpen(ctx, input, out, refusal)
	}
	if refusal != nil {
		return NotStarted
	}
	go shrinkWhenIdle(ctx)
	return r.serve(ctx, hostPipe{input, out, r.hangUp}, watchHangUp(in, r.hangUp))
}

// refuseUntilOpen answers each request with the cause of a failed start. If that
// can pass, it tries again first, and returns the input from that request on.
func (r *runner) refuseUntilOpen(ctx context.Context, in io.Reader, out io.Writer, why *interpose.StartError) (io.Reader, *interpose.StartError) {
	const fetchPause = 5 * time.Second // the host's first request has waited for the first try
	lines := bufio.NewReader(in)
	for tried := time.Now(); r.passing; {
		line, err := untilDone(ctx, func() ([]byte, error) { return lines.ReadBytes('\n') })
		if len(line) > 0 && (why.Reason != "fetch_failed" || time.Since(tried) > fetchPause) {
			if why = r.open(ctx); why == nil {
				return io.MultiReader(bytes.NewReader(line), lines), nil
			}
			tried = time.Now()
		}
		if refuse(ctx, bytes.NewReader(line), out, interpose.Refusal(*why)); err != nil {
			return nil, why
		}
	}
	refuse(ctx, lines, out, interpose.Refusal(*why))
	return nil, why
}

// stopped logs a server's end, and words a failure for status.
func (l *launch) stopped(exit ending) (problem string) {
	stop := audit.Record{Event: audit.Stop, Message: exit.how, Bytes: l.traffic.take()}
	if exit.Code == 0 || exit.signalled {
		l.journal.add(stop)
		return ""
	}
	if stop.Reason = "server_exited"; exit.OutOfMemory {
		stop.Reason = "out_of_memory"
	}
	l.journal.tell(stop)
	problem = "its last run ended badly: " + stop.Message
	if exit.OutOfMemory {
		problem += "; if it needs more, raise --memory"
	} else {
		problem += l.likelyCure()
	}
	return problem
}

// Refuse stands in for a server whose command line or store is unusable: hosts
// hide stderr, so it answers each request with the cause, until EOF.
func Refuse(ctx context.Context, in *os.File, out io.Writer, cause error) {
	if !term.IsTerminal(int(in.Fd())) {
		refuse(ctx, in, out, interpose.Refusal{Reason: "start_failed", Message: "Could not start this server: " + cause.Error()})
	}
}

func refuse(ctx context.Context, in io.Reader, out io.Writer, refusal interpose.Refusal) {
	_, _ = untilDone(ctx, func() ([]byte, error) { return nil, interpose.Refuse(hostPipe{in, out, func() {}}, refusal) })
}

// untilDone gives up on a read of the host's input, which nothing can interrupt, when ctx ends.
func untilDone(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
