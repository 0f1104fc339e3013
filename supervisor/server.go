package supervisor

import (
	"context"
	"time"

	"stockade/interpose"
	"stockade/sandbox"
)

// A server is one running copy of a launch: a [process], or a [remoteServer].
type server interface {
	interpose.Server
	// report says what confines it.
	report() *sandbox.Report
	// flawedGrants are those that will not do what their author meant.
	flawedGrants() []sandbox.PathNote
	// blockedSince and explain implement [interpose.Options.Blocked] and [interpose.Options.Explain].
	blockedSince(time.Time) []string
	explain(interpose.Finished) []string

	// hostLeft, terminate and kill each hasten its end more than the one before.
	hostLeft()
	terminate()
	kill()
	// drained is closed when the filter has read all of its output.
	drained() <-chan struct{}
	// end sees the stop sequence through, and returns once nothing is left.
	end() ending
}

// An ending is how a server ended.
type ending struct {
	sandbox.Exit
	how       string // completes "the server ..."
	crashed   bool   // it ended before we began to stop it
	lost      bool   // a remote one dropped the session, which is no fault
	signalled bool   // we had to end it
}

// start runs the copy that a host or a person talks to. Call its end when done with it.
func (l *launch) start(ctx context.Context, plan sandbox.Plan) (server, error) {
	if l.remote != nil {
		return l.dial(l.health), nil
	}
	return l.startProcess(ctx, plan)
}

// startCopy runs a further one, for enrolment. What it says would repeat the first one's.
func (l *launch) startCopy(ctx context.Context) (server, error) {
	if l.remote != nil {
		return l.dial(nil), nil
	}
	return l.startQuietProcess(ctx)
}
