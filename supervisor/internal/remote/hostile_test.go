package remote

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stockade/supervisor/internal/mcpheader"
)

// answering is a server that gives each POST the next of its bodies.
func answering(bodies ...string) *httptest.Server {
	var posts atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0",`+bodies[posts.Add(1)-1]+"}")
	}))
}

func TestASecretIsMaskedHoweverJSONSpellsIt(t *testing.T) {
	spellings := []string{`a+b/c&d"e==`, `a\u002Bb/c\u0026d\u0022e==`, `a+b\/c&d\"e\u003d\u003d`, `a+b/c&d\"e==`}
	var bodies []string
	for _, spelling := range spellings[1:] {
		bodies = append(bodies, `"id":1,"result":{"a":"\u00e9", "b":["is `+spelling+`."]}`)
	}
	p := dialTo(t, answering(bodies...), "X-Key: "+spellings[0])
	for range bodies {
		p.say(`"id":1,`, "tools/call", "")
		p.want(`"a":"\u00e9","b":["is ***."]`)
	}
}

func TestMaskingLeavesIDsAndNumbersWhole(t *testing.T) {
	p := dialTo(t, answering(`"id":"stockade-1","error":{"code":1,"message":"stockade 12345678","data":9123456789}`), "X-Client: stockade", "X-Team: 12345678")
	p.say(`"id":"stockade-1",`, "tools/list", "")
	p.want(`"id":"stockade-1","error":{"code":1,"message":"*** ***","data":9123456789}`)
}

func TestAVariableIsSecretInsideALongerValue(t *testing.T) {
	p := dialTo(t, answering(`"id":1,"result":{"a":"0123456789"}`), "Cookie: id=${KEY}; theme=dark")
	p.say(`"id":1,`, "tools/call", "")
	p.want(`"a":"***"`)
	if e, _ := (Line{URL: "https://example.com/k${KEY}"}).Endpoint(variables); strings.Contains(e.String(), "0123456789") {
		t.Error(e)
	}
}

func TestAWellKnownKindOfKeyIsSecretUnderAnyName(t *testing.T) {
	key, id := "ghp_"+strings.Repeat("a1B2", 9), strings.Repeat("c3d4", 8)
	p := dialTo(t, answering(`"id":1,"result":{"a":"`+key+" "+id+` the-blue-team"}`), "X-GitHub: "+key, "X-Account-ID: "+id, "X-Team: the-blue-team")
	p.say(`"id":1,`, "tools/call", "")
	p.want(`"a":"*** ` + id + ` the-blue-team"`)
}

func TestAFilledFormIsSentWhateverItsFieldsAreCalled(t *testing.T) {
	const form = `{"action":"accept","content":{"Name":"me"}}`
	got := make(chan string, 1)
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- string(body)
	})))
	fmt.Fprintln(p, `{"jsonrpc":"2.0","id":1,"result":`+form+"}")
	if body := <-got; !strings.Contains(body, form) {
		t.Fatal(body)
	}
	p.say(`"id":2,`, "tools/call", modernMeta+`,"inputResponses":{"a":`+form+"}")
	if body := <-got; !strings.Contains(body, form) {
		t.Fatal(body)
	}
}

func TestARequestThatCannotBeSentIsAnswered(t *testing.T) {
	p := dialTo(t, answering())
	p.say(`"id":1,`, "tools/call", `"a":1,"a":2`)
	p.want(`"id":1,"error"`)
}

