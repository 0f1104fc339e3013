package sandbox_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"stockade/profiles"
	"stockade/sandbox"
)

func (w *world) grant(n *internet, hosts ...string) {
	settings, err := profiles.Merge(profiles.Layer{Source: "test", Set: map[string][]string{"net": hosts}})
	check(w.t, err)
	ca := w.path("~/company.pem")
	check(w.t, os.WriteFile(ca, n.ca, 0o644))
	w.Net, w.Env = settings.Net, append(w.Env, "SSL_CERT_FILE="+ca, "NODE_EXTRA_CA_CERTS="+ca)
}

// blocked demands that a request fails, and that by then it is reported like this.
func (w *world) blocked(p *probe, want string, request ...string) {
	w.t.Helper()
	p.cannot(request...)
	p.Settle()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got string
	for _, b := range w.blocks {
		got = strings.TrimSpace(fmt.Sprintf("%s:%d %s %s", b.Host, b.Port, b.Reason, b.Grant))
	}
	if w.blocks = nil; got != want && w.Backend != sandbox.None {
		w.t.Errorf("%q was reported as %q, want %q", request, got, want)
	}
}

func get(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }

func TestNetwork(t *testing.T) {
	if !isolated(t) {
		return
	}
	n := newInternet(t)
	for name, test := range map[string]func(*testing.T, *world, *internet){
		"names": testNames, "SNI and Host": testSNIAndHost, "addresses": testAddresses, "public": testPublic,
	} {
		t.Run(name, func(t *testing.T) { each(t, all, func(t *testing.T, w *world) { test(t, w, n) }) })
	}
	for name, test := range map[string]func(*testing.T, *world, *internet){
		"proxy": testProxy, "bound": testBound, "clients": testClients,
	} {
		t.Run(name, func(t *testing.T) { each(t, confining, func(t *testing.T, w *world) { test(t, w, n) }) })
	}
}

func testNames(t *testing.T, w *world, n *internet) {
	w.grant(n, "api.example.test", "*.other.test:80", "db.example.test:5432")
	p := w.start()
	if got := p.can("get", "https://API.example.test/"); got != "site API.example.test" {
		t.Errorf("got %q", got)
	}
	p.can("get", "http://a.b.other.test/")
	if got := p.can("chat", "db.example.test:5432", "", "select"); got != "ready select" {
		t.Errorf("got %q", got)
	}
	secret := "from-" + w.Backend + ".example.test"
	w.blocked(p, secret+":443 not_granted "+secret, "get", "https://"+secret)
	w.blocked(p, "other.test:80 not_granted other.test:80", "get", "http://other.test")
	w.blocked(p, "api.example.test:8080 not_granted api.example.test:8080", "get", "http://api.example.test:8080")
	w.blocked(p, "api.example.test:5432 not_granted api.example.test:5432", "chat", "api.example.test:5432", "")
	w.blocked(p, publicAddress+":80 not_granted "+publicAddress+":80", "get", "http://"+publicAddress)
	w.blocked(p, "localhost:8080 not_granted localhost:8080", "get", "http://localhost:8080")
	if n.saw("lookup "+secret) != (w.Backend == sandbox.None) {
		t.Errorf("lookups: %q", n.log)
	}
}

func testSNIAndHost(t *testing.T, w *world, n *internet) {
	const api, evil = "api.example.test", "evil.other.test"
	w.grant(n, api, api+":80", api+":8080")
	p := w.start()
	w.blocked(p, evil+":443 name_mismatch", "get", "https://"+api, evil)
	w.blocked(p, evil+":8080 name_mismatch", "get", "http://"+api+":8080", evil)
	p.can("chat", api+":80", get(api), get(api+":80"))
	const upgrade = " HTTP/1.1\r\nHost: " + api + "\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
	if got := p.can("chat", api+":80", "GET /echo"+upgrade, "frame"); !strings.HasSuffix(got, "frame") {
		t.Errorf("after an upgrade: %q", got)
	}
	for _, texts := range [][]string{
		{get(api), get(evil)},
		{"GET /" + upgrade, get(evil)},
		{"GET http://" + evil + "/ HTTP/1.1\r\nHost: " + api + "\r\n\r\n"},
	} {
		w.blocked(p, evil+":80 name_mismatch", append([]string{"chat", api + ":80"}, texts...)...)
	}
	w.blocked(p, api+":80 name_mismatch", "chat", api+":80", "GET / HTTP/1.0\r\n\r\n")
}

