package oauth

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// byBrowser is the authorization code flow, with PKCE.
func (f *flow) byBrowser(ctx context.Context) (token *oauth2.Token, err error) {
	if !slices.Contains(f.issuer.CodeChallengeMethodsSupported, "S256") && f.Settings.Issuer == "" {
		return nil, fmt.Errorf("%s does not say that it supports PKCE; if you know that it does, name it with --oauth-issuer", f.issuer.Issuer)
	}
	if err := f.admit(ctx, "login page", f.issuer.AuthorizationEndpoint); err != nil {
		return nil, err
	}
	back := listen(f.Settings.Callback)
	defer func() { back.close(err) }()
	if f.client, err = f.identify(ctx, back.address); err != nil {
		return nil, err
	}
	config, verifier := f.config(back.address), oauth2.GenerateVerifier()
	opts := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if slices.Contains(f.scopes, offlineAccess) { // which OpenID grants only so
		opts = append(opts, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	for name, values := range f.asking() {
		opts = append(opts, oauth2.SetAuthURLParam(name, values[0]))
	}
	f.Show(Prompt{URL: config.AuthCodeURL(back.state, opts...), Issuer: f.issuer.Issuer, Scopes: f.scopes})
	answer, err := back.await(ctx, f.Pasted, f.Warn)
	if err != nil {
		return nil, err
	}
	code, err := f.codeIn(answer)
	if err != nil {
		return nil, err
	}
	if token, err = config.Exchange(f.guard.context(ctx), code, f.bound(oauth2.VerifierOption(verifier))...); err != nil {
		return nil, fmt.Errorf("the issuer gave no token: %w", explain(err, code, verifier, f.client.Secret))
	}
	return token, nil
}

// codeIn believes nothing of an answer, not even its error, before it has checked who gave it (RFC 9207).
func (f *flow) codeIn(answer url.Values) (string, error) {
	switch from, named := answer["iss"]; {
	case named && !slices.Equal(from, []string{f.issuer.Issuer}):
		return "", fmt.Errorf("the answer is from %.200q, and not from the issuer %s, so its code was not used", strings.Join(from, " "), f.issuer.Issuer)
	case !named && f.issuer.AuthorizationResponseIssParameterSupported:
		return "", errors.New("the answer does not name its issuer, though that one says it always does, so its code was not used")
	case answer.Has("error"):
		return "", fmt.Errorf("the issuer refused: %w", refusal(0, cmp.Or(answer.Get("error"), "error"), answer.Get("error_description")))
	}
	return answer.Get("code"), nil
}

// A callback is where the browser comes back to.
type callback struct {
	address, state string
	answers        chan url.Values
	server         *http.Server // nil if the address can only be pasted
	deaf           string       // why

	done    chan struct{}
	outcome error
}

// listen takes any free port, unless the address names one.
func listen(address string) *callback {
	c := &callback{address: cmp.Or(address, "http://127.0.0.1:0/callback"), state: rand.Text(), answers: make(chan url.Values, 1), done: make(chan struct{})}
	u, _ := url.Parse(c.address) // the setting has been checked
	if u.Scheme != "http" {
		c.deaf = "stockade cannot listen at " + c.address
		return c
	}
	host := strings.Replace(strings.ToLower(u.Hostname()), "localhost", "127.0.0.1", 1)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "80")))
	if err != nil {
		c.deaf = fmt.Sprintf("stockade cannot listen at %s (%v)", c.address, errors.Unwrap(err))
		return c
	}
	if u.Port() == "0" {
		u.Host = net.JoinHostPort(u.Hostname(), fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
		c.address = u.String()
	}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: requestTimeout, MaxHeaderBytes: 64 << 10}
	go func() { _ = c.server.Serve(listener) }() // until close
	return c
}

// offer takes the first answer that has our state. Any page or user of this machine can send others.
func (c *callback) offer(answer url.Values) bool {
	if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(c.state)) != 1 || !answer.Has("code") && !answer.Has("error") {
		return false
	}
	select {
	case c.answers <- answer:
	default:
	}
	return true
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !c.offer(r.URL.Query()) {
		http.Error(w, "This is not the login that stockade is waiting for.", http.StatusBadRequest)
		return
	}
	if <-c.done; c.outcome != nil {
		http.Error(w, "The login failed. Your terminal says why.", http.StatusBadRequest)
		return
	}
	_, _ = io.WriteString(w, "stockade has its answer. You can close this page.\n")
}

func (c *callback) await(ctx context.Context, pasted io.Reader, warn func(string)) (url.Values, error) {
	if c.server == nil {
		warn(c.deaf + ", so paste the address at which your browser ends")
	}
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(pasted); scanner.Scan(); {
			select {
			case lines <- strings.Trim(scanner.Text(), " \t\r\"'"):
			case <-c.done:
				return
			}
		}
	}()
	for lines := lines; ; {
		select {
		case answer := <-c.answers:
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case line, more := <-lines:
			_, query, _ := strings.Cut(line, "?")
			query, _, _ = strings.Cut(query, "#")
			answer, _ := url.ParseQuery(query) // judged by its state
			switch {
			case !more && c.server == nil:
				return nil, errors.New("nothing was pasted")
			case !more:
				lines = nil
			case c.offer(answer):
				return <-c.answers, nil
			case line != "":
				warn("that is not where this login ended: paste the whole address, which begins with " + c.address)
			}
		}
	}
}

func (c *callback) close(outcome error) {
	c.outcome = outcome
	if close(c.done); c.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond) // browsers keep spare connections open
		defer cancel()
		_ = c.server.Shutdown(ctx)
		_ = c.server.Close()
	}
}
