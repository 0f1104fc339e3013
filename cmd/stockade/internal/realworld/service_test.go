package realworld

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
)

// A service plays every host that a server calls, under that host's name and
// with a certificate authority of its own. It must follow goOffline.
type service struct {
	server
	http        *http.Server
	remote      http.Handler
	redirecting atomic.Bool              // sends every request on to otherHost
	guarded     atomic.Pointer[[]string] // the hosts that demand the token
	stray       atomic.Pointer[string]   // a request with a placeholder

	mu     sync.Mutex
	lines  []string
	tokens map[string]bool
}

// asRemoteServer is the Reply of a service that is itself an MCP server.
const asRemoteServer = "MCP"

func newService(t *testing.T, u *harness.User, s server) *service {
	service := &service{server: s, remote: remoteServer(), tokens: map[string]bool{}}
	service.http = &http.Server{Handler: service, TLSConfig: trustedTLS(t, u), ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: harness.Patience}
	t.Cleanup(func() { service.http.Close() })
	// A cluster and Obsidian have ports of their own, and 8080 is any plain service's.
	for _, port := range []string{"443", "6443", "27124", "8080"} {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		must(t, err)
		if port != "8080" {
			listener = tls.NewListener(listener, service.http.TLSConfig)
		}
		go func() { _ = service.http.Serve(listener) }()
	}
	return service
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	_, basic, _ := strings.Cut(r.Header.Get("Authorization"), "Basic ")
	password, _ := base64.StdEncoding.DecodeString(basic)
	s.mu.Lock()
	s.lines = append(s.lines, r.Method+" "+r.Host+r.URL.Path)
	s.tokens[r.Host] = s.tokens[r.Host] || strings.Contains(string(request)+string(password), token)
	s.mu.Unlock()

	reply := s.Reply
	for _, part := range slices.SortedFunc(maps.Keys(s.Replies), func(a, b string) int { return len(a) - len(b) }) {
		if strings.Contains(r.Host+r.URL.Path, part) {
			reply = s.Replies[part] // the longest wins
		}
	}
	switch {
	case s.turnsAway(r.Host, string(request)+string(password)):
		w.WriteHeader(http.StatusUnauthorized)
	case s.redirecting.Load() && r.Host != otherHost:
		http.Redirect(w, r, "https://"+otherHost+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	case reply == asRemoteServer:
		s.remote.ServeHTTP(w, r)
	case reply == "":
		http.NotFound(w, r)
	default:
		if gjson.Valid(reply) {
			w.Header().Set("Content-Type", "application/json")
		}
		_, _ = io.WriteString(w, reply)
	}
}

// hosts returns those that were called, and whether the token came to each.
func (s *service) hosts() map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.tokens)
}

func (s *service) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}

func remoteServer() http.Handler {
	remote := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
	mcp.AddTool(remote, &mcp.Tool{Name: "ask"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "stubbed"}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return remote },
		&mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true})
}

// trustedTLS makes a certificate for whichever name is asked for, and has the user trust them.
func trustedTLS(t *testing.T, u *harness.User) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, authority(from, until), authority(from, until), key.Public(), key)
	must(t, err)
	ca, err := x509.ParseCertificate(der)
	must(t, err)
	file := u.WriteFile("stub.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	u.Env = append(u.Env, "NODE_EXTRA_CA_CERTS="+file, "SSL_CERT_FILE="+file, "REQUESTS_CA_BUNDLE="+file)
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{
			Subject: pkix.Name{CommonName: "stub"}, NotBefore: from, NotAfter: until,
			DNSNames: []string{cmp.Or(hello.ServerName, "localhost")}, IPAddresses: []net.IP{{127, 0, 0, 1}},
		}
		der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}
}

func authority(from, until time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "stub authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

// records are those of every name. The last two are a MongoDB cluster's.
var records = map[dnsmessage.Type]dnsmessage.ResourceBody{
	dnsmessage.TypeA:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
	dnsmessage.TypeSRV: &dnsmessage.SRVResource{Port: 27017, Target: dnsmessage.MustNewName("node1.shop.example.")},
	dnsmessage.TypeTXT: &dnsmessage.TXTResource{TXT: []string{"authSource=admin"}},
}

// answerAllNames is how a bare server finds the service: many ignore a proxy.
func (s *service) answerAllNames(t *testing.T, u *harness.User) {
	// In place: goOffline has mounted this file.
	must(t, os.WriteFile(u.Home+"/../nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files dns\n"), 0o644))
	must(t, unix.Mount(u.WriteFile("../resolv.conf", "nameserver 127.0.0.1\n"), "/etc/resolv.conf", "", unix.MS_BIND, ""))
	conn, err := net.ListenPacket("udp", "127.0.0.1:53")
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if q := m.Questions[0]; records[q.Type] != nil {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: records[q.Type]}}
			}
			answer, _ := m.Pack()
			_, _ = conn.WriteTo(answer, from)
		}
	}()
}

// proxy is how stockade finds the service: it would refuse a name that resolves to loopback.
func (s *service) proxy(t *testing.T, u *harness.User) {
	// The proxy hands its connections over: one that it dialled would be made on
	// some other thread, outside the namespace.
	tunnels := &handover{conns: make(chan net.Conn), closed: make(chan struct{})}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			select {
			case tunnels.conns <- conn:
			case <-tunnels.closed:
			}
		}
	}))
	t.Cleanup(proxy.Close)
	tunnels.Listener = proxy.Listener
	go func() { _ = s.http.Serve(tls.NewListener(tunnels, s.http.TLSConfig)) }()
	u.Env = append(u.Env, "HTTPS_PROXY="+proxy.URL)
}

// needs are the real programs that a server may need, by the name that its table gives.
var needs = map[string]func(*testing.T, *harness.User){
	"chrome": func(t *testing.T, _ *harness.User) { installChrome(t) },
	"postgres": func(t *testing.T, u *harness.User) {
		if r := u.Finish(u.Command(harness.Program(t, "initdb"), "-U", "app", "-N", u.Home+"/db")); r.Status != 0 {
			t.Fatal(r)
		}
		daemon(t, u, "5432", "postgres", "-D", u.Home+"/db", "-k", "")
	},
	"redis": func(t *testing.T, u *harness.User) {
		daemon(t, u, "6379", "redis-server", "--bind", "127.0.0.1", "--dir", u.Mkdir("db"))
	},
	"mongodb": func(t *testing.T, u *harness.User) {
		daemon(t, u, "27017", "mongod", "--bind_ip", "127.0.0.1", "--nounixsocket", "--dbpath", u.Mkdir("db"))
	},
	"kubeconfig": func(_ *testing.T, u *harness.User) {
		ca := base64.StdEncoding.EncodeToString([]byte(u.ReadFile("stub.pem")))
		u.WriteFile(".kube/config", `{"apiVersion":"v1","kind":"Config","current-context":"c",
"clusters":[{"name":"c","cluster":{"server":"https://localhost:6443","certificate-authority-data":"`+ca+`"}}],
"users":[{"name":"c","user":{"token":"`+token+`"}}],"contexts":[{"name":"c","context":{"cluster":"c","user":"c"}}]}`)
	},
}
