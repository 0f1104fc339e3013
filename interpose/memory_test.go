package interpose

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"stockade/interpose/internal/raw"
)

func TestAnEntryDoesNotKeepItsPageAlive(t *testing.T) {
	t.Parallel()
	page := raw.Value(`{"tools":[` + echo + `]}`)
	entries, err := newFilter(Options{}).readPage(listKinds[0], page.Object())
	if clear(page); err != nil || string(entries[0].source) != echo {
		t.Fatalf("the entry is %q, %v", entries[0].source, err)
	}
}

func TestFirstPagesDoNotPileUp(t *testing.T) {
	t.Parallel()
	s, large := &shelf{live: map[string]*entry{}}, raw.String(strings.Repeat("x", 8<<20))
	for i := range 100 {
		s.stock([]*entry{{public: fmt.Sprint(i), source: large}}, 0, false)
	}
	if len(s.live)*len(large) > 3*maxListBytes || s.live["99"] == nil {
		t.Fatalf("the shelf holds %d entries of 8 MiB", len(s.live))
	}
}

// A result is read, joined and encoded again: three copies. Only an object's
// keys cost more, as each must be remembered to find a repeated one.
func TestALargeResultIsNotCopiedOverAndOver(t *testing.T) {
	const size = 1 << 20
	for name, result := range largeResults(size) {
		call, most := setup{}.caller(t, false, result), uint64(5*size)
		if strings.HasSuffix(name, "keys") {
			most = 40 * size
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		call()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > most {
			t.Errorf("1 MiB of %s took %d MiB", name, used>>20)
		}
	}
}
