package supervisor

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"stockade/sandbox"
)

// settling is about when a quick server has answered its host's first requests.
const settling = 50 * time.Millisecond

// regrowing is long enough for every poll to have had a turn.
const regrowing = 500 * time.Millisecond

// shrinkWhenIdle gives memory back whenever a burst of work is over. A
// supervisor idles for most of its life, beside many others, and Go by itself
// would keep the garbage of its start, or of one large message, for minutes.
func shrinkWhenIdle(ctx context.Context) {
	// In bytes allocated. The collector's own tables take over 1 MB from its first
	// run on, which is more than the garbage of a supervisor that has only slept.
	const quiet, worthIt, worthTheFirst = 64 << 10, 1 << 20, 3 << 20
	// A busy one, too, has no further use for the code that started it.
	time.AfterFunc(settling, sandbox.Shed)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastLook, atLastShrink uint64
	for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-ticks {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atLastLook < quiet && now-atLastShrink > worthIt {
			if now > worthTheFirst {
				debug.FreeOSMemory()
				debug.FreeOSMemory() // pools let go only at the second collection
			}
			sandbox.Shed()
			// The collection has shrunk the stacks of all that polls, and growing them again reads much of the binary.
			time.AfterFunc(regrowing, sandbox.Shed)
			metrics.Read(allocated)
			atLastShrink = allocated[0].Value.Uint64()
		}
		atLastLook = now
	}
}
