// Package lateinit moves the schema validator's initialisation to its first use.
//
// That library compiles the meta-schemas of five drafts as it is initialised,
// which takes longer than all our other packages together. Every stage of a
// sandbox would pay for it, and no stage has a use for it. Go has no word for
// this, so we mark the linker's record of the work as done, and later hand it to
// the runtime as package plugin does.
package lateinit

import (
	"sync"
	_ "unsafe" // for go:linkname
)

// A task is the start of the runtime's initTask. Its functions follow.
type task struct{ state, functions uint32 }

const waiting, done = 0, 2

//go:linkname validator github.com/santhosh-tekuri/jsonschema/v6..inittask
var validator task

//go:linkname doInit runtime.doInit
func doInit([]*task)

var (
	putOff bool
	once   sync.Once
)

// PutOff does nothing once the validator is initialised. It is for our own
// binary alone: another program may use the validator without calling [Finish].
func PutOff() {
	if putOff = validator.state == waiting && validator.functions > 0; putOff {
		validator.state = done
	}
}

// Finish must precede any use of the validator.
func Finish() {
	once.Do(func() {
		if putOff {
			validator.state = waiting
			doInit([]*task{&validator})
		}
	})
}
