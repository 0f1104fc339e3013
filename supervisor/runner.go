package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/remote"
)

// A server that ends within steadyAfter has failed. The pause before the next
// start doubles each time, and after maxFailures in a row only a person restarts it.
const (
	steadyAfter = time.Minute
	firstPause  = 250 * time.Millisecond
	maxFailures = 5
)

// A runner is the [interpose.Upstream] of one host's session: it starts a
// server as often as that needs, each time from a launch of its own.
type runner struct {
	store   *Store
	opts    Options
	hidden  []string
	passing bool // the cause of the last failure to open can pass by itself
	// forbidden is that failure, if it was the floor's word under the rules of this stamp.
	forbidden   *interpose.StartError
	forbiddenAt stamp

	current atomic.Pointer[server] // nil while none runs
	session context.Context

	mu        sync.Mutex
	launch    *launch
	opened    time.Time     // of a launch that no start has used, or else zero
	ready     server        // started by open, ahead of the filter
	ended     chan struct{} // closed once the latest server has been seen to its end
	closers   []func()      // of the launches, oldest first
	starts    int
	failures  int
	ordered   bool // a person has asked for the next launch
	status    int  // of the latest server
	signalled bool // we had to end it
	report    *sandbox.Report
	problem   string
	health    remote.Failure // zero while a remote server can be used
	life      launches.Life
	listing   launches.Listing
}

func comesBack(s profiles.Settings) bool { return s.Restart || sleeps(s) }
func sleeps(s profiles.Settings) bool    { return s.Start == profiles.StartLazy || s.IdleStop > 0 }

// open makes the first launch and, unless it is lazy, starts its server.
func (r *runner) open(ctx context.Context) *interpose.StartError {
	if r.forbidden != nil && r.forbiddenAt == r.store.stamp() {
		return r.forbidden
	}
	l, err := r.prepare(ctx)
	if err == nil && l.spec.Settings.Start != profiles.StartLazy {
		r.ready, err = l.start(ctx, l.plan)
	}
	if err != nil {
		defer l.close()
		_, unfetched := errors.AsType[*fetch.Error](err)
		r.passing = unfetched || errors.Is(err, ledger.ErrLocked) || Forbidden(err)
		why := r.failed(ctx, l, err)
		if r.forbidden = nil; Forbidden(err) {
			r.forbidden, r.forbiddenAt = why, l.ruleState.stamp
		}
		return why
	}
	r.launch, r.opened = l, time.Now()
	r.current.Store(new(r.ready))
	return nil
}

