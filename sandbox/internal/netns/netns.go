// Package netns furnishes a sandbox's network namespace, which has no interface
// but loopback. Every address is made local, so whatever the program connects to
// ends at a socket that the supervisor holds, or is refused in its sight.
package netns

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"stockade/sandbox/internal/handover"
)

// Self is the sandbox's own address, and those after it stand in for host
// names. They never leave the namespace. They are from a range that looks
// public, as servers that guard against request forgery refuse any other.
var Self = netip.AddrFrom4([4]byte{11, 0, 0, 1})

// Sockets are the supervisor's ends of a sandbox's network.
type Sockets struct {
	DNS       net.PacketConn
	Refusals  *os.File // a raw socket that reads each reset of a connection to a closed port
	Listeners []net.Listener
}

// MaxPorts is how many listeners one [Request] can bring, beside the other two [Sockets].
const MaxPorts = handover.MaxFiles - 2

// Request asks the stage for listeners on these ports.
func Request(outside *os.File, ports []uint16) error {
	return json.NewEncoder(outside).Encode(ports)
}

// Receive returns the sockets that the stage made.
func Receive(outside *os.File) (*Sockets, error) {
	files, err := handover.Receive(outside)
	if err != nil {
		return nil, err
	}
	s := &Sockets{Refusals: files[0]}
	s.DNS, err = net.FilePacketConn(files[1])
	for _, file := range files[2:] {
		if listener, listenErr := net.FileListener(file); listenErr == nil {
			s.Listeners = append(s.Listeners, listener)
		} else {
			err = listenErr
		}
	}
	for _, file := range files[1:] {
		_ = file.Close() // net has copies
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes them all.
func (s *Sockets) Close() {
	_ = s.Refusals.Close()
	if s.DNS != nil {
		_ = s.DNS.Close()
	}
	for _, listener := range s.Listeners {
		_ = listener.Close()
	}
}

// Furnish answers a [Request]. It runs in the new namespace, while that still
// has its capabilities; the supervisor hears of any failure.
func Furnish(inside *os.File) {
	var ports []uint16
	request := make([]byte, 4096)
	n, err := inside.Read(request)
	if err == nil {
		err = errors.Join(json.Unmarshal(request[:n], &ports), configureLoopback())
	}
	var fds []int
	open := func(fd int, openErr error) { fds, err = append(fds, fd), errors.Join(err, openErr) }
	open(refusalSocket())
	open(bound(unix.AF_INET, unix.SOCK_DGRAM, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 53}))
	for _, port := range ports {
		open(listener(int(port)))
	}
	_ = handover.Send(inside, fds, err) // it fails only if the supervisor has gone
}

func configureLoopback() error {
	lo := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}
	everything := func(bits int) error {
		return netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST,
			Dst: &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)},
		})
	}
	if err := netlink.LinkSetUp(lo); err != nil {
		return err
	}
	_ = everything(128) // IPv6 may be switched off
	// Without an address beyond 127.0.0.1, AI_ADDRCONFIG resolves nothing.
	return errors.Join(everything(32), netlink.AddrAdd(lo, &netlink.Addr{IPNet: netlink.NewIPNet(Self.AsSlice())}))
}

func bound(family, kind int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	return fd, unix.Bind(fd, address)
}

func listener(port int) (int, error) {
	fd, err := bound(unix.AF_INET6, unix.SOCK_STREAM, &unix.SockaddrInet6{Port: port}) // takes IPv4 too
	if errors.Is(err, unix.EAFNOSUPPORT) {
		fd, err = bound(unix.AF_INET, unix.SOCK_STREAM, &unix.SockaddrInet4{Port: port})
	}
	if err != nil {
		return fd, err
	}
	return fd, unix.Listen(fd, unix.SOMAXCONN)
}

func refusalSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
	if err != nil {
		return -1, err
	}
	// RFC 9293, 3.10.7.1: a closed port answers a SYN with RST, ACK and sequence number 0.
	const resetAck = 0x14
	filter := []unix.SockFilter{
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},       // X = the IP header's length
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: 13}, // the flags
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: resetAck, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: 4}, // the sequence number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0, Jf: 1},
		{Code: unix.BPF_RET, K: 128},
		{Code: unix.BPF_RET, K: 0},
	}
	return fd, unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
		&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}
