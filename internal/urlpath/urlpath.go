// Package urlpath gives the path of a request the one spelling by which rules judge it.
package urlpath

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const unescaped = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:@,=+"

const maxPath = 8 << 10

// Clean resolves the dot segments and double slashes of a URL's escaped path.
// It returns that as the client spelled it, and in the one spelling that rules
// have. It fails for a path in which some host would find a further dot segment.
func Clean(escaped string) (cleaned, canonical string, ok bool) {
	if !strings.HasPrefix(escaped, "/") || len(escaped) > maxPath {
		return "", "", false
	}
	var spelled, plain []string
	segments := strings.Split(escaped[1:], "/")
	for i, segment := range segments {
		decoded, err := url.PathUnescape(segment)
		switch {
		case err != nil:
			return "", "", false
		case decoded == "..":
			spelled, plain = spelled[:max(0, len(spelled)-1)], plain[:max(0, len(plain)-1)]
		case hidesDots(decoded):
			return "", "", false
		case decoded != "." && decoded != "":
			spelled, plain = append(spelled, segment), append(plain, Escape(decoded))
			continue
		}
		if i == len(segments)-1 { // it ends in a slash
			spelled, plain = append(spelled, ""), append(plain, "")
		}
	}
	return "/" + strings.Join(spelled, "/"), "/" + strings.Join(plain, "/"), true
}

// hidesDots reports whether a decoded segment holds a ".." for a host that decodes
// it again, takes a backslash for a slash, or drops parameters, spaces or bad UTF-8.
func hidesDots(segment string) bool {
	const mostLayers = 3
	for layer := 0; strings.Contains(segment, "%25"); layer++ {
		if segment = strings.ReplaceAll(segment, "%25", "%"); layer == mostLayers {
			return true
		}
	}
	if strings.Contains(segment, "%") {
		segment = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", "%3b", ";").Replace(strings.ToLower(segment))
	}
	for _, dropped := range []string{"\t", "\n", "\r"} { // by the URL parser of browsers and Node
		segment = strings.ReplaceAll(segment, dropped, "")
	}
	pieces := strings.FieldsFunc(segment, func(c rune) bool { return c <= ' ' || strings.ContainsRune(`/\;?#`, c) })
	return slices.Contains(pieces, "..") || !utf8.ValidString(segment)
}

// Escape gives a segment its one spelling.
func Escape(decoded string) string {
	return EscapeIf(decoded, func(c byte) bool { return strings.IndexByte(unescaped, c) < 0 })
}

// EscapeIf writes each stray byte as %XX, and leaves the rest as it is spelled.
func EscapeIf(text string, stray func(byte) bool) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if stray(c) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
