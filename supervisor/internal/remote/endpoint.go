package remote

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"stockade/profiles"
	"stockade/supervisor/internal/mcpheader"
)

// An Endpoint is a server's address and the headers that it gets, with the
// variables filled in. Both can hold secrets: show only [Endpoint.String].
type Endpoint struct {
	URL    *url.URL // without a user, who is in Header
	Header http.Header
	// Grant is its host and port.
	Grant profiles.HostGrant
	// Variables names those that were filled in.
	Variables []string
	// OnlySSE and OnlyHTTP settle the transport, which is otherwise found out.
	OnlySSE, OnlyHTTP bool

	shown       string
	credentials []string // what is surely secret
	private     []string // what may be
}

// Endpoint fills in each ${NAME}, and checks the result. No error quotes a value.
func (l Line) Endpoint(lookup func(name string) (string, bool)) (*Endpoint, error) {
	e := &Endpoint{Header: http.Header{}, OnlySSE: l.Transport == "sse-only", OnlyHTTP: l.Transport == "http-only"}
	var values []string
	fill := func(text, where string) (string, error) {
		return expand(text, func(name string) (string, error) {
			value, set := lookup(name)
			if !set {
				return "", fmt.Errorf("%s needs the variable %s, which is not set: set it in the server's entry", where, name)
			}
			if e.Variables, values = append(e.Variables, name), append(values, value); namesSecret(where) && namesSecret(name) {
				e.credentials = append(e.credentials, value)
			}
			return value, nil
		})
	}
	address, err := fill(l.URL, "--url")
	if err == nil {
		err = e.setURL(strings.TrimSpace(address), values)
	}
	if err != nil {
		return nil, err
	}
	if l.identified != "" && l.identified != e.place() {
		return nil, errors.New("a setting gives a variable in --url another value than the server's entry does: set it in the entry alone")
	}
	values = nil
	for _, header := range l.Headers {
		name, value, found := strings.Cut(header, ":")
		if name = strings.TrimSpace(name); !found || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("write each --header as a name, a colon and a value, as in 'X-Key: ${KEY}'")
		}
		if value, err = fill(value, "the header "+name); err == nil {
			err = e.addHeader(name, strings.TrimSpace(value))
		}
		if err != nil {
			return nil, err
		}
	}
	e.private = slices.Concat(e.private, values, e.credentials)
	return e, nil
}

// Identify returns the endpoint without its query and its headers. The floor and
// the pins go by that, so from now on no other variables can lead the line elsewhere.
func (l *Line) Identify(lookup func(name string) (string, bool)) (*Endpoint, error) {
	address, _, _ := strings.Cut(l.URL, "?")
	e, err := Line{URL: address}.Endpoint(lookup)
	if err == nil {
		l.identified = e.place()
	}
	return e, err
}

func (e *Endpoint) place() string { return e.URL.Scheme + "://" + e.URL.Host + e.URL.EscapedPath() }

// expand replaces each ${NAME}. Any other dollar sign stands for itself.
func expand(text string, value func(name string) (string, error)) (string, error) {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + text, nil
		}
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !isAlphanumeric(r) }) {
			return "", errors.New("only a variable's name may stand between ${ and }")
		}
		filled, err := value(name)
		if err != nil {
			return "", err
		}
		out.WriteString(before + filled)
		text = after
	}
}