func testAddresses(_ *testing.T, w *world, n *internet) {
	w.grant(n, "*.example.test", "private.example.test:8080", privateAddress+":8080", "localhost:5432", "private.other.test")
	p := w.start()
	w.blocked(p, "private.example.test:443 private_address "+privateAddress, "get", "https://private.example.test")
	w.blocked(p, "loopback.example.test:443 private_address localhost", "get", "https://loopback.example.test")
	w.blocked(p, "own.example.test:443 private_address "+ownAddress, "get", "https://own.example.test")
	p.can("get", "http://private.example.test:8080")
	p.can("get", "http://"+privateAddress+":8080")
	p.can("chat", "localhost:5432", "")
	p.can("chat", "127.0.0.1:5432", "")
	p.cannot("get", "https://private.other.test")

	named := w.Net
	w.grant(n, "*.example.test", privateAddress+"/32:80", "0.0.0.0/0")
	p = w.start()
	p.can("get", "https://private.example.test")
	p.can("get", "http://"+privateAddress)
	w.blocked(p, "loopback.example.test:443 private_address localhost", "get", "https://loopback.example.test")
	w.blocked(p, "own.example.test:443 private_address "+ownAddress, "get", "https://own.example.test")
	p.cannot("get", "https://private.other.test")

	w.Net, w.NetPrivate = named, true
	p = w.start()
	p.can("get", "https://private.other.test")
	p.cannot("get", "https://private.example.test")
}

func testPublic(t *testing.T, w *world, n *internet) {
	w.grant(n, "public")
	var reached sync.Map
	w.Connected = func(host string, conn net.Conn) net.Conn { reached.Store(host, true); return conn }
	p := w.start()
	p.can("get", "https://any.example.test")
	p.can("get", "https://any.example.test", "beside.other.test")
	if _, told := reached.Load("beside.other.test"); !told && w.Backend != sandbox.None {
		t.Error("no word of a site that was reached at another's address")
	}
	p.can("get", "http://"+publicAddress)
	w.blocked(p, "private.example.test:80 private_address "+privateAddress+":80", "get", "http://private.example.test")
	for _, address := range []string{privateAddress, ownAddress} {
		w.blocked(p, address+":80 not_granted "+address+":80", "get", "http://"+address)
	}
	w.blocked(p, "localhost:80 not_granted localhost:80", "get", "http://[::ffff:127.0.0.1]")
	p.cannot("get", "http://any.example.test:8080")
}

func testProxy(t *testing.T, w *world, n *internet) {
	via, direct := "via-"+w.Backend+".example.test", "direct.example.test"
	w.grant(n, via, via+":80", via+":5432", direct, "*.other.test")
	env := w.Env
	w.Env = append(env, "HTTPS_PROXY=http://me:pw@127.0.0.1:3128", "http_proxy=me:pw@127.0.0.1:3128", "NO_PROXY="+direct)
	p := w.start()
	p.can("get", "https://"+via)
	p.can("get", "http://"+via+"/a?b")
	p.can("get", "https://"+direct)
	p.can("chat", via+":5432", "")
	if !n.saw("proxy CONNECT "+via+":443") || !n.saw("proxy GET http://"+via+"/a?b") || n.saw("CONNECT "+direct) {
		t.Errorf("log: %q", n.log)
	}
	p.cannot("get", "http://"+via, "private.example.test")
	p.cannot("get", "http://"+via, via+":8080")
	p.cannot("get", "https://private.other.test")
	p.cannot("sh", "env | grep me:pw")

	w.Env = append(env, "HTTPS_PROXY=http://me:wrong@127.0.0.1:3128")
	w.start().cannot("get", "https://"+via)
	if !w.alerted(sandbox.AlertNetwork, "") || !strings.Contains(w.alerts[0].Message, "407") || strings.Contains(w.alerts[0].Message, "wrong") {
		t.Errorf("alerts: %v", w.alerts)
	}
}

