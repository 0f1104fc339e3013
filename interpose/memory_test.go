package interpose

import (
	"runtime"
	"strings"
	"testing"
)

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
