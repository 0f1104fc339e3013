package interpose

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

// An era is the legacy revisions or the modern one; as a set, it may be both.
type era int

const (
	undecided era = 0
	legacy    era = 1
	modern    era = 2
	either        = legacy | modern
)

// The revisions that are special.
const (
	ModernRevision = wire.ModernRevision // the only one of its era
	BatchRevision  = "2025-03-26"        // the only one with batches
)

// A link is what has been settled with the host, whichever server answers it.
type link struct {
	settings  *profiles.Settings
	era       era
	revision  string   // empty while initialize is open
	handshake fifoLock // held by an open initialize, and while a server starts
	restart   fifoLock // held while a restart waits for the calls in flight

	failed       error // why the latest start did, if it did
	failedAt     time.Time
	stateLost    bool                // the model has yet to hear that a server is gone
	provisional  bool                // we answered initialize, so the server has yet to choose a revision
	listsOwed    bool                // the host has lists of ours in place of the server's
	fromSnapshot map[string]*request // by method: what to ask again of a server that wakes

	// Of a legacy link.
	declared raw.Value                // the host's capabilities, as it gave them
	hello    raw.Object               // the params of initialize, as a server gets them
	settled  map[string]*wire.Message // the requests that set the log level, and each subscription
}

// admit finds the era of a request, and holds it to the link's.
func (l *link) admit(r *request) error {
	meta := r.Body.Get("_meta").Object()
	version := meta.Get(wire.MetaVersion)
	switch claimsModern := r.Method == "server/discover" || version != nil && version.Text() != l.revision; {
	case r.Method == "initialize":
		return l.admitInitialize(r)
	case r.Method == "server/discover" && (l.era == legacy || !l.accepts(ModernRevision)):
		return l.checkMethod(r.Method, r.eras, legacy) // what sends a host back to initialize
	case l.era == legacy && claimsModern:
		return wire.Refuse("era_mismatch", "This connection was opened with initialize, so it cannot carry requests of revision %s.", ModernRevision).WithCode(wire.CodeInvalid)
	case l.era == legacy, l.era == undecided && r.Method == "ping" && !claimsModern:
		r.capabilities = l.hello.Get("capabilities")
		return l.checkMethod(r.Method, r.eras, legacy)
	}
	return l.admitModern(r, meta)
}

func (l *link) admitModern(r *request, meta raw.Object) error {
	version, capabilities := meta.Get(wire.MetaVersion), meta.Get(wire.MetaCapabilities)
	switch {
	case !version.IsString() || !capabilities.IsObject():
		return wire.BadParams("missing_meta", "The request needs "+wire.MetaVersion+" and "+wire.MetaCapabilities+" in its _meta, or a connection opened with initialize.")
	case !version.Is(ModernRevision) || !l.accepts(ModernRevision):
		return l.unsupported(version, modern)
	}
	if err := l.checkMethod(r.Method, r.eras, modern); err != nil {
		return err
	}
	r.modern, r.capabilities = true, bytes.Clone(capabilities)
	r.meta = raw.Object{raw.Text(wire.MetaVersion, ModernRevision), raw.Field(wire.MetaClient, bytes.Clone(meta.Get(wire.MetaClient)))}
	if r.Method != "server/discover" { // a host may still choose initialize after that
		l.era, l.revision = modern, ModernRevision
	}
	return nil
}

func (l *link) admitInitialize(r *request) error {
	asked, offers := r.Body.Get("protocolVersion"), l.accepted(legacy)
	switch {
	case l.era == legacy:
		return wire.Refuse("already_initialized", "This connection has been initialized already.").WithCode(wire.CodeInvalid)
	case !asked.IsString():
		return wire.BadParams("invalid_params", "initialize needs a protocolVersion.")
	case r.Body.Get("_meta").Get(wire.MetaVersion).Is(ModernRevision):
		return l.checkMethod(r.Method, r.eras, modern)
	case l.era == modern || len(offers) == 0:
		return l.unsupported(asked, modern)
	}
	// Ask the server for the newest revision that both the host and we take.
	if i := slices.IndexFunc(offers, func(offer string) bool { return offer <= asked.Text() }); i >= 0 {
		r.Body.Set("protocolVersion", raw.String(offers[i]))
	} else if asked.Text() >= "2024-11-05" {
		return l.unsupported(asked, legacy)
	}
	return nil
}

func (l *link) accepts(revision string) bool { return slices.Contains(l.settings.Revisions, revision) }

// accepted returns the accepted revisions of an era, newest first.
func (l *link) accepted(in era) []string {
	return slices.DeleteFunc(slices.Clone(l.settings.Revisions), func(r string) bool { return (r == ModernRevision) != (in == modern) })
}

// unsupported offers the revisions of an era, or the others if it has none.
func (l *link) unsupported(requested raw.Value, in era) *wire.Refusal {
	supported := l.accepted(in)
	if len(supported) == 0 {
		supported = l.settings.Revisions
	}
	return &wire.Refusal{Reason: "unsupported_version", Code: wire.CodeVersion,
		Message: "Unsupported protocol version. This connection takes " + strings.Join(supported, ", ") + ".",
		Data:    raw.Obj(raw.Field("supported", raw.Strings(supported)), raw.Field("requested", requested))}
}
