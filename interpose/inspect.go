package interpose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// inspectPatience is for the handshake and the lists together. No host waits
// longer for a server, so one that works anywhere meets it.
const inspectPatience = 60 * time.Second

// ErrSilent is in the error of [Inspect] for a server that did not answer in time.
var ErrSilent = errors.New("the server is running, but did not answer")

// Inspect plays a host without capabilities behind the same filter as [Run],
// enrolment included, and then closes the server. It claims no names. If call
// is not nil, it makes that call.
func Inspect(ctx context.Context, server Server, options Options, call *Call) (Inspection, error) {
	ctx, cancel := context.WithCancel(ctx)
	f := newFilter(options)
	f.inspecting = true
	near, far := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer far.Close()
		_ = f.run(ctx, far, server)
	}()
	defer func() {
		near.Close()
		<-ended
		cancel()
	}()
	inspection, err := f.inspect(ctx, newClient(ctx, near), call)
	if failure, ok := errors.AsType[*serverError](err); ok {
		err = fmt.Errorf("%s (error %d)", failure.answer.Body.Get("message").Text(), failure.answer.Code())
	}
	return inspection, err
}

func (f *filter) inspect(ctx context.Context, c *client, call *Call) (Inspection, error) {
	ask, err := f.listAsHost(ctx, c)
	if err != nil {
		return Inspection{}, err
	}
	inspection := locked(f, f.inspection)
	if call == nil {
		return inspection, nil
	}
	params := raw.Object{raw.Field("name", raw.String(call.Tool))}
	if len(call.Arguments) > 0 {
		arguments := jsontext.Value(call.Arguments).Clone()
		if err := arguments.Compact(); err != nil {
			return inspection, fmt.Errorf("the arguments are not JSON: %w", err)
		}
		params.Set("arguments", raw.Value(arguments))
	}
	res, err := ask(ctx, "tools/call", params)
	if failure, ok := errors.AsType[*serverError](err); ok {
		res, err, inspection.Failed = failure.answer.Body, nil, true
	}
	inspection.Result, inspection.Failed = []byte(res.Value()), inspection.Failed || res.Get("isError").IsTrue()
	return inspection, err
}

// listAsHost opens the link and lists all that the server offers.
func (f *filter) listAsHost(ctx context.Context, c *client) (caller, error) {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, inspectPatience)
	defer cancel()
	ask, opening, err := f.openAsHost(limited, c)
	if err == nil {
		_, err = f.viewOf(limited, ask, opening)
	}
	if ctx.Err() == nil && timedOut(err) {
		return nil, fmt.Errorf("%w in %.0f s: it may listen on HTTP unless a flag asks for stdio, or wait for a login, a file or a host",
			ErrSilent, time.Since(began).Seconds())
	}
	if err == nil {
		sampleResources(limited, ask, opening)
	}
	return ask, err
}

// timedOut reports whether we gave up waiting, or the filter did on our behalf.
func timedOut(err error) bool {
	if failure, ok := errors.AsType[*serverError](err); ok {
		return failure.answer.Body.Get("data").Get("reason").Text() == tooSlow.reason
	}
	return errors.Is(err, tooSlow)
}

// openAsHost tries initialize first, since some servers exit on server/discover.
func (f *filter) openAsHost(ctx context.Context, c *client) (ask caller, opening raw.Object, err error) {
	if revisions := f.accepted(legacy); len(revisions) > 0 {
		opening, err = c.initialize(ctx, revisions[0], raw.Empty)
		failure, answered := errors.AsType[*serverError](err)
		if !answered || failure.answer.Code() == wire.CodeRefused {
			return c.call, opening, err
		}
	}
	ask = caller(c.call).with(ourMeta(raw.Empty))
	opening, second := ask(ctx, "server/discover", nil)
	if second != nil {
		return nil, nil, cmp.Or(err, second)
	}
	return ask, opening, nil
}

func (f *filter) inspection() Inspection {
	var entries []*entry
	if f.instructions != nil {
		entries = append(entries, f.instructions)
	}
	for _, k := range listKinds {
		entries = append(entries, byName(f.shelves[k.kind].live)...)
	}
	entries = append(entries, byName(f.heldResources)...)
	inspection := Inspection{Revision: f.revision, Offers: []Offer{}}
	for _, e := range entries {
		inspection.Offers = append(inspection.Offers, Offer{e.Descriptor, e.public, f.withheld(e), e.findings(), f.voucher(e).Covers, e.unchecked()})
	}
	return inspection
}

// sampleResources has the first page screened: the whole may be a whole drive.
func sampleResources(ctx context.Context, ask caller, opening raw.Object) {
	if opening.Get("capabilities").Get("resources").Given() {
		ctx, cancel := context.WithTimeout(ctx, maxHeld)
		defer cancel()
		_, _ = ask(ctx, "resources/list", raw.Object{}) // it may need a network or a login that tools do not
	}
}

func byName(entries map[string]*entry) (sorted []*entry) {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		sorted = append(sorted, entries[name])
	}
	return sorted
}
