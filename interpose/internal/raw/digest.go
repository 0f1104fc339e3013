package raw

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns the RFC 8785 form of v, in which numbers are float64s.
func (v Value) Canonical() Value { return v.canonical(true) }

// Exact is like Canonical, but numbers keep their spelling, so that two which
// differ never come out the same.
func (v Value) Exact() Value { return v.canonical(false) }

func (v Value) canonical(numbers bool) Value {
	ints, floats := jsontext.CanonicalizeRawInts(numbers), jsontext.CanonicalizeRawFloats(numbers)
	out := jsontext.Value(bytes.Clone(v))
	if out.Canonicalize(ints, floats) != nil {
		// RFC 8785 has no form for a broken surrogate. Keeping the strings as
		// spelled tells more values apart than replacing it would.
		_ = out.Canonicalize(ints, floats, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	}
	return Value(out)
}

// Digest returns "sha256:" and the hex digest of v's bytes.
func (v Value) Digest() string {
	sum := sha256.Sum256(v)
	return string(hex.AppendEncode(append(make([]byte, 0, 80), "sha256:"...), sum[:]))
}
