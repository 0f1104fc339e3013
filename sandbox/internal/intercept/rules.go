package intercept

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"stockade/internal/urlpath"
	"stockade/profiles"
)

// allow holds a request to the site's rules, and gives it the path that they saw.
func (s *site) allow(r *http.Request, form string) error {
	cleaned, canonical, ok := urlpath.Clean(cmp.Or(r.URL.EscapedPath(), "/"))
	methods := methodsOf(r, form)
	const mostMethods = 4 // each costs a pass over the rules
	if !ok || len(methods) > mostMethods {
		return s.notAllowed(r.Method, r.URL.EscapedPath(), "")
	}
	for _, method := range methods {
		if !slices.ContainsFunc(s.proxy.Rules, func(rule profiles.RequestRule) bool { return rule.Allows(method, s.to, canonical) }) {
			return s.notAllowed(method, canonical, method+" "+s.to.String()+canonical)
		}
	}
	r.URL.RawPath = cleaned
	r.URL.Path, _ = url.PathUnescape(cleaned) // urlpath.Clean has checked it
	return nil
}

// The names by which frameworks let a request claim another method, in a header, a query or a form.
var methodOverrides = []string{"x-http-method-override", "x-http-method", "x-method-override", "_method", "_httpmethod", "$httpmethod"}

// webSocket is the method that a rule must have for one. Its GET can do anything, such as run a command in a pod.
const webSocket = "WEBSOCKET"

// methodsOf returns every method that a host might take the request for.
func methodsOf(r *http.Request, form string) []string {
	overrides := append(valuesOf(r.URL.RawQuery, methodOverrides...), valuesOf(form, methodOverrides...)...)
	for name, values := range r.Header {
		if slices.Contains(methodOverrides, foldHeader(name)) {
			overrides = append(overrides, values...)
		}
	}
	methods := []string{r.Method}
	if opensWebSocket(r) {
		methods[0] = webSocket
	}
	for _, method := range overrides {
		methods = append(methods, strings.ToUpper(method))
	}
	return methods
}

// notAllowed words a request for a person. The program chose its text, so the
// rule is offered only if it is one, and allows no more than that request.
func (s *site) notAllowed(method, path, rule string) *Refusal {
	const longest = 300
	refusal := s.refusal(NotAllowed)
	refusal.Request = strings.TrimSpace(url.PathEscape(method) + " " + path)
	if len(refusal.Request) > longest {
		refusal.Request = refusal.Request[:longest] + "..."
	} else if parsed, err := profiles.ParseRequestRule(rule); err == nil && method != "*" && parsed.String() == rule {
		refusal.Rule = rule
	}
	return refusal
}
