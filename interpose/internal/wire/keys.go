package wire

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// A keySet holds the keys of the open objects, each as a hash that is never 0.
// The decoder can find repeats too, but its map of a million keys costs ten times
// the parsing. Equal keys always meet here. With a secret seed, two others do in
// fewer than one in 100,000 of even the largest messages, which is then refused.
type keySet []uint64

var seed = maphash.MakeSeed()

func (s keySet) with(name []byte) keySet {
	if len(s) == cap(s) {
		s = slices.Grow(s, len(s)) // append grows a long slice by only a quarter
	}
	return append(s, max(1, maphash.Bytes(seed, name)))
}

func (s keySet) repeats() bool {
	if len(s) <= 32 {
		for i, key := range s {
			if slices.Contains(s[:i], key) {
				return true
			}
		}
		return false
	}
	table := make([]uint64, 1<<bits.Len(uint(len(s)+len(s)/2)))
	mask := uint64(len(table) - 1)
	for _, key := range s {
		at := key & mask
		for ; table[at] != 0; at = (at + 1) & mask {
			if table[at] == key {
				return true
			}
		}
		table[at] = key
	}
	return false
}
