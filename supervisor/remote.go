package supervisor

import (
	"context"
	"net"
	"net/http"
	"time"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/spec"
)

// RemoteBackend stands for the backend in the sandbox report of a remote server, of which nothing runs here.
const RemoteBackend = spec.RemoteBackend

// RemoteCommand returns the [Options.Command] of a remote server. Each header is
// a name, a colon and a value. In those and in the URL, ${NAME} stands for a variable.
func RemoteCommand(url string, headers ...string) []string {
	return remote.Line{URL: url, Headers: headers}.Command()
}

// IsRemote reports whether a command is a [RemoteCommand].
func IsRemote(command []string) bool {
	_, isRemote := remote.LineOf(command)
	return isRemote
}

// MaskCommand returns a server's command without its secrets.
func MaskCommand(command []string) []string {
	if line, isRemote := remote.LineOf(command); isRemote {
		return line.Masked().Command()
	}
	return profiles.Mask(command)
}

// route returns the variables that choose the proxy and the certificate authorities. The floor's come last.
func (l *launch) route() spec.Variables {
	return spec.VariablesOf(l.Environ, l.spec.Granted.List(), l.spec.Floor.Sources().ProxyVariables())
}

// transport returns the way out to a remote server's issuer.
func (l *launch) transport() (*http.Transport, error) {
	t, err := remote.NewTransport(l.route())
	if err == nil {
		l.cutAtHalt(t)
	}
	return t, err
}

// connectTo makes the launch one of a remote server. All of its sessions share one transport.
func (l *launch) connectTo(e *remote.Endpoint) error {
	issuer, err := remote.NewTransport(l.route())
	if err != nil {
		return err
	}
	base := issuer.Clone()
	if isBridge(l.target) {
		l.holdToGrants(base, e)
	}
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return l.traffic.connected(e.Grant.String(), conn), nil // the address may be a proxy's
	}
	l.cutAtHalt(base) // last, as traffic counts on the socket itself
	l.cutAtHalt(issuer)
	login := l.withLogin(e, base, issuer)
	l.hangUp = func() {
		login.Close()
		base.CloseIdleConnections()
	}
	l.remote = &remote.Options{Endpoint: e, Transport: login, Tokens: login.Tokens, Name: l.name, Warn: func(text string) {
		l.journal.tell(audit.Record{Event: string(interpose.Dropped), Reason: "invalid_header_mark", Method: "tools/list", Message: text})
	}}
	return nil
}

// A remoteServer is a server that runs elsewhere. It has no sandbox to ask, and its end is never a crash.
type remoteServer struct {
	*remote.Conn
	read chan struct{}
}

func (l *launch) dial(health func(*remote.Failure)) server {
	opts := *l.remote
	opts.Health = health
	return remoteServer{remote.Dial(opts), make(chan struct{})}
}

// Ended implements [interpose.Server].
func (s remoteServer) Ended() interpose.Refusal {
	defer close(s.read)
	return s.Conn.Ended()
}

func (remoteServer) report() *sandbox.Report {
	return &sandbox.Report{Backend: RemoteBackend, Layers: []sandbox.Layer{}}
}

func (remoteServer) flawedGrants() []sandbox.PathNote    { return nil }
func (remoteServer) blockedSince(time.Time) []string     { return nil }
func (remoteServer) explain(interpose.Finished) []string { return nil }
func (remoteServer) hostLeft()                           {}
func (s remoteServer) terminate()                        { _ = s.Close() }
func (s remoteServer) kill()                             { _ = s.Close() }
func (s remoteServer) drained() <-chan struct{}          { return s.read }

func (s remoteServer) end() ending {
	_ = s.Close()
	s.Wait()
	if s.Conn.Ended().Reason == interpose.ReasonExpired {
		return ending{how: "dropped its session", lost: true}
	}
	return ending{how: "ended its session"}
}
