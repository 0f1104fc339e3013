package mask

import (
	"crypto/rand"
	"math/big"
	"strings"

	"stockade/profiles"
)

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// Clients split tokens at these, so they keep their places.
	separators = "-_.:= "
)

// Placeholder returns a random look-alike of a value. It tells only the value's
// well-known prefix, its length, its separators and the alphabet between them.
func Placeholder(value string) string {
	prefix := profiles.TokenPrefix(value)
	placeholder := []byte(prefix)
	for rest := value[len(prefix):]; rest != ""; {
		end := strings.IndexAny(rest+".", separators)
		alphabet := alphabetOf(rest[:end])
		for range end {
			n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet)))) // the reader never fails
			placeholder = append(placeholder, alphabet[n.Int64()])
		}
		next := min(end+1, len(rest))
		placeholder, rest = append(placeholder, rest[end:next]...), rest[next:]
	}
	if string(placeholder) == value { // it is little but separators
		return Placeholder(strings.Repeat("x", len(value)))
	}
	return string(placeholder)
}

func alphabetOf(part string) string {
	for _, alphabet := range []string{digits, digits + "abcdef", digits + "ABCDEF", digits + lower, digits + upper} {
		if strings.Trim(part, alphabet) == "" {
			return alphabet
		}
	}
	return digits + lower + upper
}
