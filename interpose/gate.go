package interpose

import (
	"context"
	"time"
)

// A gate lets one turn in at a time, in the order in which they came.
type gate struct {
	last chan struct{} // closed when the latest to enter has left; nil if all have
}

func (g *gate) busy() bool { return g.last != nil }

// shut makes those who come from now on wait until leave is called.
func (g *gate) shut() (leave func()) {
	mine := make(chan struct{})
	g.last = mine
	return func() {
		if close(mine); g.last == mine {
			g.last = nil
		}
	}
}

// enter waits for those ahead. If ctx ends first, the turn has not entered.
func (t *turn) enter(ctx context.Context, g *gate) (leave func(), err error) {
	ahead := g.last
	leave = g.shut()
	if ahead == nil {
		return leave, nil
	}
	t.aside(func() {
		select {
		case <-ahead:
		case <-ctx.Done():
			err = tooSlow
		}
	})
	if err != nil {
		go func(leave func()) {
			<-ahead
			t.act(func(*turn) { leave() })
		}(leave)
		return nil, err
	}
	return leave, nil
}

// inOrder runs do inside the gate. Waiting and doing must end within maxHeld of since.
func (t *turn) inOrder(g *gate, since time.Time, do func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(t.ctx, since.Add(maxHeld))
	defer cancel()
	leave, err := t.enter(ctx, g)
	if err != nil {
		return err
	}
	defer leave()
	return do(ctx)
}
