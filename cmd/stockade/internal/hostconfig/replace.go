package hostconfig

import (
	"maps"
	"slices"

	"stockade/cmd/stockade/internal/document"
)

// Replace changes arguments of the entry, by their places in its Argv.
func (e *Entry) Replace(words map[int]string) Change {
	doc, c := e.File.doc, Change{Entry: e, Argv: slices.Clone(e.Argv)}
	for _, i := range slices.Sorted(maps.Keys(words)) {
		edit := document.Edit{Err: errOneLine}
		if c.Argv[i] = words[i]; i >= e.words {
			edit = doc.Replace(e.args.Children[i-e.words], doc.Quote(words[i]))
		}
		c.edits = append(c.edits, edit)
	}
	return c
}
