package remote

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/profiles"
)

// minSecret is the shortest text that is masked where a server repeats it. A
// shorter one turns up by chance.
const minSecret = 8

func isAlphanumeric(r rune) bool {
	return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// looksRandom reports whether a part of a path could be a key, as some providers put theirs there.
func looksRandom(segment string) bool {
	digits := 0
	for _, r := range segment {
		if '0' <= r && r <= '9' {
			digits++
		}
	}
	runs := strings.FieldsFunc(segment, func(r rune) bool { return !isAlphanumeric(r) })
	return len(segment) >= 16 && digits >= 3 || slices.ContainsFunc(runs, func(run string) bool { return len(run) >= 20 }) ||
		len(profiles.SecretsIn([]string{segment})) > 0
}

// namesSecret reports whether the name of a header or a query parameter says that it holds one.
func namesSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "passw", "credential", "cookie", "signature"},
		func(word string) bool { return strings.Contains(name, word) })
}

func longEnough(secrets []string) []string {
	return slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < minSecret })
}

// spellings returns secrets, also as they stand in JSON within a text, longest first.
func spellings(secrets []string) (all [][]byte) {
	for _, secret := range longEnough(secrets) {
		quoted, _ := json.Marshal(secret) // a string always encodes
		inner := quoted[1 : len(quoted)-1]
		all = append(all, []byte(secret), inner, bytes.ReplaceAll(inner, []byte("/"), []byte(`\/`)))
	}
	slices.SortFunc(all, func(a, b []byte) int { return len(b) - len(a) })
	return slices.CompactFunc(all, bytes.Equal)
}

// tokenSpellings has earlier tokens too: an answer can come on a stream that one of those opened.
func (c *Conn) tokenSpellings() [][]byte {
	if c.Tokens == nil {
		return nil
	}
	return spellings(c.Tokens())
}

// mask goes by what the strings of a message say, since encoders escape
// different characters. It leaves alone the numbers and the envelope, without
// which a request would lose its answer.
func mask(line []byte, secrets [][]byte) []byte {
	if len(secrets) == 0 || !bytes.Contains(line, []byte(`\`)) && !holdsAny(line, secrets) {
		return line
	}
	var masked, text []byte
	d, copied := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowInvalidUTF8(true)), 0
	for {
		if d.PeekKind() != '"' || d.StackDepth() < 2 {
			if _, err := d.ReadToken(); err != nil { // its end, as it has been parsed
				return append(masked, line[copied:]...)
			}
			continue
		}
		quoted, _ := d.ReadValue()
		if text, _ = jsontext.AppendUnquote(text[:0], quoted); holdsAny(text, secrets) { // a broken surrogate becomes U+FFFD
			for _, secret := range secrets {
				text = bytes.ReplaceAll(text, secret, []byte(profiles.Masked))
			}
			end := int(d.InputOffset())
			masked, _ = jsontext.AppendQuote(append(masked, line[copied:end-len(quoted)]...), text)
			copied = end
		}
	}
}

func holdsAny(text []byte, secrets [][]byte) bool {
	return slices.ContainsFunc(secrets, func(secret []byte) bool { return bytes.Contains(text, secret) })
}
