package hostconfig

import (
	"maps"
	"slices"

	"stockade/cmd/stockade/internal/document"
)

// Replace also changes arguments of the entry, by their places in its Argv.
func (c Change) Replace(words map[int]string) Change {
	e, doc := c.Entry, c.Entry.File.doc
	c.Argv, c.edits = slices.Clone(c.Argv), slices.Clone(c.edits)
	for _, i := range slices.Sorted(maps.Keys(words)) {
		edit := document.Edit{Err: errOneLine}
		if c.Argv[i] = words[i]; i >= e.words {
			edit = doc.Replace(e.args.Children[i-e.words], doc.Quote(words[i]))
		}
		c.edits = append(c.edits, edit)
	}
	return c
}
