package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

const alice, bob = "alice-0123456789abcdef", "bob-0123456789abcdef"

// A caller is an HTTP client of one "stockade serve".
type caller struct {
	t            *testing.T
	process      *harness.Host
	url, token   string
	capabilities string
	session      string // empty for a modern caller
}

// serve starts stockade with the arguments that follow "serve", and calls as alice.
func serve(t *testing.T, user *harness.User, arguments ...string) caller {
	t.Helper()
	tokens := user.WriteFile(user.Dir+"/tokens", "alice "+alice+"\nbob "+bob+"\n")
	must(t, os.Chmod(tokens, 0o600))
	return listen(t, user, append([]string{"--token-file", tokens}, arguments...)...)
}

func listen(t *testing.T, user *harness.User, arguments ...string) caller {
	t.Helper()
	process := user.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, arguments...)...)
	t.Cleanup(func() { _ = process.Process.Signal(syscall.SIGTERM) })
	c := caller{t: t, process: process, token: alice, capabilities: allCapabilities}
	harness.Eventually(t, "the address", func() bool {
		c.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(process.Stderr())
		return c.url != ""
	})
	return c
}

func (r *rig) serve(settings ...string) caller {
	return serve(r.t, r.user, r.arguments(settings...)[1:]...)
}

func (c caller) as(token string) caller {
	c.token = token
	return c
}

// A response is read message by message, whether it is JSON or a stream.
type response struct {
	*http.Response
	t     *testing.T
	lines *bufio.Reader
}

// next returns "" at the end.
func (r response) next() message {
	r.t.Helper()
	for {
		line, err := r.lines.ReadString('\n')
		if line = strings.TrimSpace(strings.TrimPrefix(line, "data: ")); strings.HasPrefix(line, "{") {
			return message(line)
		}
		if err == io.EOF {
			return ""
		}
		must(r.t, err)
	}
}

func (r response) want(status int) response {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Fatalf("status %d, want %d: %s", r.StatusCode, status, r.next())
	}
	return r
}

// do sends the headers that an honest client would, changed by pairs of a name
// and a value. An empty value removes the header.
func (c caller) do(method string, body message, headers ...string) response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	c.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(string(body)))
	must(c.t, err)
	headers = append([]string{
		"Authorization", "Bearer " + c.token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Session-Id", c.session, "Mcp-Method", body.Method(),
		"MCP-Protocol-Version", body.Get(`params._meta.io\.modelcontextprotocol/protocolVersion`).String(),
		"Mcp-Name", body.Get("params.name").String() + body.Get("params.uri").String() + body.Get("params.taskId").String(),
	}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Del(headers[i]); headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	request.Host = request.Header.Get("Host")
	answer, err := http.DefaultClient.Do(request)
	must(c.t, err)
	c.t.Cleanup(func() { answer.Body.Close() })
	return response{answer, c.t, bufio.NewReader(answer.Body)}
}

// body spells a request. Every one has the same id, as those of separate clients would.
func (c caller) body(method, params string) message {
	if c.session == "" && method != "initialize" {
		params = harness.Envelope(params, modern, c.capabilities)
	}
	return message(fmt.Sprintf(`{"jsonrpc":"2.0","id":"same","method":%q,"params":%s}`, method, params))
}

func (c caller) post(method, params string, headers ...string) response {
	c.t.Helper()
	return c.do(http.MethodPost, c.body(method, params), headers...)
}

func (c caller) initialize(revision string) response {
	c.t.Helper()
	return c.post("initialize", `{"protocolVersion":"`+revision+`","capabilities":`+c.capabilities+`,"clientInfo":{"name":"test","version":"1"}}`)
}

func (c caller) openSession(revision string) caller {
	c.t.Helper()
	opened := c.initialize(revision).want(200)
	wantOK(c.t, opened.next())
	c.session = opened.Header.Get("Mcp-Session-Id")
	c.do(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(202)
	return c
}

func (c caller) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	return http.DefaultTransport.RoundTrip(request)
}
