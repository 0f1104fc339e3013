// Package boot spares the start of the process a garbage collection. Other
// packages' initialisation fills the heap just far enough to set one off, and
// that takes the processor that the sandbox's launcher is booting on.
//
// It imports little, and so is initialised before them.
package boot

import (
	"runtime/debug"
	"time"

	_ "stockade/cmd/stockade/internal/boot/early" // whose turn comes sooner still
)

func init() {
	const roomy = 400 // which puts the first collection at 16 MB
	if usual := debug.SetGCPercent(roomy); usual < 0 || usual > roomy {
		debug.SetGCPercent(usual)
	} else {
		time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(usual) })
	}
}
