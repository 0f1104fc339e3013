package interpose

import (
	"bytes"
	"context"
	"maps"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// listHandler sees that the server is enrolled before the host gets any list.
func listHandler(kind Kind) handler {
	return handler{eras: either, describes: true, cacheable: true,
		onRequest: func(c *msgContext, r *request) error {
			// A server that fails its list gets to tell the host why itself.
			if err := ensureEnrolled(c, r); err != nil && client.Answered(err) == nil {
				return err
			}
			r.epoch = c.conn.catalog.List(kind).Epoch
			return keepCursor(c, r)
		},
		onResult: func(c *msgContext, r *request, res *raw.Object) error {
			return screenPage(c, r, res, c.conn.catalog.List(kind))
		}}
}

func keepCursor(_ *msgContext, r *request) error {
	r.kept = bytes.Clone(r.Body.Get("cursor"))
	return nil
}

// screenPage leaves in a page only what is approved, under its public name.
func screenPage(c *msgContext, r *request, res *raw.Object, list *catalog.List) (err error) {
	var entries []*catalog.Entry
	if c.unlocked(func() { entries, err = list.ReadPage(*res) }); err != nil {
		return err
	}
	if err := ensureEnrolled(c, r); err != nil {
		return listFailed(err)
	}
	next := res.Get("nextCursor")
	pages, err := list.AddPage(entries, r.epoch, !r.kept.IsString(), !next.IsString())
	if err != nil {
		return err
	}
	if whole, ok := pages.Whole(); ok && !next.IsString() {
		keepList(c, r, list, whole)
	}
	if err := record(c, entries); err != nil {
		return err
	}
	var shown []raw.Value
	for _, e := range entries {
		if c.state.Withheld(e) == "" && (list.Kind != KindTool || checkScopes(c, r, e.Name) == nil) {
			shown = append(shown, c.state.Shown(e))
		}
	}
	if list.Kind == KindTool && next.Text() == "" && !pages.Noticed { // some hosts take an empty cursor for the end
		if notice := c.state.Notice(list); notice != "" {
			shown, pages.Noticed = append(shown, noticeTool(c.Settings.Name, notice)), true
		}
	}
	res.Set(list.Member, raw.Array(shown...))
	c.shown[list.Kind].fingerprint, c.shown[list.Kind].request = list.Fingerprint(c.state.Withheld), r.template()
	return nil
}

// relist lists under ids of our own, unless needless says so by the time it is
// this request's turn.
func relist(c *msgContext, r *request, list *catalog.List, needless func() bool) error {
	return listFailed(c.inOrder(&c.conn.listing, maxHeld, func(ctx context.Context) error {
		err := enrol(ctx, c, r)
		if err == nil && list.Live != nil { // a first use has listed it, and nothing more may be recorded
			settleLists(c)
		}
		// A change that is announced meanwhile costs one more try. A server that
		// announces one at every list gains nothing that silence would not give it.
		for try, epoch := 0, -1; try < 2 && epoch != list.Epoch && err == nil && !needless() && !r.done; try++ {
			var entries []*catalog.Entry
			epoch = list.Epoch
			if c.wait(func() { entries, err = list.Fetch(ctx, c.conn.client.With(r.meta)) }); err == nil {
				list.Store(entries, epoch, true)
				keepList(c, r, list, entries)
				c.ledger.unannounced = true // so that the host hears of any difference
				err = record(c, entries)
			}
		}
		return err
	}))
}

func listFailed(err error) error {
	if failure := client.Answered(err); failure != nil {
		return wire.Refuse("list_failed", "The server's descriptors could not be checked: asked to list them, %v.", failure)
	}
	return err
}

// record deals with the entries that are not pinned: a signature or policy
// approves them, or they are put up for review.
func record(c *msgContext, entries []*catalog.Entry) error {
	settleLists(c)
	err := storeVerdicts(c, entries)
	for _, e := range entries {
		if err != nil {
			e.Expire() // so that a call lists again, and is not sent to a review that lacks it
		} else {
			c.log.withheld(&c.state, e)
		}
	}
	return err
}

func storeVerdicts(c *msgContext, entries []*catalog.Entry) error {
	if err := judgeListed(c, entries); err != nil {
		return err
	}
	scanAhead(c, entries)
	if err := refresh(c); err != nil {
		return err
	}
	approved, held := c.state.Unpinned(entries)
	for by, descriptors := range approved {
		if err := c.callLedger(func() error { return c.Ledger.Approve(descriptors, by) }); err != nil {
			return err
		}
	}
	if len(held) > 0 {
		if err := c.callLedger(func() error { return c.Ledger.Hold(held) }); err != nil {
			return err
		}
	}
	return refresh(c)
}

// A shownList is what the host knows of one list.
type shownList struct {
	fingerprint uint64   // 0 before it has listed
	request     *request // like the host's latest
	changed     bool     // it is due a list_changed
}

// announce tells the host of the lists that have changed for it.
func announce(c *msgContext) {
	cat := c.conn.catalog
	due := c.ledger.unannounced && c.ledger.loaded && c.state.Enrolled // until then nothing is held, only not yet pinned
	if held := len(cat.Held); due {
		c.ledger.unannounced = false
		if maps.DeleteFunc(cat.Held, func(_ string, e *catalog.Entry) bool { return c.state.Withheld(e) == "" }); len(cat.Held) < held {
			c.shown[KindTemplate].changed = true // one notification stands for both lists
		}
	}
	for _, list := range cat.Lists {
		shown := c.shown[list.Kind]
		if due && list.Live != nil {
			now := list.Fingerprint(c.state.Withheld)
			shown.changed, shown.fingerprint = shown.changed || shown.fingerprint != 0 && shown.fingerprint != now, now
			for _, e := range list.Live {
				c.log.withheld(&c.state, e)
			}
		}
		if shown.changed && (c.conn.dead == nil || c.Restart) && !c.link.handshake.busy() && c.limits.changes.Allow() {
			shown.changed = false
			broadcast(c, wire.Request(nil, list.Changed(), nil))
		}
	}
}
