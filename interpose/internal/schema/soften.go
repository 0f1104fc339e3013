package schema

import (
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// soften takes out what we cannot check as the server would. A subschema that then
// admits more would make a not, an if, a oneOf or a maxContains above it admit
// less, so those go too, and no others.
func (s *Schema) soften(nodes []*jsonschema.Schema) {
	inexact := looseness{map[string]bool{}, map[string][]string{}}
	for _, n := range nodes {
		if n.Ref != nil {
			inexact.referrers[placeOf(n.Ref)] = append(inexact.referrers[placeOf(n.Ref)], placeOf(n))
		}
		if n.DynamicRef != nil || n.RecursiveRef != nil { // which may lead anywhere
			inexact.referrers[""] = append(inexact.referrers[""], placeOf(n))
		}
	}
	for _, n := range nodes {
		if s.loosen(n) {
			inexact.mark(placeOf(n))
		}
	}
	const why = "it depends on a format, a default or a pattern that is left to the server"
	noIf := looseness{map[string]bool{}, inexact.referrers}
	for _, n := range nodes {
		if inexact.has(n.If) {
			noIf.mark(placeOf(n))
		}
	}
	for _, n := range nodes {
		if noIf.has(n) && (n.UnevaluatedProperties != nil || n.UnevaluatedItems != nil) { // nothing evaluates a then or an else any more
			n.UnevaluatedProperties, n.UnevaluatedItems = nil, nil
			s.leave(n, "unevaluated", why)
		}
		if inexact.has(n.Not) {
			n.Not = nil
			s.leave(n, "not", why)
		}
		if inexact.has(n.If) {
			n.If = nil
			s.leave(n, "if", why)
		}
		if inexact.has(n.Contains) && n.MaxContains != nil {
			n.MaxContains = nil
			s.leave(n, "maxContains", why)
		}
		if slices.ContainsFunc(n.OneOf, inexact.has) {
			n.AllOf, n.OneOf = append(n.AllOf, &jsonschema.Schema{AnyOf: n.OneOf, DraftVersion: n.DraftVersion}), nil
			s.leave(n, "oneOf", "it is checked as anyOf, because "+why)
		}
	}
}

// loosen takes such rules out of one subschema, and reports whether it had any.
func (s *Schema) loosen(n *jsonschema.Schema) bool {
	required := len(n.Required)
	n.Required = slices.DeleteFunc(n.Required, func(name string) bool {
		return s.defaults && n.Properties[name] != nil && n.Properties[name].Default != nil
	})
	unchecked := len(s.Unchecked)
	if why, ok := n.Pattern.(foreign); ok {
		n.Pattern = nil
		s.leave(n, "pattern", string(why))
	}
	for pattern := range n.PatternProperties {
		if why, ok := pattern.(foreign); ok {
			delete(n.PatternProperties, pattern)
			n.AdditionalProperties, n.UnevaluatedProperties = true, nil
			s.leave(n, "patternProperties", string(why)+", so any property is accepted")
		}
	}
	return n.Format != nil || len(n.Required) < required || len(s.Unchecked) > unchecked
}

func (s *Schema) leave(n *jsonschema.Schema, keyword, why string) {
	s.Unchecked = append(s.Unchecked, placeOf(n)+"/"+keyword+": "+why)
}

// placeOf returns a subschema's JSON Pointer.
func placeOf(n *jsonschema.Schema) string {
	_, place, _ := strings.Cut(n.Location, "#")
	return place
}

// looseness is the places of the subschemas that admit more than they should.
type looseness struct {
	places    map[string]bool
	referrers map[string][]string
}

func (l looseness) has(n *jsonschema.Schema) bool { return n != nil && l.places[placeOf(n)] }

// mark adds a place, and all that hold it or refer to it.
func (l looseness) mark(place string) {
	for ; !l.places[place]; place = place[:max(0, strings.LastIndexByte(place, '/'))] {
		l.places[place] = true
		for _, from := range l.referrers[place] {
			l.mark(from)
		}
	}
}
