package catalog

import (
	"cmp"
	"context"
	"hash/maphash"

	"stockade/interpose/internal/client"
	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// The bounds on one list, over all its pages.
const (
	MaxEntries = 10000
	maxBytes   = 64 << 20
	maxPages   = 10000
)

// ErrTooLong refuses a list that is past those bounds.
var ErrTooLong = wire.Refuse("list_too_long", "The server lists more than 10000 entries or 64 MiB.")

// A List is the live descriptors of one kind.
type List struct {
	Kind                        Kind
	Member                      string // of a result
	Method                      string
	nameKey, capability, prefix string

	Live  map[string]*Entry // by public name
	Epoch int               // counts the server's list_changed
	size  int               // of all that was stored since Live was last empty
	pages *Pagination       // the host's
}

// Changed is the method that announces a change of the list.
func (l *List) Changed() string { return "notifications/" + l.capability + "/list_changed" }

// Fresh reports whether a name has been listed, once, since the last change.
func (l *List) Fresh(public string) bool {
	e := l.Live[public]
	return e != nil && e.epoch == l.Epoch && !e.Duplicate
}

// Expire makes e count as not fresh.
func (e *Entry) Expire() { e.epoch = -1 }

// Fingerprint changes whenever the live entries, their public names or the verdicts on them do.
func (l *List) Fingerprint(verdict func(*Entry) string) uint64 {
	sum := uint64(1)
	for _, e := range l.Live {
		sum += maphash.Comparable(seed, [3]string{e.Public, e.Digest, verdict(e)})
	}
	return sum
}

// ReadPage skips an item without a name, which nothing could call. It needs no lock.
func (l *List) ReadPage(res raw.Object) (entries []*Entry, _ error) {
	list := res.Get(l.Member)
	if list.Given() && !list.IsArray() {
		return nil, wire.BadResult("its list is not an array")
	}
	items := list.First(MaxEntries + 1)
	if len(items) > MaxEntries {
		return nil, ErrTooLong
	}
	for _, item := range items {
		if name := item.Get(l.nameKey).Text(); name != "" {
			e := NewEntry(l.Kind, name, item)
			if e.Public = names.Public(l.prefix, name); l.Kind == Tool {
				e.Key = names.Key(e.Public)
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Fetch asks for every page. It stores nothing, and needs no lock.
func (l *List) Fetch(ctx context.Context, call client.Caller) ([]*Entry, error) {
	p, params := newPagination(true), raw.Object{}
	for range maxPages {
		res, err := call(ctx, l.Method, params)
		if failure := client.Answered(err); failure != nil && failure.Code() == wire.CodeNoMethod {
			return nil, nil
		}
		entries, unread := l.ReadPage(res)
		if err := cmp.Or(err, unread, p.add(entries)); err != nil {
			return nil, err
		}
		// An empty cursor is a cursor too, though some servers mean "no more" by it.
		cursor := res.Get("nextCursor")
		if !cursor.IsString() || cursor.Is("") && len(entries) == 0 || params.Get("cursor").Is(cursor.Text()) {
			return p.order, nil
		}
		params = raw.Object{raw.Field("cursor", cursor)}
	}
	return nil, ErrTooLong
}

// AddPage stores a page that the host asked for in an epoch.
func (l *List) AddPage(entries []*Entry, epoch int, first, last bool) (*Pagination, error) {
	if first || l.pages == nil {
		l.pages = newPagination(first)
	}
	p := l.pages
	if err := p.add(entries); err != nil {
		l.pages = nil
		return nil, err
	}
	if l.Store(entries, epoch, false); last {
		l.pages = nil
		l.Store(p.order, epoch, p.whole)
	}
	return p, nil
}

// Store takes in the entries of its kind, in the place of all others if replace is set.
func (l *List) Store(entries []*Entry, epoch int, replace bool) {
	old := l.Live
	if replace || old == nil || len(old) > MaxEntries || l.size > 2*maxBytes { // a pagination stores each entry twice
		l.Live, l.size = make(map[string]*Entry, len(entries)), 0
	}
	for _, e := range entries {
		if e.Kind != l.Kind {
			continue
		}
		if was := old[e.Public]; was != nil && was.Memo != e.Memo && was.Pin == e.Pin {
			e.Memo = was.Memo
		}
		e.epoch, l.Live[e.Public] = epoch, e
		l.size += len(e.Source)
	}
}

// A Pagination is one pass over the pages of a list.
type Pagination struct {
	Noticed bool // a page has carried our notice
	seen    map[string]*Entry
	order   []*Entry
	size    int
	whole   bool // it began at the first page
}

func newPagination(whole bool) *Pagination {
	return &Pagination{seen: map[string]*Entry{}, whole: whole}
}

// Whole returns all entries so far, and whether they began at the first page.
func (p *Pagination) Whole() ([]*Entry, bool) { return p.order, p.whole }

// add takes in one page. Pages may overlap, so the same descriptor on a later
// page is no duplicate; anything else under the same name is.
func (p *Pagination) add(page []*Entry) error {
	here := map[string]bool{}
	for _, e := range page {
		if first := p.seen[e.Public]; first == nil {
			p.seen[e.Public], p.order = e, append(p.order, e)
		} else if first.Duplicate || here[e.Public] || first.Pin != e.Pin {
			first.Duplicate, e.Duplicate = true, true
		}
		here[e.Public] = true
		p.size += len(e.Source)
	}
	if len(p.seen) > MaxEntries || p.size > maxBytes {
		return ErrTooLong
	}
	return nil
}
