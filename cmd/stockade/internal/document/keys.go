package document

import "strings"

// Keys returns the text from a member's key to the end of an inner member's, which may be the same one.
func (d *Document) Keys(outer, inner *Node) string {
	return d.text[outer.key.start:max(outer.key.start, inner.key.end)]
}

// SetKeys puts other text in the place of what [Document.Keys] returns. That
// can lift a member out of a parent only where lines, not braces, hold it there.
func (d *Document) SetKeys(outer, inner *Node, raw string) Edit {
	if outer != inner && !outer.block || inner.Shared() {
		return Edit{Err: errLayout}
	}
	return splice(outer, outer.key.start, inner.key.end, raw)
}

// KeyLike spells a key of letters, digits, hyphens and underscores with the quotes that a member's has.
func (d *Document) KeyLike(n *Node, key string) string {
	if raw := d.Keys(n, n); strings.HasPrefix(raw, `"`) || strings.HasPrefix(raw, "'") {
		return raw[:1] + key + raw[:1]
	}
	return key
}

// Items returns the children of a list, and nothing for anything else.
func (n *Node) Items() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.Children
}
