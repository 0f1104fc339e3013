package interpose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stockade/interpose/internal/names"
	"stockade/profiles"
)

// claims returns the names that the server's approved tools ask for. They
// follow from its pins and not from what it lists today, so neither start order
// nor an update decides who keeps a name.
func (f *filter) claims(s Standing) []Claim {
	if f.Settings.Collisions == profiles.CollisionsHost || s.Stranger {
		return nil
	}
	var claims []Claim
	for pin, by := range s.Approved {
		if pin.Kind == KindTool && f.offers(pin.Name) {
			public := names.Public(f.Settings.Prefix, pin.Name)
			key := names.Key(public)
			claims = append(claims, Claim{Key: key, Name: public, Passive: by == ByPolicy, Builtin: f.shadows(key)})
		}
	}
	passive := map[bool]int{true: 1} // sorts last, so that an active claim is the one kept
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(passive[a.Passive], passive[b.Passive]), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(claims, func(a, b Claim) bool { return a.Key == b.Key })
}

// namesOf returns the names by which a pattern in the settings can mean a tool.
func namesOf(s profiles.Settings, tool string) []string {
	return []string{tool, names.Public(s.Prefix, tool), s.Name + "__" + tool}
}

// Exposed returns the name under which a host sees a tool, and whether the settings offer it.
func Exposed(s profiles.Settings, tool string) (public string, offered bool) {
	return names.Public(s.Prefix, tool), s.Offers(namesOf(s, tool)...)
}

func (f *filter) offers(tool string) bool { return f.Settings.Offers(namesOf(f.Settings, tool)...) }

// shadows reports whether a key is that of a host's own tool, and not one that
// the settings give to this server.
func (f *filter) shadows(key string) bool {
	return names.Builtin(key) && !slices.ContainsFunc(f.Settings.Own, func(name string) bool { return names.Key(name) == key })
}

// contested returns why the server may not use a tool's name, or "".
func (f *filter) contested(e *entry) string {
	switch {
	case e.Kind != KindTool, f.Settings.Collisions == profiles.CollisionsHost, f.Owner[e.key] == f.Settings.Name:
		return ""
	case len(f.Rivals[e.key]) > 0:
		return nameCollision
	case f.shadows(e.key):
		return nameBuiltin
	}
	return ""
}

func (f *filter) rivalsOf(entries ...*entry) string {
	var rivals []string
	for _, e := range entries {
		rivals = append(rivals, f.Rivals[e.key]...)
	}
	slices.Sort(rivals)
	return `"` + strings.Join(slices.Compact(rivals), `" and "`) + `"`
}

func (f *filter) renameAdvice() string {
	return fmt.Sprintf("The user can add `--prefix %s` before the `--` in its configuration, or run `stockade review %[1]s` in a terminal to say who owns the name.", f.Settings.Name)
}
