package intercept

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/profiles"
	"stockade/sandbox/internal/mask"
)

// A swap puts real values into one request.
type swap struct {
	site   *site
	masker mask.Masker // for its answer
	done   bool
}

// request goes through the places of the site's secrets. Each must be empty, or
// hold one placeholder that belongs there: anything else is another's credential.
func (w *swap) request(r *http.Request, form string) (ok bool) {
	var places []profiles.Place
	for _, secret := range w.site.secrets {
		places = append(places, secret.Places...)
	}
	for i, place := range places {
		switch {
		case slices.Contains(places[:i], place):
			continue
		case place.Kind == profiles.InHeader:
			ok = w.header(r.Header, place)
		case place.Kind == profiles.InQuery:
			r.URL.RawQuery, ok = w.field(r.URL.RawQuery, place)
		case len(valuesOf(form, place.Name)) == 0:
			continue
		case !isOnlyAForm(r.Header, form):
			return false
		default:
			form, ok = w.field(form, place)
			setBody(r, form)
		}
		if !ok {
			return false
		}
	}
	return true
}

// real returns the value for which a text is the placeholder in this place.
func (w *swap) real(text string, place profiles.Place) (string, bool) {
	for _, secret := range w.site.secrets {
		if text == secret.Placeholder && slices.Contains(secret.Places, place) {
			w.done = true
			return secret.Value, true
		}
	}
	return text, false
}

func (w *swap) header(header http.Header, place profiles.Place) (ok bool) {
	for name, values := range header {
		if foldHeader(name) != foldHeader(place.Name) || len(values) == 1 && values[0] == "" {
			continue
		}
		if len(values) > 1 || !strings.EqualFold(name, place.Name) {
			return false
		}
		if values[0], ok = w.credential(values[0], place); !ok {
			return false
		}
	}
	return true
}

// framing is what may stand before a token, as in `Bearer ` and `Token token="`.
var framing = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[A-Za-z-]{1,20} +)?(?:[A-Za-z_-]{1,20}="?)?$`) })

func (w *swap) credential(text string, place profiles.Place) (string, bool) {
	for _, secret := range w.site.secrets {
		before, after, found := strings.Cut(text, secret.Placeholder)
		if found && (after == "" || after == `"`) && framing().MatchString(before) {
			if value, ok := w.real(secret.Placeholder, place); ok {
				return before + value + after, true
			}
		}
	}
	if scheme, encoded, _ := strings.Cut(text, " "); strings.EqualFold(scheme, "Basic") {
		encoded, ok := w.basic(strings.TrimSpace(encoded), place)
		return scheme + " " + encoded, ok
	}
	return "", false
}

// basic swaps the user, the password, or the two as one.
func (w *swap) basic(encoded string, place profiles.Place) (string, bool) {
	const longest = 8 << 10
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(decoded) > longest {
		return "", false
	}
	pair, ok := w.real(string(decoded), place)
	if !ok {
		user, password, _ := strings.Cut(pair, ":")
		user, ourUser := w.real(user, place)
		password, ourPassword := w.real(password, place)
		// Hosts take a token in either half. Beside one, a password is a word such as x-oauth-basic.
		const longestWord = 16
		if !ourPassword && (!ourUser || len(password) > longestWord) || !ourUser && isToken(user) {
			return "", false
		}
		pair = user + ":" + password
	}
	swapped := base64.StdEncoding.EncodeToString([]byte(pair))
	w.masker = w.masker.WithText(swapped, encoded)
	return swapped, true
}

// isToken goes by a prefix that no user's name has.
func isToken(user string) bool {
	prefix := profiles.TokenPrefix(user)
	return len(user) >= 24 && !strings.Contains(user, "@") && prefix != "" && prefix != "pat"
}

// field swaps in a query or a form.
func (w *swap) field(fields string, place profiles.Place) (string, bool) {
	if found := valuesOf(fields, place.Name); len(found) != 1 {
		return fields, len(found) == 0
	}
	all := strings.Split(fields, "&")
	for i, field := range all {
		if key, text, _ := strings.Cut(field, "="); unescape(key) == place.Name && text != "" {
			value, ok := w.real(unescape(text), place)
			all[i] = key + "=" + url.QueryEscape(value)
			return strings.Join(all, "&"), ok
		}
	}
	return "", false
}
