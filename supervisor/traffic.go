package supervisor

import (
	"crypto/tls"
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"stockade/supervisor/internal/audit"
)

// maxHosts bounds the hosts that one start remembers having logged.
const maxHosts = 10_000

// traffic is the record of where a server has connected since its start, and how
// much went each way. It takes the kernel's counts, since a relay that counted
// for itself could not splice.
type traffic struct {
	journal *journal

	mu     sync.Mutex
	logged map[string]bool
	open   map[*net.TCPConn]audit.Bytes // what of each is in total already
	total  audit.Bytes
}

func newTraffic(j *journal) *traffic {
	return &traffic{journal: j, logged: map[string]bool{}, open: map[*net.TCPConn]audit.Bytes{}}
}

// connected implements [sandbox.Plan.Connected].
func (t *traffic) connected(host string, conn net.Conn) net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.logged[host] && t.journal.note(audit.Record{Event: audit.Connected, Subject: host}) && len(t.logged) < maxHosts {
		t.logged[host] = true
	}
	switch c := conn.(type) {
	case *net.TCPConn:
		t.open[c] = audit.Bytes{}
		return countedTCP{c, t}
	case *tls.Conn: // to a proxy
		if socket, ok := c.NetConn().(*net.TCPConn); ok {
			t.open[socket] = audit.Bytes{}
			return countedTLS{c, socket, t}
		}
	}
	return conn
}

type countedTCP struct {
	*net.TCPConn
	traffic *traffic
}

func (c countedTCP) Close() error {
	c.traffic.closing(c.TCPConn)
	return c.TCPConn.Close()
}

type countedTLS struct {
	*tls.Conn
	socket  *net.TCPConn
	traffic *traffic
}

func (c countedTLS) Close() error {
	c.traffic.closing(c.socket)
	return c.Conn.Close()
}

func (t *traffic) closing(socket *net.TCPConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count(socket)
	delete(t.open, socket)
}

func (t *traffic) count(socket *net.TCPConn) {
	before, open := t.open[socket]
	raw, err := socket.SyscallConn()
	if !open || err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // it is open
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			return
		}
		// What waits to be sent still goes out after a close.
		now := audit.Bytes{Sent: info.Bytes_sent - info.Bytes_retrans + uint64(info.Notsent_bytes), Received: info.Bytes_received}
		t.total.Sent += max(now.Sent, before.Sent) - before.Sent
		t.total.Received += now.Received - before.Received
		t.open[socket] = now
	})
}

// take returns the bytes of the start that has ended, and begins the next one's record.
func (t *traffic) take() *audit.Bytes {
	t.mu.Lock()
	defer t.mu.Unlock()
	for socket := range t.open {
		t.count(socket)
	}
	total := t.total
	t.total, t.logged = audit.Bytes{}, map[string]bool{}
	return &total
}
