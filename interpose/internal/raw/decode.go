package raw

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode lends use a decoder of b that tolerates broken surrogates. The
// decoder reads b in place, so its offsets are offsets into b.
func Decode(b []byte, repeatedKeys bool, use func(*jsontext.Decoder)) {
	d := decoders.Get().(*decoder)
	d.input = *bytes.NewBuffer(b[:len(b):len(b)])
	d.Reset(&d.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(repeatedKeys))
	use(&d.Decoder)
	d.input = bytes.Buffer{} // the pool must not keep a large message alive
	d.Reset(&d.input)
	decoders.Put(d)
}
