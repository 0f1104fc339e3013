package interpose

import (
	"context"
	"sync"
	"time"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
)

const (
	copyPatience = 15 * time.Second
	// Some legacy servers never answer server/discover. Once their other
	// copies are done, that one gets only this much longer.
	discoverPatience = time.Second
)

// viewCopies lists the server as other hosts would meet it: in both eras, with
// and without client capabilities, and with the host's own modern _meta if
// there is one. Each legacy view needs a process of its own.
//
// A copy that fails is left out. Some servers cannot run twice, and whatever
// only that view has is then held when it turns up. It needs no lock.
func (f *filter) viewCopies(ctx context.Context, hostMeta raw.Object) []view {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	// A host that has left is owed its answers, not a longer wait.
	defer context.AfterFunc(f.hostOpen, func() { time.AfterFunc(eofGrace, cancel) })()
	var (
		mu               sync.Mutex
		views            []view
		legacies, others sync.WaitGroup
	)
	visit := func(look func(*client) error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		server, err := f.Another(ctx)
		if err == nil {
			err = look(newClient(ctx, server))
			_ = server.Close()
		}
		if err != nil {
			f.Log(Event{Verdict: Noted, Reason: "enrolment_partial", Message: "One way to open the server gave no list: " + err.Error()})
		}
	}
	see := func(call caller, opening raw.Object) error {
		v, err := f.viewOf(ctx, call, opening)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			views = append(views, v)
		}
		return err
	}

	all := []raw.Value{raw.Empty, f.narrow(input.Everything())}
	discovery, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if f.accepts(ModernRevision) {
		metas := []raw.Object{ourMeta(all[0]), ourMeta(all[1])}
		if hostMeta != nil {
			metas = append(metas, hostMeta)
		}
		others.Go(func() { visit(func(c *client) error { return viewModern(discovery, ctx, c, metas, see) }) })
	}
	if revisions := f.accepted(legacy); len(revisions) > 0 {
		for _, capabilities := range all {
			legacies.Go(func() {
				visit(func(c *client) error {
					opening, err := c.initialize(ctx, revisions[0], capabilities)
					if err != nil {
						return err
					}
					return c.untilSettled(func() error { return see(c.call, opening) })
				})
			})
		}
		legacies.Wait()
		defer time.AfterFunc(discoverPatience, giveUp).Stop()
	}
	others.Wait()
	return views
}

func viewModern(first, rest context.Context, c *client, metas []raw.Object, see func(caller, raw.Object) error) error {
	for i, meta := range metas {
		call := caller(c.call).with(meta)
		opening, err := call(first, "server/discover", nil)
		if err != nil && i == 0 {
			return nil //nolint:nilerr // an error, silence or an exit: a legacy server
		}
		if first = rest; err == nil {
			err = see(call, opening)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
