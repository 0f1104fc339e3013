package interpose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stockade/interpose/internal/addresses"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

func complete(res raw.Object) bool {
	kind := res.Get("resultType")
	return !kind.Given() || kind.Is("complete")
}

// checkShape passes only the kinds of result that the request can have. Some
// SDKs act on inputRequests wherever they find it, whatever resultType says.
func checkShape(_ *msgContext, r *request, res *raw.Object) error {
	res.Update(withoutOurMeta, "_meta")
	switch kind := res.Get("resultType"); {
	case r.modern && kind.Is("input_required") && r.usesContent, r.modern && r.Method == "tasks/get" && complete(*res):
		return nil
	case r.modern && kind.Is("task") && r.Method == "tools/call":
		return checkTasksDeclared(r)
	}
	return checkComplete(*res)
}

func checkComplete(res raw.Object) error {
	switch {
	case !complete(res):
		return wire.BadResult("its resultType is not one that this request can have")
	case res.Get("inputRequests").Given() || res.Get("requestState").Given():
		return wire.BadResult("it asks for input in a result that is complete")
	}
	return nil
}

// withoutOurMeta keeps a server from speaking in stockade's name.
func withoutOurMeta(meta raw.Value) raw.Value {
	return meta.Without(func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "stockade/") })
}

// screenAddresses covers the places, besides a tool's content, where a host may
// find something to fetch for the server.
func screenAddresses(c *msgContext, r *request, res *raw.Object) error {
	removeAddresses(c, r.Method, func(s *addresses.Screen) {
		res.Update(s.Item, "serverInfo")
		res.Update(s.Item, "_meta", wire.MetaServer)
		res.Update(s.Items, "resources")
		res.Update(s.Items, "contents")
		res.Update(func(messages raw.Value) raw.Value {
			return messages.Map(func(m raw.Value) raw.Value { return m.Update(s.Items, "content") })
		}, "messages")
	})
	return nil
}

func removeAddresses(c *msgContext, method string, screen func(*addresses.Screen)) {
	s := addresses.Screen{Grants: c.Settings.Net}
	if screen(&s); s.Removed > 0 {
		c.log.note(Changed, "remote_content", method, fmt.Sprintf("%d icon or app addresses were removed: they name hosts that the server is not granted.", s.Removed))
	}
}

// maxTTL is how long a host may keep a list that an approval or a rival's claim
// could change.
const maxTTL = 60_000

// limitCaching keeps out of shared caches what depends on this user's pins,
// settings and files, which is every result that can be cached.
func limitCaching(c *msgContext, r *request, res *raw.Object) error {
	if !r.modern || !r.cacheable || !complete(*res) {
		return nil
	}
	ttl, ok := res.Get("ttlMs").Number()
	if ttl > maxTTL || ttl > 0 && res.Get("cacheScope").Is("public") {
		c.log.once("cache_narrowed", r.Method, "The server asked for a shared cache, or for more than a minute.")
	}
	switch {
	case !ok || ttl < 0 || r.round.number > 0: // the result of a retry must not be cached
		res.Set("ttlMs", raw.Int(0))
	case ttl > maxTTL:
		res.Set("ttlMs", raw.Int(maxTTL))
	}
	res.Set("cacheScope", raw.String("private"))
	return nil
}

// screenError judges a failed answer, which can carry input requests too.
func screenError(c *msgContext, r *request, m *wire.Message) error {
	asks := m.Code() == wire.CodeURLRequired
	if asks {
		if err := screenURLError(c, r, &m.Body); err != nil {
			return err
		}
	}
	if err := scanData(c, r, m); err != nil {
		return err
	}
	if !asks {
		if m.Code() == wire.CodeURLRequired {
			return wire.BadResult("without its tag characters, it is error -32042")
		}
		for _, note := range notesOn(c, r, m.Body.Get("message"), true) {
			m.Body.Set("message", raw.String(m.Body.Get("message").Text()+"\n"+note))
		}
	}
	// The errors that hosts show the model, and those that pass for a refusal of ours.
	if r.usesContent || r.task.id != "" || m.Code() == wire.CodeRefused {
		return expose(c, cmp.Or(r.call.resource, r.task.Resource), slices.Concat(r.call.labels, r.task.Labels, decide.Labels(&c.Settings, "")))
	}
	return nil
}
