package intercept

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"stockade/profiles"
)

// allow holds a request to the site's rules, and gives it the path that they saw.
func (s *site) allow(r *http.Request, form string) error {
	cleaned, canonical, ok := profiles.CleanPath(cmp.Or(r.URL.EscapedPath(), "/"))
	if !ok {
		return s.notAllowed(r.Method, r.URL.EscapedPath(), "")
	}
	for _, method := range methodsOf(r, form) {
		if !slices.ContainsFunc(s.proxy.Rules, func(rule profiles.RequestRule) bool { return rule.Allows(method, s.to, canonical) }) {
			return s.notAllowed(method, canonical, method+" "+s.to.String()+canonical)
		}
	}
	r.URL.RawPath = cleaned
	r.URL.Path, _ = url.PathUnescape(cleaned) // CleanPath has checked it
	return nil
}

// methodsOf returns every method that a host might take the request for.
func methodsOf(r *http.Request, form string) []string {
	overrides := slices.Concat(valuesOf(r.URL.RawQuery, "_method"), valuesOf(form, "_method"), valuesOf(r.URL.RawQuery, "$httpmethod"))
	for name, values := range r.Header {
		if slices.Contains([]string{"x-http-method-override", "x-http-method", "x-method-override"}, foldHeader(name)) {
			overrides = append(overrides, values...)
		}
	}
	methods := []string{r.Method}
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
