package raw

import "bytes"

// The wire has validated every Value once, so splitting one needs only to find
// where its parts end. That is many times quicker than tokenizing it again,
// and FuzzSplit holds it to the tokenizer.

// members yields an object's keys and values, and nothing for any other kind.
func (v Value) members(yield func(key, value Value) bool) {
	if !v.IsObject() {
		return
	}
	for key, rest := v[1:].next(); key != nil; key, rest = rest.next() {
		var value Value
		if value, rest = rest.next(); !yield(key, value) {
			return
		}
	}
}

// count returns the number of an object's members.
func (v Value) count() (n int) {
	for range v.members {
		n++
	}
	return n
}

// items yields an array's items, and nothing for any other kind.
func (v Value) items(yield func(Value) bool) {
	if !v.IsArray() {
		return
	}
	for item, rest := v[1:].next(); item != nil; item, rest = rest.next() {
		if !yield(item) {
			return
		}
	}
}

// next cuts the first value off the inside of an object or array, and gives nil at its end.
func (v Value) next() (value, rest Value) {
	for len(v) > 0 && separates(v[0]) {
		v = v[1:]
	}
	if end := v.end(); end > 0 {
		return v[:end:end], v[end:]
	}
	return nil, nil
}

func separates(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// end returns the length of the value that v starts with.
func (v Value) end() int {
	for i, depth := 0, 0; i < len(v); i++ {
		switch c := v[i]; {
		case c == '"':
			i += v[i:].closingQuote()
		case c == '{', c == '[':
			depth++
			continue
		case depth == 0 && (c == '}' || c == ']' || separates(c)):
			return i
		case c == '}', c == ']':
			depth--
		default:
			continue
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(v)
}

// closingQuote finds the end of the string that v starts with: the first quote
// after an even number of backslashes.
func (v Value) closingQuote() int {
	at := 0
	for ; at < min(len(v)-1, 16) && v[at+1] != '\\'; at++ { // a search costs more than most keys
		if v[at+1] == '"' {
			return at + 1
		}
	}
	for {
		found := bytes.IndexByte(v[at+1:], '"')
		if found < 0 {
			return len(v) - 1
		}
		at += 1 + found
		slashes := 0
		for v[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at
		}
	}
}
