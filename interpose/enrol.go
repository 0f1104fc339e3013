package interpose

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const (
	copyPatience = 15 * time.Second
	// Some legacy servers never answer server/discover. Once their other
	// copies are done, that one gets only this much longer.
	discoverPatience = time.Second
	// maxCopied bounds the lists of all copies together. They are read up to seven
	// times, and kept until the commit.
	maxCopied = 32 << 20
)

func ensureEnrolled(c *msgContext, r *request) error {
	if err := refresh(c); err != nil || c.state.Enrolled {
		return err
	}
	return c.inOrder(&c.conn.listing, maxHeld, func(ctx context.Context) error { return enrol(ctx, c, r) })
}

// enrol is a server's first use, if it has had none: it lists all that the
// server offers, to this host and to others, and commits once. The caller holds
// the listing lock.
func enrol(ctx context.Context, c *msgContext, r *request) error {
	if err := refresh(c); err != nil || c.state.Enrolled {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copies := make(chan [][]*catalog.Entry, 1)
	go func(o *Options, meta raw.Object) { copies <- viewCopies(ctx, c.session, o, meta) }(c.Options, r.meta)

	// A modern list would fix the server's era, which server/discover must not.
	live := r.Method != "server/discover"
	if live {
		c.conn.completeHandshake(nil)
		if _, err := viewLive(ctx, c, r); err != nil { // so that a hung server shows early
			return err
		}
	}
	var views [][]*catalog.Entry
	c.shutdown.enrolling = true
	c.wait(func() { views = <-copies })
	c.shutdown.enrolling, c.shutdown.progress = false, time.Now()
	if live { // again: servers add tools in their first moments
		view, err := viewLive(ctx, c, r)
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	if ctx.Err() != nil || len(views) == 0 {
		return wire.ErrTimeout
	}
	entries := slices.Concat(views...)
	scanAhead(c, entries)
	approved, held := c.state.FirstUse(entries)
	if err := c.callLedger(func() error { return c.Ledger.Enrol(approved, held) }); err != nil {
		return err
	}
	return refresh(c)
}

// viewLive lists on the host's connection, as the host opened it.
func viewLive(ctx context.Context, c *msgContext, r *request) (view []*catalog.Entry, err error) {
	call, opening, cat := c.conn.client.With(r.meta), c.conn.opening, c.conn.catalog
	epochs := map[Kind]int{}
	for _, list := range cat.Lists {
		epochs[list.Kind] = list.Epoch
	}
	c.wait(func() {
		if r.modern {
			opening, err = call(ctx, "server/discover", nil)
		}
		if err == nil || client.Answered(err) != nil { // where a server cannot say what it has, we ask for everything
			view, err = cat.View(ctx, call, opening)
		}
	})
	for _, list := range cat.Lists {
		if err == nil {
			list.Store(view, epochs[list.Kind], true)
		}
	}
	return view, err
}

// viewCopies lists the server as other hosts would meet it: in both eras, with
// and without client capabilities, and with the host's own modern _meta if
// there is one. Each legacy view needs a process of its own.
//
// A copy that fails is left out. Some servers cannot run twice, and whatever
// only that view has is then held when it turns up. It needs no lock.
func viewCopies(ctx context.Context, s *session, o *Options, hostMeta raw.Object) (views [][]*catalog.Entry) {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	// A host that has left is owed its answers, not a longer wait.
	defer context.AfterFunc(s.hostOpen, func() { time.AfterFunc(eofGrace, cancel) })()
	var legacies, others sync.WaitGroup
	visit := func(group *sync.WaitGroup, look func(*client.Client) error) {
		group.Go(func() {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			server, err := o.Another(ctx)
			if err == nil {
				err = look(client.Dial(ctx, server))
				_ = server.Close()
			}
			if err != nil {
				o.Log(Event{Verdict: Noted, Reason: "enrolment_partial", Message: "One way to open the server gave no list: " + err.Error()})
			}
		})
	}
	var copied atomic.Int64
	see := func(call client.Caller, opening raw.Object) error {
		view, err := catalog.New(o.Settings.Prefix).View(ctx, metered(call, &copied), opening)
		if err == nil {
			s.act(func(*msgContext) { views = append(views, view) })
		}
		return err
	}

	accepting := link{settings: &o.Settings}
	all := []raw.Value{raw.Empty, narrow(o, input.Everything())}
	discovery, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if accepting.accepts(ModernRevision) {
		metas := []raw.Object{client.Meta(all[0]), client.Meta(all[1])}
		if hostMeta != nil {
			metas = append(metas, hostMeta)
		}
		visit(&others, func(c *client.Client) error { return viewModern(discovery, ctx, c, metas, see) })
	}
	if revisions := accepting.accepted(legacy); len(revisions) > 0 {
		for _, capabilities := range all {
			visit(&legacies, func(c *client.Client) error {
				opening, err := c.Initialize(ctx, revisions[0], capabilities)
				if err == nil {
					err = see(c.Call, opening)
				}
				if err == nil && c.Changed.Load() {
					err = see(c.Call, opening)
				}
				return err
			})
		}
		legacies.Wait()
		defer time.AfterFunc(discoverPatience, giveUp).Stop()
	}
	others.Wait()
	return views
}

// metered adds the size of each result to a total, and fails once that is past maxCopied.
func metered(call client.Caller, total *atomic.Int64) client.Caller {
	return func(ctx context.Context, method string, params raw.Object) (raw.Object, error) {
		res, err := call(ctx, method, params)
		if total.Add(int64(res.Size())) > maxCopied {
			return nil, errors.New("the copies have listed more than 32 MiB in all")
		}
		return res, err
	}
}

func viewModern(first, rest context.Context, c *client.Client, metas []raw.Object, see func(client.Caller, raw.Object) error) error {
	for i, meta := range metas {
		opening, err := c.With(meta)(first, "server/discover", nil)
		if err != nil && i == 0 {
			return nil //nolint:nilerr // an error, silence or an exit: a legacy server
		}
		if first = rest; err == nil {
			err = see(c.With(meta), opening)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
