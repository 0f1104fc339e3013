package decide

import (
	"cmp"
	"slices"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/names"
	"stockade/profiles"
)

// A Claim is a server's wish to offer a tool under a public name.
type Claim struct {
	Key  string `json:"key"`  // the name without case or look-alikes
	Name string `json:"name"` // as the host sees it
	// Passive marks a tool that no person or first use approved. It yields to
	// rivals and contests nothing.
	Passive bool `json:"passive,omitempty"`
	// Builtin marks a name that hosts use themselves and that the settings do
	// not own. It is contested until a review names this server its owner.
	Builtin bool `json:"builtin,omitempty"`
}

// Claims returns the names that the server's approved tools ask for. They
// follow from its pins and not from what it lists today, so neither start order
// nor an update decides who keeps a name.
func Claims(settings *profiles.Settings, s Standing) (claims []Claim) {
	if settings.Collisions == profiles.CollisionsHost || s.Stranger {
		return nil
	}
	for pin, by := range s.Approved {
		if pin.Kind == catalog.Tool && Offers(settings, pin.Name) {
			public := names.Public(settings.Prefix, pin.Name)
			key := names.Key(public)
			claims = append(claims, Claim{Key: key, Name: public, Passive: by == ByPolicy, Builtin: shadows(settings, key)})
		}
	}
	passive := map[bool]int{true: 1} // sorts last, so that an active claim is the one kept
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(passive[a.Passive], passive[b.Passive]), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(claims, func(a, b Claim) bool { return a.Key == b.Key })
}

// namesOf returns the names by which a pattern in the settings can mean a tool.
func namesOf(s *profiles.Settings, tool string) []string {
	return []string{tool, names.Public(s.Prefix, tool), s.Name + "__" + tool}
}

// Offers reports whether the settings let the host have a tool.
func Offers(s *profiles.Settings, tool string) bool { return s.Offers(namesOf(s, tool)...) }

// shadows reports whether a key is that of a host's own tool, and not one that
// the settings give to this server.
func shadows(s *profiles.Settings, key string) bool {
	return names.Builtin(key) && !slices.ContainsFunc(s.Own, func(name string) bool { return names.Key(name) == key })
}

// contested returns why the server may not use a tool's name, or "".
func (s *State) contested(e *catalog.Entry) string {
	switch {
	case e.Kind != catalog.Tool, s.Settings.Collisions == profiles.CollisionsHost, s.Owner[e.Key] == s.Settings.Name:
		return ""
	case len(s.Rivals[e.Key]) > 0:
		return nameCollision
	case shadows(s.Settings, e.Key):
		return nameBuiltin
	}
	return ""
}
