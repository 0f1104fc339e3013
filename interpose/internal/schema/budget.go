package schema

import (
	"cmp"
	"encoding/json"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"stockade/interpose/internal/raw"
)

// The bounds on one schema, and on one piece of work with it.
const (
	maxSize       = 1 << 20
	maxSubschemas = 8000        // the library compiles in quadratic time, and cannot be stopped inside one
	maxValues     = 250_000     // each becomes a node of a tree in memory
	maxVisits     = 1_000_000   // of a subschema to a value, each of which can leave an error in memory
	patience      = time.Second // of CPU time, and as much again for each 2 MiB of the value
	smallValue    = 64 << 10
)

// A budget stops work on a schema that costs too much, and remembers that it did.
type budget struct {
	mu            sync.Mutex // held for one piece of work
	deadline      time.Time
	allowed, ends time.Duration // of the thread's CPU time; ends is 0 until it is known
	steps, visits int
	depth         int // the greatest of the value

	overran    bool
	costlyFrom int // the size from which values are refused at once, if it overran
}

// work runs a job on v. The library cannot be told to stop, so the budget unwinds
// it with a panic; one of its own is no reason to die either.
func (b *budget) work(v raw.Value, job func() error) (err error) {
	if tooMany(v) {
		return ErrTooMany
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overran && len(v) >= b.costlyFrom {
		return ErrCostly
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		if recover() != nil {
			// If a small value is too much, the fault is the schema's.
			if err, b.overran, b.costlyFrom = ErrCostly, true, len(v); len(v) <= smallValue {
				b.costlyFrom = 0
			}
		}
	}()
	// Most work is over before it is worth asking the kernel for the CPU time.
	b.allowed, b.ends, b.visits, b.depth, b.deadline = patience*time.Duration(1+len(v)/(2<<20)), 0, 0, 0, time.Now().Add(time.Millisecond)
	return job()
}

// step is checkClock for steps that cost less than reading the clock does.
func (b *budget) step() {
	if b.steps++; b.steps%16 == 0 {
		b.checkClock()
	}
}

func (b *budget) checkClock() {
	if time.Now().Before(b.deadline) {
		return
	}
	// Time in which we were stopped, kept waiting or busy elsewhere is not the schema's fault.
	used := threadTime()
	if b.ends = cmp.Or(b.ends, used+b.allowed); used >= b.ends {
		panic(ErrCostly)
	}
	b.deadline = time.Now().Add(b.ends - used)
}

func threadTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_THREAD, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// meter puts the budget in the place of formats, where each visit to a subschema
// meets it. One that fails on its type or const does not get so far, so its parent pays.
func (b *budget) meter(nodes []*jsonschema.Schema) {
	for _, n := range nodes {
		if n.Enum != nil { // which the library would search first
			n.AllOf, n.Enum = append(n.AllOf, &jsonschema.Schema{Enum: n.Enum, DraftVersion: n.DraftVersion}), nil
		}
		if n.UniqueItems {
			n.Extensions, n.UniqueItems = append(n.Extensions, uniqueItems{}), false
		}
		cost := 1 + len(n.AllOf) + len(n.AnyOf) + len(n.OneOf) + len(n.Required)
		n.Format = &jsonschema.Format{Validate: func(v any) error {
			items, _ := v.([]any)
			members, _ := v.(map[string]any)
			// An error holds its whole path, and each step of that takes stack.
			if b.visits += (cost + len(items) + len(members)) * (1 + b.depth/16); b.visits > maxVisits {
				panic(ErrCostly)
			}
			b.checkClock()
			return nil
		}}
	}
}

// uniqueItems stands in for the library's, which cannot be stopped, and takes minutes
// over items that it hashes alike. Two spellings of a number differ here.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	items, _ := v.([]any)
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		text, _ := json.Marshal(item) // it was decoded from JSON
		if seen[string(text)] {
			ctx.AddError(&kind.UniqueItems{})
			return
		}
		seen[string(text)] = true
	}
}

func tooMany(v raw.Value) bool {
	return len(v) > 2*maxValues && count(v, `{["0tfn`, maxValues) > maxValues
}

// count returns how many tokens of v are of the kinds, and stops once past the most.
func count(v raw.Value, kinds string, most int) (n int) {
	raw.Decode(v, true, func(d *jsontext.Decoder) {
		for token, err := d.ReadToken(); err == nil && n <= most; token, err = d.ReadToken() {
			if strings.IndexByte(kinds, byte(token.Kind())) >= 0 {
				n++
			}
		}
	})
	return n
}
