package interpose

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"sync"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
)

// The bounds on one list, over all its pages.
const (
	maxEntries   = 10000
	maxListBytes = 64 << 20
	maxPages     = 10000
)

var listTooLong = &refusal{reason: "list_too_long", message: "The server lists more than 10000 entries or 64 MiB."}

// A listKind says how one kind of descriptor is listed.
type listKind struct {
	kind                    Kind
	method, member, nameKey string
	capability              string
}

var listKinds = []listKind{
	{KindTool, "tools/list", "tools", "name", "tools"},
	{KindPrompt, "prompts/list", "prompts", "name", "prompts"},
	{KindTemplate, "resources/templates/list", "resourceTemplates", "uriTemplate", "resources"},
}

func (k listKind) changed() string { return "notifications/" + k.capability + "/list_changed" }

// catalog is what this process has seen the server offer, and what the ledger
// says of it.
type catalog struct {
	shelves       map[Kind]*shelf
	instructions  *entry
	heldResources map[string]*entry // by URI
	listedURIs    map[uint64]bool   // of resources, hashed
	listing       gate              // held while we enrol or list
	logged        map[string]string // reasons, by digest
	trust         Trust             // nil if there is none
	standing
}

func newCatalog() catalog {
	c := catalog{shelves: map[Kind]*shelf{}, heldResources: map[string]*entry{}, listedURIs: map[uint64]bool{}, logged: map[string]string{}}
	for _, k := range listKinds {
		c.shelves[k.kind] = &shelf{listKind: k, live: map[string]*entry{}}
	}
	return c
}

// A shelf is the live descriptors of one kind.
type shelf struct {
	listKind
	live  map[string]*entry // by public name
	size  int               // of all that was stocked since live was last empty
	epoch int               // counts the server's list_changed
	walk  *walk             // the host's way through the pages
	told  uint64            // the fingerprint that the host knows; 0 before any list
	owed  bool              // the host is due a list_changed
}

// An entry is a descriptor as the server listed it.
type entry struct {
	Descriptor
	source      raw.Value
	public, key string
	epoch       int
	twin        bool // the list has another of this name
	schemas     *schemas
	findings    func() []Finding
	listed      *Decision // the policy's, once it has been asked
	voucher     Voucher
	vouchedBy   Trust
}

// newEntry puts off the scan until a verdict needs it, and that on an approved
// digest never does. The entry keeps a copy, and not the page that v is a part of.
func newEntry(kind Kind, name string, v raw.Value) *entry {
	body := v.Canonical()
	d := Descriptor{Pin: Pin{kind, name, body.Digest()}, Body: []byte(body)}
	return &entry{Descriptor: d, source: bytes.Clone(v), findings: sync.OnceValue(d.Findings)}
}

// entryOf returns nil for an item without a name, which nothing could call.
func (f *filter) entryOf(k listKind, item raw.Value) *entry {
	name := item.Get(k.nameKey).Text()
	if name == "" {
		return nil
	}
	e := newEntry(k.kind, name, item)
	e.public, e.schemas = name, new(schemas)
	if k.kind != KindTemplate {
		e.public = names.Public(f.Settings.Prefix, name)
	}
	if k.kind == KindTool {
		e.key = names.Key(e.public)
	}
	return e
}

// A walk is one pass over the pages of a list.
type walk struct {
	seen    map[string]*entry
	order   []*entry
	size    int
	whole   bool // it began at the first page
	noticed bool // a page has carried our notice
}

func newWalk(whole bool) *walk { return &walk{seen: map[string]*entry{}, whole: whole} }

// add takes in one page. Pages may overlap, so the same descriptor on a later
// page is no twin; anything else under the same name is.
func (w *walk) add(page []*entry) error {
	here := map[string]bool{}
	for _, e := range page {
		if first := w.seen[e.public]; first == nil {
			w.seen[e.public], w.order = e, append(w.order, e)
		} else if first.twin || here[e.public] || first.Pin != e.Pin {
			first.twin, e.twin = true, true
		}
		here[e.public] = true
		w.size += len(e.source)
	}
	if len(w.seen) > maxEntries || w.size > maxListBytes {
		return listTooLong
	}
	return nil
}

// readPage needs no lock.
func (f *filter) readPage(k listKind, res raw.Object) ([]*entry, error) {
	list := res.Get(k.member)
	if list.Given() && !list.IsArray() {
		return nil, badResult("its list is not an array")
	}
	items := list.Items()
	if len(items) > maxEntries {
		return nil, listTooLong
	}
	var entries []*entry
	for _, item := range items {
		if e := f.entryOf(k, item); e != nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// listAll asks for every page of a list. It needs no lock.
func (f *filter) listAll(ctx context.Context, call caller, k listKind) (*walk, error) {
	w, params := newWalk(true), raw.Object{}
	for range maxPages {
		res, err := call(ctx, k.method, params)
		if err != nil {
			return nil, err
		}
		entries, err := f.readPage(k, res)
		if err = errors.Join(err, w.add(entries)); err != nil {
			return nil, err
		}
		cursor := res.Get("nextCursor")
		if !cursor.IsString() { // an empty one is a cursor too
			return w, nil
		}
		if cursor.Text() == "" && len(entries) == 0 || params.Get("cursor") != nil && params.Get("cursor").Text() == cursor.Text() {
			return w, nil // though some servers mean "no more" by it
		}
		params = raw.Object{raw.Field("cursor", cursor)}
	}
	return nil, listTooLong
}

// stock puts entries on the shelf, in the place of all others if replace is set.
func (s *shelf) stock(entries []*entry, epoch int, replace bool) {
	old := s.live
	if replace || len(s.live) > maxEntries || s.size > 2*maxListBytes { // a walk stocks each entry twice
		s.live, s.size = make(map[string]*entry, len(entries)), 0
	}
	for _, e := range entries {
		if was := old[e.public]; was != nil && was != e && was.Pin == e.Pin {
			e.schemas, e.listed, e.findings = was.schemas, cmp.Or(e.listed, was.listed), was.findings
			e.voucher, e.vouchedBy = was.voucher, was.vouchedBy
		}
		e.epoch, s.live[e.public] = epoch, e
		s.size += len(e.source)
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint changes whenever what the host would be shown of a shelf does.
func (f *filter) fingerprint(s *shelf) uint64 {
	type shown struct {
		pin    Pin
		reason string
	}
	sum := uint64(1)
	for _, e := range s.live {
		sum += maphash.Comparable(fingerprintSeed, shown{e.Pin, f.withheld(e)})
	}
	return sum
}
