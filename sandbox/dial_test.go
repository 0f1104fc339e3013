package sandbox_test

import (
	"errors"
	"net"
	"testing"

	"stockade/profiles"
	"stockade/sandbox"
)

func TestDialGoesOnlyWhereASandboxCould(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	for grant, want := range map[string]error{"localhost": nil, "127.0.0.1": nil, "example.com": sandbox.ErrNotGranted, profiles.Public: sandbox.ErrNotGranted} {
		conn, err := sandbox.Dial(t.Context(), []profiles.HostGrant{{Host: grant, Port: port}}, nil, profiles.HostGrant{Host: "localhost", Port: port})
		if !errors.Is(err, want) {
			t.Errorf("with %s: %v", grant, err)
		} else if err == nil {
			conn.Close()
		}
	}
}
