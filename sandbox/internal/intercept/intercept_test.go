package intercept

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"stockade/profiles"
)

const (
	token       = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"
	placeholder = "ghp_pLACEh0LDERpLACEh0LDERpLACEh0LDERpLA"
	foreign     = "ghp_s0meb0dyELSEs0meb0dyELSEs0meb0dyELSE"
	bearer      = "Authorization: Bearer " + placeholder
	formHeader  = "Content-Type: " + formType
)

// httptest's certificate is for this name.
var api = profiles.HostGrant{Host: "example.com", Port: 443}

// A rig is a program's client, the proxy, and a host that keeps what it was sent.
type rig struct {
	t      *testing.T
	proxy  *Proxy
	client *http.Transport
	host   *httptest.Server
	listen string

	mu       sync.Mutex
	sent     []string
	refusals []Refusal
	failures []error
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secretIn(places ...profiles.Place) Config {
	if places == nil {
		places = []profiles.Place{{Kind: profiles.InHeader, Name: "authorization"}}
	}
	config := Config{Secrets: []Secret{{profiles.SecretGrant{Name: "TOKEN", Hosts: []profiles.HostGrant{api}, Places: places}, token, placeholder}}}
	config.Masker = config.Masker.With(token, placeholder)
	return config
}

// bothVersions runs a test with HTTP/1.1 on both sides, and with HTTP/2.
func bothVersions(t *testing.T, config Config, host http.HandlerFunc, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, h2 := range []bool{false, true} {
		t.Run(fmt.Sprint("h2=", h2), func(t *testing.T) { test(t, newRig(t, config, h2, host)) })
	}
}

func newRig(t *testing.T, config Config, h2 bool, handler http.HandlerFunc) *rig {
	r := &rig{t: t}
	host := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		dump, _ := httputil.DumpRequest(request, true)
		if r.note(func() { r.sent = append(r.sent, string(dump)) }); h2 != (request.ProtoMajor == 2) {
			t.Errorf("the host was spoken to in %s", request.Proto)
		}
		if handler != nil {
			handler(w, request)
		}
	}))
	host.EnableHTTP2, host.Config.ErrorLog = h2, silent()
	host.StartTLS()
	r.host = host
	t.Cleanup(host.Close)
	if config.Roots == nil {
		config.Roots = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw})
	}
	var err error
	r.proxy, err = New(config)
	check(t, err)
	r.proxy.Start(t.Context(), Network{
		Dial:       func(profiles.HostGrant) (net.Conn, error) { return net.Dial("tcp", host.Listener.Addr().String()) },
		PlainProxy: func(profiles.HostGrant) *url.URL { return nil },
		Refused:    func(refusal *Refusal) { r.note(func() { r.refusals = append(r.refusals, *refusal) }) },
		Failed:     func(err error) { r.note(func() { r.failures = append(r.failures, err) }) },
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				r.proxy.Serve(conn, api)
			}()
		}
	}()
	r.listen = listener.Addr().String()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.proxy.Authority)
	r.client = &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", r.listen) },
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: h2, DisableCompression: true,
	}
	return r
}

func (r *rig) note(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// request takes "METHOD TARGET [BODY]" and headers. A target without a scheme is a path on the host.
func (r *rig) request(line string, headers ...string) *http.Request {
	words := strings.SplitN(line+" ", " ", 3)
	if !strings.HasPrefix(words[1], "http") {
		words[1] = "https://" + api.Host + words[1]
	}
	request, err := http.NewRequestWithContext(r.t.Context(), words[0], words[1], strings.NewReader(strings.TrimSuffix(words[2], " ")))
	check(r.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	return request
}

// An exchange is all that each party has of one request.
type exchange struct {
	status    int
	got, sent string
	refusal   Refusal
}

func (r *rig) do(line string, headers ...string) (e exchange) {
	r.t.Helper()
	request := r.request(line, headers...)
	var early string
	response, err := r.client.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			early += fmt.Sprint(header)
			return nil
		},
	})))
	check(r.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // what came before a break counts too
	e = exchange{status: response.StatusCode, got: fmt.Sprint(early, response.Status, response.Header, string(body), response.Trailer)}
	if strings.Contains(strings.ToLower(e.got), strings.ToLower(token[4:14])) {
		r.t.Errorf("%s %q shows the secret: %s", line, headers, e.got)
	}
	r.note(func() {
		if e.sent = strings.Join(r.sent, ""); len(r.refusals) > 0 {
			e.refusal = r.refusals[0]
		}
		r.sent, r.refusals = nil, nil
	})
	return e
}

func (r *rig) sends(want, line string, headers ...string) {
	r.t.Helper()
	if e := r.do(line, headers...); e.status != http.StatusOK || !strings.Contains(e.sent, want) || strings.Count(e.sent, token) != strings.Count(want, token) {
		r.t.Errorf("%s %q: %+v, want %q sent", line, headers, e, want)
	}
}

