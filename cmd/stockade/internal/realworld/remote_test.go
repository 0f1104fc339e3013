package realworld

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
)

const siteKey = "made-up-key-for-the-site"

// everythingBehindAKey serves server-everything to whoever has siteKey, and returns its URL. It must follow goOffline.
func everythingBehindAKey(t *testing.T, u *harness.User) string {
	operator := u.In(t)
	operator.Env = append(operator.Env, "PORT=3001", "COLOUR=teal")
	daemon(t, operator, "3001", "node22", harness.NodeServer(t, "everything")[1], "streamableHttp")

	network, err := os.Open("/proc/thread-self/ns/net")
	must(t, err)
	t.Cleanup(func() { _ = network.Close() })
	back := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:3001"})
	back.Transport = &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		runtime.LockOSThread() // each dial has its own goroutine, which is not yet in the test's network
		if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
			return nil, err
		}
		return net.Dial("tcp", address)
	}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+siteKey {
			back.ServeHTTP(w, r)
		} else if r.URL.Path == "/mcp" {
			t.Errorf("a request came with the key %q", r.Header.Get("Authorization"))
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	return front.URL + "/mcp"
}

func TestMCPRemoteAndItsStandInAreOneServer(t *testing.T) {
	install(t, "mcp-remote", "npx -y mcp-remote")
	u := serverUser(t, "mcp-remote")
	goOffline(t, u)
	u.Env = append(u.Env, "AUTH=Bearer "+siteKey)
	line := "run --name far --env AUTH -- npx -y mcp-remote " + everythingBehindAKey(t, u) + " --header Authorization:${AUTH}"
	for _, way := range [][2]string{{"--ignore-tool none", "native"}, {"", "remote"}, {"--transport http-only --silent", "remote"}, {"--ignore-tool none", "native"}} {
		host := u.Start(strings.Fields(line+" "+way[0])...).Open(harness.Legacy, `{}`)
		host.Tools()
		if answer := host.Call("get-sum", `{"a":2,"b":3}`); !strings.Contains(answer.Text(), "is 5") {
			t.Errorf("%q: %s", way[0], answer.Brief())
		}
		host.Close()
		if st := u.Run("status", "--json", "far").Get("servers.0"); st.Get("sandbox.backend").Str != way[1] || st.Get("attention").Bool() {
			t.Errorf("%q: %s", way[0], st)
		}
	}
}
