package intercept

import (
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"stockade/profiles"
)

// These are requests that a host may read otherwise than they look, and answers that a program can ask for.

func ruledBy(t *testing.T, rules ...string) (config Config) {
	for _, text := range rules {
		rule, err := profiles.ParseRequestRule(text)
		check(t, err)
		config.Rules = append(config.Rules, rule)
	}
	return config
}

func TestAMethodIsSeenHoweverItIsNamed(t *testing.T) {
	bothVersions(t, ruledBy(t, "POST example.com/*", "PATCH example.com/*"), nil, func(_ *testing.T, r *rig) {
		for _, name := range []string{"[_method]", "_method%00x", "%20_method", "_HttpMethod", "$httpMethod", "X-HTTP-Method-Override"} {
			r.refuses(NotAllowed, "POST /?"+name+"=DELETE")
			r.refuses(NotAllowed, "POST / "+name+"=DELETE", formHeader)
			r.sends("=PATCH", "POST /?"+name+"=PATCH")
		}
		r.sends("method=flickr.test", "POST /?method=flickr.test")
		r.refuses(NotAllowed, "POST / "+strings.Repeat("_method=POST&", 1000), formHeader)
		r.refuses(FormUnreadable, "POST / packed", formHeader, "Content-Encoding: gzip")
		r.refuses(FormUnreadable, "POST / wide", formHeader+"; charset=UTF-16")
		r.sends("packed", "POST / packed", "Content-Type: application/json", "Content-Encoding: gzip")
		r.sends("a=1", "POST / a=1", formHeader+`; charset="ISO-8859-1"`)
	})
}

func TestACredentialIsSeenHoweverItIsNamed(t *testing.T) {
	bothVersions(t, secretIn(profiles.Place{Kind: profiles.InQuery, Name: "api_key"}), nil, func(_ *testing.T, r *rig) {
		for _, name := range []string{"[api_key]", "api+key", "api[key", "api_key%00x", "api_key]"} {
			r.refuses(ForeignCredential, "GET /?api_key="+placeholder+"&"+name+"="+foreign)
		}
		r.sends("?filter[api_key]=1&api_key="+token+"&", "GET /?filter[api_key]=1&api_key="+placeholder+"&")
	})
}

func TestAWebSocketNeedsARuleOfItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, ruledBy(t, "GET example.com/*", "websocket example.com/events"), false, nil)
	upgrade := []string{"Connection: Upgrade", "Upgrade: WebSocket"}
	r.sends("Upgrade: WebSocket", "GET /events", upgrade...)
	r.refuses(NotAllowed, "DELETE /events", upgrade...)
	if got := r.refuses(NotAllowed, "GET /pods/a/exec", upgrade...); got.Rule != "WEBSOCKET example.com/pods/a/exec" {
		t.Errorf("%+v", got)
	}
}

func TestTheHostGetsItsOwnNameAndAPlainTarget(t *testing.T) {
	bothVersions(t, secretIn(), nil, func(t *testing.T, r *rig) {
		for _, name := range []string{"example.com.", "EXAMPLE.com", "example.com:"} {
			r.sends("Host: example.com\r\n", "GET /", "Host: "+name)
		}
		r.sends("Host: example.com:443\r\n", "GET /", "Host: example.com:443")
		if e := r.do("GET /", "Transfer_Encoding: chunked", "Content_Length: 5"); strings.Contains(e.sent, "_") {
			t.Errorf("it sent %s", e.sent)
		}
		// Go's client would respell this path itself.
		request := r.request("GET /")
		request.URL.Opaque, request.URL.RawQuery = "/projects/a%2Fb/x|y", "a=#&b"
		response, err := r.client.RoundTrip(request)
		check(t, err)
		response.Body.Close()
		if e := r.do("GET /"); !strings.Contains(e.sent, "GET /projects/a%2Fb/x%7Cy?a=%23&b ") {
			t.Errorf("it sent %s", e.sent)
		}
	})
}

