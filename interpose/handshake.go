package interpose

import (
	"bytes"
	"context"
	"slices"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// maxHandshake is the longest that a host's message waits behind its initialize.
// The host decides how long a server may take to start.
const maxHandshake = 5 * time.Minute

// awaitHandshake parks the turn behind an open initialize.
func (t *turn) awaitHandshake(most time.Duration) error {
	if !t.handshake.busy() {
		return nil
	}
	ctx, cancel := context.WithTimeout(t.ctx, most)
	defer cancel()
	leave, err := t.enter(ctx, &t.handshake)
	if err == nil {
		leave()
	}
	return err
}

// initialize opens a legacy link, which holds until the server says otherwise.
func (t *turn) initialize(r *request) error {
	asked, offers := r.Body.Get("protocolVersion"), t.accepted(legacy)
	switch {
	case t.era == legacy:
		return &refusal{reason: "already_initialized", message: "This connection has been initialized already.", code: wire.CodeInvalid}
	case !asked.IsString():
		return badParams("invalid_params", "initialize needs a protocolVersion.")
	case r.Body.Get("_meta").Get(wire.MetaVersion).Is(ModernRevision):
		return t.checkMethod(hostRequests, r.Method, modern)
	case t.era == modern || len(offers) == 0:
		return t.unsupported(asked, modern)
	}
	// Ask the server for the newest revision that both the host and we take.
	if i := slices.IndexFunc(offers, func(offer string) bool { return offer <= asked.Text() }); i >= 0 {
		r.Body.Set("protocolVersion", raw.String(offers[i]))
	} else if asked.Text() >= "2024-11-05" {
		return t.unsupported(asked, legacy)
	}
	t.era, r.capabilities = legacy, bytes.Clone(r.Body.Get("capabilities"))
	leave := t.handshake.shut()
	r.onDone = func() {
		if t.revision == "" { // it failed, so the host may try again
			t.era, t.initialized = undecided, false
		}
		leave()
	}
	return nil
}

// settleEra reads the answer to initialize or server/discover.
func settleEra(t *turn, r *request, res *result) error {
	switch r.Method {
	case "initialize":
		// The version in the result governs.
		version := res.Get("protocolVersion")
		if !slices.Contains(t.accepted(legacy), version.Text()) {
			why := t.unsupported(raw.String(plainOr(version.Text(), "unknown")), legacy)
			why.message = "The server chose a revision that is not accepted. " + why.message
			return why
		}
		t.revision, t.opening = version.Text(), slices.Clone(*res)
	case "server/discover":
		res.Update(func(versions raw.Value) raw.Value {
			return versions.Map(func(v raw.Value) raw.Value {
				if !t.accepts(v.Text()) {
					return nil
				}
				return v
			})
		}, "supportedVersions")
	default:
		return nil
	}
	// An approval changes the lists, whether or not the server ever does.
	for _, kind := range []string{"tools", "prompts"} {
		if res.Get("capabilities").Get(kind).IsObject() {
			res.Put(raw.True, "capabilities", kind, "listChanged")
		}
	}
	return nil
}

// completeHandshake tells the server, once, that a legacy link is open. We do
// it before the host if enrolment has to list what the server offers.
func (t *turn) completeHandshake(m *wire.Message) {
	if t.era == legacy && t.revision != "" && !t.initialized {
		t.initialized = true
		t.tellServer(m)
	}
}