// running returns nil while no server runs.
func (r *runner) running() server {
	if current := r.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (r *runner) prepare(ctx context.Context) (*launch, error) {
	return r.store.prepareSettled(ctx, func() *launch {
		l := r.store.newLaunch(r.opts, true)
		l.hidden, l.health = r.hidden, r.showHealth
		return l
	})
}

func (r *runner) failed(ctx context.Context, l *launch, err error) *interpose.StartError {
	if ctx.Err() != nil {
		return &interpose.StartError{Reason: "stopped", Message: "The server was stopped while it started."}
	}
	r.store.stderr.Say(err.Error())
	return new(interpose.StartError(l.failed(err)))
}

// serve filters for one host, and returns the exit status of its last server.
func (r *runner) serve(ctx context.Context, host io.ReadWriter, hungUp <-chan struct{}) int {
	interrupt, cancel := context.WithCancel(ctx)
	defer cancel()
	var end context.CancelFunc
	r.session, end = context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(interrupt, func() {
		if srv := r.running(); srv != nil {
			_ = srv.Close()
			srv.terminate()
		}
	})
	name, orders := r.launch.name, make(chan chan<- error)
	r.life.Order = r.store.launches.Order(name)
	options := r.options()
	options.HungUp, options.Restarts = hungUp, orders
	if r.ready == nil {
		r.report = r.store.lastReport(r.launch)
		r.show(launches.Sleeping, "")
	}
	go r.follow(interrupt, name, r.life.Order, orders, cancel)
	if err := interpose.RunUpstream(interrupt, host, r, *options); err != nil && interrupt.Err() == nil {
		r.store.stderr.Say(name + ": " + err.Error())
	}
	interrupted := !stopWatching()
	end()
	r.awaitEnd()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listing.End()
	r.closeLaunches(0)
	if r.signalled && !interrupted {
		return 0 // it had to be stopped after the host had left
	}
	return r.status
}

// options needs the lock, once the session has begun.
func (r *runner) options() *interpose.Options {
	l := r.launch
	opts, wait := l.filter(r.session, r.running)
	r.closers = append(r.closers, func() {
		wait()
		l.close()
	})
	if opts.Restart, opts.Reload = comesBack(opts.Settings) || opts.Remote, r.reload; sleeps(opts.Settings) {
		opts.Snapshot = l.snapshot()
	}
	opts.Watch = l.watchRules
	var once sync.Once
	opts.Log = func(e interpose.Event) {
		// What signatures withhold waits for no review, so status shows it as a problem.
		if l.journal.verdict(e); forSignature(e.Reason) {
			once.Do(func() {
				go r.update(func() {
					r.show(r.life.State, "since its last start, descriptors were withheld ("+e.Reason+"): see `stockade log --server "+l.name+"` and `stockade verify`")
				})
			})
		}
	}
	return &opts
}

func (r *runner) closeLaunches(keep int) {
	for ; len(r.closers) > keep; r.closers = r.closers[1:] {
		r.closers[0]()
	}
}

// reload implements [interpose.Options.Reload]. Each start reads the settings,
// the floor and the program's files again: hours may have passed.
func (r *runner) reload(ctx context.Context) (*interpose.Options, error) {
	r.mu.Lock()
	last, ordered := r.launch, r.ordered
	fresh, hopeless := time.Since(r.opened) < time.Second, r.failures >= maxFailures
	r.mu.Unlock()
	recalled := last.ruleState.recalled.Load()
	if !recalled && (fresh || hopeless) {
		return nil, nil
	}
	l, err := r.prepare(ctx)
	if err == nil {
		err = l.succeed(last, ordered)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err = cmp.Or(err, r.session.Err()); err != nil {
		defer l.close()
		why := r.failed(ctx, l, err)
		if r.life.State != launches.Running || recalled {
			r.show(launches.Failed, "it did not start: "+err.Error())
		}
		return nil, why
	}
	if r.running() == nil {
		r.closeLaunches(1)
	}
	if r.launch = l; recalled {
		r.failures, r.problem = 0, ""
		if r.life.State == launches.Failed {
			r.show(launches.Sleeping, "")
		}
	}
	return r.options(), nil
}

// Start implements [interpose.Upstream].
func (r *runner) Start(ctx context.Context) (interpose.Server, error) {
	r.awaitEnd() // it may hold a port or a lock
	r.mu.Lock()
	defer r.mu.Unlock()
	l, srv := r.launch, r.ready
	if r.failures >= maxFailures {
		return nil, &interpose.StartError{Reason: "server_exited", Message: fmt.Sprintf(
			"The server %s failed %d times in a row, and is not started again. Ask the user to run `stockade status %[1]s` in a terminal.", l.name, r.failures)}
	}
	if r.failures > 1 {
		r.mu.Unlock()
		select {
		case <-time.After(firstPause << (r.failures - 2)):
		case <-r.session.Done():
		}
		r.mu.Lock()
	}
	r.ready, r.opened = nil, time.Time{}
	if err := r.session.Err(); err != nil && srv == nil {
		return nil, err
	}
	if srv == nil {
		if l.ruleState.recalled.Load() { // while it waited for the last server, or paused
			return nil, new(interpose.StartError(errRestarted))
		}
		r.closeLaunches(1)
		var err error
		if srv, err = l.start(ctx, l.plan); err != nil {
			why := r.failed(ctx, l, err)
			r.show(launches.Failed, "it did not start: "+err.Error())
			return nil, why
		}
	}
	r.current.Store(&srv)
	r.ended = make(chan struct{})
	l.started(srv) // it is booting by now, so this does not delay its first answer
	r.report, r.life.Restarts, r.starts = srv.report(), r.starts, r.starts+1
	r.show(launches.Running, "")
	go r.seeToEnd(l, srv, r.ended)
	return srv, nil
}

func (r *runner) awaitEnd() {
	r.mu.Lock()
	ended := r.ended
	r.mu.Unlock()
	if ended != nil {
		<-ended
	}
}

func (r *runner) seeToEnd(l *launch, srv server, ended chan struct{}) {
	defer close(ended)
	began := time.Now()
	defer l.endAtHalt(srv)()
	select {
	case <-srv.drained():
	case <-r.session.Done():
	}
	exit := srv.end()
	r.current.Store(nil)
	problem := l.stopped(exit)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.signalled = exit.Code, exit.signalled
	if time.Since(began) > steadyAfter || !exit.crashed {
		r.failures = 0
	}
	if exit.crashed {
		r.failures, r.life.Cause = r.failures+1, exit.how
	} else if exit.lost {
		r.life.Cause = exit.how
	}
	switch {
	case r.failures >= maxFailures:
		r.show(launches.Failed, fmt.Sprintf("its last run ended badly, as did the %d before: %s%s; `stockade restart %s` tries again",
			r.failures-1, exit.how, l.likelyCure(), l.name))
	case problem != "" && (!comesBack(l.spec.Settings) || r.session.Err() != nil):
		r.show(launches.Failed, problem)
	case r.session.Err() == nil && r.life.State != launches.Failed:
		r.show(launches.Sleeping, r.problem)
	}
}

func (r *runner) hangUp() {
	if srv := r.running(); srv != nil {
		srv.hostLeft()
	}
}

// update changes what status shows, unless the session is over.
func (r *runner) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.closers) > 0 {
		change()
	}
}

// showHealth has status say why a remote server cannot be used, for as long as that is so.
func (r *runner) showHealth(why *remote.Failure) {
	var health remote.Failure
	if why != nil {
		health = *why
	}
	r.update(func() {
		if health != r.health {
			r.health = health
			r.show(r.life.State, r.problem)
		}
	})
}

// show needs the lock.
func (r *runner) show(state, problem string) {
	r.life.State, r.problem = state, problem
	life := r.life
	if problem == "" && r.health.Predicate != "" {
		problem, life.NeedsLogin = "it "+r.health.Predicate, r.health.Reason == interpose.ReasonLogin
	}
	r.launch.remember(r.report, problem, life, &r.listing)
}

// lastReport stands in for the sandbox of a server that has yet to start.
func (s *Store) lastReport(l *launch) *sandbox.Report {
	if last, _ := s.launches.Last(l.name); last.Sandbox != nil && last.Sandbox.Backend == l.plan.Backend {
		return last.Sandbox
	}
	return &sandbox.Report{Backend: l.plan.Backend, Layers: []sandbox.Layer{}}
}
