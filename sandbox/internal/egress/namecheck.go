package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// A nameCheck holds a connection to the name that it was granted for. Many
// sites share an address, and the client picks one by TLS's SNI or HTTP's Host.
type nameCheck struct {
	to       destination
	upstream *upstream
	permits  func(name string) bool

	upgradeAsked, upgraded atomic.Bool
}

// forward copies from the program to the server.
func (c *nameCheck) forward(server io.Writer, program io.Reader) error {
	limited := &io.LimitedReader{R: program, N: maxHeaderBytes}
	in := bufio.NewReader(limited)
	if _, err := in.Peek(1); err != nil {
		return endOfInput(err)
	}
	if c.to.web() {
		_, _ = in.Peek(4) // enough to tell, however it was split
	}
	first, _ := in.Peek(in.Buffered())
	var err error
	switch {
	case c.upstream.plainProxy != nil:
		err = c.forwardRequests(server, in, limited)
	case isTLS(first):
		err = c.forwardHello(server, in)
	case bytes.HasPrefix(first, []byte("SSH-")): // code hosts offer it on 443
		err = c.forwardGreeting(server, in)
	case c.to.web(), isHTTP(first):
		err = c.forwardRequests(server, in, limited)
	}
	if err != nil {
		return endOfInput(err)
	}
	limited.N = math.MaxInt64
	return copyAll(server, in)
}

func endOfInput(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func isTLS(first []byte) bool {
	const handshake = 22
	return len(first) >= 3 && first[0] == handshake && first[1] == 3 && first[2] >= 1 && first[2] <= 4
}

func isHTTP(first []byte) bool {
	line, _, _ := bytes.Cut(first, []byte("\n"))
	words := bytes.Fields(line)
	return len(words) == 3 && bytes.HasPrefix(words[2], []byte("HTTP/1."))
}

// check decides on the name that the program gave.
func (c *nameCheck) check(claimed string) error {
	name, valid := hostName(claimed)
	switch {
	case claimed == c.to.host, valid && c.permits(name):
		return nil
	case valid:
		return &Block{Host: name, Port: c.to.port, Reason: NameMismatch}
	}
	return c.mismatch()
}

func (c *nameCheck) mismatch() error {
	return &Block{Host: c.to.host, Port: c.to.port, Reason: NameMismatch}
}

// forwardGreeting passes SSH's first line, unless a web server would take "SSH-" for a method.
func (c *nameCheck) forwardGreeting(server io.Writer, in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	if err != nil || bytes.Contains(bytes.ToUpper(line), []byte("HTTP/")) {
		return c.mismatch()
	}
	_, err = server.Write(line)
	return err
}

func (c *nameCheck) forwardHello(server io.Writer, in io.Reader) error {
	var hello bytes.Buffer
	name, ok := serverName(io.TeeReader(in, &hello))
	if !ok {
		return c.mismatch()
	}
	// Database clients often send no name; web clients always do, unless they dial an address.
	if name != "" || c.to.web() && !c.to.address.IsValid() {
		if err := c.check(name); err != nil {
			return err
		}
	}
	_, err := hello.WriteTo(server)
	return err
}

// serverName has crypto/tls parse a ClientHello, and goes no further.
func serverName(hello io.Reader) (name string, ok bool) {
	_ = tls.Server(readOnly{hello: hello}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			name, ok = info.ServerName, true
			return nil, io.EOF
		},
	}).Handshake() // always fails
	return name, ok
}

type readOnly struct {
	net.Conn
	hello io.Reader
}

func (r readOnly) Read(p []byte) (int, error) { return r.hello.Read(p) }
func (readOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// forwardRequests checks every request, and writes each anew, so that the
// server cannot find another in it. It returns nil once the protocol has changed.
func (c *nameCheck) forwardRequests(server io.Writer, in *bufio.Reader, limited *io.LimitedReader) error {
	for {
		limited.N = maxHeaderBytes
		if _, err := in.Peek(1); err != nil || c.upgraded.Load() {
			return err
		}
		request, err := http.ReadRequest(in)
		if _, broken := errors.AsType[*net.OpError](err); broken {
			return err
		} else if err != nil || strings.EqualFold(request.Method, http.MethodConnect) || request.URL.Opaque != "" {
			return c.mismatch()
		}
		if err := c.check((&url.URL{Host: request.Host}).Hostname()); err != nil {
			return err
		}
		limited.N = math.MaxInt64
		if err := c.write(server, request); err != nil {
			return err
		}
	}
}

func (c *nameCheck) write(server io.Writer, request *http.Request) error {
	if _, set := request.Header["User-Agent"]; !set {
		request.Header.Set("User-Agent", "") // or net/http adds its own
	}
	if strings.Contains(strings.ToLower(strings.Join(request.Header["Upgrade"], ",")), "h2") {
		request.Header.Del("Upgrade") // HTTP/2 names hosts out of our sight; declined, a client carries on
	}
	proxy := c.upstream.plainProxy
	if proxy == nil {
		c.upgradeAsked.Store(request.Header.Get("Upgrade") != "")
		return request.Write(server)
	}
	if port := (&url.URL{Host: request.Host}).Port(); port != "" && port != "80" || strings.EqualFold(request.Method, http.MethodTrace) {
		return c.mismatch() // the proxy would obey the port, and TRACE echoes its password
	}
	request.URL.Scheme, request.URL.Host = "http", request.Host
	authorize(request, proxy)
	return request.WriteProxy(server)
}

// back copies from the server to the program, and sees it accept an upgrade, as to WebSocket.
func (c *nameCheck) back(program io.Writer, server io.Reader) error {
	return copyAll(writerFunc(func(p []byte) (int, error) {
		if c.upgradeAsked.Load() && bytes.HasPrefix(p, []byte("HTTP/1.1 101")) {
			c.upgraded.Store(true)
		}
		return program.Write(p)
	}), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
