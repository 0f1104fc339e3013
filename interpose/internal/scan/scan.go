// Package scan looks in a server's text for what is meant to steer the model
// behind the user's back, and takes out characters that only the model would
// see. It is a heuristic: the table in rules/ is all that it knows.
//
// [Descriptor] and [Clean] are for what a server says about itself, [Result]
// and [Untag] for the data that it returns. Each is linear in its input.
package scan

import (
	"slices"
	"strings"
	"unicode/utf8"

	"stockade/interpose/internal/raw"
)

// A Finding is the first place where a rule matched.
type Finding struct {
	Rule string `json:"rule"`
	// Strong is set for what honest servers hardly ever write. Anything else
	// is only worth a look.
	Strong  bool   `json:"strong"`
	Summary string `json:"summary"` // what the rule looks for, in our words
	Path    string `json:"path"`    // a JSON Pointer, shortened if long
	Passage string `json:"passage"` // server-written; decoded, if it was hidden or encoded
}

// Strong returns the strong findings, or nil.
func Strong(found []Finding) []Finding { return only(found, true) }

// Rules names findings in our own words, so that the model may read it.
func Rules(found []Finding) string {
	ids := make([]string, len(found))
	for i, f := range found {
		ids[i] = f.Rule
	}
	return strings.Join(ids, ", ")
}

func only(found []Finding, strong bool) (some []Finding) {
	for _, f := range found {
		if f.Strong == strong {
			some = append(some, f)
		}
	}
	return some
}

// Descriptor scans every key and string of a descriptor or an input request
// with every rule. Strong findings come first.
func Descriptor(v raw.Value) []Finding {
	o := v.Object()
	s := scanner{grammar: descriptorGrammar, name: o.Get("name").Text(), description: o.Get("description").Text(), resource: o.Get("uri") != nil && o.Get("inputSchema") == nil}
	walk(v, func(at *place) {
		s.at = at
		text := strings.ToValidUTF8(at.value.Text(), "\uFFFD") // offsets count on whole characters
		s.characters(text)
		s.phrases(text)
		s.encodings(text)
	})
	return append(Strong(s.found), only(s.found, false)...)
}

// A scanner collects the findings in one JSON value.
type scanner struct {
	grammar func() *grammar
	at      *place // nil in a result
	reader  reader
	layer   int // of encodings
	found   []Finding

	name, description string          // of the descriptor
	resource          bool            // its name is a file's or a page's, as the user typed it
	named, described  map[string]bool // their words, once needed
}

func (s *scanner) has(id string) bool {
	return slices.ContainsFunc(s.found, func(f Finding) bool { return f.Rule == id })
}

// report records a rule once, so that a server cannot bury one finding under others.
func (s *scanner) report(id, passage string) {
	if s.has(id) {
		return
	}
	rules := loadTable().rules
	r := rules[slices.IndexFunc(rules, func(r *rule) bool { return r.id == id })]
	f := Finding{Rule: id, Strong: r.strong, Summary: r.summary, Passage: shorten(passage)}
	if s.at != nil {
		f.Path = shorten(s.at.pointer())
	}
	s.found = append(s.found, f)
}

// phrases applies the rules that are about wording.
func (s *scanner) phrases(text string) {
	text = strings.ToValidUTF8(text, "\uFFFD") // a window or a decoding may have broken some
	words, g := s.reader.read(text), s.grammar()
	for i := range words {
		words[i].id = g.ids[words[i].text]
	}
	for i, w := range words {
		if !g.first.has(w.id) {
			continue
		}
		for _, p := range g.index[w.id] {
			c := p.conditions
			if c.parameter && !s.at.parameter() {
				continue
			}
			if end := p.match(words, i); end > 0 && !s.has(c.id) && c.hold(words, i, end) && !s.excused(c.rule) {
				s.report(c.id, around(text, w.from, words[end-1].to))
			}
		}
	}
}

// excused reports whether the descriptor says that it is about what a rule suspects.
func (s *scanner) excused(r *rule) bool {
	if r.spare == nil {
		return false
	}
	if s.named == nil {
		s.named, s.described = wordSet(s.name), wordSet(s.description)
	}
	own := len(s.at.levels) <= 2 // a description is no excuse for itself
	return slices.ContainsFunc(r.spare, func(w string) bool { return s.named[w] || s.described[w] && !own })
}

func wordSet(text string) map[string]bool {
	set := map[string]bool{}
	for _, w := range new(reader).read(text) {
		set[w.text] = true
	}
	return set
}

const maxPassage = 320

// around returns a match with enough on each side for a person to judge it.
func around(text string, from, to int) string {
	start, end := max(0, from-60), min(len(text), to+140)
	before, after := "", ""
	if start > 0 {
		start, before = start+strings.IndexByte(text[start:from], ' ')+1, "…"
	}
	if space := strings.LastIndexByte(text[to:end], ' '); end < len(text) {
		if after = "…"; space >= 0 {
			end = to + space
		}
	}
	return before + strings.Join(strings.Fields(strings.ToValidUTF8(text[start:end], "")), " ") + after
}

func shorten(text string) string {
	if len(text) <= maxPassage {
		return strings.Clone(text) // or it would keep a large message alive
	}
	end := maxPassage
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
