package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"stockade/cmd/stockade/internal/harness"
)

// A remoteSite is a remote server made with the Go SDK, behind a front that records
// each request and can answer in its place.
type remoteSite struct {
	*httptest.Server
	mcp *mcp.Server

	mu      sync.Mutex
	handler http.Handler
	front   func(http.ResponseWriter, visit) (answered bool)
	visits  []visit
}

type visit struct {
	*http.Request
	body harness.Message
}

// newSite offers the tool echo. A stateless one speaks both eras, and any other has sessions.
func newSite(t *testing.T, stateless bool) *remoteSite {
	s := unstartedSite(t, stateless)
	s.Start()
	return s
}

func unstartedSite(t *testing.T, stateless bool) *remoteSite {
	s := &remoteSite{mcp: mcp.NewServer(&mcp.Implementation{Name: "site", Version: "1"}, nil)}
	s.offer("echo", "Returns its arguments.", `{"type":"object"}`)
	s.restart(stateless)
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *remoteSite) offer(name, description, schema string) {
	s.mcp.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
}

// restart forgets every session.
func (s *remoteSite) restart(stateless bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &mcp.StreamableHTTPOptions{Stateless: stateless, DisableLocalhostProtection: true})
}

func (s *remoteSite) intercept(front func(http.ResponseWriter, visit) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.front = front
}

// onCall answers each tools/call in the server's place.
func (s *remoteSite) onCall(answer func(http.ResponseWriter, visit)) {
	s.intercept(func(w http.ResponseWriter, v visit) bool {
		if v.body.Method() == "tools/call" {
			answer(w, v)
		}
		return v.body.Method() == "tools/call"
	})
}

func (s *remoteSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	v := visit{r, harness.Message(body)}
	s.mu.Lock()
	handler, front := s.handler, s.front
	s.visits = append(s.visits, v)
	s.mu.Unlock()
	if front == nil || !front(w, v) {
		handler.ServeHTTP(w, r)
	}
}

// seen returns the requests whose HTTP method or body holds the text.
func (s *remoteSite) seen(text string) (found []visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.visits {
		if strings.Contains(v.Method+string(v.body), text) {
			found = append(found, v)
		}
	}
	return found
}

func (s *remoteSite) run(more ...string) []string { return s.under("run", more...) }

func (s *remoteSite) under(command string, more ...string) []string {
	return append([]string{command, "--name", "site", "--url", s.URL + "/mcp"}, more...)
}

// everythingAt starts server-everything on one of its HTTP transports, and returns its origin.
func everythingAt(t *testing.T, user *harness.User, transport string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().(*net.TCPAddr)
	free.Close()
	node := harness.NodeServer(t, "everything")
	cmd := user.Command(node[0], node[1], transport)
	cmd.Env = append(cmd.Env, "PORT="+strconv.Itoa(address.Port))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	harness.Eventually(t, "server-everything to listen", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return "http://" + address.String()
}
