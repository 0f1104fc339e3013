package streamable

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/mcpheader"
)

const patience = time.Minute

// A bench is the transport in front of a stand-in for the filter.
type bench struct {
	t       *testing.T
	address string
	live    atomic.Int64 // connections to the stand-in
	hanging chan string  // the ids of requests that it will never answer
	stop    func()
}

func newBench(t *testing.T, adjust func(*Options)) *bench {
	t.Parallel()
	settings, err := profiles.Merge()
	must(t, err)
	listener, err := Listen("localhost:0")
	must(t, err)
	b := &bench{t: t, address: listener.Addr().String(), hanging: make(chan string, 100)}
	opts := Options{Settings: settings, Limits: DefaultLimits(), Connect: b.connect, Log: func(string, interpose.Event) {}}
	adjust(&opts)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- Serve(ctx, listener, opts) }()
	b.stop = sync.OnceFunc(func() { cancel(); must(t, <-served) })
	t.Cleanup(b.stop)
	return b
}

type countedConn struct {
	net.Conn
	live *atomic.Int64
}

func (c countedConn) Close() error {
	c.live.Add(-1)
	return c.Conn.Close()
}

func (b *bench) connect(Caller) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	b.live.Add(1)
	go func() {
		for lines := bufio.NewScanner(far); lines.Scan(); {
			m := interpose.ParseFiltered([]byte(lines.Text()))[0]
			switch m.Method() {
			case "notifications/initialized":
				fmt.Fprintln(far, `{"jsonrpc":"2.0","id":0,"method":"roots/list"}`)
			case "resources/list":
				b.hanging <- string(m.ID())
			case "prompts/list":
				for range 64 {
					fmt.Fprintf(far, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"message":"%s"}}`+"\n", m.ID(), strings.Repeat("x", 1<<20))
				}
			case "initialize", "ping", "tools/list":
				fmt.Fprintf(far, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-03-26","asked":%s}}`+"\n", m.ID(), append(m.Get("n"), "0"...))
			}
		}
	}()
	return countedConn{near, &b.live}, nil
}

