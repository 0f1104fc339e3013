package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// An Edit replaces some bytes of a document. One that could not be made says
// so in Err, and [Document.Apply] refuses it.
type Edit struct {
	Err  error
	at   span
	text string
}

var (
	errShared = errors.New("a YAML anchor shares it with another place: write it out")
	errLayout = errors.New("it is folded, tagged or anchored: write each value plainly, on one line")
)

// Apply returns the file with these edits made.
func (d *Document) Apply(edits ...Edit) ([]byte, error) {
	edits = slices.SortedStableFunc(slices.Values(edits), func(a, b Edit) int { return cmp.Compare(a.at.start, b.at.start) })
	out, done := []byte(d.bom), 0
	for _, e := range edits {
		if e.Err != nil {
			return nil, e.Err
		}
		if e.at.start < done || e.at.end < e.at.start {
			return nil, errLayout
		}
		out, done = append(append(out, d.text[done:e.at.start]...), e.text...), e.at.end
	}
	return append(append(out, d.text[done:]...), d.body...), nil
}

// refused is the edit for a node whose layout allows none.
func refused(n *Node) Edit { return splice(n, 0, 0, "") }

// splice makes an edit on behalf of a node, provided that its bounds are known.
func splice(n *Node, start, end int, text string) Edit {
	switch {
	case n.Shared():
		return Edit{Err: errShared}
	case start == 0 || end < start:
		return Edit{Err: errLayout}
	}
	return Edit{at: span{start, end}, text: text}
}

// Quote spells a string so that it means the same in any place of the document.
func (d *Document) Quote(s string) string {
	if d.format == formatYAML && plain(s) {
		return s
	}
	// These escapes are common to the three formats.
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case !unicode.IsPrint(r) && r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

// plain reports whether every version of YAML reads s, unquoted, as a string.
func plain(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz/"
	s = strings.ToLower(s)
	word := strings.TrimPrefix(s, "--")
	return word != "" && strings.Contains(letters, word[:1]) && strings.Trim(word, letters+"0123456789._-") == "" &&
		!slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, s)
}

// Raw returns a value as the file spells it, or "" if its bounds are unknown.
func (d *Document) Raw(n *Node) string {
	return d.text[n.value.start:max(n.value.start, n.value.end)]
}

// Carry spells a scalar for another place: as it stands, if it has quotes.
func (d *Document) Carry(n *Node) string {
	if raw := d.Raw(n); strings.HasPrefix(raw, `"`) || strings.HasPrefix(raw, "'") {
		return raw
	}
	return d.Quote(n.Text)
}

// Tail returns what follows a member's key, up to the end of its value.
func (d *Document) Tail(n *Node) string { return d.text[n.key.end:max(n.key.end, n.value.end)] }

// SetTail puts back what [Document.Tail] returned.
func (d *Document) SetTail(n *Node, tail string) Edit { return splice(n, n.key.end, n.value.end, tail) }

// Replace puts another spelled value in the place of a scalar.
func (d *Document) Replace(n *Node, raw string) Edit {
	return splice(n, n.value.start, n.value.end, raw)
}

// Prepend puts spelled items at the front of a list, laid out as its first item
// is. A null becomes a list.
func (d *Document) Prepend(list *Node, items []string) Edit {
	switch {
	case list.Is(Null) && d.Raw(list) == "":
		return d.Replace(list, " "+Inline(items))
	case list.Is(Null):
		return d.Replace(list, Inline(items))
	case !list.block && !strings.HasPrefix(d.text[list.value.start:], "["):
		return refused(list)
	case len(list.Children) == 0:
		return splice(list, list.value.start+1, list.value.start+1, strings.Join(items, ", "))
	}
	first := list.Children[0].value.start
	gap := d.comma(first)
	if list.block {
		gap = d.eol + d.before(first)
		if strings.TrimSpace(gap) != "-" {
			return refused(list)
		}
	}
	return splice(list, first, first, strings.Join(items, gap)+gap)
}

// DropFirst undoes [Document.Prepend] of n items.
func (d *Document) DropFirst(list *Node, n int) Edit {
	if n < len(list.Children) {
		return splice(list, list.Children[0].value.start, list.Children[n].value.start, "")
	}
	if list.block {
		return d.SetTail(list, ": []")
	}
	return d.Replace(list, "[]")
}

// AddList adds a member after another, spelled and indented as that one is.
func (d *Document) AddList(after *Node, key string, items []string) Edit {
	at := after.value.end
	if after.key.end == 0 || at == 0 {
		return refused(after)
	}
	assign := d.text[after.key.end:after.value.start]
	if strings.ContainsAny(assign, "\r\n#/") {
		assign = ": " // TOML allows neither a line end nor a comment there
	}
	if quote := d.text[after.key.start : after.key.start+1]; quote == `"` || quote == "'" {
		key = quote + key + quote
	}
	member := d.text[after.member:after.key.start] + key + assign + Inline(items)
	if !after.parent.block {
		return splice(after, at, at, d.comma(after.member)+member)
	}
	at += strings.IndexAny(d.text[at:]+"\n", "\r\n") // past a comment on that line
	indent := strings.ReplaceAll(d.before(after.member), "-", " ")
	return splice(after, at, at, d.eol+indent+member)
}

// RemoveList undoes [Document.AddList]. Where that would cost a comment or a
// neighbour's place, it leaves the list empty instead.
func (d *Document) RemoveList(list *Node) Edit {
	siblings, start := list.parent.Children, 0
	if indent := d.before(list.member); list.parent.block && strings.TrimSpace(indent) == "" {
		start = len(strings.TrimSuffix(strings.TrimSuffix(d.text[:list.member-len(indent)], "\n"), "\r"))
	} else if i := slices.Index(siblings, list); !list.parent.block && i > 0 {
		if end := siblings[i-1].value.end; end <= list.member && strings.TrimSpace(d.text[end:list.member]) == "," {
			start = end
		}
	}
	if start == 0 {
		return d.DropFirst(list, len(list.Children))
	}
	return splice(list, start, list.value.end, "")
}

// Inline spells a list of spelled items, on one line.
func Inline(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// comma returns what separates neighbours of the thing that starts here.
func (d *Document) comma(at int) string {
	if indent := d.before(at); strings.TrimSpace(indent) == "" {
		return "," + d.eol + indent
	}
	return ", "
}

// before returns the text of a line up to an offset. It looks back no further
// than any indentation reaches, for a file may be one long line.
func (d *Document) before(at int) string {
	line := d.text[max(0, at-1024):at]
	return line[strings.LastIndexAny(line, "\r\n")+1:]
}
