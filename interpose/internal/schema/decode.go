package schema

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

// decode makes the tree that the validator wants, under the deadline.
func (s *Schema) decode(v raw.Value) (tree any) {
	raw.Decode(v, true, func(d *jsontext.Decoder) { tree = s.decodeNext(d) })
	return tree
}

func (s *Schema) decodeNext(d *jsontext.Decoder) any {
	s.step()
	token, _ := d.ReadToken() // a raw.Value is valid
	s.depth = max(s.depth, d.StackDepth())
	switch token.Kind() {
	case '"':
		return token.String()
	case '0':
		return number(token.String())
	case 't', 'f':
		return token.Bool()
	case '[':
		items := []any{}
		for d.PeekKind() != ']' {
			items = append(items, s.decodeNext(d))
		}
		_, _ = d.ReadToken()
		return items
	case '{':
		members := map[string]any{}
		for d.PeekKind() != '}' {
			name := s.decodeNext(d).(string)
			members[name] = s.decodeNext(d)
		}
		_, _ = d.ReadToken()
		return members
	}
	return nil
}

// number keeps ordinary numbers exact. The validator would expand 1e999999 to
// all its digits, so such a one is rounded first.
func number(text string) any {
	if len(text) <= 64 && !strings.ContainsAny(text, "eE") {
		return json.Number(text)
	}
	n, _ := strconv.ParseFloat(text, 64)
	return max(-math.MaxFloat64, min(n, math.MaxFloat64))
}
