package sandbox

import (
	"fmt"
	"net"
	"slices"
	"sync"

	"stockade/profiles"
	"stockade/sandbox/internal/egress"
	"stockade/sandbox/internal/intercept"
	"stockade/sandbox/internal/netns"
	"stockade/sandbox/internal/pid1"
)

// Blocked is a connection that the sandbox refused.
type Blocked struct {
	// Host is an address, or a name of at most 253 letters, digits, dots,
	// hyphens and underscores. The server chose it.
	Host   string
	Port   uint16
	Reason string             // one of the Blocked constants
	Grant  profiles.HostGrant // what would let it through; zero if nothing should

	// Request is a method and a path, of at most about 300 printable ASCII characters
	// that the server chose. Rule is the --allow-request that would let it through, if one would.
	Request, Rule string
	Secrets       string // the names of the host's, with spaces between
}

// The reasons of [Blocked].
const (
	BlockedNotGranted = egress.NotGranted
	BlockedPrivate    = egress.PrivateAddress // the name is granted, but its address is not public
	BlockedMismatch   = egress.NameMismatch   // SNI or Host named another host than the one dialled
	BlockedTooMany    = egress.TooMany

	// These are of a host with a secret or a rule.
	BlockedRequest     = intercept.NotAllowed
	BlockedCredential  = intercept.ForeignCredential // something else stood in a secret's place
	BlockedPlainHTTP   = intercept.PlainHTTP
	BlockedForm        = intercept.FormUnreadable
	BlockedCertificate = intercept.CertificateRefused // by the program, which may pin the host's own
	BlockedUnused      = intercept.SecretUnused       // the host wants a credential, and the place was empty
)

// Settle returns once [Plan.Blocked] has been told of every connection that the
// program has seen refused. It costs one system call.
func (p *Process) Settle() {
	if p.gateway != nil {
		p.gateway.Settle()
	}
}

const firstUnprivileged = 1024 // port, in a new network namespace

func networkConfig(plan *Plan, p *Process) (*egress.Config, error) {
	var dialling sync.Mutex
	config := &egress.Config{
		Grants: plan.Net, PrivateNames: plan.NetPrivate, Publish: plan.Publish, Connected: plan.Connected, Intercept: p.proxy,
		Proxy: proxyConfig(plan.Env),
		DialInside: func(port uint16) (net.Conn, error) {
			dialling.Lock()
			defer dialling.Unlock()
			file, err := pid1.DialInside(p.handover, plan.portInside(port))
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return net.FileConn(file)
		},
		Blocked: func(block egress.Block) {
			if plan.Blocked != nil {
				plan.Blocked(Blocked(block))
			}
		},
		Trouble: func(message string) {
			if plan.Alert != nil {
				plan.Alert(Alert{Kind: AlertNetwork, Message: message})
			}
		},
	}
	ports := config.Ports()
	if len(ports) > netns.MaxPorts {
		return nil, &Error{CauseGrant, fmt.Errorf("the network grants open over %d ports", netns.MaxPorts), "grant fewer"}
	}
	for _, port := range plan.Publish {
		if port = plan.portInside(port); plan.Image != nil && port < firstUnprivileged {
			return nil, &Error{CauseGrant, fmt.Errorf("the image's program has no capability, and so cannot listen on port %d", port),
				fmt.Sprintf("have it listen on a port from %d up, and name that after the colon of -p", firstUnprivileged)}
		} else if slices.Contains(ports, port) {
			return nil, &Error{CauseGrant, fmt.Errorf("port %d cannot be both published and the port of a network grant", port),
				"publish another port"}
		}
	}
	return config, nil
}

func serveNetwork(config *egress.Config, p *Process) error {
	sockets, err := netns.Receive(p.handover)
	if err != nil {
		return diagnose(fmt.Errorf("setting up the sandbox's network: %w", err), readSysctl)
	}
	p.gateway = egress.Serve(sockets, *config)
	p.cleanups = append(p.cleanups, func() error {
		p.gateway.Close()
		return nil
	})
	return nil
}
