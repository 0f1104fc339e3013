package raw

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An Object is the members of a JSON object, in order.
type Object []Member

// A Member is one key of an object and its value.
type Member struct {
	Name  string
	Value Value
	key   *Value // as it was spelled, if that was with an escape
}

// Field makes a member.
func Field(name string, v Value) Member { return Member{Name: name, Value: v} }

// Text makes a member whose value is a string.
func Text(name, s string) Member { return Field(name, String(s)) }

// Obj encodes its members, leaving out absent values.
func Obj(members ...Member) Value { return Object(members).Value() }

func (o Object) index(name string) int {
	for i := range o { // slices.IndexFunc would copy each member
		if o[i].Name == name {
			return i
		}
	}
	return -1
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) Value {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// Set replaces or adds a member. A nil value removes it.
func (o *Object) Set(name string, v Value) {
	switch i := o.index(name); {
	case i >= 0 && v == nil:
		*o = slices.Delete(*o, i, i+1)
	case i >= 0:
		(*o)[i].Value = v
	case v != nil:
		*o = append(*o, Field(name, v))
	}
}

// Put sets the value at the end of a path of keys, making objects on the way.
func (o *Object) Put(v Value, path ...string) {
	if len(path) > 1 {
		inner := o.Get(path[0]).Object()
		inner.Put(v, path[1:]...)
		v = inner.Value()
	}
	o.Set(path[0], v)
}

// Update applies edit at the end of a path of keys, if that leads anywhere.
func (o *Object) Update(edit func(Value) Value, path ...string) {
	if old := o.Get(path[0]); old != nil {
		o.Set(path[0], old.Update(edit, path[1:]...))
	}
}

// Value encodes the object.
func (o Object) Value() Value { return o.Append(make([]byte, 0, o.Size())) }

// Size is enough room for the encoded object, unless new keys need escapes.
func (o Object) Size() int {
	size := 2
	for _, m := range o {
		if size += len(m.Name) + len(m.Value) + len(`"":,`); m.key != nil {
			size += len(*m.key)
		}
	}
	return size
}

// Append appends the encoded object to b.
func (o Object) Append(b []byte) []byte {
	b = append(b, '{')
	start := len(b)
	for _, m := range o {
		if m.Value == nil {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		if m.key != nil {
			b = append(b, *m.key...)
		} else {
			b, _ = jsontext.AppendQuote(b, m.Name) // it replaces what is not UTF-8
		}
		b = append(append(b, ':'), m.Value...)
	}
	return append(b, '}')
}
