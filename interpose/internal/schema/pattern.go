package schema

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The bounds on patterns. One that is past them is left to the server.
const (
	maxPattern = 16 << 10
	maxProgram = 250_000 // instructions, over all the patterns of a schema
)

// patterns returns an engine that compiles each pattern once, if it is within bounds.
func (s *Schema) patterns() jsonschema.RegexpEngine {
	compiled, left := map[string]jsonschema.Regexp{}, maxProgram
	compile := func(pattern string) jsonschema.Regexp {
		if len(pattern) > maxPattern {
			return foreign("it is too large")
		}
		tree, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			return foreign("it is not RE2")
		}
		instructions := programSize(tree)
		if instructions > left {
			return foreign("it is too large")
		}
		left -= instructions
		s.size += sizeOfInstruction * instructions
		return timed{regexp.MustCompile(pattern), &s.budget}
	}
	return func(pattern string) (jsonschema.Regexp, error) {
		if s.checkClock(); compiled[pattern] == nil {
			compiled[pattern] = compile(pattern)
		}
		return compiled[pattern], nil
	}
}

// programSize estimates what a pattern compiles to, with its repeats written out.
func programSize(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)/8
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}

// A timed pattern meets the deadline as it reads: one match takes as long as the
// text times the pattern, and a server can choose both.
type timed struct {
	*regexp.Regexp
	budget *budget
}

func (p timed) MatchString(text string) bool {
	return p.MatchReader(timedText{strings.NewReader(text), p.budget})
}

type timedText struct {
	*strings.Reader
	budget *budget
}

func (t timedText) ReadRune() (r rune, size int, err error) {
	t.budget.step()
	return t.Reader.ReadRune()
}

// A foreign pattern is one that we do not compile, and says why.
type foreign string

func (f foreign) String() string        { return string(f) }
func (foreign) MatchString(string) bool { return true }
