package interpose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/client"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// inspectTimeout is for the handshake and the lists together. No host waits
// longer for a server, so one that works anywhere meets it.
const inspectTimeout = 60 * time.Second

const examineTimeout = 10 * time.Second

// ErrSilent is in the error of [Inspect] for a server that did not answer in time.
var ErrSilent = errors.New("the server is running, but did not answer")

// Inspect plays a host without capabilities behind the same filter as [Run],
// enrolment included, and then closes the server. It claims no names. If call
// is not nil, it makes that call.
func Inspect(ctx context.Context, server Server, options Options, call *Call) (Inspection, error) {
	ctx, cancel := context.WithCancel(ctx)
	options.Restart = false
	s := newSession(&options)
	s.ledger.noClaims, s.log.noted = true, nil
	near, far := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer far.Close()
		_ = s.run(ctx, far, server, nil)
	}()
	defer func() {
		near.Close()
		<-ended
		cancel()
	}()
	inspection, err := inspect(ctx, s, client.Dial(ctx, near), call)
	if failure := client.Answered(err); failure != nil {
		err = fmt.Errorf("%s (error %d)", failure.Body.Get("message").Text(), failure.Code())
	}
	return inspection, err
}

func inspect(ctx context.Context, s *session, c *client.Client, call *Call) (Inspection, error) {
	ask, err := listAsHost(ctx, &s.link, c)
	if err != nil {
		return Inspection{}, err
	}
	inspection := Inspection{Offers: []Offer{}}
	var entries []*catalog.Entry
	s.act(func(c *msgContext) {
		inspection.Revision, entries = s.link.revision, c.conn.catalog.Entries()
		for _, e := range entries {
			inspection.Offers = append(inspection.Offers, Offer{e.Descriptor, e.Public, s.state.Withheld(e), e.Scan(), e.Voucher(s.state.Trust).Covers, nil})
		}
	})
	examineSchemas(ctx, entries, inspection.Offers)
	if call == nil {
		return inspection, nil
	}
	params := raw.Object{raw.Text("name", call.Tool)}
	if len(call.Arguments) > 0 {
		arguments := jsontext.Value(call.Arguments).Clone()
		if err := arguments.Compact(); err != nil {
			return inspection, fmt.Errorf("the arguments are not JSON: %w", err)
		}
		params.Set("arguments", raw.Value(arguments))
	}
	res, err := ask(ctx, "tools/call", params)
	if failure := client.Answered(err); failure != nil {
		res, err, inspection.Failed = failure.Body, nil, true
	}
	inspection.Result, inspection.Failed = []byte(res.Value()), inspection.Failed || res.Get("isError").IsTrue()
	return inspection, err
}

// examineSchemas says of each entry's offer what goes unchecked. Each schema may take
// a second, and a server may list thousands.
func examineSchemas(ctx context.Context, entries []*catalog.Entry, offers []Offer) {
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	for i, e := range entries {
		if ctx.Err() == nil {
			offers[i].Unchecked = e.Unchecked()
		} else if e.Kind == KindTool {
			offers[i].Unchecked = []string{"unknown: the schemas of the tools before it took too long to examine"}
		}
	}
}

// listAsHost opens the link and lists all that the server offers.
func listAsHost(ctx context.Context, l *link, c *client.Client) (client.Caller, error) {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	ask, opening, err := openAsHost(limited, l, c)
	if err == nil {
		_, err = catalog.New("").View(limited, ask, opening)
	}
	// Either we gave up waiting, or the filter did on our behalf.
	failure := client.Answered(err)
	if ctx.Err() == nil && (errors.Is(err, wire.ErrTimeout) || failure != nil && failure.Body.Get("data").Get("reason").Is(wire.ErrTimeout.Reason)) {
		return nil, fmt.Errorf("%w in %.0f s: it may listen on HTTP unless a flag asks for stdio, or wait for a login, a file or a host",
			ErrSilent, time.Since(began).Seconds())
	}
	// Only the first page of resources is screened: the whole may be a whole drive.
	if err == nil && opening.Get("capabilities").Get("resources").Given() {
		ctx, cancel := context.WithTimeout(limited, maxHeld)
		defer cancel()
		_, _ = ask(ctx, "resources/list", raw.Object{}) // it may need a network or a login that tools do not
	}
	return ask, err
}

// openAsHost tries initialize first, since some servers exit on server/discover.
func openAsHost(ctx context.Context, l *link, c *client.Client) (ask client.Caller, opening raw.Object, err error) {
	if revisions := l.accepted(legacy); len(revisions) > 0 {
		opening, err = c.Initialize(ctx, revisions[0], raw.Empty)
		if failure := client.Answered(err); failure == nil || failure.Code() == wire.CodeRefused {
			return c.Call, opening, err
		}
	}
	ask = c.With(client.Meta(raw.Empty))
	opening, second := ask(ctx, "server/discover", nil)
	if second != nil {
		return nil, nil, cmp.Or(err, second)
	}
	return ask, opening, nil
}
