package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/spec"
)

// A ruleState is what a launch keeps in order to follow changes of the rules while it runs.
type ruleState struct {
	stamp        stamp // of the rules that it was prepared under
	trust        atomic.Pointer[trust]
	repositories sync.Map // of each that a start has asked about, whether it was shown

	// recalled is set once no server may start from it. When halted ends, so do
	// all of its processes and connections, at once.
	recalled atomic.Bool
	halted   context.Context
	halt     context.CancelFunc

	judging sync.Mutex // keeps its journal open
	closed  bool
}

func newRuleState() *ruleState {
	c := new(ruleState)
	c.halted, c.halt = context.WithCancel(context.Background())
	return c
}

var errRestarted = interpose.Refusal{Reason: "server_restarted", Message: "The server was restarted, as the administrator's policy has changed."}

// watchRules implements [interpose.Options.Watch].
func (l *launch) watchRules(ctx context.Context, apply func(interpose.Ruling)) {
	c, judged, seen := l.ruleState, l, l.ruleState.stamp
	for ticks := time.Tick(rulesPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t := c.trust.Load()
		due := t != nil && !c.recalled.Load() && (t.broken != nil || t.Lapsed(time.Now()))
		if !due && seen == l.store.stamp() {
			continue
		}
		var fault error
		seen, fault = l.store.awaitSettled(ctx)
		c.judging.Lock()
		switch {
		case c.closed || ctx.Err() != nil:
		case c.recalled.Load(): // the rule may have been lifted
			apply(interpose.Ruling{Recall: &errRestarted})
		default:
			judged = l.judgeAgain(judged, fault, apply)
		}
		c.judging.Unlock()
	}
}

// judgeAgain acts on the difference between today's rules and those of last. It
// returns the launch to compare with at the next change.
func (l *launch) judgeAgain(last *launch, fault error, apply func(interpose.Ruling)) *launch {
	now, err := last.underNewRules()
	if floorReason(err) == floorInvalid && fault == nil { // they have changed again, and have yet to settle
		return last
	}
	if err == nil {
		l.journal.exportTo(now.spec.Settings.LogExport)
		err = now.enforce(slices.DeleteFunc(slices.Clone(now.spec.Breaches), func(b floor.Breach) bool {
			return now.spec.Floor.Audit && last.spec.Floor.Audit && slices.Contains(last.spec.Breaches, b) || !now.spec.Floor.Audit && b.Yields
		}))
	}
	switch {
	case errors.Is(err, errRewritten), err == nil && l.settingsDiffer(now):
		l.journal.tell(audit.Record{Event: audit.Restart, Reason: "floor_changed", Message: "the administrator's policy has changed how it may run"})
		l.ruleState.recalled.Store(true)
		apply(interpose.Ruling{Recall: &errRestarted})
	case err != nil:
		why := interpose.Refusal{Reason: cmp.Or(floorReason(err), "start_failed"), Message: "The server " + l.name + " was stopped"}
		if Forbidden(err) { // another error can quote the server's files
			why.Message += ": " + l.journal.scrub(err.Error())
		}
		l.ruleState.recalled.Store(true)
		apply(interpose.Ruling{Recall: &why, Kill: l.ruleState.halt})
	default:
		l.ruleState.trust.Store(now.currentTrust())
		if r := now.policy; !r.same(last.policy) {
			apply(interpose.Ruling{Policy: r.orNil()})
		}
		return now
	}
	return last
}

// underNewRules returns the launch with today's /etc/stockade, and all else as
// it was: its tree, its command and the user's files. Nothing starts from that.
func (l *launch) underNewRules() (now *launch, err error) {
	now = &launch{
		store: l.store, Options: l.Options, began: l.began, name: l.name, inputs: l.inputs, target: new(*l.target), programChanged: l.programChanged,
		spec: spec.Spec{Profile: l.spec.Profile}, ledger: l.ledger, journal: l.journal, watch: l.watch, ruleState: l.ruleState, policy: l.policy,
	}
	if now.inputs.Policy, err = floor.Load(); err != nil {
		return nil, err
	}
	if now.signatures = l.store.signatures(); Forbidden(now.signatures.err) {
		return nil, now.signatures.err
	}
	if err := now.loadFloorRego(); err != nil {
		return nil, err
	}
	if err := cmp.Or(now.listDependencies(), now.measureLate()); err != nil && now.inputs.Policy.Present && !now.inputs.Policy.Audit {
		return nil, err
	}
	_ = now.resolve() // what a plan finds amiss by now is no matter of the rules
	return now, nil
}

var errRewritten = errors.New("its files have changed since it started")

// measureLate is [launch.measure] for a program that has been running.
func (l *launch) measureLate() error {
	t := l.target
	if t.Facts.Digest != "" {
		return l.measure()
	}
	if t.Tree != nil { // reading a large one takes time that a denied server must not have
		claimed := t.Facts
		if claimed.Digest = t.Tree.Digest; l.inputs.Policy.Denial(claimed) != nil && !l.inputs.Policy.Audit {
			t.Facts = claimed
			return nil
		}
	}
	if err := l.measure(); err != nil || t.Facts.Digest == "" || t.Tree != nil && t.Line.Source == "" || !l.rewritten() {
		return err
	}
	t.Facts.Digest, t.Facts.WithoutExits, t.Facts.Signed = "", "", false // what lies there is not what runs
	return errRewritten
}

// rewritten reports whether any of a local program's files has changed since the launch.
func (l *launch) rewritten() bool {
	roots, _ := l.target.Program.Files()
	return slices.ContainsFunc(roots, func(root string) bool {
		return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			var stat syscall.Stat_t
			if err = cmp.Or(err, syscall.Lstat(path, &stat)); err == nil && time.Unix(stat.Ctim.Unix()).After(l.began) {
				return errRewritten
			}
			return err
		}) != nil
	})
}

// settingsDiffer reports whether the new rules give the server other settings than those
// of its start do. Both are resolved now, so that what else has changed since is in both.
func (l *launch) settingsDiffer(now *launch) bool {
	for key, shown := range l.ruleState.repositories.Range {
		if repo, _ := key.(repository); shown != (now.barsRepository(repo) == nil || now.spec.Floor.Audit) {
			return true
		}
	}
	before, _ := spec.Resolve(l.inputs, l.facts())
	return !before.Equal(now.spec) || now.spec.Plan == nil && l.planOutdated(now.spec)
}

// planOutdated stands in for a comparison of plans where none can be made any more,
// which a server can bring about with the files that it may write.
func (l *launch) planOutdated(now spec.Spec) bool {
	return !slices.Equal(l.spec.Floor.Sources().ProxyVariables(), now.Floor.Sources().ProxyVariables()) ||
		slices.ContainsFunc(l.plan.Named, func(path string) bool { return now.Bars("read", path) && !l.spec.Bars("read", path) })
}
