package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"

	"stockade/internal/netaddr"
)

// Nothing here is dialled.
func TestAddressClasses(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "93.184.216.34 ::ffff:93.184.216.34 64:ff9b::93.184.216.34 2606:2800:220:1::1 172.32.0.1 100.128.0.1",
		false: `0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8
			198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%lo fec0::1 fd00::1 ff02::1 ::127.0.0.1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			if netaddr.IsPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("IsPublic(%s) = %v", text, !want)
			}
		}
	}
}

func TestHostName(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.test.": "api.example.test", "_srv.a-b": "_srv.a-b", "1.example": "1.example",
		"2130706433": "", "0x7f.0x1": "", "0177.1": "", ".": "", "a..b": "", "a b": "", "a\x1b[0m": "", "\u212a.test": "",
	} {
		if got, ok := hostName(text); ok != (want != "") || ok && got != want {
			t.Errorf("hostName(%q) = %q, %v", text, got, ok)
		}
	}
}

func TestNamesAreBounded(t *testing.T) {
	var n names
	for i := range 2 * maxNames {
		name := fmt.Sprint("host", i)
		if got, _ := n.of(netip.AddrFrom4(n.address(name))); got != name {
			t.Fatalf("%s came back as %s", name, got)
		}
	}
	if len(n.slots) != maxNames || len(n.list) != maxNames {
		t.Errorf("it keeps %d and %d names", len(n.slots), len(n.list))
	}
}

func FuzzAnswer(f *testing.F) {
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
		query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName("a.Test."), Type: kind}}}).Pack()
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		var n names
		reply, err := newReply(query)
		if err != nil {
			return
		}
		n.answer(reply)
		if packed, err := reply.Pack(); err == nil && new(dnsmessage.Message).Unpack(packed) != nil {
			t.Errorf("the reply %x does not parse", packed)
		}
		for _, name := range n.list {
			if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
				t.Errorf("it kept the name %q", name)
			}
		}
	})
}

func clientHello(name string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() //nolint:errcheck // it is never answered
	hello := make([]byte, 16<<10)
	n, _ := server.Read(hello)
	return hello[:n]
}

// inRecords splits a handshake record into records of one byte each.
func inRecords(record []byte) (split []byte) {
	for _, b := range record[5:] {
		split = append(split, record[0], record[1], record[2], 0, 1, b)
	}
	return split
}

func forward(in io.Reader) ([]byte, error) {
	check := &nameCheck{
		to: destination{host: "good.test", port: 443}, upstream: &upstream{},
		permits: func(name string) bool { return name == "good.test" },
	}
	var out bytes.Buffer
	err := check.forward(&out, in)
	return out.Bytes(), err
}

func TestASplitHelloIsCheckedToo(t *testing.T) {
	for name, passes := range map[string]bool{"good.test": true, "evil.test": false, "": false} {
		hello := inRecords(clientHello(name))
		out, err := forward(iotest.OneByteReader(bytes.NewReader(hello)))
		if passes != (err == nil) || passes != bytes.Equal(out, hello) || !passes && len(out) > 0 {
			t.Errorf("%q: %d bytes passed, %v", name, len(out), err)
		}
	}
}

func TestNoDisguiseSkipsTheHostCheck(t *testing.T) {
	for text, passes := range map[string]bool{
		"SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n\x00\x00\x05":                              true,
		"SSH-2.0-x / HTTP/1.1\r\nHost: evil.test\r\n\r\n":                             false,
		"SSH- /" + strings.Repeat("a", 5000) + " HTTP/1.1\r\nHost: evil.test\r\n\r\n": false,
	} {
		if out, err := forward(iotest.OneByteReader(strings.NewReader(text))); passes != (err == nil) || passes != (string(out) == text) {
			t.Errorf("%.30q: %d bytes passed, %v", text, len(out), err)
		}
	}
	// In HTTP/2 every request would name a host that we cannot see.
	out, err := forward(strings.NewReader("GET / HTTP/1.1\r\nHost: good.test\r\nConnection: Upgrade\r\nUpgrade: H2C\r\n\r\n"))
	if err != nil || len(out) == 0 || bytes.Contains(out, []byte("H2C")) {
		t.Errorf("%q passed, %v", out, err)
	}
}

func TestAHostNamedPublicIsNotOfferedAsAGrant(t *testing.T) {
	if block := (destination{host: "public", port: 443}).notGranted(); block.Grant.Host != "" {
		t.Errorf("it proposes %s", block.Grant)
	}
}

// namesIn returns the hosts that a server would find itself asked for.
func namesIn(stream []byte) (named []string) {
	if name, ok := serverName(bytes.NewReader(stream)); ok {
		return []string{name}
	}
	for in := bufio.NewReader(bytes.NewReader(stream)); ; {
		request, err := http.ReadRequest(in)
		if err != nil {
			return named
		}
		named = append(named, (&url.URL{Host: request.Host}).Hostname())
		_, _ = io.Copy(io.Discard, request.Body) // a body that is cut short is the last
	}
}

func FuzzForward(f *testing.F) {
	f.Add(clientHello("good.test"))
	f.Add(clientHello("evil.test"))
	f.Add(inRecords(clientHello("good.test")))
	f.Add([]byte("GET http://good.test:443/a?b HTTP/1.1\r\nHost: evil.test\r\nContent-Length: 1\r\n\r\nxGET * HTTP/1.0\r\nHost: GOOD.test.\r\n\r\n"))
	f.Add([]byte("POST / HTTP/1.1\r\nHost: good.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\nGET / HTTP/1.1\r\nHost: evil.test\r\n\r\n"))
	f.Add([]byte("\r\nget / HTTP/1.1\nhost: evil.test\n\n"))
	f.Fuzz(func(t *testing.T, in []byte) {
		out, _ := forward(bytes.NewReader(in))
		if len(out) == 0 || bytes.HasPrefix(in, []byte("SSH-")) {
			return
		}
		named := namesIn(out)
		if len(named) == 0 || slices.ContainsFunc(named, func(name string) bool { return strings.ToLower(strings.TrimSuffix(name, ".")) != "good.test" }) {
			t.Errorf("%q passed, for %q", out, named)
		}
	})
}
