package intercept

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"stockade/profiles"
)

// Queries and forms are edited as text: url.Values would reorder and respell
// them, and skips the fields that it cannot read, which a host may.

// valuesOf returns every value that some host would find under this name.
func valuesOf(fields, name string) (values []string) {
	for field := range strings.FieldsFuncSeq(fields, func(c rune) bool { return c == '&' || c == ';' }) {
		key, value, _ := strings.Cut(field, "=")
		key, _, _ = strings.Cut(unescape(key), "[") // name[] is a list of them
		if value != "" && foldField(key) == foldField(name) {
			values = append(values, unescape(value))
		}
	}
	return values
}

// foldField makes one name of those that PHP, or a host that ignores case, cannot tell apart.
func foldField(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), ".", "_"))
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
	// Rack takes a POST without a type for a form.
	isForm := strings.Contains(types, formType) || types == "" && r.Method == http.MethodPost && r.ContentLength > 0
	if r.Body == nil || !isForm || !s.ruled && !slices.ContainsFunc(s.secrets, inForm) {
		return "", nil
	}
	var form strings.Builder
	if n, err := io.Copy(&form, io.LimitReader(r.Body, maxForm+1)); err != nil {
		return "", err
	} else if n > maxForm {
		return "", s.refusal(FormTooLarge)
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
	return len(header["Content-Type"]) == 1 && strings.EqualFold(strings.TrimSpace(kind), formType) && header["Content-Encoding"] == nil &&
		!strings.ContainsFunc(body, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"<>{}`, c) })
}
