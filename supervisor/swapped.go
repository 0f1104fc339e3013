package supervisor

import (
	"context"
	"time"

	"stockade/supervisor/internal/audit"
)

// whileStateInPlace returns a context that also ends, and says why, once the
// state folder is swapped. The server must not go on: its HOME stays in the
// old folder, and so does the mount that hides the state from a wide grant.
func (l *launch) whileStateInPlace(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if err := l.store.ledger.InPlace(); err != nil {
				l.journal.tell(audit.Record{Event: audit.Alert, Reason: "state_swapped", Message: err.Error()})
				cancel()
			}
		}
	}()
	return ctx, cancel
}
