// Package catalog tracks the descriptors that one connection's server offers.
// It decides nothing, and its caller does the locking.
package catalog

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	"stockade/interpose/internal/client"
	"stockade/interpose/internal/raw"
)

// A Catalog is what has been seen live on one connection.
type Catalog struct {
	Lists        []*List // of tools, prompts and templates
	Instructions *Entry  // nil if there are none

	// Resources come and go with the user's data, so only those that look
	// poisoned have an entry.
	Held   map[string]*Entry // by URI
	listed map[uint64]bool   // the URIs of the others, hashed
}

// New returns an empty catalog, whose public names have a prefix.
func New(prefix string) *Catalog {
	return &Catalog{Held: map[string]*Entry{}, listed: map[uint64]bool{}, Lists: []*List{
		{Kind: Tool, Method: "tools/list", Member: "tools", nameKey: "name", capability: "tools", prefix: prefix},
		{Kind: Prompt, Method: "prompts/list", Member: "prompts", nameKey: "name", capability: "prompts", prefix: prefix},
		{Kind: Template, Method: "resources/templates/list", Member: "resourceTemplates", nameKey: "uriTemplate", capability: "resources"},
	}}
}

// Successor returns the catalog of the next connection. It has no live
// descriptors, and knows the resources that the host has been shown or spared.
func (c *Catalog) Successor(prefix string) *Catalog {
	next := New(prefix)
	next.Held, next.listed = c.Held, c.listed
	return next
}

// ListedBy returns the list that a method asks for, or nil.
func (c *Catalog) ListedBy(method string) *List {
	if i := slices.IndexFunc(c.Lists, func(l *List) bool { return l.Method == method }); i >= 0 {
		return c.Lists[i]
	}
	return nil
}

// List returns the list of tools, prompts or templates.
func (c *Catalog) List(kind Kind) *List {
	return c.Lists[slices.IndexFunc(c.Lists, func(l *List) bool { return l.Kind == kind })]
}

// Entries returns all that there is, by kind and name.
func (c *Catalog) Entries() (entries []*Entry) {
	if c.Instructions != nil {
		entries = append(entries, c.Instructions)
	}
	add := func(byName map[string]*Entry) {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			entries = append(entries, byName[name])
		}
	}
	for _, l := range c.Lists {
		add(l.Live)
	}
	add(c.Held)
	return entries
}

// View asks a server for every kind that its opening advertises, and for tools
// regardless, as some servers forget to. It stores nothing, and needs no lock.
func (c *Catalog) View(ctx context.Context, call client.Caller, opening raw.Object) (view []*Entry, _ error) {
	if e := InstructionsOf(opening); e != nil {
		view = append(view, e)
	}
	for _, l := range c.Lists {
		expected := opening == nil || opening.Get("capabilities").Get(l.capability).Given()
		if !expected && l.Kind != Tool {
			continue
		}
		entries, err := l.Fetch(ctx, call)
		// Were an error taken for "no tools", all of them would be held later.
		if err != nil && (expected && l.Kind == Tool || client.Answered(err) == nil) {
			return nil, err
		}
		view = append(view, entries...)
	}
	return view, nil
}

var seed = maphash.MakeSeed()

// NoteResource records that the host has been shown a resource.
func (c *Catalog) NoteResource(uri string) {
	const most = 100_000
	if delete(c.Held, uri); len(c.listed) >= most {
		clear(c.listed)
	}
	c.listed[maphash.String(seed, uri)] = true
}

// OffersResource reports whether the server has listed a URI, or named it as a tool's app.
func (c *Catalog) OffersResource(uri string) bool {
	if c.listed[maphash.String(seed, uri)] {
		return true
	}
	for _, e := range c.List(Tool).Live {
		meta := e.Source.Get("_meta")
		if meta.Get("ui", "resourceUri").Is(uri) || meta.Get("ui/resourceUri").Is(uri) {
			return uri != ""
		}
	}
	return false
}
