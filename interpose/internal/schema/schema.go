// Package schema holds values to a JSON Schema that a server wrote.
//
// It loads nothing from outside the schema, works to a deadline, and errs on
// the side of honest traffic: formats are annotations, and a pattern that Go
// cannot compile is left for the server to check.
package schema

import (
	"errors"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"stockade/internal/lateinit"
	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
)

// Why a schema, or a value, could not be judged.
var (
	ErrExternal  = errors.New("its schema refers to another document or an unknown dialect, and stockade loads none")
	ErrCostly    = errors.New("its schema is too large, or checking against it takes too long")
	ErrMalformed = errors.New("its schema is not valid JSON Schema")
	ErrTooMany   = errors.New("there are more than 250,000 keys and values, too many to check")
)

// A Schema is compiled, and safe for concurrent use.
type Schema struct {
	root     *jsonschema.Schema
	defaults bool // they stand in for required properties
	size     int  // roughly, the bytes that it holds
	// Unchecked lists the rules that are left to the server, each after its place.
	Unchecked []string

	budget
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
	if len(source) > maxSize || count(source, "{tf", maxSubschemas) > maxSubschemas {
		return nil, ErrCostly
	}
	lateinit.Validator.Finish()
	s.size = sizeOfByte * len(source)
	engine := s.patterns()
	err := s.work(source, func() (err error) {
		for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
			if err = s.compile(s.decode(source), draft, engine); !errors.Is(err, ErrMalformed) {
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

func (s *Schema) compile(document any, draft *jsonschema.Draft, engine jsonschema.RegexpEngine) error {
	const here = "stockade:///schema"
	var (
		nodes  []*jsonschema.Schema
		loader refuser
	)
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(&loader)
	c.UseRegexpEngine(engine)
	// A vocabulary is the library's one way to be shown every subschema.
	c.AssertVocabs()
	c.RegisterVocabulary(&jsonschema.Vocabulary{URL: here, Compile: func(ctx *jsonschema.CompilerContext, _ map[string]any) (jsonschema.SchemaExt, error) {
		s.checkClock()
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
	s.size += sizeOfSubschema * len(nodes)
	s.soften(nodes)
	s.meter(nodes)
	return nil
}

type refuser struct{ asked bool }

func (r *refuser) Load(string) (any, error) {
	r.asked = true
	return nil, ErrExternal
}

// Check returns nil, a *Mismatch, ErrTooMany or ErrCostly.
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
