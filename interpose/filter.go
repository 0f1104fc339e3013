package interpose

import (
	"context"
	"io"
	"sync"
	"time"

	"stockade/interpose/internal/outbox"
	"stockade/interpose/internal/wire"
)

// tick is how soon an approval, or a rival's claim, reaches the host.
const tick = 200 * time.Millisecond

// A filter is the state of one connection.
type filter struct {
	Options
	ctx              context.Context // ends with the connection
	toHost, toServer *outbox.Outbox
	hostOpen         context.Context // ends when the host has closed its end
	stirred          chan struct{}   // signalled when a request is finished
	inspecting       bool

	// mu guards the rest. A turn holds it, except while it waits.
	mu sync.Mutex
	link
	requests
	questions
	catalog
	limits
	hostGone  bool
	dead      *refusal        // why the server is gone
	heard     bool            // the server has answered something
	progress  time.Time       // when the server last got work, or did some of ours
	excused   bool            // requests wait for enrolment's copies, not for the server
	notedNet  map[string]bool // blocked hosts that a result has named
	taskNews  gate            // keeps a legacy server's task notifications in order
	gathering map[*batch]bool // those with answers that have not been sent
}

// Run filters the messages between a host and a server, and closes the server.
// It returns when the host has closed its end and has the answers that were in
// flight, when the server has ended, or when ctx does. Every open request has
// been answered by then.
//
// If either end has a method TryWrite([]byte) int, which writes what it can
// without blocking, that is tried first.
//
// A server that ends before its first answer is treated as [Refuse] does.
func Run(ctx context.Context, host io.ReadWriter, server Server, options Options) error {
	return newFilter(options).run(ctx, host, server)
}

func newFilter(options Options) *filter {
	f := &filter{Options: options, stirred: make(chan struct{}, 1), notedNet: map[string]bool{}, gathering: map[*batch]bool{},
		requests: newRequests(), questions: newQuestions(), catalog: newCatalog(), limits: newLimits()}
	f.renewTrust()
	return f
}

func (f *filter) run(ctx context.Context, host io.ReadWriter, server Server) error {
	var end, hangUp context.CancelFunc
	f.ctx, end = context.WithCancel(ctx)
	defer end()
	f.hostOpen, hangUp = context.WithCancel(f.ctx)
	defer hangUp()
	f.toHost, f.toServer = outbox.New(host), outbox.New(server)
	closeServer := sync.OnceValue(server.Close)

	fromHost := f.startPump(host, wire.Host, (*turn).fromHost)
	fromServer := f.startPump(server, wire.Server, (*turn).fromServer)
	go f.watch()
	serverDone := make(chan struct{})
	go func() {
		defer close(serverDone)
		f.outlive(server, fromServer, closeServer)
	}()

	select {
	case <-serverDone:
		if !locked(f, func() bool { return f.heard }) {
			f.awaitHost(fromHost.eof)
		}
	case <-fromHost.eof:
	case <-f.HungUp:
	case <-f.toHost.Broken():
	case <-ctx.Done():
	}
	hangUp()
	f.finishInFlight(fromHost.eof, serverDone)
	err := closeServer()
	if !locked(f, f.idle) { // some servers flush only at EOF
		f.pause(serverDone, 600*time.Millisecond)
	}
	f.act(func(t *turn) {
		t.failAll(stopped)
		t.flushBatches()
	})
	end()
	f.drainToHost(ctx)
	return err
}

// watch tells the host of what changed in the ledger, without waiting for a call.
func (f *filter) watch() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		f.act(func(t *turn) {
			_ = t.refresh() // the next request reports it
			t.renewTrust()
			t.announce()
		})
		select {
		case <-ticker.C:
		case <-f.ctx.Done():
			return
		}
	}
}

// Refuse answers every request with the refusal, until the host closes its end.
func Refuse(host io.ReadWriter, why Refusal) error {
	r := why.withCode(wire.CodeRefused)
	in := wire.NewReader(host, wire.Host)
	for {
		frames, _, err := in.Next()
		if err != nil {
			return nil //nolint:nilerr // however the host's end closed, the job is done
		}
		for _, frame := range frames {
			if id := frame.RequestID(); id != nil {
				if _, err := host.Write(r.asError(id).Line()); err != nil {
					return err
				}
			}
		}
	}
}
