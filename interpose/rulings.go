package interpose

import (
	"context"
	"time"

	"stockade/interpose/internal/wire"
)

// recallGrace is how long a restart that a [Ruling] orders waits for the calls in flight.
const recallGrace = time.Second

// A Ruling is what a change of the rules means for a session that has begun.
type Ruling struct {
	// Policy replaces Options.Policy, unless there is a Recall.
	Policy Policy
	// Recall, if set, ends the server, and is the answer to what it leaves
	// open. Nothing more is served, not even from a snapshot, until
	// Options.Reload succeeds. That is tried at once, and at each request.
	Recall *Refusal
	// Kill, if set with Recall, gives the calls in flight no time to finish. It is
	// called before the server is closed, and must not block.
	Kill func()
}

// followRulings watches for the options in force, and no longer for those before.
func followRulings(s *session) {
	if s.unwatch != nil {
		s.unwatch()
	}
	o := s.Options
	if o.Watch == nil {
		return
	}
	ctx, cancel := context.WithCancel(s.hostOpen)
	s.unwatch = cancel
	go o.Watch(ctx, func(r Ruling) {
		s.act(func(c *msgContext) {
			switch {
			case ctx.Err() != nil:
			case r.Recall != nil:
				recall(c, r.Recall.withCode(wire.CodeRefused), r.Kill)
			default:
				replacePolicy(c, r.Policy)
			}
		})
	})
}

// replacePolicy forgets all that the last policy has said.
func replacePolicy(c *msgContext, next Policy) {
	c.policy, c.policyEpoch = next, c.policyEpoch+1
	for _, e := range c.current.catalog.List(KindTool).Live {
		e.Policy = nil
	}
	c.shown[KindTool].changed = c.shown[KindTool].fingerprint != 0
}

func recall(c *msgContext, why *wire.Refusal, kill func()) {
	recalled, wasAsleep, urgent := c.Options, c.current.asleep, kill != nil
	if c.recalled = true; urgent {
		kill()
		retire(c, c.current, why)
		for _, r := range c.open.all() {
			if r.listen == nil { // by which the host hears that service is back
				refuse(c, r, unsure(r, why))
			}
		}
	}
	go c.act(func(c *msgContext) {
		awaitCalls(c, recallGrace)
		if c.session.Options == recalled { // without waiting behind a handshake that the server drags out
			retire(c, c.current, why)
		}
		_ = c.inOrder(&c.link.handshake, maxHandshake, func(ctx context.Context) error { // the next request tries again
			if c.session.Options != recalled {
				return nil
			}
			retire(c, c.current, why) // it may have been starting
			next, err := reload(c)
			if err != nil {
				if urgent { // so that the host asks, and hears why
					listsChanged(c)
				}
				return err
			}
			return startUnder(ctx, c, next, wasAsleep)
		})
	})
}
