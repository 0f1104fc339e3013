// Package lateinit moves the initialisation of two large libraries to their first use.
//
// The schema validator compiles the meta-schemas of five drafts as it is initialised,
// and OPA builds the tables of Rego. Together they take longer than all our other
// packages do. No stage of a sandbox has a use for either, nor has a server that
// sleeps. Go has no word for this, so we mark the linker's record of the work as
// done, and later hand it to the runtime as package plugin does.
package lateinit

import (
	"sync"
	_ "unsafe" // for go:linkname
)

// A task is the start of the runtime's initTask. Its functions follow.
type task struct{ state, functions uint32 }

const waiting, done = 0, 2

//go:linkname doInit runtime.doInit
func doInit([]*task)

// A Library is some packages, each after those that it imports.
type Library struct {
	packages []*task
	putOff   []*task
	once     sync.Once
}

// PutOff passes over what is initialised already. It is for our own binary
// alone: another program may use these libraries without calling [Library.Finish].
func PutOff() {
	for _, l := range []*Library{&Validator, &Rego} {
		for _, t := range l.packages {
			if t.state == waiting && t.functions > 0 {
				t.state, l.putOff = done, append(l.putOff, t)
			}
		}
	}
}

// Finish must precede any use of the library.
func (l *Library) Finish() {
	l.once.Do(func() {
		for _, t := range l.putOff {
			t.state = waiting
		}
		doInit(l.putOff)
	})
}