func (r *rig) refuses(reason, line string, headers ...string) Refusal {
	r.t.Helper()
	e := r.do(line, headers...)
	if e.status != http.StatusForbidden || e.sent != "" || e.refusal.Reason != reason {
		r.t.Errorf("%.200s %q: %+v, want %s", line, headers, e, reason)
	}
	return e.refusal
}

func basic(pair string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}

func TestTheSwapIsInAuthorizationAlone(t *testing.T) {
	bothVersions(t, secretIn(), nil, func(_ *testing.T, r *rig) {
		for _, format := range []string{"Bearer %s", "token %s", "%s", `Token token="%s"`} {
			r.sends("Authorization: "+fmt.Sprintf(format, token), "GET /", "Authorization: "+fmt.Sprintf(format, placeholder))
		}
		for _, format := range []string{"ada@example.com:%s", "%s:x-oauth-basic", "%s:", ":%s"} {
			r.sends(basic(fmt.Sprintf(format, token)), "GET /", basic(fmt.Sprintf(format, placeholder)))
		}
		r.sends("GET /?a=1;2&b=%7e ", "GET /?a=1;2&b=%7e")
		r.sends("Bearer "+token, "POST /"+placeholder+"?token="+placeholder+" token="+placeholder, bearer, formHeader, "X-Note: "+placeholder, "Cookie: a="+placeholder)

		for _, headers := range [][]string{
			{"Authorization: Bearer " + foreign}, {bearer, "Authorization: Bearer " + foreign}, {bearer + ", Bearer " + foreign},
			{"Authorization: Bearer " + foreign + " " + placeholder}, {bearer + placeholder}, {basic("eve:" + foreign)},
			{basic(foreign + ":" + placeholder)}, {basic(placeholder + ":" + foreign)}, {"Authorization: Basic !"},
			{"Authorization: AWS4-HMAC-SHA256 Credential=AKIA/20270101, Signature=00ff"},
		} {
			r.refuses(ForeignCredential, "POST /gists data", headers...)
		}
		r.refuses(NameMismatch, "GET /", bearer, "Host: other.example")
		r.refuses(NameMismatch, "GET /", bearer, "Host: example.com:8443")
		r.refuses(PlainHTTP, "GET http://example.com:443/", bearer)
		r.refuses(NotAllowed, "TRACE /", bearer)
		if e := r.do("GET /", bearer, "X-Forwarded-Host: other.example", "X_Original_URL: /other"); strings.Contains(e.sent, "other") {
			r.t.Errorf("it sent %s", e.sent)
		}
	})
}

func TestTheSwapInANamedPlace(t *testing.T) {
	config := secretIn(profiles.Place{Kind: profiles.InHeader, Name: "x-key"}, profiles.Place{Kind: profiles.InQuery, Name: "key"}, profiles.Place{Kind: profiles.InForm, Name: "token"})
	bothVersions(t, config, nil, func(_ *testing.T, r *rig) {
		r.sends("X-Key: "+token, "GET /", "X-Key: "+placeholder, bearer)
		r.sends("/?z=1&key="+token+"&q="+placeholder, "GET /?z=1&key="+placeholder+"&q="+placeholder)
		r.sends("text="+placeholder+"&token="+token, "POST / text="+placeholder+"&token="+placeholder, formHeader+"; charset=utf-8")
		r.sends(placeholder, "POST /?token="+placeholder+" key="+placeholder, formHeader)
		r.sends(placeholder, `POST / {"text":"&token=`+placeholder+`&"}`, "Content-Type: application/json")

		r.refuses(ForeignCredential, "GET /", "X-Key: "+placeholder, "X_Key: "+foreign)
		for _, query := range []string{"key=F", "key=P&key=F", "key=P&KEY=F", "%6bey=F", "key[]=F", "key=P&a=1;key=F", "text=a;key=P"} {
			r.refuses(ForeignCredential, "GET /?"+strings.NewReplacer("P", placeholder, "F", foreign).Replace(query))
		}
		r.refuses(ForeignCredential, "POST / token="+foreign, formHeader)
		r.refuses(ForeignCredential, `POST / {"text":"&token=`+placeholder+`&"}`, formHeader)
		r.refuses(ForeignCredential, "POST / token="+placeholder, formHeader, "Content-Type: text/plain")
		r.refuses(FormUnreadable, "POST / "+strings.Repeat("a", maxForm+1), formHeader)
	})
}

