package sandbox_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

// An internet is a mock of one, in the namespaces of an isolated test: a
// resolver, web servers, a database and a proxy, which answer on every address.
type internet struct {
	ca []byte

	mu  sync.Mutex
	log []string // lookups, and requests to the proxy
}

const (
	publicAddress  = "93.184.216.34"
	ownAddress     = "93.184.216.1"
	privateAddress = "10.1.2.3"
)

// Any other name has publicAddress.
var zone = map[string]string{"private": privateAddress, "loopback": "127.0.0.1", "own": ownAddress}

func newInternet(t *testing.T) *internet {
	lo, err := netlink.LinkByName("lo")
	check(t, err)
	check(t, netlink.LinkSetUp(lo))
	check(t, netlink.AddrAdd(lo, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(ownAddress))}))
	for _, address := range []string{publicAddress, privateAddress} {
		check(t, netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST,
			Dst: netlink.NewIPNet(net.ParseIP(address)),
		}))
	}
	// The machine's own resolvers must hear nothing of this.
	for name, text := range map[string]string{"resolv.conf": "nameserver 127.0.0.1\n", "nsswitch.conf": "hosts: files dns\n"} {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte(text), 0o644))
		if err := unix.Mount(path, "/etc/"+name, "", unix.MS_BIND, ""); err == nil {
			t.Cleanup(func() { check(t, unix.Unmount("/etc/"+name, unix.MNT_DETACH)) })
		} else if err != unix.ENOENT {
			t.Fatal(err)
		}
	}
	n := &internet{}
	dns, err := net.ListenPacket("udp", "127.0.0.1:53")
	check(t, err)
	go n.resolve(dns)

	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		check(t, err)
		return listener
	}
	serve := func(listener net.Listener, handler http.HandlerFunc) {
		go (&http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener) //nolint:errcheck // until the process ends
	}
	config := n.certify(t)
	serve(listen(":80"), site)
	serve(listen(":8080"), site)
	serve(tls.NewListener(listen(":443"), config), site)
	serve(listen("127.0.0.1:3128"), n.proxy)
	go database(listen(":5432"))
	return n
}

func (n *internet) certify(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"*.example.test", "*.other.test"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "mock"
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	n.ca = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func (n *internet) note(entry string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.log = append(n.log, entry)
}

func (n *internet) saw(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.log, func(entry string) bool { return strings.Contains(entry, text) })
}

func (n *internet) resolve(conn net.PacketConn) {
	for packet := make([]byte, 1500); ; {
		size, from, _ := conn.ReadFrom(packet)
		var m dnsmessage.Message
		if m.Unpack(packet[:size]) != nil {
			continue
		}
		q := m.Questions[0]
		n.note("lookup " + q.Name.String())
		address, ok := zone[strings.Split(q.Name.String(), ".")[0]]
		if !ok {
			address = publicAddress
		}
		if m.Response, m.RecursionAvailable, m.Additionals = true, true, nil; q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
			}}
		}
		reply, _ := m.Pack()
		_, _ = conn.WriteTo(reply, from)
	}
}

func site(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/echo" {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		_, _ = io.Copy(conn, conn)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, password, _ := r.BasicAuth()
	switch {
	case r.URL.Path == "/said":
		fmt.Fprint(w, r.Header.Get("Authorization"))
	case r.URL.Path == "/away":
		http.Redirect(w, r, "https://www.example.test/private", http.StatusTemporaryRedirect)
	case !strings.HasPrefix(r.URL.Path, "/private"):
		fmt.Fprint(w, "site ", r.Host)
	case password == realToken: // as a git repository lists its branches
		fmt.Fprint(w, strings.Repeat("1", 40)+"\trefs/heads/welcome\n")
	case r.Header.Get("Authorization") == "Bearer "+realToken:
		fmt.Fprint(w, "welcome")
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// database speaks first, as MySQL does, and then echoes.
func database(listener net.Listener) {
	for {
		conn, _ := listener.Accept()
		go func() {
			defer conn.Close()
			fmt.Fprint(conn, "ready ")
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
		}()
	}
}

func (n *internet) proxy(w http.ResponseWriter, r *http.Request) {
	n.note("proxy " + r.Method + " " + r.RequestURI)
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=": // me:pw
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		site(w, r)
	case !strings.HasSuffix(r.Host, ":443"):
		w.WriteHeader(http.StatusForbidden)
	default:
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		server, _ := net.Dial("tcp", "127.0.0.1:443")
		defer server.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(server, client) //nolint:errcheck // ends with either side
		_, _ = io.Copy(client, server)
	}
}
