package interpose

import (
	"context"
	"errors"
	"slices"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

func (t *turn) ensureEnrolled(r *request) error {
	if err := t.refresh(); err != nil || t.Enrolled {
		return err
	}
	return t.inOrder(&t.listing, time.Now(), func(ctx context.Context) error { return t.enrol(ctx, r) })
}

// enrol is a server's first use, if it has had none: it lists all that the
// server offers, to this host and to others, and commits once. The caller is
// inside the listing gate.
func (t *turn) enrol(ctx context.Context, r *request) error {
	if err := t.refresh(); err != nil || t.Enrolled {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copies := make(chan []view, 1)
	go func(meta raw.Object) { copies <- t.viewCopies(ctx, meta) }(r.meta)

	// A modern list would fix the server's era, which server/discover must not.
	onLink := r.Method != "server/discover"
	var views []view
	if onLink {
		t.completeHandshake(wire.Request(nil, "notifications/initialized", nil))
		if _, err := t.viewLink(ctx, r); err != nil { // so that a hung server shows early
			return err
		}
	}
	t.excused = true
	t.aside(func() { views = <-copies })
	t.excused, t.progress = false, time.Now()
	if onLink { // again: servers add tools in their first moments
		live, err := t.viewLink(ctx, r)
		if err != nil {
			return err
		}
		views = append(views, live)
	}
	if ctx.Err() != nil || len(views) == 0 {
		return tooSlow
	}
	entries := slices.Concat(views...)
	t.scanAhead(entries)
	approved, held := t.sortFirstSight(entries)
	if err := t.consult(func() error { return t.Ledger.Enrol(approved, held) }); err != nil {
		return err
	}
	return t.refresh()
}

func (f *filter) sortFirstSight(entries []*entry) (approved, held []Descriptor) {
	seen := map[Pin]bool{}
	for _, e := range entries {
		switch {
		case seen[e.Pin] || e.twin || f.signedOnly() || f.voucher(e).Fault != "":
		case f.Settings.FirstUse == profiles.FirstUseTrust && !e.poisoned():
			approved = append(approved, e.Descriptor)
		case !f.signed(e):
			held = append(held, e.Descriptor)
		}
		seen[e.Pin] = true
	}
	return approved, held
}

// A view is all that a server offers to one kind of client.
type view []*entry

// viewLink lists on the live link, as the host opened it.
func (t *turn) viewLink(ctx context.Context, r *request) (v view, err error) {
	call, opening, epochs := caller(t.call).with(r.meta), t.opening, map[Kind]int{}
	for kind, s := range t.shelves {
		epochs[kind] = s.epoch
	}
	t.aside(func() {
		if r.modern {
			// Where a server cannot say what it has, we ask for everything.
			if opening, err = call(ctx, "server/discover", nil); errors.As(err, new(*serverError)) {
				opening, err = nil, nil
			}
		}
		if err == nil {
			v, err = t.viewOf(ctx, call, opening)
		}
	})
	if err != nil {
		return nil, err
	}
	for kind, s := range t.shelves {
		s.stock(slices.DeleteFunc(slices.Clone(v), func(e *entry) bool { return e.Kind != kind }), epochs[kind], true)
	}
	return v, nil
}

// viewOf lists every kind that the opening advertises, and tools regardless, as
// some servers forget to. It needs no lock.
func (f *filter) viewOf(ctx context.Context, call caller, opening raw.Object) (view, error) {
	var v view
	if e := instructionsOf(opening); e != nil {
		v = append(v, e)
	}
	for _, k := range listKinds {
		advertised := opening.Get("capabilities").Get(k.capability).Given()
		if !advertised && k.kind != KindTool && opening != nil {
			continue
		}
		w, err := f.listAll(ctx, call, k)
		switch needed := k.kind == KindTool && (advertised || opening == nil); {
		case err == nil:
			v = append(v, w.order...)
		case noSuchList(err), !needed && errors.As(err, new(*serverError)):
		default:
			// Were this taken for "no tools", all of them would be held later.
			return nil, err
		}
	}
	return v, nil
}
