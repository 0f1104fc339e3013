package schema

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"stockade/interpose/internal/raw"
)

// Fitted is a value made to fit a schema, and the paths that were touched.
type Fitted struct {
	Value            raw.Value
	Dropped, Coerced []string
}

// Fit drops the properties that the schema has no place for, turns strings into
// what the schema wants if coerce is set, and then checks like [Schema.Check].
// With coerce, null for an optional property is checked as if it were left out.
func (s *Schema) Fit(v raw.Value, coerce bool) (Fitted, error) {
	f := fitter{schema: s, coerce: coerce}
	err := s.work(v, func() error {
		f.Value = f.fit(v, []*jsonschema.Schema{s.root}, nil)
		if f.Coerced != nil && tooMany(f.Value) { // a string has turned into them
			return ErrTooMany
		}
		err := s.check(f.Value)
		if !coerce || !f.sawNull || !errors.As(err, new(*Mismatch)) {
			return err
		}
		// The server still gets each null: to some it means "unset this".
		lenient := fitter{schema: s, dropNulls: true}
		return s.check(lenient.fit(f.Value, []*jsonschema.Schema{s.root}, nil))
	})
	return f.Fitted, err
}

// TooMany reports whether v has more keys and values than any check may be given.
func TooMany(v raw.Value) bool { return tooMany(v) }

type fitter struct {
	Fitted
	schema *Schema
	coerce bool
	// dropNulls leaves out the optional properties that are null.
	dropNulls, sawNull bool
}

// fit treats places as alternatives: it changes only what none of them admits.
func (f *fitter) fit(v raw.Value, places []*jsonschema.Schema, path []string) raw.Value {
	if len(places) == 0 {
		return v
	}
	if v.IsString() && f.coerce && !f.admit(places, "string") {
		inner := jsontext.Value(v.Text())
		// One line of valid JSON without repeated keys, like all that we forward.
		if inner.Compact(jsontext.AllowDuplicateNames(false)) == nil && f.wants(places, inner.Kind()) && !tooMany(raw.Value(inner)) {
			v, f.Coerced = raw.Value(inner), append(f.Coerced, pathOf(path))
		}
	}
	switch {
	case v.IsObject():
		return f.fitObject(v, places, path)
	case v.IsArray():
		nodes, i := f.expand(places), -1
		return v.Map(func(item raw.Value) raw.Value {
			i++
			return f.fit(item, itemPlaces(nodes, i), append(path, strconv.Itoa(i)))
		})
	}
	return v
}

func (f *fitter) fitObject(v raw.Value, places []*jsonschema.Schema, path []string) raw.Value {
	nodes := f.expand(places)
	closed := !slices.ContainsFunc(nodes, opens) && f.all(places, lists, 0)
	members := v.Object()
	for i, m := range members {
		f.schema.step()
		inner, declared := memberPlaces(nodes, m.Name)
		f.sawNull = f.sawNull || !m.Value.Given()
		switch {
		case closed && !declared || respells(nodes, m.Name):
			members[i].Value, f.Dropped = nil, append(f.Dropped, pathOf(append(path, m.Name)))
		case f.dropNulls && !m.Value.Given() && !f.needs(places, inner, m.Name):
			members[i].Value = nil
		default:
			members[i].Value = f.fit(m.Value, inner, append(path, m.Name))
		}
	}
	return members.Value()
}

// needs reports whether a null property has to stay for the check: it is sure to
// be required, or it may be so and null may be right for it.
func (f *fitter) needs(places, inner []*jsonschema.Schema, name string) bool {
	requires := func(n *jsonschema.Schema) bool { return slices.Contains(n.Required, name) }
	return f.all(places, requires, 0) || f.admit(inner, "null") && slices.ContainsFunc(f.expand(places), requires)
}

func (f *fitter) wants(places []*jsonschema.Schema, k jsontext.Kind) bool {
	switch k {
	case '0':
		return f.admit(places, "number") || f.admit(places, "integer")
	case 't', 'f':
		return f.admit(places, "boolean")
	case '[':
		return f.admit(places, "array")
	case '{':
		return f.admit(places, "object")
	}
	return false
}

// admit reports whether a value of this type could fit one of the places.
func (f *fitter) admit(places []*jsonschema.Schema, jsonType string) bool {
	return !f.all(places, func(n *jsonschema.Schema) bool { return excludes(n, jsonType) }, 0)
}

