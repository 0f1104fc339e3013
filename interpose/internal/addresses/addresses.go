// Package addresses keeps a server from using the host as its way to the network.
// A host fetches icons, and lets an MCP App load what its CSP names, outside
// the sandbox: both may name only hosts that the server is granted.
package addresses

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stockade/interpose/internal/raw"
	"stockade/profiles"
)

// A Screen removes addresses that Grants does not cover, and counts them.
type Screen struct {
	Grants  []profiles.HostGrant
	Removed int
}

// Item screens a resource, a content block or an implementation's record.
func (s *Screen) Item(v raw.Value) raw.Value {
	// Only a block embeds a resource. Going deeper would read v once for each level.
	return s.record(v).Update(s.record, "resource")
}

func (s *Screen) record(v raw.Value) raw.Value {
	before := s.Removed
	screened := v.Update(s.list("src"), "icons").Update(s.meta, "_meta")
	if s.Removed == before {
		return v
	}
	return screened
}

func (s *Screen) meta(v raw.Value) raw.Value {
	return v.Update(s.policy, "ui", "csp").Update(s.policy, "openai/widgetCSP") // the same thing, from before MCP Apps
}

// Items screens one item or an array of them.
func (s *Screen) Items(v raw.Value) raw.Value {
	if v.IsArray() {
		return v.Map(s.Item)
	}
	return s.Item(v)
}

// policy screens every list in a CSP record, also those not yet specified.
func (s *Screen) policy(v raw.Value) raw.Value {
	lists := v.Object()
	for i := range lists {
		lists[i].Value = s.list()(lists[i].Value)
	}
	if lists == nil {
		return s.list()(v)
	}
	return lists.Value()
}

// list screens an array whose items hold an address at the end of path.
func (s *Screen) list(path ...string) func(raw.Value) raw.Value {
	return func(v raw.Value) raw.Value {
		if v.Given() && !v.IsArray() {
			s.Removed++
			return nil
		}
		return v.Map(func(item raw.Value) raw.Value {
			if s.allows(item.Get(path...).Text()) {
				return item
			}
			s.Removed++
			return nil
		})
	}
}

func (s *Screen) allows(address string) bool {
	// Browsers and Go disagree about these, and a CSP splits at some of them.
	if strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return false
	}
	if strings.HasPrefix(address, "data:") || address == "blob:" {
		return true
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.User != nil || strings.ContainsAny(address, ";,'\"") {
		return false
	}
	port, known := map[string]uint64{"https": 443, "wss": 443, "http": 80, "ws": 80}[u.Scheme]
	if u.Port() != "" {
		port, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	host := strings.ToLower(u.Hostname())
	return known && err == nil && slices.ContainsFunc(s.Grants, func(g profiles.HostGrant) bool {
		return g.Opens(uint16(port)) && (g.Names(host) || g.Host == profiles.Public && looksPublic(host))
	})
}

// looksPublic goes by spelling, as only the host will resolve the name.
func looksPublic(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	dot := strings.LastIndexByte(host, '.')
	last := host[dot+1:]
	return dot > 0 && last != "" && last[0] >= 'a' && !slices.Contains([]string{"localhost", "local", "internal", "lan", "arpa"}, last)
}
