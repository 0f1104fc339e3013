package hostconfig

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"stockade/cmd/stockade/internal/document"
)

// A Change gives an entry another command line. The methods of [Entry] make them.
type Change struct {
	Entry *Entry
	Argv  []string // what the entry will hold
	// Kind is set if the entry becomes one of another kind, and Spelling if that is a local one.
	Kind     Kind
	Spelling Spelling

	variables []Variable // that it gains
	edits     []document.Edit
}

// Err says why the change cannot be made.
func (c Change) Err() error {
	for _, edit := range c.edits {
		if edit.Err != nil {
			return edit.Err
		}
	}
	return nil
}

// A Spelling is what wrapping loses of the way an entry was written.
type Spelling struct {
	Words   []string `json:"words"`          // what the command came to
	Command string   `json:"command"`        // with its quotes
	Args    string   `json:"args,omitempty"` // from the key on, if they were there but empty

	// Of an entry that was remote.
	Renamed []Renaming `json:"renamed,omitempty"`
	BareURL bool       `json:"bare_url,omitempty"` // it had no quotes
}

// Spelling returns what [Entry.Strip] needs to give back the same bytes.
func (e *Entry) Spelling() Spelling {
	s := Spelling{Words: e.Argv[:e.words]}
	if e.words > 0 {
		s.Command = e.File.doc.Raw(e.command)
	}
	if e.args != nil && len(e.args.Children) == 0 {
		s.Args = e.File.doc.Tail(e.args)
	}
	return s
}

// Prefix puts a program and its arguments in front of the entry's own.
func (e *Entry) Prefix(front []string) Change {
	doc, c := e.File.doc, Change{Entry: e, Argv: slices.Concat(front, e.Argv)}
	var items []string
	for _, word := range c.Argv[:len(front)+e.words] {
		items = append(items, doc.Quote(word))
	}
	if e.words == 1 && e.Argv[0] == e.command.Text {
		items[len(front)] = doc.Carry(e.command)
	}
	switch {
	case e.words == 0:
		c.edits = []document.Edit{doc.Prepend(e.args, items)}
	case e.args == nil:
		c.edits = []document.Edit{doc.Replace(e.command, items[0]), doc.AddList(e.command, "args", items[1:])}
	default:
		c.edits = []document.Edit{doc.Replace(e.command, items[0]), doc.Prepend(e.args, items[1:])}
	}
	return c
}

// Strip takes the first n words off the entry's command line, which must have
// more. It spells the rest as it was, as far as that still says the same.
func (e *Entry) Strip(n int, was Spelling) Change {
	doc, c := e.File.doc, Change{Entry: e, Argv: e.Argv[n:]}
	if e.words == 0 {
		c.edits = []document.Edit{doc.DropFirst(e.args, n)}
		return c
	}
	if e.words > 1 {
		c.edits = []document.Edit{{Err: errOneLine}}
		return c
	}
	command, taken := doc.Carry(e.args.Children[n-1]), n
	if len(was.Words) > 0 && len(was.Words) <= len(c.Argv) && slices.Equal(was.Words, c.Argv[:len(was.Words)]) {
		command, taken = was.Command, n-1+len(was.Words)
	}
	args := doc.DropFirst(e.args, taken)
	if empty := taken == len(e.args.Children); empty && was.Args != "" {
		args = doc.SetTail(e.args, was.Args)
	} else if empty && (was.Command != "" || !e.File.Host.needsArgs) {
		args = doc.RemoveList(e.args)
	}
	c.edits = []document.Edit{doc.Replace(e.command, command), args}
	return c
}

// Repoint changes the entry's program, and keeps its arguments.
func (e *Entry) Repoint(program string) Change {
	doc, node := e.File.doc, e.command
	if e.words == 0 {
		node = e.args.Children[0]
	}
	edit := doc.Replace(node, doc.Quote(program))
	if e.words > 1 {
		edit.Err = errOneLine
	}
	return Change{Entry: e, Argv: slices.Concat([]string{program}, e.Argv[1:]), edits: []document.Edit{edit}}
}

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

var errOneLine = errors.New("it was wrapped by hand, in one line: edit that line")

// Apply returns the file's bytes with these changes, having read them back to
// see that each entry holds what it should.
func (f *File) Apply(changes []Change) ([]byte, error) {
	var edits []document.Edit
	want := map[*Entry]*Entry{}
	for _, c := range changes {
		edits, want[c.Entry] = append(edits, c.edits...), c.After()
	}
	data, err := f.doc.Apply(edits...)
	if err != nil {
		return nil, err
	}
	after, err := f.parse(data)
	if err != nil || !slices.EqualFunc(f.Entries, after.Entries, func(was, is *Entry) bool {
		meant := cmp.Or(want[was], was)
		return meant.Key == is.Key && meant.Kind == is.Kind && slices.Equal(meant.Argv, is.Argv) && slices.Equal(meant.Variables, is.Variables)
	}) {
		return nil, errors.New("the edit would not read back as meant, so the file was left alone: edit it by hand")
	}
	return data, nil
}
