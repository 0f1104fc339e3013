package streamable

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stockade/supervisor/internal/mcpheader"
)

// refusal returns the answer, which must give this reason.
func (a answer) refusal(t *testing.T, reason string) string {
	t.Helper()
	line, _ := a.body.ReadString('\n')
	if !strings.Contains(line, `"data":{"reason":"`+reason+`"}`) {
		t.Errorf("want %s, got %s", reason, line)
	}
	return line
}

func TestEachRefusalOfTheTransportHasItsReason(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Sessions = 1 })
	session, list := b.newSession(), modernBody("tools/list", 1)
	b.receive(b.send(http.MethodGet, session, ""), 200) // so that it is not idle
	b.send(http.MethodPost, session, legacyBody("resources/list"))
	<-b.hanging
	for _, c := range []struct {
		reason       string
		status       int
		body, change string // a header to set, or else the request line
	}{
		{"foreign_origin", 403, list, "Origin: https://page.example"},
		{"wrong_path", 404, list, "POST /"},
		{"wrong_method", 405, list, "PUT /mcp"},
		{"wrong_content_type", 415, list, "Content-Type: text/plain"},
		{"wrong_accept", 406, list, "Accept: text/html"},
		{"incomplete_body", 408, "not a chunk\r\n", "Transfer-Encoding: chunked"},
		{"invalid_json", 400, "", ""},
		{"header_mismatch", 400, list, "Mcp-Method: tools/call"},
		{"missing_meta", 400, legacyBody("tools/list"), ""},
		{"batch_refused", 400, "[" + list + "]", ""},
		{"no_session", 400, `{"jsonrpc":"2.0","method":"tools/list"}`, ""},
		{"unknown_session", 404, legacyBody("ping"), mcpheader.Session + ": none"},
		{"duplicate_id", 400, strings.Replace(legacyBody("ping"), ":1", ":1.0", 1), mcpheader.Session + ": " + session},
		{"too_many_sessions", 429, legacyBody("initialize"), ""},
	} {
		start, header := "POST /mcp", http.Header{"Content-Type": {typeJSON}, "Accept": {"*/*"}, "Content-Length": {fmt.Sprint(len(c.body))}}
		if name, value, isHeader := strings.Cut(c.change, ": "); isHeader {
			header.Set(name, value)
		} else if c.change != "" {
			start = c.change
		}
		conn := b.dial()
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n", start)
		must(t, header.Write(conn))
		fmt.Fprint(conn, "\r\n"+c.body)
		b.receive(conn, c.status).refusal(t, c.reason)
	}
}
