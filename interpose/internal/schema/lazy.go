package schema

import (
	"sync"
	"sync/atomic"
	"weak"
)

// What the parts of a schema take in memory, roughly. A few kilobytes of text can take ten megabytes.
const sizeOfByte, sizeOfSubschema, sizeOfInstruction = 8, 800, 50

// A schema that is not large lives as long as its tool. Of the others, the process keeps the latest few.
const largeSchema = 512 << 10

var (
	latestLarge [4]atomic.Pointer[Schema]
	countLarge  atomic.Uint32
)

// Lazily returns a function that compiles at its first call, and again only for a large schema that was let go.
func Lazily(compile func() (*Schema, error)) func() (*Schema, error) {
	var (
		mu    sync.Mutex
		done  bool
		s     *Schema
		err   error
		large weak.Pointer[Schema]
	)
	return func() (*Schema, error) {
		mu.Lock()
		defer mu.Unlock()
		if done {
			return s, err
		}
		if kept := large.Value(); kept != nil {
			return kept, nil
		}
		compiled, failure := compile()
		if compiled != nil && compiled.size > largeSchema {
			large = weak.Make(compiled)
			latestLarge[countLarge.Add(1)%uint32(len(latestLarge))].Store(compiled)
		} else {
			s, err, done = compiled, failure, true
		}
		return compiled, failure
	}
}
