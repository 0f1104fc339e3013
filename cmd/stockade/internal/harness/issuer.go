package harness

import (
	_ "embed"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

//go:embed issuer.mjs
var issuerScript string

// An Issuer is a real oidc-provider, which revokes a login whose refresh token it sees twice.
type Issuer struct {
	URL    string
	output *Buffer
}

// Issuer starts one on loopback.
func (u *User) Issuer() *Issuer {
	u.t.Helper()
	cmd := u.Command(Program(u.t, "node22"), u.WriteFile("issuer.mjs", issuerScript), Tool(u.t, "issuer/node_modules/oidc-provider/lib/index.js"))
	i := &Issuer{output: &Buffer{}}
	cmd.Stdout, cmd.Stderr = i.output, i.output
	stdin, err := cmd.StdinPipe()
	must(u.t, err)
	must(u.t, cmd.Start())
	u.t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	i.URL = Find(u.t, `issuer (http\S+)\n`, i.output.String)
	return i
}

// Events counts the lines "granted GRANT_TYPE", "registered" or "revoked".
func (i *Issuer) Events(line string) int { return strings.Count(i.output.String(), "\n"+line) }

// Find waits for a growing text to match, and returns the pattern's group.
func Find(t testing.TB, pattern string, text func() string) string {
	t.Helper()
	var found []string
	defer func() {
		if found == nil {
			t.Log(text())
		}
	}()
	re := regexp.MustCompile(pattern)
	Eventually(t, pattern, func() bool { found = re.FindStringSubmatch(text()); return found != nil })
	return found[1]
}

// Consent plays a person who submits each of the issuer's forms. It returns the
// address outside the issuer that they are sent to, if any, and does not go there.
func (i *Issuer) Consent(t testing.TB, address string) (end string) {
	t.Helper()
	form, input := regexp.MustCompile(`<form[^>]* action="([^"]*)"`), regexp.MustCompile(`<input[^>]* name="([^"]*)"(?:[^>]* value="([^"]*)")?`)
	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if "http://"+next.URL.Host == i.URL {
			return nil
		}
		end = next.URL.String()
		return http.ErrUseLastResponse
	}}
	res, err := browser.Get(address)
	for {
		must(t, err)
		page, _ := io.ReadAll(res.Body)
		_ = res.Body.Close()
		action := form.FindSubmatch(page)
		if res.StatusCode >= 400 {
			t.Fatalf("the issuer says: %s", page)
		} else if action == nil {
			return end
		}
		values := url.Values{}
		for _, field := range input.FindAllSubmatch(page, -1) {
			if values.Set(string(field[1]), "ada"); field[2] != nil {
				values.Set(string(field[1]), html.UnescapeString(string(field[2])))
			}
		}
		to, _ := res.Request.URL.Parse(html.UnescapeString(string(action[1])))
		res, err = browser.PostForm(to.String(), values)
	}
}
