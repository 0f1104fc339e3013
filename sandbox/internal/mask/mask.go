// Package mask makes placeholders for secrets, and puts them wherever a secret
// would otherwise enter a sandbox: in text, in a stream, or in WebSocket messages.
//
// Masking never changes a length, so Content-Length and the like stay true.
package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"

	"stockade/profiles"
)

// A Masker replaces some secrets. It is never changed, and its zero value replaces none.
type Masker struct {
	patterns []pattern // shortest first, so that one which holds another has the last word
	alphabet [256]bool // has every byte of every pattern
}

// A pattern is one spelling of a secret.
type pattern struct {
	secret, shown []byte // of one length
	public        int    // so many of their first bytes spell the well-known prefix
}

// With returns a masker that also replaces this value: as it is, as common
// encoders escape it for a URL, JSON or HTML, and at any offset in base64.
func (m Masker) With(value, placeholder string) Masker {
	prefix := profiles.TokenPrefix(value)
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	// For most tokens, all but base64 come to the same pattern.
	spellings := []func(string) string{
		func(s string) string { return s },
		url.QueryEscape, url.PathEscape, html.EscapeString, inJSON, quoted,
		escaping("%%%02X", ` "#$%&+,/:;<=>?@[\]^{|}`+"`"),                         // JavaScript
		escaping("%%%02x", ` "#$%&'+,/:;<=>?@[\]^{|}~`+"`"),                       // .NET
		escaping("%%%02X", ` !"#$%&'()*+,:;<=>?@[\]^{|}`+"`"),                     // Python
		func(s string) string { return strings.ReplaceAll(quoted(s), "/", `\/`) }, // PHP
		func(s string) string { return escaping(`\u%04x`, `&'<=>`)(quoted(s)) },   // Gson
		func(s string) string { return escaping(`\u%04X`, "&'+<>`")(quoted(s)) },  // .NET
	}
	for offset := range 3 {
		spellings = append(spellings, inBase64(base64.RawStdEncoding, offset), inBase64(base64.RawURLEncoding, offset))
	}
	for _, spell := range spellings {
		m = m.with(spell(value), spell(placeholder), len(spell(prefix)))
	}
	return m
}

// WithText returns a masker that also replaces exactly this text.
func (m Masker) WithText(secret, shown string) Masker { return m.with(secret, shown, 0) }

func (m Masker) with(secret, shown string, public int) Masker {
	if secret == "" || slices.ContainsFunc(m.patterns, func(p pattern) bool { return string(p.secret) == secret }) {
		return m
	}
	// Escapes can make the secret longer than its placeholder.
	shown = (shown + strings.Repeat("0", len(secret)))[:len(secret)]
	m.patterns = append(slices.Clone(m.patterns), pattern{[]byte(secret), []byte(shown), public})
	slices.SortStableFunc(m.patterns, func(a, b pattern) int { return len(a.secret) - len(b.secret) })
	// Which signs a password has is part of the secret, so with any of them come all.
	usual := digits + lower + upper + `-_.:+/=%\`
	hasSigns := strings.Trim(secret, usual) != ""
	for c := ' '; hasSigns && c <= 0xff; c++ {
		m.alphabet[c] = true
	}
	for _, c := range []byte(usual + secret) {
		m.alphabet[c] = true
	}
	return m
}

// escaping returns a spelling in which these signs have a format.
func escaping(format, signs string) func(string) string {
	return func(s string) string {
		var escaped []byte
		for _, c := range []byte(s) {
			if strings.IndexByte(signs, c) >= 0 {
				escaped = fmt.Appendf(escaped, format, c)
			} else {
				escaped = append(escaped, c)
			}
		}
		return string(escaped)
	}
}

// inJSON escapes as Go does.
func inJSON(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// inBase64 returns the characters that depend on the text alone, when so many bytes precede it.
func inBase64(encoding *base64.Encoding, offset int) func(string) string {
	return func(s string) string {
		encoded := encoding.EncodeToString(append(make([]byte, offset), s...))
		first, end := (8*offset+5)/6, 8*(offset+len(s))/6
		return encoded[min(first, end):end]
	}
}

// Text returns text with every secret replaced.
func (m *Masker) Text(text string) string {
	if !slices.ContainsFunc(m.patterns, func(p pattern) bool { return strings.Contains(text, string(p.secret)) }) {
		return text
	}
	masked := []byte(text)
	m.overwrite(masked, []byte(text))
	return string(masked)
}

// HoldsFolded reports whether text has a secret in any letter case, as a header's name may.
func (m *Masker) HoldsFolded(text string) bool {
	return slices.ContainsFunc(m.patterns, func(p pattern) bool {
		return len(text) >= len(p.secret) && strings.Contains(strings.ToLower(text), strings.ToLower(string(p.secret)))
	})
}

// overwrite masks in out what it finds in raw. Searching the original, it also finds secrets that overlap.
func (m *Masker) overwrite(out, raw []byte) {
	for _, p := range m.patterns {
		for at := 0; ; at++ {
			i := bytes.Index(raw[at:], p.secret)
			if i < 0 {
				break
			}
			at += i
			copy(out[at:], p.shown)
		}
	}
}

// undecided returns how many bytes at the end of raw could be the start of a secret.
//
// It goes only by what a placeholder tells anyway. Were it to compare with the
// secret, a server could have guesses echoed, see which of them are held back,
// and learn the secret byte by byte.
func (m *Masker) undecided(raw []byte) (held int) {
	for _, p := range m.patterns {
		for n := 1; n < len(p.secret) && n <= len(raw) && m.alphabet[raw[len(raw)-n]]; n++ {
			if known := min(n, p.public); bytes.HasPrefix(raw[len(raw)-n:], p.secret[:known]) {
				held = max(held, n)
			}
		}
	}
	return held
}
