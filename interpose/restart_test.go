package interpose

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
)

// startReloading has each start go by the options that the nth reload makes.
func startReloading(t *testing.T, orders chan chan<- error, change func(n int32, o *Options)) (*rig, *restarting) {
	var reloads atomic.Int32
	return startRestarting(t, func(first *Options) {
		first.Restarts = orders
		first.Reload = func(context.Context) (*Options, error) {
			next := *first
			change(reloads.Add(1), &next)
			return &next, nil
		}
	})
}

// A supervisor closes the log and the watch on signatures of all but its latest options.
func TestACrashDuringARestartLeavesTheLatestOptionsInForce(t *testing.T) {
	var latest, inForce atomic.Int32
	orders, reloaded, crashed := make(chan chan<- error), make(chan struct{}), make(chan struct{})
	r, u := startReloading(t, orders, func(n int32, o *Options) {
		latest.Store(n)
		o.Log = func(Event) { inForce.Store(n) }
		if n == 2 {
			close(reloaded)
			<-crashed
		}
		o.Settings.Restart = true
	})
	done := make(chan error, 1)
	r.modern("{}").through(said, "tools/call", theCall)
	orders <- done
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	r.server = <-u.started
	orders <- done
	<-reloaded
	r.server.w.Close()
	<-u.started // it has come back by itself
	close(crashed)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	r.server = <-u.started
	r.through(said, "tools/call", theCall)
	if inForce.Load() != latest.Load() {
		t.Errorf("it goes by reload %d of %d", inForce.Load(), latest.Load())
	}
}

func TestAServerDoesNotComeBackInARevisionThatIsNoLongerAccepted(t *testing.T) {
	r, u := startReloading(t, nil, func(_ int32, o *Options) { o.Settings.Revisions = []string{"2025-11-25"} })
	r.legacy("2025-06-18", "{}").crash()
	r.ask("tools/call", theCall)
	if r.refused(r.nextAnswer(), "unsupported_version"); len(u.started) > 0 {
		t.Error("it was started")
	}
}

// A lingering server writes on after its stdin has closed, and the next starts only once it has ended.
type lingering struct {
	*restarting
	io.Reader
	io.WriteCloser
	ended chan struct{}
	used  atomic.Bool
}

func (l *lingering) Ended() Refusal {
	close(l.ended)
	return Refusal{"server_exited", "It is gone."}
}

func (l *lingering) Start(ctx context.Context) (Server, error) {
	if !l.used.Swap(true) {
		return l, nil
	}
	<-l.ended
	return l.restarting.Start(ctx)
}

func TestAServersLastWordsHoldUpNoRestart(t *testing.T) {
	t.Parallel()
	f, orders := listing(echo), make(chan chan<- error)
	near, far := f.start(t)
	words := strings.Repeat(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}`+"\n", maxParked+100)
	u := &lingering{restarting: &restarting{t: t, fake: f, started: make(chan *end, 1)},
		Reader: io.MultiReader(far, strings.NewReader(words)), WriteCloser: far, ended: make(chan struct{})}
	r := &rig{T: t, fake: f, server: near, ledger: enrolled(t, f)}
	options := setup{ledger: r.ledger}.build(t, func(Event) {})
	options.Restarts = orders
	var host duplex
	r.host, host = newEnd(t, nil)
	go RunUpstream(t.Context(), host, u, options) //nolint:errcheck // it ends with the test
	r.legacy("2025-06-18", "{}")
	r.obeyed(order(orders), maxHeld) // or it waits for the server's notifications, which wait for it
}
