package supervisor

import (
	"context"
	"sync"
	"time"

	"stockade/interpose"
)

// filter returns the options for filtering the copy that is current, which may
// be none. Call wait before closing the launch.
func (l *launch) filter(ctx context.Context, current func() server) (opts interpose.Options, wait func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	opts = interpose.Options{
		Settings:  l.spec.Settings,
		Principal: l.store.principal,
		Ledger:    loggedLedger{l.ledger, l},
		Policy:    l.policy.orNil(),
		Trust:     l.followTrust(),
		Log:       l.journal.verdict,
		Blocked: func(since time.Time) []string {
			if s := current(); s != nil {
				return s.blockedSince(since)
			}
			return nil
		},
		Explain: func(f interpose.Finished) []string {
			if s := current(); s != nil {
				return s.explain(f)
			}
			return nil
		},
		Stray:         func(line []byte) { l.store.stderr.Quote(string(line)) },
		Program:       l.target.Program.Identity,
		Remote:        l.remote != nil,
		Visible:       l.spec.Visible,
		Sampler:       l.sampler(),
		MissingScopes: l.store.missingScopes,
		Another: func(life context.Context) (interpose.Server, error) {
			other, err := l.startCopy(life)
			if err != nil {
				return nil, err
			}
			tasks.Go(func() {
				select {
				case <-life.Done():
				case <-ctx.Done():
				case <-l.ruleState.halted.Done():
				}
				other.kill()
				other.end()
			})
			return other, nil
		},
	}
	return opts, func() {
		cancel()
		tasks.Wait()
		l.ruleState.judging.Lock()
		defer l.ruleState.judging.Unlock()
		l.ruleState.closed = true
	}
}
