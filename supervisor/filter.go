package supervisor

import (
	"context"
	"sync"

	"stockade/interpose"
)

// filter returns the options for filtering this copy. Call wait before closing the launch.
func (s *server) filter(ctx context.Context) (opts interpose.Options, wait func()) {
	l := s.launch
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	opts = interpose.Options{
		Settings:  l.spec.Settings,
		Principal: l.store.principal,
		Ledger:    loggedLedger{l.ledger, l},
		Policy:    l.policy,
		Trust:     l.followTrust(ctx, &tasks),
		Log:       s.logVerdicts(&tasks),
		Blocked:   s.blockedSince,
		Explain:   s.explain,
		Stray:     func(line []byte) { l.store.stderr.Quote(string(line)) },
		Program:   l.target.Program.Identity,
		Visible:   l.spec.Visible,
		Sampler:   sampler{l.spec.Settings.SamplingURL, l.inputs.Host[l.spec.Settings.SamplingKey]},
		Another: func(life context.Context) (interpose.Server, error) {
			other, err := l.startCopy(life)
			if err != nil {
				return nil, err
			}
			tasks.Go(func() {
				select {
				case <-life.Done():
				case <-ctx.Done():
				}
				other.Sandbox.Kill()
				other.end()
			})
			return other, nil
		},
	}
	return opts, func() {
		cancel()
		tasks.Wait()
	}
}

// logVerdicts implements [interpose.Options.Log]. What signatures withhold waits
// for no review, so it is kept as a problem for status to show.
func (s *server) logVerdicts(tasks *sync.WaitGroup) func(interpose.Event) {
	l := s.launch
	var once sync.Once
	return func(e interpose.Event) {
		l.journal.verdict(e)
		if forSignature(e.Reason) {
			once.Do(func() {
				tasks.Go(func() {
					l.remember(&s.Sandbox.Report, "since its last start, descriptors were withheld ("+e.Reason+"): see `stockade log --server "+l.name+"` and `stockade verify`")()
				})
			})
		}
	}
}
