package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/target"
)

// bridgePackage relays stdio to a remote server, which stockade can do in its
// place. The line keeps its identity, and gains nothing that its sandbox would refuse.
const bridgePackage = "npm:mcp-remote"

// bridge returns what the launch's line asks of mcp-remote, if stockade could do all of that.
func (l *launch) bridge() (b remote.Bridge, e *remote.Endpoint, can bool) {
	t, s := l.target, l.spec.Settings
	if !isBridge(t) || l.Trace || s.Backend == profiles.BackendNone || len(s.Secrets)+len(s.AllowRequest) > 0 {
		return b, nil, false
	}
	b, understood := remote.ParseBridge(t.Program.Args)
	e, err := b.Endpoint(func(name string) (string, bool) {
		value, granted := l.spec.Granted[name]
		return value, granted
	})
	return b, e, understood && err == nil
}

func isBridge(t *target.Target) bool { return t.Fetchable() && t.Program.Identity == bridgePackage }

// obtainOrStandIn completes the program, unless it is a bridge and its server is ready to be used without it.
func (l *launch) obtainOrStandIn(ctx context.Context, ready func(context.Context, remote.Bridge, *remote.Endpoint) bool) error {
	if _, _, can := l.bridge(); !can {
		return l.obtain(ctx)
	}
	// Rules and manifests go by the package's version and files, and so can its settings.
	judged := l.spec.Floor.Present || l.store.signatures().all.Knows(bridgePackage)
	if judged {
		if err := l.obtain(ctx); err != nil {
			return err
		}
		if l.target.Examine(); l.loadTrust() != nil || l.resolve() != nil || l.spec.Refusal() != nil {
			return nil //nolint:nilerr // admit meets the same, and reports it
		}
	}
	if b, endpoint, can := l.bridge(); can && l.grantsReach(endpoint) && ready(ctx, b, endpoint) {
		l.target.Remote = &b.Line
	} else if !judged {
		return l.obtain(ctx)
	}
	return nil
}

// grantsReach goes by the name. The address behind it is checked at each connection.
func (l *launch) grantsReach(e *remote.Endpoint) bool {
	return slices.ContainsFunc(l.spec.Settings.Net, func(g profiles.HostGrant) bool { return g.Covers(e.Grant) })
}

func (l *launch) needsNoLogin(ctx context.Context, b remote.Bridge, endpoint *remote.Endpoint) bool {
	if login, _ := l.store.loginOf(l.name).Summary(); login.Endpoint == endpoint.String() { // one that cannot be read is none
		return true
	} else if b.LogsIn || l.bridgeKeepsTokens() {
		return false
	}
	// A start that went well spares the next its question, and so keeps a lazy one silent.
	last, _ := l.store.launches.Last(l.name)
	if last.Sandbox != nil && last.Sandbox.Backend == RemoteBackend && last.Problem == "" && slices.Equal(last.Command, MaskCommand(l.Command)) {
		return true
	}
	if l.connectTo(endpoint) != nil {
		return false
	}
	defer func() {
		l.hangUp()
		l.remote, l.hangUp = nil, func() {}
	}()
	return remote.Admits(ctx, *l.remote)
}

// bridgeKeepsTokens reports whether mcp-remote has a login of its own, or has been set up for one.
func (l *launch) bridgeKeepsTokens() bool {
	tokens, _ := fs.Glob(os.DirFS(l.store.account.PrivateHome(l.name)), ".mcp-auth/*/*_tokens.json") // only a bad pattern fails
	s := l.spec.Settings
	return len(tokens)+len(s.Publish)+len(s.Read)+len(s.Write) > 0 || l.spec.Granted["MCP_REMOTE_CONFIG_DIR"] != ""
}

// holdToGrants has a transport reach a bridge's endpoint as its sandbox would, and nothing else.
func (l *launch) holdToGrants(t *http.Transport, e *remote.Endpoint) {
	t.Proxy = nil
	t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := sandbox.Dial(ctx, l.spec.Settings.Net, l.route().List(), e.Grant)
		if errors.Is(err, sandbox.ErrNotGranted) {
			return nil, remote.Unreachable("its network grants do not cover its address. Ask the user to run `stockade status " + l.name + "` in a terminal")
		} else if err != nil {
			return nil, &net.OpError{Op: "dial", Err: err}
		}
		return conn, nil
	}
}
