package realworld

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newUser returns an ordinary user who fetches from the caller's registry.
func newUser(t *testing.T) *harness.User { return userWithCache(t, t.Name()) }

// userWithCache is newUser for tests that share what they fetch.
func userWithCache(t *testing.T, cache string) *harness.User {
	t.Helper()
	if os.Getenv("STOCKADE_TRY_REAL") == "" {
		t.Skip("run scripts/try-real")
	}
	u := harness.NewUser(t)
	// A tree stands for "the latest" for a day, so a second run downloads nothing.
	kept := u.Mkdir(filepath.Join(harness.Tool(t, ""), "fetched", cache))
	must(t, os.Symlink(kept, u.Mkdir(".cache")+"/stockade"))
	registry, err := exec.Command("npm", "config", "get", "registry").Output()
	must(t, err)
	u.WriteFile(".npmrc", "registry="+string(registry))
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "NO_PROXY"} {
		if value := os.Getenv(name); value != "" {
			u.Env = append(u.Env, name+"="+value)
		}
	}
	return u
}

// goOffline moves the test's goroutine, and so all that it starts or listens
// on from now, into namespaces with a loopback device and no resolver. Whatever
// a server is granted, no real host can be dialled.
func goOffline(t *testing.T, u *harness.User) {
	t.Helper()
	runtime.LockOSThread() // for good: the thread ends with the goroutine
	must(t, unix.Unshare(unix.CLONE_NEWNET|unix.CLONE_NEWNS))
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(t, unix.Mount(u.WriteFile("../nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"), "/etc/nsswitch.conf", "", unix.MS_BIND, ""))
	must(t, exec.Command(harness.Program(t, "ip"), "link", "set", "lo", "up").Run())
	u.Env = slices.DeleteFunc(u.Env, func(pair string) bool { return strings.Contains(pair, "_PROXY=") })
}

// otherHost is a name that no profile grants, though the stub would serve it.
const otherHost = "elsewhere.example"

// A stub plays a service under its real name, behind a proxy on loopback.
type stub struct {
	mu      sync.Mutex
	dialled []string
	lure    bool // send every request on to otherHost
}

func newStub(t *testing.T, u *harness.User, hosts string, service http.Handler) *stub {
	s := &stub{}
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), DNSNames: append(strings.Fields(hosts), otherHost),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "stub"
	cert, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		lure := s.lure
		s.mu.Unlock()
		if lure && r.Host != otherHost {
			http.Redirect(w, r, "https://"+otherHost+r.URL.RequestURI(), http.StatusTemporaryRedirect)
			return
		}
		service.ServeHTTP(w, r)
	}))
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}}}
	// The proxy hands its connections over: one that it dialled would be made on
	// some other thread, outside the namespace.
	tunnels := &handover{Listener: origin.Listener, conns: make(chan net.Conn), closed: make(chan struct{})}
	origin.Listener = tunnels
	origin.StartTLS()
	t.Cleanup(origin.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.dialled = append(s.dialled, r.Host)
		s.mu.Unlock()
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			select {
			case tunnels.conns <- conn:
			case <-tunnels.closed:
			}
		}
	}))
	t.Cleanup(proxy.Close)
	ca := u.WriteFile("stub.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	u.Env = append(u.Env, "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+ca)
	return s
}

func (s *stub) startLuring() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lure = true
}

func (s *stub) saw(host string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.dialled, host+":443")
}

// A handover is a listener for connections that another has accepted.
type handover struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.once.Do(func() { close(h.closed) })
	return h.Listener.Close()
}

// daemon runs a program until the test ends, and waits for its port.
func daemon(t *testing.T, u *harness.User, port, program string, args ...string) {
	t.Helper()
	cmd := u.Command(harness.Program(t, program), args...)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
	harness.Eventually(t, program, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
}
