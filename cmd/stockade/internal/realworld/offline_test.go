package realworld

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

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

// otherHost is a name that no profile grants, though the service would serve it.
const otherHost = "elsewhere.example"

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
