package interpose

import (
	"bytes"
	"context"
	"slices"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// maxHandshake is the longest that a host's message waits behind its initialize.
// The host decides how long a server may take to start.
const maxHandshake = 5 * time.Minute

// awaitLink holds a request behind an open initialize, or a restart.
func awaitLink(c *msgContext, r *request) error {
	if r.Method == "ping" && c.batch == nil {
		return nil
	}
	if c.link.restart.busy() {
		if err := c.inOrder(&c.link.restart, maxHandshake, func(context.Context) error { return nil }); err != nil {
			return err
		}
	}
	return awaitHandshake(c, maxHandshake)
}

func awaitHandshake(c *msgContext, most time.Duration) error {
	if !c.link.handshake.busy() {
		return nil
	}
	if err := c.inOrder(&c.link.handshake, most, func(context.Context) error { return nil }); err != nil {
		return err
	}
	return awaitInitialize(c, most)
}

// awaitInitialize waits again if an initialize that was ahead in the queue has opened.
func awaitInitialize(c *msgContext, most time.Duration) error {
	if c.link.era == legacy && c.link.revision == "" {
		return awaitHandshake(c, most)
	}
	return nil
}

// initialize opens a legacy link, which holds until the server says otherwise.
func initialize(c *msgContext, r *request) error {
	c.link.declared = bytes.Clone(r.Body.Get("capabilities"))
	r.capabilities = narrow(c.Options, c.link.declared)
	r.Body.Set("capabilities", r.capabilities)
	c.link.era, c.link.hello, c.link.settled = legacy, r.Body.Value().Object(), map[string]*wire.Message{}
	_, leave := c.link.handshake.enqueue()
	r.onDone = func() {
		if c.link.revision == "" { // it failed, so the host may try again
			c.link.era = undecided
		}
		leave()
	}
	return nil
}

// initialized takes the version in the result, which governs.
func initialized(c *msgContext, r *request, res *raw.Object) error {
	version := res.Get("protocolVersion").Text()
	if !slices.Contains(c.link.accepted(legacy), version) {
		why := c.link.unsupported(raw.String(plainOr(version, "unknown")), legacy)
		why.Message = "The server chose a revision that is not accepted. " + why.Message
		return why
	}
	c.link.revision, c.conn.opening = version, slices.Clone(*res)
	c.log.once("revision", "", version)
	return screenOpening(c, r, res)
}

func discovered(c *msgContext, r *request, res *raw.Object) error {
	res.Update(func(versions raw.Value) raw.Value {
		return raw.Strings(slices.DeleteFunc(versions.Texts(), func(v string) bool { return !c.link.accepts(v) }))
	}, "supportedVersions")
	return screenOpening(c, r, res)
}

// screenOpening takes out instructions that are not approved.
func screenOpening(c *msgContext, r *request, res *raw.Object) error {
	// An approval changes the lists, whether or not the server ever does.
	for _, kind := range []string{"tools", "prompts"} {
		if res.Get("capabilities").Get(kind).IsObject() {
			res.Put(raw.True, "capabilities", kind, "listChanged")
		}
	}
	e := catalog.InstructionsOf(*res)
	if c.conn.catalog.Instructions = e; e == nil {
		return nil
	}
	var shown raw.Value
	if err := ensureEnrolled(c, r); err != nil {
		if c.conn.dead != nil || !c.ledger.loaded {
			return err
		}
		// The connection is worth more than its instructions. The first list tries again.
		why := refusalOf(listFailed(err))
		c.log.request(r, Changed, why.Reason, "The server's instructions were left out, as it could not be enrolled. "+why.Message)
	} else if err := record(c, []*catalog.Entry{e}); err != nil {
		return err
	} else if c.state.Withheld(e) == "" {
		shown = c.state.Shown(e)
	}
	res.Set("instructions", shown)
	return nil
}

func keepParams(_ *msgContext, r *request) error {
	r.kept = raw.Obj(raw.Field("level", r.Body.Get("level")), raw.Field("uri", r.Body.Get("uri")))
	return nil
}

// keepForReplay remembers what a server that restarts has to be told again.
func keepForReplay(c *msgContext, r *request, _ *raw.Object) error {
	if uri := r.kept.Get("uri").Text(); r.Method == "resources/unsubscribe" {
		delete(c.link.settled, uri)
	} else if len(c.link.settled) < maxOpen {
		c.link.settled[uri] = wire.Request(nil, r.Method, r.kept.Object())
	}
	return nil
}
