package raw

import (
	"bytes"
	"slices"
)

// These edits look before they split, so that a value which stays as it is, as
// most do, costs no memory however many parts it has.

// Update returns v with edit applied at the end of a path of keys. It returns
// v itself if the path leads nowhere or edit changes nothing.
func (v Value) Update(edit func(Value) Value, path ...string) Value {
	if len(path) == 0 {
		return edit(v)
	}
	old := v.Get(path[0])
	if old == nil {
		return v
	}
	next := old.Update(edit, path[1:]...)
	if bytes.Equal(old, next) {
		return v
	}
	o := v.Object()
	o.Set(path[0], next)
	return o.Value()
}

// Without returns the object less the members whose names drop picks. It
// returns v itself if there are none.
func (v Value) Without(drop func(name string) bool) Value {
	for key := range v.members {
		if drop(key.Text()) {
			return slices.DeleteFunc(v.Object(), func(m Member) bool { return drop(m.Name) }).Value()
		}
	}
	return v
}

// Map returns the array with edit applied to each item, less those for which
// edit gives nil. It returns v itself if nothing changes.
func (v Value) Map(edit func(Value) Value) Value {
	var out Value // nil until an item changes
	same := 0
	for item := range v.items {
		next := edit(item)
		if out == nil && bytes.Equal(next, item) {
			same++
			continue
		}
		if out == nil {
			out = v.firstItems(same)
		}
		out = out.appendItem(next)
	}
	if out == nil {
		return v
	}
	return append(out, ']')
}

// With returns the array with more items at its end. Anything else counts as empty.
func (v Value) With(more ...Value) Value {
	if !v.IsArray() {
		return Array(more...)
	}
	return Array(append([]Value{bytes.TrimSpace(v[1 : len(v)-1])}, more...)...)
}

// firstItems starts an array with the first n items of v.
func (v Value) firstItems(n int) Value {
	out := append(make(Value, 0, len(v)), '[')
	for item := range v.items {
		if n--; n < 0 {
			break
		}
		out = out.appendItem(item)
	}
	return out
}

// appendItem adds to an array that has no closing bracket yet, unless item is absent.
func (v Value) appendItem(item Value) Value {
	if len(v) > len("[") && item != nil {
		v = append(v, ',')
	}
	return append(v, item...)
}
