package intercept

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"stockade/profiles"
)

// Queries and forms are edited as text: url.Values would reorder and respell
// them, and skips the fields that it cannot read, which a host may.

// valuesOf returns every value that some host would find under one of these names.
func valuesOf(fields string, names ...string) (values []string) {
	for field := range strings.FieldsFuncSeq(fields, func(c rune) bool { return c == '&' || c == ';' }) {
		if key, value, _ := strings.Cut(field, "="); value != "" && isReadAs(unescape(key), names) {
			values = append(values, unescape(value))
		}
	}
	return values
}

// isReadAs goes by the laxest of hosts. PHP ends a key at a NUL, and has "_" for
// a dot, a space or a lone bracket. Rack and qs take [name] and name[] for name.
func isReadAs(key string, names []string) bool {
	key, _, _ = strings.Cut(key, "\x00")
	key = strings.Trim(key, "[] \t\r\n")
	underscored := func(text string) string {
		return strings.Map(func(c rune) rune {
			if c == '.' || c == ' ' || c == '[' {
				return '_'
			}
			return c
		}, text)
	}
	whole, head := underscored(key), underscored(key[:strings.IndexAny(key+"[", "[]")])
	return slices.ContainsFunc(names, func(name string) bool {
		name = underscored(name)
		return strings.EqualFold(whole, name) || strings.EqualFold(head, name)
	})
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

const formType = "application/x-www-form-urlencoded"

// readForm returns the body, if it is a form in which a rule or a secret has an interest.
func (s *site) readForm(r *http.Request) (string, error) {
	inForm := func(secret Secret) bool {
		return slices.ContainsFunc(secret.Places, func(p profiles.Place) bool { return p.Kind == profiles.InForm })
	}
	types := strings.ToLower(strings.Join(r.Header["Content-Type"], ","))
	declared := strings.Contains(types, formType)
	isForm := declared || types == "" && r.Method == http.MethodPost // as Rack has it
	if r.Body == nil || !isForm || !s.ruled && !slices.ContainsFunc(s.secrets, inForm) {
		return "", nil
	}
	if declared && (r.Header["Content-Encoding"] != nil || !keepsASCII(types)) {
		return "", s.refusal(FormUnreadable)
	}
	var form strings.Builder
	_, err := io.Copy(&form, io.LimitReader(r.Body, smallForm))
	if err == nil && form.Len() == smallForm {
		select {
		case s.proxy.largeForms <- struct{}{}:
			context.AfterFunc(r.Context(), func() { <-s.proxy.largeForms })
			_, err = io.Copy(&form, io.LimitReader(r.Body, maxForm-smallForm+1))
		case <-r.Context().Done():
			err = r.Context().Err()
		}
	}
	if err != nil {
		return "", err
	} else if form.Len() > maxForm {
		return "", s.refusal(FormUnreadable)
	}
	setBody(r, form.String())
	return form.String(), nil
}

func setBody(r *http.Request, body string) {
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(body)), int64(len(body)), nil
	if body == "" {
		r.Body = nil
	}
}

// isOnlyAForm reports whether no host could take the body for something else. One
// that ignores the type would find the real value inside a string of JSON, and store it.
func isOnlyAForm(header http.Header, body string) bool {
	kind, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return len(header["Content-Type"]) == 1 && strings.EqualFold(strings.TrimSpace(kind), formType) &&
		!strings.ContainsFunc(body, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"<>{}`, c) })
}

// keepsASCII reports whether a Content-Type names no charset but those in which a
// token has its usual bytes. Some hosts read and write UTF-16 or EBCDIC on request.
func keepsASCII(contentType string) bool {
	usual := []string{
		"utf-8", "utf8", "us-ascii", "ascii", "iso-8859", "iso8859", "latin", "windows-", "cp125",
		"gb", "big5", "euc-", "shift_jis", "koi8", "binary", "unknown-8bit",
	}
	for _, charset := range strings.Split(strings.ToLower(contentType), "charset")[1:] {
		charset = strings.TrimLeft(charset, "=\"' \t")
		if charset != "" && !slices.ContainsFunc(usual, func(name string) bool { return strings.HasPrefix(charset, name) }) {
			return false
		}
	}
	return true
}
