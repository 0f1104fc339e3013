// Package raw reads and edits JSON that is known to be valid, one level at a
// time. Whatever is not edited keeps its bytes: unknown fields, their order,
// escapes and the spelling of numbers. Keys match by exact case.
package raw

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is valid JSON without outer white space, or nil for "absent".
// Its bytes are shared, and never written to.
type Value []byte

// The values that need no encoder.
var (
	Null  = Value("null")
	True  = Value("true")
	Empty = Value("{}")
)

// String encodes s. Invalid UTF-8 becomes U+FFFD.
func String(s string) Value {
	v, _ := jsontext.AppendQuote(nil, s)
	return v
}

// Int encodes n.
func Int(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Array encodes its items.
func Array(items ...Value) Value {
	v := Value{'['}
	for _, item := range items {
		v = v.appendItem(item)
	}
	return append(v, ']')
}

// Strings encodes an array of strings.
func Strings(texts []string) Value {
	items := make([]Value, len(texts))
	for i, s := range texts {
		items[i] = String(s)
	}
	return Array(items...)
}

// Kind returns the value's kind, which is 0 when it is absent.
func (v Value) Kind() jsontext.Kind { return jsontext.Value(v).Kind() }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.Kind() == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.Kind() == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.Kind() == '"' }

// IsTrue reports whether v is true.
func (v Value) IsTrue() bool { return v.Kind() == 't' }

// Given reports whether v is present and not null.
func (v Value) Given() bool { return v != nil && v.Kind() != 'n' }

// Text decodes a string, and gives "" for anything else. A broken surrogate
// becomes U+FFFD.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, v)
	return string(text)
}

// Ends is Text, but decodes only the first and last n bytes of a long string,
// and joins them by a newline.
func (v Value) Ends(n int) string {
	if len(v) <= 2*n+len(`""`) || !v.IsString() {
		return v.Text()
	}
	from := len(v) - n
	from += (from - len(bytes.TrimRight(v[:from], `\`))) % 2 // not inside an escape
	text, _ := jsontext.AppendUnquote(nil, v[:n])            // it decodes up to the cut
	text, _ = jsontext.AppendUnquote(append(text, '\n'), append([]byte{'"'}, v[from:]...))
	return string(text)
}

// Is reports whether v is this string, without the copy that Text makes.
func (v Value) Is(text string) bool {
	if !v.IsString() {
		return false
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1:len(v)-1]) == text
	}
	return v.Text() == text
}

// Number decodes a number. One too large for a float64 is infinite.
func (v Value) Number() (n float64, ok bool) {
	if v.Kind() != '0' {
		return 0, false
	}
	n, _ = strconv.ParseFloat(string(v), 64)
	return n, true
}

// Items splits an array, and gives nil for anything else.
func (v Value) Items() []Value { return slices.Collect(v.items) }

// First returns at most the first n items of an array.
func (v Value) First(n int) (items []Value) {
	for item := range v.items {
		if items = append(items, item); len(items) == n {
			break
		}
	}
	return items
}

// Texts decodes an array of strings.
func (v Value) Texts() []string {
	var texts []string
	for item := range v.items {
		texts = append(texts, item.Text())
	}
	return texts
}

// manyMembers is where counting the rest costs less than growing by steps.
const manyMembers = 64

// Object splits an object, and gives nil for anything else.
func (v Value) Object() Object {
	if !v.IsObject() {
		return nil
	}
	o := make(Object, 0, 4)
	for key, value := range v.members {
		if len(o) == manyMembers {
			o = slices.Grow(o, v.count()-len(o))
		}
		m := Member{Name: key.Text(), Value: value}
		if len(m.Name)+len(`""`) != len(key) { // every escape is longer than what it stands for
			m.key = new(key)
		}
		o = append(o, m)
	}
	return o
}

// Get follows a path of keys, and gives nil if it leads nowhere.
func (v Value) Get(path ...string) Value {
	if len(path) == 0 {
		return v
	}
	for key, value := range v.members {
		if key.Is(path[0]) {
			return value.Get(path[1:]...)
		}
	}
	return nil
}

// MarshalJSON and UnmarshalJSON let a Value be a field of a stored record.
func (v Value) MarshalJSON() ([]byte, error) { return jsontext.Value(v).MarshalJSON() }

// UnmarshalJSON copies b.
func (v *Value) UnmarshalJSON(b []byte) error {
	*v = bytes.Clone(b)
	return nil
}