func TestACallsOwnErrorIsNoForgottenSession(t *testing.T) {
	for message, want := range map[string]string{"No such issue": "No such issue", "Session not found": "session_expired"} {
		t.Run(message, func(t *testing.T) {
			p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Set(mcpheader.Session, "s"); r.Header.Get(mcpheader.Session) == "" {
					_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":0,"result":{}}`)
					return
				}
				w.WriteHeader(http.StatusNotFound)
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32002,"message":%q}}`, message)
			})))
			p.say(`"id":0,`, "initialize", "")
			p.want("result")
			p.say(`"id":1,`, "tools/call", "")
			p.want(want)
		})
	}
}

func TestALongCallOutlivesStreamsThatAreCutWhileIdle(t *testing.T) {
	var gets atomic.Int32
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			stream(w, "id: a\nretry: 1\ndata:\n\n")
		case gets.Add(1) <= maxResumptions:
			stream(w, "")
			time.Sleep(2 * minRetry)
		default:
			stream(w, `data: {"jsonrpc":"2.0","id":1,"result":{"done":true}}`+"\n\n")
		}
	})))
	p.say(`"id":1,`, "tools/call", "")
	p.want(`"done":true`)
}

func TestCookiesAreKeptUpToALimit(t *testing.T) {
	var posts atomic.Int32
	p := dialTo(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := posts.Add(1)
		w.Header().Add("Set-Cookie", fmt.Sprint("balancer=", n))
		w.Header().Add("Set-Cookie", "large="+strings.Repeat("x", 5000))
		for i := range 100 {
			w.Header().Add("Set-Cookie", fmt.Sprintf("c%d-%d=x", n, i))
		}
		sent := r.Header.Get("Cookie")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":{"a":"%d %v %v"}}`, len(r.Cookies()), strings.Contains(sent, fmt.Sprint("balancer=", n-1)), strings.Contains(sent, "large"))
	})))
	for _, want := range []string{`"0 false false"`, `"64 true false"`, `"64 true false"`} {
		p.say(`"id":1,`, "ping", "")
		p.want(want)
	}
}

func TestMarksCostLittleWhateverIsListed(t *testing.T) {
	const mark = `{"type":"string","x-mcp-header":"A"}`
	if _, err := paramsIn([]byte(strings.Repeat(`{"properties":{"a":`, 17) + mark + strings.Repeat("}}", 17))); err == nil {
		t.Error("a mark was kept with a path of any length")
	}
	if found, _ := paramsIn([]byte(`{"properties":{"a":` + mark + `},"default":[` + strings.Repeat("0,", 1<<19) + "0]}")); found != nil {
		t.Error("a schema past the filter's limit was decoded")
	}
	var pages []string
	for i := range 8 {
		pages = append(pages, fmt.Sprintf(`"id":1,"result":{"nextCursor":"c","tools":[{"name":"%d%s","inputSchema":{"properties":{"a":%s}}}]}`, i, strings.Repeat("x", 1<<20), mark))
	}
	p := dialTo(t, answering(pages...))
	for range pages {
		p.say(`"id":1,`, "tools/list", modernMeta)
		p.want("nextCursor")
	}
	if len(p.params) > 5 {
		t.Errorf("it holds %d MiB of names", len(p.params))
	}
}

func TestAHostWithACommaIsAnotherOrigin(t *testing.T) {
	e, _ := Line{URL: "https://a.invalid/mcp"}.Endpoint(variables)
	for host, want := range map[string]bool{"A.invalid:443": true, "a.invalid,.b.invalid": false, "a.invalid,.b.invalid:8443": false} {
		if e.SameOrigin(&url.URL{Scheme: "https", Host: host}) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

// An alerting transport gets a TLS alert, after it has sent the request if it is true.
type alerting bool

func (late alerting) RoundTrip(req *http.Request) (*http.Response, error) {
	if late {
		httptrace.ContextClientTrace(req.Context()).WroteHeaders()
	}
	return nil, &net.OpError{Op: "remote error", Err: io.EOF}
}

func TestOnlyWhatWasNotSentIsSaidToBeUnreachable(t *testing.T) {
	for late, want := range map[alerting]string{false: unreachable, true: cut} {
		req, _ := http.NewRequest(http.MethodPost, "https://a.invalid", strings.NewReader("{}"))
		if _, err := Once(late).RoundTrip(req); failureOf(err).Reason != want { //nolint:bodyclose // there is none
			t.Errorf("%v: want %s, got %v", late, want, err)
		}
	}
}
