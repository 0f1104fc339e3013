package interpose

import (
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/wire"
)

// tick is how soon an approval, or a rival's claim, reaches the host.
const tick = 200 * time.Millisecond

// A session is all that belongs to one host. It can outlive a connection.
type session struct {
	ctx      context.Context // ends with the session
	hostOpen context.Context // ends when the host has closed its end
	toHost   *outbox.Outbox
	fromHost *reader
	start    func() (Server, error)
	over     chan struct{} // gets a value when the server has ended for good

	// mu guards the rest, and every connection. See msgContext.
	mu       sync.Mutex
	*Options // replaced, never changed
	link     link
	current  *connection
	ledger   ledgerCache
	state    decide.State
	open     openRequests
	asked    map[wire.Key]*question // by the id that the host was given
	shown    map[Kind]*shownList
	batches  map[*batch]bool // those with answers that have not been sent
	shutdown shutdown
	limits   limits
	log      logger

	// These are Options.Watch's to change.
	unwatch     context.CancelFunc
	recalled    bool   // no server may run under the options
	policy      Policy // in place of Options.Policy
	policyEpoch int
}

func newSession(o *Options) *session {
	return &session{Options: o, policy: o.Policy, over: make(chan struct{}, 1), link: link{settings: &o.Settings, fromSnapshot: map[string]*request{}}, state: decide.State{Settings: &o.Settings, Principal: o.Principal},
		open:  openRequests{map[wire.Key]*request{}, map[wire.Key]*request{}, map[*request]bool{}},
		asked: map[wire.Key]*question{}, batches: map[*batch]bool{}, shown: map[Kind]*shownList{KindTool: {}, KindPrompt: {}, KindTemplate: {}},
		shutdown: shutdown{requestFinished: make(chan struct{}, 1)}, limits: newLimits(), log: newLogger(o)}
}

// run serves a host, with a server that has been started, or else asleep.
func (s *session) run(ctx context.Context, host io.ReadWriter, first Server, again func(context.Context) (Server, error)) error {
	var end, hangUp context.CancelFunc
	s.ctx, end = context.WithCancel(ctx)
	defer end()
	s.hostOpen, hangUp = context.WithCancel(s.ctx)
	defer hangUp()
	s.toHost, s.start = outbox.New(host), func() (Server, error) { return again(ctx) }
	s.mu.Lock()
	renewTrust(s)
	if cat := catalog.New(s.Settings.Prefix); first != nil {
		s.current = newConnection(s, first, cat)
	} else {
		s.current = newSleeping(cat, nil)
	}
	s.fromHost = startReader(s, nil, host, wire.Host, fromHost)
	hungUp := s.HungUp
	go s.obeyRestarts(s.Restarts)
	followRulings(s)
	s.mu.Unlock()
	go s.watch()

	select {
	case <-s.over:
	case <-s.fromHost.eof:
	case <-hungUp:
	case <-s.toHost.Broken():
	case <-ctx.Done():
	}
	hangUp()
	err := stopServer(s)
	end()
	drainToHost(ctx, s)
	return err
}

// watch tells the host of what changed in the ledger, without waiting for a call.
func (s *session) watch() {
	for ticks := time.Tick(tick); s.ctx.Err() == nil; {
		s.act(func(c *msgContext) {
			s.fromHost.passSlowWork()
			s.current.reader.passSlowWork()
			stopIfIdle(c)
			renewTrust(s)
			_ = refresh(c) // the next request reports it
			announce(c)
		})
		select {
		case <-ticks:
		case <-s.ctx.Done():
		}
	}
}

// act does something that no message caused.
func (s *session) act(do func(*msgContext)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do(&msgContext{session: s, Options: s.Options, conn: s.current})
}

func locked[T any](s *session, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// limits bound what a server can set off by itself.
type limits struct {
	logs, progress, changes, questions, samples *rate.Limiter
	namedHosts                                  map[string]bool // blocked ones that a result has named
}

func newLimits() limits {
	return limits{
		logs:       rate.NewLimiter(200, 1000),
		progress:   rate.NewLimiter(200, 1000),
		changes:    rate.NewLimiter(200, 1000),
		questions:  rate.NewLimiter(20, 200),
		samples:    rate.NewLimiter(rate.Every(6*time.Second), 10),
		namedHosts: map[string]bool{},
	}
}