func modernBody(method string, n int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"n":%d,"_meta":{"progressToken":1,%q:%q,%q:{}}}}`, method, n, interpose.MetaVersion, interpose.ModernRevision, interpose.MetaCapabilities)
}

func legacyBody(method string) string { return `{"jsonrpc":"2.0","id":1,"method":"` + method + `"}` }

func (b *bench) dial() net.Conn {
	conn, err := net.Dial("tcp", b.address)
	must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	must(b.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// send writes a request on a connection of its own, and reads nothing.
func (b *bench) send(method, session, body string) net.Conn {
	conn := b.dial()
	request, err := http.NewRequest(method, "http://"+b.address+Path, strings.NewReader(body))
	must(b.t, err)
	request.Header = http.Header{"Content-Type": {typeJSON}, "Accept": {"*/*"}}
	if messages, _, _ := interpose.ParseHost([]byte(body)); session == "" {
		request.Header.Set("Mcp-Method", messages[0].Method())
		request.Header.Set(mcpheader.Version, interpose.ModernRevision)
	}
	request.Header.Set(mcpheader.Session, session)
	must(b.t, request.Write(conn))
	return conn
}

// An answer is a response whose body is closed with its connection.
type answer struct {
	status  int
	session string
	body    *bufio.Reader
}

func (b *bench) receive(conn net.Conn, status int) answer {
	b.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // with conn
	must(b.t, err)
	if status != 0 && response.StatusCode != status {
		b.t.Fatalf("status %d, want %d", response.StatusCode, status)
	}
	return answer{response.StatusCode, response.Header.Get(mcpheader.Session), bufio.NewReader(response.Body)}
}

func (b *bench) post(session, body string, status int) answer {
	b.t.Helper()
	return b.receive(b.send(http.MethodPost, session, body), status)
}

func (b *bench) newSession() string { return b.post("", legacyBody("initialize"), 200).session }

func (b *bench) eventually(what string, condition func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (b *bench) wantHungUp(conn net.Conn) {
	b.t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		b.t.Error("the connection was kept")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestClientsWithOneIDGetTheirOwnAnswers(t *testing.T) {
	b := newBench(t, func(*Options) {})
	var conns []net.Conn
	for n := 1; n <= 100; n++ {
		conns = append(conns, b.send(http.MethodPost, "", modernBody("tools/list", n)))
	}
	for i, conn := range conns {
		line, _ := b.receive(conn, 200).body.ReadString('\n')
		if !strings.Contains(line, `"id":1,`) || !strings.Contains(line, fmt.Sprintf(`"asked":%d0}`, i+1)) {
			t.Fatalf("request %d got %s", i+1, line)
		}
	}
	if live := b.live.Load(); live != 1 {
		t.Errorf("one principal has %d modern links", live)
	}
}

func TestSizesAreBounded(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Body, o.Limits.Headers = 1000, 1000 })
	b.post("", modernBody("tools/list", 1)+strings.Repeat(" ", 500), 200)
	b.post("", modernBody("tools/list", 1)+strings.Repeat(" ", 1000), 413)
	b.post(strings.Repeat("x", 10_000), legacyBody("ping"), 431)

	chunked := b.dial()
	fmt.Fprintf(chunked, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAccept: */*\r\nTransfer-Encoding: chunked\r\n\r\n800\r\n%2048s\r\n", "")
	b.receive(chunked, 413)
}

func TestOpenRequestsAreBounded(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Requests = 1 })
	open := b.send(http.MethodPost, "", modernBody("resources/list", 1))
	<-b.hanging
	b.post("", modernBody("tools/list", 1), 429)
	open.Close()
	b.eventually("a free slot", func() bool { return b.post("", modernBody("tools/list", 1), 0).status == 200 })
}

func TestConnectionsAreBounded(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Connections = 1 })
	first := b.send(http.MethodPost, "", modernBody("resources/list", 1))
	<-b.hanging
	second := b.send(http.MethodPost, "", modernBody("resources/list", 2))
	select {
	case <-b.hanging:
		t.Fatal("a second connection was served")
	case <-time.After(200 * time.Millisecond):
	}
	first.Close()
	<-b.hanging
	second.Close()
}

func TestSlowClientsAreCutOff(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Slow = 2 * time.Second })
	session := b.newSession()
	quiet := b.receive(b.send(http.MethodGet, session, ""), 200)

	slowHead, slowBody := b.dial(), b.dial()
	fmt.Fprint(slowHead, "POST /mcp HTTP/1.1\r\n")
	fmt.Fprint(slowBody, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAccept: */*\r\nContent-Length: 10\r\n\r\n{")
	// It starts a flood and stops reading, on the link that the next request needs.
	slowReader := b.send(http.MethodPost, "", modernBody("prompts/list", 1))
	b.receive(slowReader, 200)
	b.post("", modernBody("tools/list", 1), 200)
	for _, conn := range []net.Conn{slowHead, slowBody, slowReader} {
		b.wantHungUp(conn)
	}

	// Waiting for the server is not being slow.
	b.post(session, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, 202)
	wantEvent(t, quiet, "roots/list")
}

func wantEvent(t *testing.T, stream answer, text string) {
	t.Helper()
	for line := ""; !strings.Contains(line, text); {
		var err error
		line, err = stream.body.ReadString('\n')
		must(t, err)
	}
}

func TestAQuestionWaitsForAStream(t *testing.T) {
	b := newBench(t, func(*Options) {})
	session := b.newSession()
	b.post(session, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, 202)
	wantEvent(t, b.post(session, legacyBody("ping"), 200), "roots/list")
}

func TestCancellingEndsASessionsStream(t *testing.T) {
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1.0}}`
	b := newBench(t, func(*Options) {})
	session := b.newSession()
	wantEmpty := func(open net.Conn) {
		t.Helper()
		if rest, err := io.ReadAll(b.receive(open, 200).body); err != nil || len(rest) != 0 {
			t.Errorf("got %q, %v", rest, err)
		}
	}
	open := b.send(http.MethodPost, session, legacyBody("resources/list"))
	<-b.hanging
	b.post(session, cancel, 202)
	wantEmpty(open)

	wantEmpty(b.send(http.MethodPost, session, "["+legacyBody("resources/list")+","+cancel+"]"))
	<-b.hanging
}

func TestSessionsAreBounded(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Sessions = 2 })
	busy := b.newSession()
	b.receive(b.send(http.MethodGet, busy, ""), 200)
	idle := b.newSession()
	var third answer
	b.eventually("room", func() bool { third = b.post("", legacyBody("initialize"), 0); return third.status == 200 })
	b.post(idle, legacyBody("ping"), 404)
	b.post(busy, legacyBody("ping"), 200)
	b.receive(b.send(http.MethodGet, third.session, ""), 200)
	b.post("", legacyBody("initialize"), 429)
	b.eventually("the idle session's server to end", func() bool { return b.live.Load() == 2 })
}

func TestIdleSessionsEnd(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Idle = 2 * time.Second })
	watched := b.newSession()
	b.receive(b.send(http.MethodGet, watched, ""), 200)
	idle := b.newSession()
	b.eventually("the idle session's server to end", func() bool { return b.live.Load() == 1 })
	b.post(idle, legacyBody("ping"), 404)
	b.post(watched, legacyBody("ping"), 200)
}

func TestShutdownDoesNotWaitForever(t *testing.T) {
	b := newBench(t, func(o *Options) { o.Limits.Drain = 100 * time.Millisecond })
	b.newSession()
	open := b.send(http.MethodPost, "", modernBody("resources/list", 1))
	<-b.hanging
	b.stop()
	b.wantHungUp(open)
	if live := b.live.Load(); live != 0 {
		t.Errorf("%d servers outlived Serve", live)
	}
}

func TestAFailedStartIsTriedAgain(t *testing.T) {
	b := newBench(t, func(o *Options) {
		var tries atomic.Int64
		connect := o.Connect
		o.Connect = func(principal Caller) (io.ReadWriteCloser, error) {
			if tries.Add(1) == 1 {
				return nil, errors.New("no such program")
			}
			return connect(principal)
		}
	})
	wantEvent(t, b.post("", modernBody("tools/list", 1), 503), "no such program")
	b.post("", modernBody("tools/list", 1), 200)
}
