package remote

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"
)

func variables(name string) (string, bool) {
	value, set := map[string]string{"KEY": "0123456789", "LINES": "a\r\nX: b", "BASE": "https://example.com"}[name]
	return value, set
}

func TestAnEndpointHasOneSpellingWithNoSecret(t *testing.T) {
	for url, want := range map[string]string{
		"HTTPS://Mcp.Linear.app.:443/a/../mcp/?key=1#x": "https://mcp.linear.app/mcp linear",
		"${BASE}/team/sse":                           "https://example.com/team/sse example-team",
		"https://me:pw@example.com/${KEY}":           "https://example.com/***84d89877 example-***84d89877",
		"https://example.com/s/a1b2c3d4e5f6a7b8/mcp": "https://example.com/s/***",
		"http://[::1]:8080":                          "http://[::1]:8080 [::1]:8080",
		"http://example.com":                         "must begin with https://",
		"http://localhost.example.com":               "must begin with https://",
		"file:///etc/passwd":                         "takes an address",
		"https://example.com/${UNSET}":               "needs the variable UNSET",
	} {
		e, err := Line{URL: url}.Endpoint(variables)
		got := fmt.Sprint(err)
		if err == nil {
			got = e.String() + " " + e.Name()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestABadHeaderIsRefusedUnquoted(t *testing.T) {
	for _, header := range []string{"SECRET", "a b: SECRET", "A: SECRET${LINES}", "Host: SECRET", "mcp-param-a: SECRET", "A: ${SECRET SECRET}"} {
		if _, err := (Line{URL: "https://example.com", Headers: []string{header}}).Endpoint(variables); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v", header, err)
		}
	}
}

func TestAMaskedLineKeepsOnlyTheNamesOfVariables(t *testing.T) {
	for _, c := range [][4]string{
		{"https://a.b/mcp?k=${KEY}&ro=true", "A: Bearer ${KEY}", "https://a.b/mcp?k=${KEY}&ro=true", "A: Bearer ${KEY}"},
		{"https://me:pw@a.b/a1b2c3d4e5f6a7b8?k=v&w#x", "A: x${KEY}", "https://***@a.b/***?k=***&***", "A: ***"},
		{"https://me:p/w@a.b/mcp", "secret", "https://***@a.b/mcp", "***"},
	} {
		if got := (Line{URL: c[0], Headers: c[1:2]}).Masked(); got.URL != c[2] || got.Headers[0] != c[3] {
			t.Errorf("%q: %q", c[:2], got)
		}
	}
}

func TestEventsInEveryLineEnding(t *testing.T) {
	const stream = "\ufeffdata: a\ndata:b\n\n: note\nid: 7\nretry: 1\ndata:\n\nevent: e\ndata: c\n\nid: 8\ndata: cut"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		var at position
		var got []string
		for e := range at.events(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", ending)))) {
			got = append(got, e.name+"="+string(e.data))
		}
		if !slices.Equal(got, []string{"=a\nb", "e=c"}) || at != (position{"7", minRetry}) {
			t.Errorf("%q: %q at %v", ending, got, at)
		}
	}
}

func TestAnEndlessEventIsRefused(t *testing.T) {
	t.Parallel()
	half := strings.Repeat("x", maxMessage/2+8)
	for _, between := range []string{"", "\ndata:"} {
		var last *Failure
		for _, last = range new(position).events(io.MultiReader(strings.NewReader("data:"), strings.NewReader(half), strings.NewReader(between+half+"\n\n"))) {
			continue
		}
		if last != errTooLarge {
			t.Errorf("%q: %v", between, last)
		}
	}
}

func TestHeaderMarks(t *testing.T) {
	const mark = `{"type":"string","x-mcp-header":"A"}`
	for schema, want := range map[string]string{
		`{"properties":{"a":{"properties":{"b":` + mark + `}}}}`:             "[{A [a b]}]",
		`{"properties":{"x-mcp-header":{"default":` + mark + `}}}`:           "[]",
		`{"properties":{"a":{"items":` + mark + `}}}`:                        "plain property",
		`{"anyOf":[{"properties":{"a":` + mark + `}}]}`:                      "plain property",
		`{"properties":{"a":` + mark + `,"b":{"x-mcp-header":"a"}}}`:         "twice",
		`{"properties":{"a":{"x-mcp-header":"A\r\nB"}}}`:                     "header's name",
		`{"properties":{"a":{"type":["object","null"],"x-mcp-header":"A"}}}`: "not on a string",
	} {
		if got := fmt.Sprint(paramsIn([]byte(schema))); !strings.Contains(got, want) {
			t.Errorf("%s: %s", schema, got)
		}
	}
}

func TestBridgeLines(t *testing.T) {
	for line, want := range map[string]bool{
		"--header A:b URL 3334 --transport sse-only --silent": true,
		"URL --resource x":              true,
		"URL --ignore-tool delete*":     false,
		"URL --header-command x":        false,
		"URL --header A:b --header a:c": false,
		"URL --transport sse-first":     false,
		"URL --protocol auto":           false,
		"URL --header":                  false,
		"--silent URL":                  false,
		"URL other":                     false,
		"${URL}":                        false,
	} {
		if b, understood := ParseBridge(strings.Fields(line)); understood != want || want && (b.URL != "URL" || b.LogsIn != strings.Contains(line, "resource")) {
			t.Errorf("%s: %v, %+v", line, understood, b)
		}
	}
}

// A peer is a Conn with a server of the test's own.
type peer struct {
	*Conn
	t     *testing.T
	lines *bufio.Reader
}

func dialTo(t *testing.T, server *httptest.Server, headers ...string) peer {
	t.Parallel()
	e, err := Line{URL: server.URL, Headers: headers}.Endpoint(variables)
	if err != nil {
		t.Fatal(err)
	}
	c := Dial(Options{Endpoint: e, Transport: Once(server.Client().Transport), Name: "demo", Warn: func(string) {}})
	t.Cleanup(func() {
		c.Close()
		c.Wait()
		server.Close()
	})
	return peer{c, t, bufio.NewReader(c)}
}

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`

func (p peer) say(id, method, params string) {
	fmt.Fprintf(p, `{"jsonrpc":"2.0",%s"method":%q,"params":{%s}}`+"\n", id, method, params)
}

func (p peer) want(text string) {
	p.t.Helper()
	if line, err := p.lines.ReadString('\n'); !strings.Contains(line, text) {
		p.t.Fatalf("got %s (%v), want %s", line, err, text)
	}
}

func stream(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", eventStream)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestAStreamIsResumedAndTheCallIsNotRepeated(t *testing.T) {
	var posts atomic.Int32
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get(headerLastEvent) {
		case "":
			stream(w, fmt.Sprintf("id: call %d\nretry: 1\ndata:\n\n", posts.Add(1)))
		case "call 1":
			stream(w, `data: {"jsonrpc":"2.0","id":1,"result":{"done":true}}`+"\n\n")
		default:
			stream(w, "")
		}
	})))
	p.say(`"id":1,`, "tools/call", "")
	p.want(`"done":true`)
	p.say(`"id":2,`, "tools/call", "")
	p.want(cut)
	if _, own := p.Failure([]byte("2")); !own || posts.Load() != 2 {
		t.Errorf("%v, after %d posts", own, posts.Load())
	}
}

func TestAModernRequestIsCancelledByClosingItsStream(t *testing.T) {
	arrived, closed := make(chan struct{}), make(chan struct{})
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stream(w, "")
		close(arrived) // a second request would panic
		<-r.Context().Done()
		close(closed)
	})))
	p.say(`"id":1,`, "tools/call", modernMeta)
	<-arrived
	p.say("", "notifications/cancelled", `"requestId":1`)
	<-closed
}

func TestAListenOutlivesItsStream(t *testing.T) {
	var posts atomic.Int32
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		const event = `data: {"jsonrpc":"2.0","method":"notifications/%s","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}}` + "\n\n"
		if stream(w, fmt.Sprintf(event, "subscriptions/acknowledged")); posts.Add(1) > 1 {
			stream(w, fmt.Sprintf(event, "tools/list_changed"))
		}
	})))
	p.say(`"id":1,`, "subscriptions/listen", modernMeta)
	p.want("acknowledged")
	p.want("list_changed")
}

func TestAnOldStreamCannotSendUsElsewhere(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin got a request") }))
	t.Cleanup(elsewhere.Close)
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
		stream(w, "event: endpoint\ndata: "+elsewhere.URL+"\n\n")
	})))
	p.say(`"id":1,`, "initialize", "")
	p.want(redirected)
}

func TestAResetStreamIsNotSentAgain(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		frames := http2.NewFramer(conn, conn)
		for err := frames.WriteSettings(); err == nil; {
			var frame http2.Frame
			if frame, err = frames.ReadFrame(); err == nil && frame.Header().Type == http2.FrameData && frame.Header().Length > 0 {
				calls.Add(1)
				err = frames.WriteRSTStream(frame.Header().StreamID, http2.ErrCodeProtocol)
			}
		}
	}}
	server.StartTLS()
	p := dialTo(t, server)
	defer server.CloseClientConnections()
	p.say(`"id":1,`, "tools/call", "")
	if p.want("not sent again"); calls.Load() != 1 {
		t.Errorf("it was sent %d times", calls.Load())
	}
}
