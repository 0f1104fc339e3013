package interpose

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A caller makes a request of our own and returns its result. A JSON-RPC error
// comes back as a *serverError.
type caller func(ctx context.Context, method string, params raw.Object) (raw.Object, error)

type ownAnswer struct {
	body raw.Object
	err  error
}

type serverError struct{ answer *wire.Message }

func (e *serverError) Error() string {
	return fmt.Sprintf("the server answered error %d", e.answer.Code())
}

func outcome(m *wire.Message) (raw.Object, error) {
	if m.Failed {
		return nil, &serverError{m}
	}
	return m.Body, nil
}

// ownID returns an id that no host or server uses, or can guess.
func ownID() raw.Value { return raw.String("stockade-" + rand.Text()) }

// call is the caller on the live link. It is used without the lock.
func (f *filter) call(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
	id, answered := ownID(), make(chan ownAnswer, 1)
	f.act(func(t *turn) {
		if f.dead != nil {
			answered <- ownAnswer{err: f.dead}
			return
		}
		if f.own[wire.KeyOf(id)] = answered; params.Get("cursor") == nil {
			f.progress = time.Now() // a further page buys no time: the server says how many there are
		}
		t.tellServer(wire.Request(id, method, params))
	})
	select {
	case a := <-answered:
		return a.body, a.err
	case <-ctx.Done():
		f.act(func(*turn) { delete(f.own, wire.KeyOf(id)) })
		return nil, tooSlow
	}
}

// answerOwn ends a request of our own with m, or else with why.
func (f *filter) answerOwn(key wire.Key, m *wire.Message, why error) {
	answer := ownAnswer{err: why}
	if why == nil {
		answer.body, answer.err = outcome(m)
	}
	f.own[key] <- answer
	delete(f.own, key)
}

// abandonOwn records that the server is gone, and fails our requests to it.
func (f *filter) abandonOwn(why *refusal) {
	if f.dead == nil {
		f.dead = why
	}
	for key := range f.own {
		f.answerOwn(key, nil, f.dead)
	}
}

// with returns a caller that sends this _meta, if any, with every request.
func (c caller) with(meta raw.Object) caller {
	if meta == nil {
		return c
	}
	return func(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
		return c(ctx, method, append(params, raw.Field("_meta", meta.Value())))
	}
}
