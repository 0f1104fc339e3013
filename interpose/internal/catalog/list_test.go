package catalog

import (
	"fmt"
	"testing"

	"stockade/interpose/internal/raw"
)

func TestAnEntryDoesNotKeepItsPageAlive(t *testing.T) {
	const tool = `{"name":"echo"}`
	page := raw.Value(`{"tools":[` + tool + `]}`)
	entries, err := New("").List(Tool).ReadPage(page.Object())
	if clear(page); err != nil || string(entries[0].Source) != tool {
		t.Fatalf("the entry is %q, %v", entries[0].Source, err)
	}
}

func TestFirstPagesDoNotPileUp(t *testing.T) {
	l, large := &List{}, make(raw.Value, 8<<20)
	for i := range 100 {
		l.Store([]*Entry{{Public: fmt.Sprint(i), Source: large}}, 0, false)
	}
	if len(l.Live)*len(large) > 3*maxBytes || l.Live["99"] == nil {
		t.Fatalf("the list holds %d entries of 8 MiB", len(l.Live))
	}
}

func TestAListIsBoundedInBytesOverItsPages(t *testing.T) {
	p, page := newPagination(true), []*Entry{{Source: make(raw.Value, maxBytes/8)}}
	for i := range 9 {
		if err := p.add(page); (err != nil) != (i == 8) {
			t.Fatalf("page %d gave %v", i, err)
		}
	}
}

func TestWhatIsWorkedOutLastsAsLongAsThePin(t *testing.T) {
	l := New("").List(Tool)
	list := func(description string) *Entry {
		entries, _ := l.ReadPage(raw.Value(`{"tools":[{"name":"a","description":"` + description + `"}]}`).Object())
		l.Store(entries, l.Epoch, true)
		return l.Live["a"]
	}
	first, same, changed := list("x"), list("x"), list("y")
	if same.Memo != first.Memo || changed.Memo == first.Memo || !l.Fresh("a") {
		t.Error("the memo does not follow the pin")
	}
	if l.Epoch++; l.Fresh("a") {
		t.Error("an entry is fresh after a change")
	}
}
