package supervisor

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/fspath"
)

// filter returns the options for filtering this copy. Call wait before closing the launch.
func (s *server) filter(ctx context.Context) (opts interpose.Options, wait func()) {
	l := s.launch
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	opts = interpose.Options{
		Settings:  l.settings,
		Principal: l.store.principal,
		Ledger:    loggedLedger{l.ledger, l},
		Policy:    l.policy,
		Trust:     l.followTrust(ctx, &tasks),
		Log:       s.logVerdicts(&tasks),
		Blocked:   s.blockedSince,
		Explain:   s.explain,
		Stray:     func(line []byte) { l.store.stderr.Quote(string(line)) },
		Program:   l.program.Identity,
		Visible:   l.visible,
		Sampler:   sampler{l.settings.SamplingURL, l.host[l.settings.SamplingKey]},
		Another: func(life context.Context) (interpose.Server, error) {
			plan := l.plan
			plan.Publish = nil // the first copy has those ports
			other, err := l.spawn(life, plan, discard)
			if err != nil {
				return nil, err
			}
			tasks.Go(func() {
				select {
				case <-life.Done():
				case <-ctx.Done():
				}
				other.process.Kill()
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

// discard takes the stderr of a further copy, which would repeat the first one's.
func discard(stderr io.Reader) { _, _ = io.Copy(io.Discard, stderr) }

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
					l.remember(&s.process.Report, "since its last start, descriptors were withheld ("+e.Reason+"): see `stockade log --server "+l.name+"` and `stockade verify`")()
				})
			})
		}
	}
}

// visible implements [interpose.Options.Visible].
func (l *launch) visible(folder string) (parts []string) {
	if l.settings.Backend == profiles.BackendNone {
		return []string{folder}
	}
	folder = filepath.Clean(folder)
	for _, shown := range slices.Concat(l.plan.Read, l.plan.Write, l.plan.Named) {
		switch {
		case fspath.Within(folder, shown), fspath.Within(folder, realPath(shown)):
			return []string{folder}
		case fspath.Within(shown, folder):
			parts = append(parts, shown)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(parts)))
}
