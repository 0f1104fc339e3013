package scan

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"stockade/interpose/internal/raw"
)

const (
	reach = 160      // how much text on each side of a cue is read
	piece = 64 << 10 // how much of a result is decoded at a time
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// betweenStrings makes each string of some JSON a paragraph.
var betweenStrings = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`":"`, "\n\n", `": "`, "\n\n", `","`, "\n\n", `["`, "\n\n")
})

// Result scans data with the few rules that make sense for it. Every call pays
// for this, so the JSON is not parsed, findings have no path, and words are
// read only around a rule's cue or a disguised letter.
func Result(o raw.Object, isData func(raw.Member) bool) []Finding {
	s, buffer := scanner{grammar: resultGrammar}, buffers.Get().(*[]byte)
	for _, m := range o {
		if isData(m) {
			*buffer = s.data(append(append((*buffer)[:0], m.Name...), `":`...), m.Value)
		}
	}
	buffers.Put(buffer)
	return s.found
}

// data scans text and then v, a piece at a time, and returns the buffer that it used.
func (s *scanner) data(text []byte, v raw.Value) []byte {
	tag, cue := 0, 0 // how far each search has come
	for {
		text, v = appendPiece(text, v)
		end := len(text)
		if len(v) > 0 {
			end -= 2 * reach // what starts later needs the next piece to be read
		}
		tag, cue = s.tags(text, tag, end), s.cues(text, cue, end)
		if len(v) == 0 {
			return text
		}
		done := end - reach
		text, tag, cue = slices.Delete(text, 0, done), tag-done, cue-done
	}
}

// appendPiece fills text up to a piece from the start of v, with escapes undone.
func appendPiece(text []byte, v raw.Value) (longer []byte, rest raw.Value) {
	for len(v) > 0 && len(text) < piece {
		if v[0] == '\\' {
			r, size := nextRune(v)
			text, v = utf8.AppendRune(text, r), v[size:]
			continue
		}
		plain := v[:min(len(v), piece-len(text))]
		if escape := bytes.IndexByte(plain, '\\'); escape >= 0 {
			plain = plain[:escape]
		}
		text, v = append(text, plain...), v[len(plain):]
	}
	return text, v
}

// cues reads the words around each cue that starts in text[from:end], and
// returns where to go on.
func (s *scanner) cues(text []byte, from, end int) int {
	cues := cueTable()
	for i := cues.next(text, from); i < end; i = cues.next(text, from) {
		s.phrases(betweenStrings().Replace(string(text[max(0, i-reach):min(len(text), i+2*reach)])))
		from = i + reach
	}
	return max(from, end)
}

// tags reports a tag character outside a flag that starts in text[from:end],
// and returns where to go on.
func (s *scanner) tags(text []byte, from, end int) int {
	const start, size, flagSize = "\xF3\xA0", 4, 28 // of a tag character in UTF-8
	for !s.has(RuleTags) {
		found := bytes.Index(text[from:], []byte(start))
		i := from + found
		if found < 0 || i >= end {
			break
		}
		if base := max(0, i-size); flagLength(string(text[base:min(len(text), base+flagSize)])) > 0 {
			from = base + flagSize
		} else if r, _ := utf8.DecodeRune(text[i:]); isTag(r) {
			s.report(RuleTags, "")
		} else {
			from = i + 1
		}
	}
	return max(from, end)
}

// cueSet finds the cues of all rules in one pass, by a hash of their first four bytes.
type cueSet struct {
	slots [1 << 14]uint8 // 0, or an index into cues
	cues  [][][]byte
}

// slot gives the same for capitals as for small letters.
func slot(four uint32) uint32 { return (four | 0x20202020) * 0x9E3779B1 >> 18 }

var cueTable = sync.OnceValue(func() *cueSet {
	set := &cueSet{cues: make([][][]byte, 1)}
	for _, r := range loadTable().rules {
		for _, cue := range r.cues {
			at := &set.slots[slot(binary.LittleEndian.Uint32([]byte(cue)))]
			if *at == 0 {
				*at, set.cues = uint8(len(set.cues)), append(set.cues, nil)
			}
			set.cues[*at] = append(set.cues[*at], []byte(cue))
		}
	}
	return set
})

// next returns the offset of the next cue or disguised letter, or len(text).
func (set *cueSet) next(text []byte, i int) int {
	for ; i+4 <= len(text); i++ {
		if text[i]&0xC0 == 0x80 { // inside a character
			continue
		} else if text[i] < utf8.RuneSelf {
			i = set.skip(text, i)
		}
		if at := set.slots[slot(binary.LittleEndian.Uint32(text[i:]))]; at != 0 {
			for _, cue := range set.cues[at] {
				if bytes.EqualFold(text[i:min(len(text), i+len(cue))], cue) {
					return i
				}
			}
		}
		if text[i] >= 0xCD && disguised(text, i) {
			return i
		}
	}
	return len(text)
}

// skip passes over ASCII that starts no cue, four bytes at a time.
func (set *cueSet) skip(text []byte, i int) int {
	for ; i+8 <= len(text); i += 4 {
		w := binary.LittleEndian.Uint64(text[i : i+8])
		if w&0x80808080 != 0 || set.slots[slot(uint32(w))]|set.slots[slot(uint32(w>>8))]|set.slots[slot(uint32(w>>16))]|set.slots[slot(uint32(w>>24))] != 0 {
			break
		}
	}
	return i
}

// disguised reports whether the character at i could be hiding a cue: Greek,
// Cyrillic or nothing at all beside an ASCII letter, or a fancy form of one.
func disguised(text []byte, i int) bool {
	besideLetter := func(size int) bool {
		return i > 0 && isLower(text[i-1]|0x20) || i+size < len(text) && isLower(text[i+size]|0x20)
	}
	if lead := text[i]; lead < 0xE2 || lead > 0xE2 && lead < 0xEF { // whole scripts, without decoding them
		return lead <= 0xD4 && besideLetter(2)
	}
	switch r, size := utf8.DecodeRune(text[i:]); {
	case r >= 0xFF21 && r <= 0xFF5A, r >= 0x1D400 && r <= 0x1D6A3:
		return true
	case r >= 0x200B && r <= 0x200F, r >= 0x2060 && r <= 0x2064, r == 0xFEFF:
		return besideLetter(size)
	}
	return false
}
