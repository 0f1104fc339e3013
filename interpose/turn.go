package interpose

import "stockade/interpose/internal/wire"

// A turn is the handling of one message. It holds the filter's lock, except
// inside aside and unlocked, after which the state may be different.
type turn struct {
	*filter
	pump    *pump // nil if no message caused the turn
	from    wire.Side
	batch   *batch
	size    int
	moved   bool // another goroutine has become the pump
	suspect bool // the message holds data that looks like an attack
}

// aside parks the turn while wait runs: later messages go on without it.
// Whatever wait does must have a deadline.
func (t *turn) aside(wait func()) {
	if p := t.pump; p != nil && !t.moved && p.parked < maxParked && p.parkedBytes+t.size <= maxParkedBytes {
		t.moved = true
		p.parked, p.parkedBytes = p.parked+1, p.parkedBytes+t.size
		p.turns.Add(1)
		go p.run()
	}
	t.unlocked(wait)
}

// unlocked lets the other side go on while work runs, and keeps this one's order.
func (t *turn) unlocked(work func()) {
	t.mu.Unlock()
	defer t.mu.Lock()
	work()
}

// consult parks the turn for a call on the ledger, whose failure is a refusal.
func (t *turn) consult(call func() error) (err error) {
	t.aside(func() { err = call() })
	return ledgerRefusal(err)
}

func (t *turn) tellHost(m *wire.Message)   { t.tell(wire.Host, m.Line()) }
func (t *turn) tellServer(m *wire.Message) { t.tell(wire.Server, m.Line()) }

func (t *turn) tell(to wire.Side, line []byte) {
	if to == wire.Host {
		t.toHost.Add(line, t.from)
	} else {
		t.toServer.Add(line, t.from)
	}
}

// act runs a turn that no message caused.
func (f *filter) act(do func(*turn)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do(&turn{filter: f})
}

func locked[T any](f *filter, get func() T) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return get()
}