func TestTLSOnPort80StaysOnPort80(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 1)
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer company.Close()
	p, err := New(ruledBy(t, "* example.com:80/*"))
	check(t, err)
	p.network = Network{
		Dial: func(profiles.HostGrant) (net.Conn, error) { return net.Dial("tcp", company.Listener.Addr().String()) },
		PlainProxy: func(profiles.HostGrant) *url.URL {
			return &url.URL{Scheme: "http", Host: company.Listener.Addr().String()}
		},
		Failed: func(error) {},
	}
	p.site(profiles.HostGrant{Host: api.Host, Port: 80}).serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "https://example.com/", nil))
	if got := <-asked; got != "example.com:80" {
		t.Errorf("the company's proxy was asked for %s", got)
	}
}

func TestAnAnswerThatCannotBeSearchedIsWithheld(t *testing.T) {
	host := func(w http.ResponseWriter, r *http.Request) {
		if asked := r.Header.Get("X-Ms-Range"); asked != "" {
			r.Header.Set("Range", asked)
		}
		if coding := r.Header.Get("Grpc-Encoding"); coding != "" {
			w.Header().Set("Grpc-Encoding", coding)
		}
		w.Header().Set("Content-Type", r.Header.Get("Accept"))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(token))
	}
	bothVersions(t, secretIn(), host, func(t *testing.T, r *rig) {
		for header, want := range map[string]int{
			"X-Ms-Range: bytes=0-30": 502, "X-Ms-Range: bytes=0-20,21-39": 502, "Grpc-Encoding: gzip": 502, "Grpc-Encoding: identity": 200,
			"Accept: text/plain; charset=utf-16": 502, `Accept: text/plain;Charset="IBM037"`: 502,
			"Accept: text/plain; charset=UTF-8": 200, "Accept: text/html; charset=windows-1252": 200, "Accept: image/png; charset=binary": 200,
		} {
			if e := r.do("GET /", bearer, header, "Grpc-Accept-Encoding: snappy"); e.status != want || strings.Contains(e.sent, "snappy") {
				t.Errorf("%s: %+v", header, e)
			}
		}
	})
}

func TestARangeOfRowsIsKept(t *testing.T) {
	rows := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Range", strings.TrimPrefix(r.Header.Get("Range"), "items=")+"/100")
		w.WriteHeader(http.StatusPartialContent)
	}
	bothVersions(t, secretIn(), rows, func(t *testing.T, r *rig) {
		for _, asked := range []string{"10-19", "items=10-19"} {
			if e := r.do("GET /", bearer, "Range: "+asked); e.status != http.StatusPartialContent || !strings.Contains(e.got, "10-19/100") {
				t.Errorf("%s: %+v", asked, e)
			}
		}
	})
}

// Such a client wants the length, which compression would lose.
func TestAClientThatAsksForNoCompressionGetsNone(t *testing.T) {
	bothVersions(t, secretIn(), nil, func(_ *testing.T, r *rig) {
		r.sends("Accept-Encoding: identity\r\n", "HEAD /", "Accept-Encoding: identity")
		r.sends("Accept-Encoding: gzip\r\n", "GET /", "Accept-Encoding: br, gzip")
	})
}

// The transport quotes to the standard logger what a host sends after its answer.
func TestAnEchoIsNotLogged(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	hungUp := make(chan struct{})
	r := newRig(t, secretIn(), false, func(w http.ResponseWriter, _ *http.Request) {
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"+token)
		_, _ = in.ReadByte()
		close(hungUp)
	})
	r.do("GET /", bearer)
	if <-hungUp; strings.Contains(logged.String(), token) {
		t.Error(logged.String())
	}
}

func TestAHostThatWantsAClientCertificateIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), false, nil)
	r.host.TLS.ClientAuth, r.host.TLS.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
	e := r.do("GET /", bearer)
	r.note(func() {
		if e.status != http.StatusBadGateway || !strings.Contains(fmt.Sprint(r.failures), "--env") {
			t.Errorf("%+v, %v", e, r.failures)
		}
	})
}