func testBound(t *testing.T, w *world, n *internet) {
	w.grant(n, "localhost:5432")
	w.Limits.OpenFiles = 4096
	p := w.start()
	if got := p.can("hold", "127.0.0.1:5432"); got != "512" {
		t.Errorf("it held %s connections", got)
	}
	w.blocked(p, "localhost:5432 too_many_connections", "chat", "127.0.0.1:5432", "")
}

// Real clients, with no proxy variables.
func testClients(t *testing.T, w *world, n *internet) {
	w.grant(n, "api.example.test")
	for name, script := range map[string]string{
		"node":    `"$1" -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' "$2"`,
		"python3": `"$1" -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' "$2"`,
		"curl":    `"$1" -sS "$2"`,
	} {
		path, err := exec.LookPath(filepath.Join("/usr/bin", name))
		if err != nil {
			t.Logf("no %s", name)
			continue
		}
		p := w.start()
		if got := p.can("sh", script, path, "https://api.example.test/"); got != "site api.example.test" {
			t.Errorf("%s got %q", name, got)
		}
		p.cannot("sh", script, path, "https://www.example.test/")
	}
}

func TestPortsAreBounded(t *testing.T) {
	each(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
		for port := range uint16(249) { // 80 and 443 make 251
			w.Net = append(w.Net, profiles.HostGrant{Host: "db.example", Port: 5000 + port})
		}
		check(t, w.start().Close())
		w.Net = append(w.Net, profiles.HostGrant{Host: "db.example", Port: 6000})
		_ = w.refused(sandbox.CauseGrant)
	})
}

func TestPublish(t *testing.T) {
	if !isolated(t) {
		return
	}
	n := newInternet(t)
	for i, backend := range confining {
		w := newWorld(t, backend)
		port := uint16(7000 + i)
		address := fmt.Sprint("127.0.0.1:", port)
		answers := func() bool {
			response, err := http.Get("http://" + address)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusNotFound
		}
		w.Publish = []uint16{port}
		first, second := w.start(), w.start()
		if answers() || !w.alerted(sandbox.AlertNetwork, "") {
			t.Errorf("it answers before it listens, or the second copy is silent: %v", w.alerts)
		}
		first.can("serve", address)
		if !answers() {
			t.Error("no answer")
		}
		if conn, err := net.Dial("tcp", fmt.Sprint(ownAddress, ":", port)); err == nil {
			t.Errorf("it is published beyond loopback: %v", conn.Close())
		}
		second.can("serve", address)
		check(t, first.Close())
		eventually(t, "the second copy takes the port", answers)
		if check(t, second.Close()); len(w.blocks) > 0 {
			t.Errorf("blocks: %v", w.blocks)
		}
		w.grant(n, fmt.Sprint("localhost:", port))
		_ = w.refused(sandbox.CauseGrant)
	}
}

func TestChromium(t *testing.T) {
	if _, err := os.Stat("/usr/bin/chromium"); err != nil {
		t.Skip("Chromium is not installed")
	}
	if !isolated(t) {
		return
	}
	w := newWorld(t, sandbox.Native)
	w.grant(newInternet(t), "localhost:8080")
	w.Limits.OpenFiles = 4096
	// Its own sandbox needs user namespaces, which ours denies.
	page := w.start().can("sh", "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom http://localhost:8080/")
	if !strings.Contains(page, "site localhost:8080") {
		t.Errorf("page: %s", page)
	}
}