// echo gives the credential back in the way that the path names.
func echo(w http.ResponseWriter, r *http.Request) {
	said := r.Header.Get("Authorization")
	var out io.Writer = w
	switch way := r.URL.Path[1:]; way {
	case "header":
		w.Header().Set("X-Said", said)
		w.Header().Set("X-"+token, "1")
		return
	case "hints":
		w.Header().Set("Link", said)
		w.WriteHeader(http.StatusEarlyHints)
	case "trailer":
		w.Header().Set("Trailer", "X-Said, X-"+token)
		defer w.Header().Set("X-Said", said)
		defer w.Header().Set(http.TrailerPrefix+"X-Late", said)
	case "redirect":
		http.Redirect(w, r, "https://other.example/?"+url.Values{"said": {said}}.Encode(), http.StatusFound)
		return
	case "range":
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(said))
		return
	case "cut":
		fmt.Fprint(w, said[:len(said)-1])
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	case "gzip", "deflate":
		w.Header().Set("Content-Encoding", way)
		compressor := map[string]io.WriteCloser{"gzip": gzip.NewWriter(w), "deflate": zlib.NewWriter(w)}[way]
		defer compressor.Close()
		out = compressor
	case "br":
		w.Header().Set("Content-Encoding", way)
	case "twice":
		w.Header()["Content-Encoding"] = []string{"gzip", "gzip"}
	}
	for _, c := range []byte(said) {
		_, _ = out.Write([]byte{c})
		w.(http.Flusher).Flush()
	}
}

func TestAnEchoHoldsThePlaceholder(t *testing.T) {
	bothVersions(t, secretIn(), echo, func(t *testing.T, r *rig) {
		for _, way := range []string{"body", "header", "hints", "trailer", "redirect", "range", "gzip", "deflate"} {
			e := r.do("GET /"+way, bearer, "Range: bytes=8-30", "Accept-Encoding: br")
			if !strings.Contains(e.got, placeholder) || strings.Count(e.sent, "GET /") != 1 || strings.Contains(e.sent, "Encoding: br") {
				t.Errorf("%s: %+v", way, e)
			}
		}
		for _, user := range []string{"a", "ab", "abc"} {
			header := basic(user + ":" + placeholder)
			if e := r.do("GET /body", header); !strings.Contains(e.got, strings.TrimPrefix(header, "Authorization: ")) {
				t.Errorf("Basic came back as %s", e.got)
			}
		}
		r.do("GET /cut", bearer)
		if e := r.do("HEAD /gzip", bearer); e.status != http.StatusOK {
			t.Errorf("HEAD: %+v", e)
		}
		for _, way := range []string{"br", "twice"} {
			if e := r.do("GET /"+way, bearer); e.status != http.StatusBadGateway {
				t.Errorf("%s: %+v", way, e)
			}
		}
	})
}

func TestAMalformedAnswerIsNotQuoted(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), false, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, token+"\r\n\r\n")
	})
	if e := r.do("GET /", bearer); e.status != http.StatusBadGateway {
		t.Errorf("%+v", e)
	}
}

func TestAClientThatShutsItsSideGetsItsAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), false, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "answered") })
	conn, err := tls.Dial("tcp", r.listen, &tls.Config{ServerName: api.Host, RootCAs: r.client.TLSClientConfig.RootCAs})
	check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n")
	check(t, conn.CloseWrite())
	if got, _ := io.ReadAll(conn); !bytes.HasSuffix(got, []byte("answered")) {
		t.Errorf("%q", got)
	}
}

func TestAStreamIsNotHeldUp(t *testing.T) {
	events := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		out := gzip.NewWriter(w)
		fmt.Fprint(out, "data: "+token+"\n\n")
		out.Flush()
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	bothVersions(t, secretIn(), events, func(t *testing.T, r *rig) {
		response, err := r.client.RoundTrip(r.request("GET /", bearer))
		check(t, err)
		defer response.Body.Close()
		if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "data: "+placeholder+"\n" {
			t.Errorf("%q, %v", line, err)
		}
	})
}

func TestAWebSocketWorksAndIsMasked(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), false, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		said := r.Header.Get("Authorization")[len("Bearer "):]
		fmt.Fprintf(conn, "HTTP/1.1 101 %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %[1]s\r\n", said)
		if offer := r.Header.Get("Sec-WebSocket-Extensions"); offer != "" || r.URL.Path == "/compressed" {
			fmt.Fprint(conn, "Sec-WebSocket-Extensions: permessage-deflate\r\n")
		}
		fmt.Fprint(conn, "\r\n")
		if line, _ := in.ReadString('\n'); line == "hello\n" {
			fmt.Fprint(conn, "\x01\x14"+said[:20]+"\x80\x14"+said[20:])
		}
	})
	upgrade := []string{bearer, "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Extensions: permessage-deflate"}
	response, err := r.client.RoundTrip(r.request("GET /", upgrade...))
	check(t, err)
	defer response.Body.Close()
	fmt.Fprint(response.Body.(io.Writer), "hello\n")
	if got, _ := io.ReadAll(response.Body); string(got) != "\x01\x00\x80\x28"+placeholder || strings.Contains(fmt.Sprint(response.Status, response.Header), token) {
		t.Errorf("%s %v %q", response.Status, response.Header, got)
	}
	if e := r.do("GET /compressed", upgrade...); e.status != http.StatusBadGateway {
		t.Errorf("with an extension: %+v", e)
	}
	if e := r.do("GET /", "Connection: Upgrade", "Upgrade: h2c"); e.status != http.StatusOK {
		t.Errorf("h2c: %+v", e)
	}
}