func (e *Endpoint) setURL(address string, variables []string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return errors.New("--url takes an address such as https://example.com/mcp")
	}
	var valid bool
	if e.Grant, valid = HostOf(u); !valid {
		return errors.New("--url has no valid host and port")
	}
	if u.Host = canonicalHost(u.Scheme, e.Grant); !profiles.SecureURL(u) {
		return fmt.Errorf("--url must begin with https://, since %s is not this machine", e.Grant.Host)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		e.Header.Set("Authorization", "Basic "+basic)
		e.credentials = append(e.credentials, cmp.Or(password, u.User.Username()), basic)
	}
	u.User, u.Fragment, u.RawFragment, e.URL = nil, "", "", u

	segments := strings.Split(path.Clean("/"+u.EscapedPath()), "/")
	for i, segment := range segments {
		filled := slices.DeleteFunc(longEnough(variables), func(value string) bool { return !strings.Contains(segment, value) })
		if looksRandom(segment) || len(filled) > 0 {
			e.private = append(append(e.private, segment), filled...)
			segments[i] = fmt.Sprintf("%s%.4x", profiles.Masked, sha256.Sum256([]byte(segment))) // two tenants of one host are two servers
		}
	}
	e.shown = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.Join(segments, "/"), "/")
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, spelled, _ := strings.Cut(pair, "=")
		value, _ := url.QueryUnescape(spelled) // what is malformed is still there as it is spelled
		e.private = append(e.private, cmp.Or(spelled, name), value)
		if namesSecret(name) {
			e.credentials = append(e.credentials, spelled, value)
		}
	}
	return nil
}

// HostOf returns a URL's host and port in their one spelling.
func HostOf(u *url.URL) (host profiles.HostGrant, valid bool) {
	grants := profiles.HostsIn(u.Scheme + "://" + u.Host)
	if len(grants) != 1 || strings.Contains(u.Host, ",") { // which that takes for a list, as in a database's URL
		return host, false
	}
	return grants[0], true
}

func canonicalHost(scheme string, g profiles.HostGrant) string {
	host := net.JoinHostPort(g.Host, fmt.Sprint(g.Port))
	return strings.TrimSuffix(host, map[string]string{"https": ":443", "http": ":80"}[scheme])
}

// reserved are the headers that the transport sets, besides each Mcp-Param-*.
var reserved = []string{
	"Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade",
	mcpheader.Session, mcpheader.Version, mcpheader.Method, mcpheader.Name, headerLastEvent,
}

func (e *Endpoint) addHeader(name, value string) error {
	switch name = http.CanonicalHeaderKey(name); {
	case name == "Accept" || name == "Content-Type" || name == "Accept-Encoding":
		return nil // entries often repeat what the transport sends anyway
	case slices.ContainsFunc(reserved, func(own string) bool { return strings.EqualFold(own, name) }) || strings.HasPrefix(name, mcpheader.Param):
		return fmt.Errorf("stockade sets the header %s itself: leave it out", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of the header %s holds a line break or another control character", name)
	case name == "Authorization":
		e.Header.Del(name) // it replaces the URL's user
	}
	e.Header.Add(name, value)
	last := value[strings.LastIndexByte(value, ' ')+1:] // after any scheme, such as Bearer
	// An account's id has the shape of a key, and results need it.
	likeKey := len(profiles.SecretsIn([]string{last})) > 0 && !strings.HasSuffix(name, "-Id")
	if e.private = append(e.private, value, last); namesSecret(name) || likeKey {
		e.credentials = append(e.credentials, last)
	}
	return nil
}

// String is the endpoint's one spelling. It has no query, and a digest stands
// for each part of the path that looks like a key.
func (e *Endpoint) String() string { return e.shown }

// Name proposes a server's name: linear for https://mcp.linear.app/mcp.
func (e *Endpoint) Name() string {
	words := strings.Split(e.Grant.Host, ".")
	if net.ParseIP(e.Grant.Host) != nil || len(words) == 1 {
		words = []string{e.URL.Host}
	} else if words = words[:len(words)-1]; len(words) > 1 && slices.Contains([]string{"mcp", "api", "www"}, words[0]) {
		words = words[1:]
	}
	for _, segment := range strings.Split(e.shown, "/")[3:] {
		if !slices.Contains([]string{"mcp", "sse", "api", "v1"}, segment) {
			words = append(words, segment)
		}
	}
	return strings.Join(words, "-")
}

// Secrets lists all that must stay out of logs and errors.
func (e *Endpoint) Secrets() []string { return longEnough(e.private) }

// SameOrigin reports whether u may have the endpoint's headers.
func (e *Endpoint) SameOrigin(u *url.URL) bool {
	host, valid := HostOf(u)
	return valid && host == e.Grant && u.Scheme == e.URL.Scheme && u.User == nil
}
