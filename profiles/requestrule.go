package profiles

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"stockade/internal/urlpath"
)

// A RequestRule is one value of --allow-request.
type RequestRule struct {
	Method string // in upper case, or "*"
	Host   HostGrant
	Path   string // spelled as [urlpath.Clean] does, with "*" for a wildcard
}

// String returns the rule as --allow-request takes it.
func (r RequestRule) String() string { return r.Method + " " + r.Host.String() + r.Path }

// ParseRequestRule reads a value of --allow-request.
func ParseRequestRule(s string) (RequestRule, error) {
	words := strings.Fields(s)
	if len(words) != 2 || words[0] != "*" && !madeOf(words[0], lower+upper+"-") || strings.Contains(s, "://") || !strings.Contains(words[1], "/") {
		return RequestRule{}, errors.New("write a method or *, and then a host with a path, as in 'GET api.github.com/repos/acme/*'")
	}
	name, rest, _ := strings.Cut(words[1], "/")
	host, err := parseOneHost(name)
	if err != nil {
		return RequestRule{}, err
	}
	if strings.ContainsAny(rest, "?#") {
		return RequestRule{}, errors.New("a rule ends with its path: it does not look at the query")
	}
	if cleaned, _, ok := urlpath.Clean("/" + rest); !ok || cleaned != "/"+rest {
		return RequestRule{}, fmt.Errorf("%q is no clean path: leave out dot segments and double slashes, and write %% as %%25", "/"+rest)
	}
	segments := strings.Split(rest, "/")
	for i, segment := range segments {
		pieces := strings.Split(segment, "*")
		for j, piece := range pieces {
			decoded, _ := url.PathUnescape(piece) // urlpath.Clean has checked it
			pieces[j] = urlpath.Escape(decoded)
		}
		segments[i] = strings.Join(pieces, "*")
	}
	return RequestRule{strings.ToUpper(words[0]), host, "/" + strings.Join(segments, "/")}, nil
}

// Binds reports whether the rule keeps other requests from this host and port.
// A site is the same over http and https, but each port of localhost is another service.
func (r RequestRule) Binds(to HostGrant) bool {
	return r.Host == to || r.Host.Host == to.Host && to.Host != Localhost && (to.Port == 80 || to.Port == 443)
}

// Allows reports whether the rule lets a request through, whose path is in the
// canonical spelling of [urlpath.Clean]. A "*" stays within one segment, unless it ends the rule.
func (r RequestRule) Allows(method string, to HostGrant, canonical string) bool {
	patterns, segments := strings.Split(r.Path, "/"), strings.Split(canonical, "/")
	open := strings.HasSuffix(r.Path, "*")
	if r.Host != to || r.Method != "*" && r.Method != method || len(segments) < len(patterns) || !open && len(segments) > len(patterns) {
		return false
	}
	for i, pattern := range patterns {
		if matches, _ := path.Match(pattern, segments[i]); !matches { // all its other signs are escaped
			return false
		}
		// A host that decodes these would see other segments than we do.
		last := i == len(patterns)-1 && open && strings.Count(pattern, "*") == 1
		if !last && slices.ContainsFunc([]string{"%2F", "%5C", "%25", "%3B", "%3F", "%23", "%00"}, func(separator string) bool {
			return strings.Count(segments[i], separator) > strings.Count(pattern, separator)
		}) {
			return false
		}
	}
	return true
}
