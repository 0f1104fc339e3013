package remote

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
)

// As in RFC 6265, section 6.1, with a few more cookies.
const maxCookies, maxCookie = 64, 4096

// A jar keeps the cookies by which load balancers hold a session on one
// machine. The library's would keep as many as a server sends.
type jar struct {
	*cookiejar.Jar
	mu    sync.Mutex
	known map[[4]string]bool
}

func newJar() *jar {
	inner, _ := cookiejar.New(nil) // it never fails
	return &jar{Jar: inner, known: map[[4]string]bool{}}
}

// SetCookies implements [http.CookieJar].
func (j *jar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, c := range cookies {
		if key := [4]string{c.Name, c.Domain, c.Path, u.Path}; len(c.Raw) <= maxCookie && (j.known[key] || len(j.known) < maxCookies) {
			j.known[key] = true
			j.Jar.SetCookies(u, []*http.Cookie{c})
		}
	}
}
