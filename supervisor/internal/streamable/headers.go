package streamable

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

// Headers repeat parts of the body for proxies to route on. The body is what
// counts, so one that says something else is refused.

func (x *request) checkHeaders() *problem {
	m := x.message
	if failed := x.compare(mcpheader.Version, func(header string) bool { return header == text(m.Get("_meta", interpose.MetaVersion)) }); failed != nil {
		return failed
	}
	if failed := x.compare(mcpheader.Method, func(header string) bool { return header == m.Method() }); failed != nil {
		return failed
	}
	if parameter, named := mcpheader.NamedBy[m.Method()]; named {
		return x.compareValue(mcpheader.Name, decode(m.Get(parameter)))
	}
	return nil
}

func (x *request) compare(name string, matches func(header string) bool) *problem {
	switch values := x.Header.Values(name); {
	case len(values) == 0:
		return mismatch(name, "is missing")
	case len(values) > 1:
		return mismatch(name, "is repeated")
	case !isPlain(values[0]):
		return mismatch(name, "is not plain ASCII; send it as =?base64?...?=")
	case !matches(values[0]):
		return mismatch(name, "differs from the body")
	}
	return nil
}

// compareValue compares a header that may be encoded. A value that is absent
// or null has no header.
func (x *request) compareValue(name string, value any) *problem {
	if value == nil && x.Header.Values(name) == nil {
		return nil
	}
	return x.compare(name, func(header string) bool {
		decoded, ok := mcpheader.Decode(header)
		return ok && repeats(decoded, value)
	})
}

func mismatch(name, how string) *problem {
	return &problem{http.StatusBadRequest, interpose.CodeHeader, "header_mismatch", "the header " + name + " " + how}
}

// repeats reports whether a header spells a string, boolean or number.
func repeats(header string, value any) bool {
	switch value := value.(type) {
	case string:
		return header == value
	case bool:
		return header == strconv.FormatBool(value)
	case json.Number:
		// 42.0 is 42, as far as a float64 can tell integers apart.
		spelled, _ := decode([]byte(header)).(json.Number)
		a, errA := spelled.Float64()
		b, errB := value.Float64()
		return header == value.String() || header == spelled.String() && errA == nil && errB == nil && a == b && math.Abs(a) < 1<<53
	}
	return false
}

func isPlain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return (r < ' ' || r > '~') && r != '\t' })
}

// decode keeps keys exact and numbers as spelled, and gives nil for what is absent.
func decode(value json.RawMessage) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

func text(value json.RawMessage) string {
	s, _ := decode(value).(string)
	return s
}
