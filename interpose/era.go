package interpose

import (
	"bytes"
	"slices"
	"strings"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// link is what the opening of the connection has settled.
type link struct {
	era       era
	revision  string // empty while initialize is open
	handshake gate   // held by an open initialize

	// Of a legacy link.
	clientCapabilities raw.Value
	opening            raw.Object // the server's answer to initialize
	initialized        bool       // the server has been told so
}

var wrongEra = &refusal{reason: "era_mismatch", code: wire.CodeInvalid,
	message: "This connection was opened with initialize, so it cannot carry requests of revision " + ModernRevision + "."}

// checkEra finds the era of a request, and holds it to the link's.
func checkEra(t *turn, r *request) error {
	if r.Method != "ping" || t.batch != nil {
		if err := t.awaitHandshake(maxHandshake); err != nil || r.done {
			return err
		}
	}
	if err := t.checkBatch(); err != nil {
		return err
	}
	meta := r.Body.Get("_meta").Object()
	version := meta.Get(wire.MetaVersion)
	switch claimsModern := r.Method == "server/discover" || version != nil && version.Text() != t.revision; {
	case r.Method == "initialize":
		return t.initialize(r)
	case r.Method == "server/discover" && (t.era == legacy || !t.accepts(ModernRevision)):
		return t.checkMethod(hostRequests, r.Method, legacy) // what sends a host back to initialize
	case t.era == legacy && claimsModern:
		return wrongEra
	case t.era == legacy, t.era == undecided && r.Method == "ping" && !claimsModern:
		r.capabilities = t.clientCapabilities
		return t.checkMethod(hostRequests, r.Method, legacy)
	}
	return t.checkModern(r, meta)
}

func (t *turn) checkModern(r *request, meta raw.Object) error {
	version, capabilities := meta.Get(wire.MetaVersion), meta.Get(wire.MetaCapabilities)
	switch {
	case !version.IsString() || !capabilities.IsObject():
		return badParams("missing_meta", "The request needs "+wire.MetaVersion+" and "+wire.MetaCapabilities+" in its _meta, or a connection opened with initialize.")
	case !version.Is(ModernRevision) || !t.accepts(ModernRevision):
		return t.unsupported(version, modern)
	}
	if err := t.checkMethod(hostRequests, r.Method, modern); err != nil {
		return err
	}
	r.modern, r.capabilities = true, bytes.Clone(capabilities)
	r.meta = raw.Object{raw.Field(wire.MetaVersion, raw.String(ModernRevision)), raw.Field(wire.MetaClient, bytes.Clone(meta.Get(wire.MetaClient)))}
	if r.Method != "server/discover" { // a host may still choose initialize after that
		t.era, t.revision = modern, ModernRevision
	}
	return nil
}

func (f *filter) accepts(revision string) bool {
	return slices.Contains(f.Settings.Revisions, revision)
}

// accepted returns the accepted revisions of an era, newest first.
func (f *filter) accepted(in era) []string {
	return slices.DeleteFunc(slices.Clone(f.Settings.Revisions), func(r string) bool { return (r == ModernRevision) != (in == modern) })
}

// unsupported offers the revisions of an era, or the others if it has none.
func (f *filter) unsupported(requested raw.Value, in era) *refusal {
	supported := f.accepted(in)
	if len(supported) == 0 {
		supported = f.Settings.Revisions
	}
	return &refusal{reason: "unsupported_version", code: wire.CodeVersion,
		message: "Unsupported protocol version. This connection takes " + strings.Join(supported, ", ") + ".",
		data:    raw.Obj(raw.Field("supported", raw.Strings(supported)), raw.Field("requested", requested))}
}

// checkShape passes only the kinds of result that the request can have. Some
// SDKs act on inputRequests wherever they find it, whatever resultType says.
func checkShape(_ *turn, r *request, res *result) error {
	kind := res.Get("resultType")
	switch {
	case r.modern && kind.Is("input_required") && multiRound(r.Method):
	case r.modern && kind.Is("task") && r.Method == "tools/call":
		if !r.capabilities.Get("extensions", wire.ExtensionTasks).IsObject() {
			return lacksTasks()
		}
	case kind.Given() && !kind.Is("complete"):
		return badResult("its resultType is not one that this request can have")
	case r.modern && r.Method == "tasks/get":
	case res.Get("inputRequests").Given() || res.Get("requestState").Given():
		return badResult("it asks for input in a result that is complete")
	}
	res.Update(withoutOurMeta, "_meta")
	return nil
}

// withoutOurMeta keeps a server from speaking in stockade's name.
func withoutOurMeta(meta raw.Value) raw.Value {
	return meta.Without(func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "stockade/") })
}