func TestRules(t *testing.T) {
	bothVersions(t, ruledBy(t, "GET example.com/repos/acme/*", "POST example.com/search"), nil, func(t *testing.T, r *rig) {
		r.sends("GET /repos/acme/a%2Fb?x=/.. ", "GET /repos/acme/a%2Fb?x=/..", "Authorization: Bearer "+foreign)
		r.sends("GET /repos/acme/b ", "GET /repos/other/%2e%2e/acme//b")
		r.sends("q=tea", "POST /search q=tea", formHeader)
		for line, rule := range map[string]string{
			"DELETE /repos/acme/shop":             "DELETE example.com/repos/acme/shop",
			"GET /repos/acme/../other?secret":     "GET example.com/repos/other",
			"GET /*":                              "GET example.com/%2A",
			"POST /search?_method=put":            "PUT example.com/search",
			"POST /search a=1&_method=DELETE":     "DELETE example.com/search",
			"GET /repos/acme/..%2Fother":          "",
			"* /x":                                "",
			"get /repos/acme/x":                   "",
			"GET /x" + strings.Repeat("a", 2_000): "",
		} {
			if got := r.refuses(NotAllowed, line, formHeader); got.Rule != rule || len(got.Request) > 400 || strings.Contains(got.Request, "secret") {
				t.Errorf("%.40s: %+v", line, got)
			}
		}
		for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X_HTTP_Method_Override"} {
			r.refuses(NotAllowed, "GET /repos/acme/shop", name+": DELETE")
		}
	})
}

func TestAHostThatIsNotTrustedGetsNothing(t *testing.T) {
	t.Parallel()
	config := secretIn()
	config.Roots = []byte{}
	r := newRig(t, config, false, nil)
	e := r.do("GET /", bearer)
	r.note(func() {
		if e.status != http.StatusBadGateway || e.sent != "" || !strings.Contains(fmt.Sprint(r.failures), "not trusted") {
			t.Errorf("%+v, %v", e, r.failures)
		}
	})
}

func TestAClientThatCannotUseAPlaceholderIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t, secretIn(), false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/git" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	// shake returns what a connection is reported for that is closed after its handshake.
	shake := func(config *tls.Config) (reason string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		go func() {
			if conn, err := tls.Dial("tcp", listener.Addr().String(), config); err == nil {
				conn.Close()
			}
		}()
		conn, err := listener.Accept()
		check(t, err)
		defer conn.Close()
		r.proxy.Serve(conn, api)
		r.note(func() {
			for _, refusal := range r.refusals {
				reason += refusal.Reason
			}
			r.refusals = nil
		})
		return reason
	}
	ours := &tls.Config{ServerName: api.Host, RootCAs: r.client.TLSClientConfig.RootCAs}
	for i, got := range []string{
		shake(&tls.Config{ServerName: api.Host, RootCAs: x509.NewCertPool()}), shake(ours), shake(&tls.Config{ServerName: "other.example"}),
		r.do("GET /git").refusal.Reason, shake(ours), // now it has shown its trust
		r.do("GET /", "X-Signature: 00ff").refusal.Reason,
		r.do("GET /", bearer).refusal.Reason, r.do("GET /").refusal.Reason, // and now that it knows the place
	} {
		if want := []string{CertificateRefused, CertificateRefused, NameMismatch, "", "", SecretUnused, "", ""}[i]; got != want {
			t.Errorf("step %d is reported as %q, want %q", i, got, want)
		}
	}
}

func TestTheAuthorityIsNewAndConstrained(t *testing.T) {
	t.Parallel()
	first, _, err := certify([]string{api.Host})
	check(t, err)
	second, _, _ := certify([]string{api.Host})
	block, _ := pem.Decode(first)
	root, err := x509.ParseCertificate(block.Bytes)
	check(t, err)
	if bytes.Equal(first, second) || !root.PermittedDNSDomainsCritical || !slices.Equal(root.PermittedDNSDomains, []string{api.Host}) ||
		len(root.ExcludedIPRanges) != 2 || !root.MaxPathLenZero {
		t.Errorf("%+v", root)
	}
}
