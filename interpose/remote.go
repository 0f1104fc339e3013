package interpose

import (
	"fmt"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/remote"
	"stockade/interpose/internal/wire"
)

// screenToolContent takes out the addresses that a host would fetch for the
// server, unless the server is granted them.
func screenToolContent(t *turn, res *toolResult) error {
	t.screenAddresses("tools/call", func(s *remote.Screen) { res.body.Update(s.Items, "content") })
	return nil
}

// screenRemote covers the other places where a host may find something to fetch.
func screenRemote(t *turn, r *request, res *result) error {
	t.screenAddresses(r.Method, func(s *remote.Screen) {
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

func (t *turn) screenAddresses(method string, screen func(*remote.Screen)) {
	s := remote.Screen{Grants: t.Settings.Net}
	if screen(&s); s.Removed > 0 {
		t.logNoise(Changed, "remote_content", method, fmt.Sprintf("%d icon or app addresses were removed: they name hosts that the server is not granted.", s.Removed))
	}
}
