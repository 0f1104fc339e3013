package supervisor

import (
	"context"
	"net"
	"net/http"
)

// endAtHalt has a server killed, without its stop sequence, if the launch is halted.
func (l *launch) endAtHalt(srv server) (stop func() bool) {
	return context.AfterFunc(l.ruleState.halted, func() {
		_ = srv.Close()
		srv.terminate()
		srv.kill()
	})
}

// cutAtHalt has all connections of a transport closed if the launch is halted.
func (l *launch) cutAtHalt(t *http.Transport) {
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := l.ruleState.halted.Err(); err != nil {
			return nil, err
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return haltingConn{conn, l.ruleState.halted, context.AfterFunc(l.ruleState.halted, func() { _ = conn.Close() })}, nil
	}
}

type haltingConn struct {
	net.Conn
	halted context.Context
	forget func() bool
}

// Write does not wait to be closed, or the end of the session would still be sent.
func (c haltingConn) Write(b []byte) (int, error) {
	if err := c.halted.Err(); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

func (c haltingConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
