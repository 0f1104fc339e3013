package interpose

import (
	"context"
	"slices"
	"time"

	"stockade/interpose/internal/wire"
)

// maxHeld is the longest that a message waits for a list or the ledger. Hosts give up at 30 s.
const maxHeld = 25 * time.Second

// A msgContext is the handling of one message. It holds the session's lock,
// except inside wait, compute and unlocked, after which any state may be different.
type msgContext struct {
	*session
	*Options             // the session's when it came, which need no lock
	conn     *connection // that the message came from, or is for
	reader   *reader     // nil if no message caused this
	from     wire.Side
	batch    *batch
	size     int
	parked   bool // another goroutine has become the reader
	suspect  bool // the message holds data that looks like an attack

	computing  bool
	unlockedAt time.Time
}

// wait lets later messages go on meanwhile. Whatever it runs must have a deadline.
func (c *msgContext) wait(run func()) {
	if c.reader != nil {
		c.reader.park(c)
	}
	c.unlocked(run)
}

// compute is for work whose cost a server chooses. It is unlocked at first, and
// becomes wait if it takes long.
func (c *msgContext) compute(work func()) {
	c.computing = true
	c.unlocked(work)
	c.computing = false
}

// unlocked lets the other side go on while work runs, and keeps this one's order.
// For a message that has waited before, it is the same as compute.
func (c *msgContext) unlocked(work func()) {
	c.unlockedAt = time.Now()
	c.mu.Unlock()
	work()
	if c.mu.Lock(); c.reader != nil {
		c.reader.takeTurn(c)
	}
}

func waitFor[T any](c *msgContext, get func() (T, error)) (v T, err error) {
	c.wait(func() { v, err = get() })
	return v, err
}

// callLedger waits for a call on the ledger, whose failure is a refusal.
func (c *msgContext) callLedger(call func() error) (err error) {
	c.wait(func() { err = call() })
	return ledgerRefusal(err)
}

func (c *msgContext) tellHost(m *wire.Message) { c.toHost.Add(m.Line(), c.from) }

// A fifoLock lets one message in at a time, in the order in which they came.
type fifoLock struct {
	queue []chan struct{} // the first is in; each of the others is closed when its turn comes
}

func (l *fifoLock) busy() bool { return len(l.queue) > 0 }

// enqueue makes those who come from now on wait until leave is called.
func (l *fifoLock) enqueue() (turn <-chan struct{}, leave func()) {
	mine := make(chan struct{})
	l.queue = append(l.queue, mine)
	return mine, func() {
		i := slices.Index(l.queue, mine)
		if l.queue = slices.Delete(l.queue, i, i+1); i == 0 && l.busy() {
			close(l.queue[0])
		}
	}
}

// inOrder runs do inside the lock. Waiting and doing must end in time.
func (c *msgContext) inOrder(l *fifoLock, most time.Duration, do func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(c.ctx, most)
	defer cancel()
	held := l.busy()
	turn, leave := l.enqueue()
	defer leave()
	if held {
		c.wait(func() {
			select {
			case <-turn:
			case <-ctx.Done():
				err = wire.ErrTimeout
			}
		})
	}
	if err != nil {
		return err
	}
	return do(ctx)
}
