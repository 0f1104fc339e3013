// Package schema holds values to a JSON Schema that a server wrote.
//
// It loads nothing from outside the schema, works to a deadline, and errs on
// the side of honest traffic: formats are annotations, and a pattern that Go
// cannot compile is left for the server to check.
package schema

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
)

// The bounds on one schema, and on one piece of work with it.
const (
	maxSize  = 1 << 20
	patience = time.Second // and as much again for each 2 MiB of the value
)

// Why a schema, or a value, could not be judged.
var (
	ErrExternal  = errors.New("its schema refers to another document or an unknown dialect, and stockade loads none")
	ErrCostly    = errors.New("its schema is over 1 MiB, or checking against it takes too long")
	ErrMalformed = errors.New("its schema is not valid JSON Schema")
	ErrTooMany   = errors.New("it holds more than 250,000 values, which is too many to check")
)

// A Schema is compiled, and safe for concurrent use.
type Schema struct {
	root     *jsonschema.Schema
	defaults bool // they stand in for required properties
	// Unchecked lists the rules that are left to the server, each after its place.
	Unchecked []string

	mu       sync.Mutex // held for one piece of work
	deadline time.Time
	allowed  time.Duration
	budget   time.Duration // the process's CPU time at which the work must end, once known
	steps    uint
}

// Compile reads a schema in the dialect that it declares. One that declares
// none is 2020-12, unless only an older draft makes sense of it.
func Compile(source raw.Value) (*Schema, error) { return new(Schema).read(source) }

// CompileArguments is [Compile] for a tool's input, where a property that has a
// default may be left out. zod lists those as required, and then fills them in.
func CompileArguments(source raw.Value) (*Schema, error) {
	return (&Schema{defaults: true}).read(source)
}

func (s *Schema) read(source raw.Value) (*Schema, error) {
	if len(source) > maxSize {
		return nil, ErrCostly
	}
	err := s.work(source, func() (err error) {
		for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
			if err = s.compile(s.decode(source), draft); !errors.Is(err, ErrMalformed) {
				break
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Schema) compile(document any, draft *jsonschema.Draft) error {
	const here = "stockade:///schema"
	var (
		nodes  []*jsonschema.Schema
		loader refuser
	)
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(&loader)
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		s.step()
		if re, err := regexp.Compile(pattern); err == nil {
			return timed{re, s}, nil
		}
		return foreign(pattern), nil
	})
	// A vocabulary is the library's one way to be shown every subschema.
	c.AssertVocabs()
	c.RegisterVocabulary(&jsonschema.Vocabulary{URL: here, Compile: func(ctx *jsonschema.CompilerContext, _ map[string]any) (jsonschema.SchemaExt, error) {
		s.step()
		nodes = append(nodes, ctx.Enqueue(nil))
		return nil, nil
	}})
	err := c.AddResource(here, document)
	if err == nil {
		s.root, err = c.Compile(here)
	}
	switch {
	case loader.asked:
		return ErrExternal
	case err != nil:
		return ErrMalformed
	}
	s.soften(nodes)
	return nil
}

// soften takes out what we cannot check as the server would, and puts the
// deadline in the place of formats, where each visit to a subschema meets it.
func (s *Schema) soften(nodes []*jsonschema.Schema) {
	clock := &jsonschema.Format{Validate: func(any) error { s.step(); return nil }}
	inexact := false
	for _, n := range nodes {
		inexact = inexact || n.Format != nil
		n.Format = clock
		n.Required = slices.DeleteFunc(n.Required, func(name string) bool {
			optional := s.defaults && n.Properties[name] != nil && n.Properties[name].Default != nil
			inexact = inexact || optional
			return optional
		})
		if _, ok := n.Pattern.(foreign); ok {
			n.Pattern, inexact = nil, true
			s.leave(n, "pattern", "it is not RE2")
		}
		for pattern := range n.PatternProperties {
			if _, ok := pattern.(foreign); ok {
				delete(n.PatternProperties, pattern)
				n.AdditionalProperties, n.UnevaluatedProperties, inexact = true, nil, true
				s.leave(n, "patternProperties", "a pattern is not RE2, so any property is accepted")
			}
		}
	}
	if !inexact {
		return
	}
	// A subschema that now admits more would make these three admit less.
	for _, n := range nodes {
		if n.Not, n.If = nil, nil; n.Then != nil || n.Else != nil {
			n.UnevaluatedProperties, n.UnevaluatedItems = nil, nil
		}
		if n.OneOf != nil {
			n.AllOf, n.OneOf = append(n.AllOf, &jsonschema.Schema{AnyOf: n.OneOf, DraftVersion: n.DraftVersion}), nil
		}
	}
}

func (s *Schema) leave(n *jsonschema.Schema, keyword, why string) {
	_, place, _ := strings.Cut(n.Location, "#")
	s.Unchecked = append(s.Unchecked, place+"/"+keyword+": "+why)
}

// A timed pattern meets the deadline as it reads: one match takes as long as the
// text times the pattern, and a server can choose both.
type timed struct {
	*regexp.Regexp
	schema *Schema
}

func (p timed) MatchString(text string) bool {
	return p.MatchReader(timedText{strings.NewReader(text), p.schema})
}

type timedText struct {
	*strings.Reader
	schema *Schema
}

func (t timedText) ReadRune() (r rune, size int, err error) {
	t.schema.step()
	return t.Reader.ReadRune()
}

// A foreign pattern is valid ECMAScript, perhaps, but not RE2.
type foreign string

func (f foreign) String() string        { return string(f) }
func (foreign) MatchString(string) bool { return true }

type refuser struct{ asked bool }

func (r *refuser) Load(string) (any, error) {
	r.asked = true
	return nil, ErrExternal
}

// work runs a job on v under the deadline. The library cannot be told to stop, so
// step unwinds it with a panic; one of its own is no reason to die either.
func (s *Schema) work(v raw.Value, job func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if recover() != nil {
			err = ErrCostly
		}
	}()
	// Most work is over before it is worth asking the kernel for the CPU time.
	s.allowed, s.budget, s.deadline = patience*time.Duration(1+len(v)/(2<<20)), 0, time.Now().Add(time.Millisecond)
	return job()
}

func (s *Schema) step() {
	if s.steps++; s.steps%16 == 0 && time.Now().After(s.deadline) {
		// Time in which we were stopped or kept waiting is not the schema's fault.
		used := cpuTime()
		s.budget = cmp.Or(s.budget, used+s.allowed)
		left := s.budget - used
		if left <= 0 {
			panic(ErrCostly)
		}
		s.deadline = time.Now().Add(left)
	}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only on a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// Check returns nil, a *Mismatch or ErrCostly.
func (s *Schema) Check(v raw.Value) error {
	return s.work(v, func() error { return s.check(v) })
}

func (s *Schema) check(v raw.Value) error {
	err := s.root.Validate(s.decode(v))
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return explain(failure)
	}
	return err
}

// pathOf joins keys for a message. A key that is more than a plain name is left
// out, since the server may have written it.
func pathOf(keys []string) string {
	shown := make([]string, len(keys))
	for i, key := range keys {
		if shown[i] = key; !names.Plain(key) {
			shown[i] = "?"
		}
	}
	return strings.Join(shown, ".")
}