func excludes(n *jsonschema.Schema, jsonType string) bool {
	return n.Types != nil && !slices.Contains(n.Types.ToStrings(), jsonType)
}

// lists reports whether n leaves no doubt about which properties are meant.
// With "properties": {} it does leave doubt: free-form objects are written so.
func lists(n *jsonschema.Schema) bool {
	return len(n.Properties) > 0 || n.AdditionalProperties == false || excludes(n, "object")
}

// all reports whether holds is true along every way to satisfy one of the
// alternatives: of the subschema itself, or of one that it must also satisfy.
func (f *fitter) all(alternatives []*jsonschema.Schema, holds func(*jsonschema.Schema) bool, depth int) bool {
	const cycle = 32
	for _, n := range alternatives {
		f.schema.step()
		each := func(also *jsonschema.Schema) bool {
			return also != nil && f.all([]*jsonschema.Schema{also}, holds, depth+1)
		}
		if depth > cycle || !holds(n) && !each(n.Ref) && !slices.ContainsFunc(n.AllOf, each) &&
			!f.all(n.AnyOf, holds, depth+1) && !f.all(n.OneOf, holds, depth+1) {
			return false
		}
	}
	return len(alternatives) > 0
}

// expand returns every subschema that can apply to the same value as places.
func (f *fitter) expand(places []*jsonschema.Schema) []*jsonschema.Schema {
	var nodes []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{nil: true}
	for queue := slices.Clone(places); len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if seen[n] {
			continue
		}
		f.schema.step()
		seen[n], nodes = true, append(nodes, n)
		queue = append(queue, n.Ref, n.RecursiveRef, n.If, n.Then, n.Else)
		queue = append(append(append(queue, n.AllOf...), n.AnyOf...), n.OneOf...)
		queue = slices.AppendSeq(queue, maps.Values(n.DependentSchemas))
		for _, dependency := range n.Dependencies {
			queue = append(queue, subschema(dependency))
		}
		if n.DynamicRef != nil {
			queue = append(queue, n.DynamicRef.Ref)
		}
	}
	return nodes
}

// opens reports whether n makes room for properties that it does not name.
func opens(n *jsonschema.Schema) bool {
	if n.AdditionalProperties != nil {
		return n.AdditionalProperties != false
	}
	rest := n.UnevaluatedProperties
	return n.PropertyNames != nil || rest != nil && (rest.Bool == nil || *rest.Bool)
}

func memberPlaces(nodes []*jsonschema.Schema, name string) (places []*jsonschema.Schema, declared bool) {
	for _, n := range nodes {
		before := len(places)
		if place := n.Properties[name]; place != nil {
			places = append(places, place)
		}
		for pattern, place := range n.PatternProperties {
			if pattern.MatchString(name) {
				places = append(places, place)
			}
		}
		if rest := subschema(n.AdditionalProperties); rest != nil && len(places) == before {
			places = append(places, rest)
		}
		declared = declared || slices.Contains(n.Required, name)
	}
	return places, declared || len(places) > 0
}

// respells reports whether name is a property's in another case. Go's encoding/json
// would take it for that property, which neither the schema nor a policy has seen.
func respells(nodes []*jsonschema.Schema, name string) bool {
	if slices.ContainsFunc(nodes, func(n *jsonschema.Schema) bool { return n.Properties[name] != nil || slices.Contains(n.Required, name) }) {
		return false
	}
	for _, n := range nodes {
		for property := range n.Properties {
			if strings.EqualFold(property, name) {
				return true
			}
		}
	}
	return false
}

func itemPlaces(nodes []*jsonschema.Schema, i int) (places []*jsonschema.Schema) {
	for _, n := range nodes {
		tuple, rest := n.PrefixItems, n.Items2020
		if older, ok := n.Items.([]*jsonschema.Schema); ok {
			tuple, rest = older, subschema(n.AdditionalItems)
		} else if n.Items != nil {
			rest = subschema(n.Items)
		}
		if i < len(tuple) {
			places = append(places, tuple[i])
		} else if rest != nil {
			places = append(places, rest)
		}
	}
	return places
}

func subschema(field any) *jsonschema.Schema {
	n, _ := field.(*jsonschema.Schema)
	return n
}
