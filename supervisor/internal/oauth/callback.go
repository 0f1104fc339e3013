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
	"strings"
	"time"
)

// A callback is where the browser comes back to.
type callback struct {
	address, state string
	answers        chan url.Values
	server         *http.Server // nil if the address can only be pasted
	whyNoServer    string

	done    chan struct{}
	outcome error
}

// listen takes any free port, unless the address names one.
func listen(address string) *callback {
	c := &callback{address: cmp.Or(address, "http://127.0.0.1:0/callback"), state: rand.Text(), answers: make(chan url.Values, 1), done: make(chan struct{})}
	u, _ := url.Parse(c.address) // the setting has been checked
	if u.Scheme != "http" {
		c.whyNoServer = "stockade cannot listen at " + c.address
		return c
	}
	host := strings.Replace(strings.ToLower(u.Hostname()), "localhost", "127.0.0.1", 1)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "80")))
	if err != nil {
		c.whyNoServer = fmt.Sprintf("stockade cannot listen at %s (%v)", c.address, errors.Unwrap(err))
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
		warn(c.whyNoServer + ", so paste the address at which your browser ends")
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
