package sandbox

import (
	"net"

	"stockade/profiles"
)

// The backends that a [Plan] can name.
const (
	Native = "native" // namespaces, seccomp, Landlock and cgroups
	GVisor = "gvisor" // the same plan under an installed runsc
	None   = "none"   // no confinement, but the process tree still ends with the caller
)

// A Plan says what to run and what it may touch. Paths are absolute, and are
// shown inside where they are outside. Under [None] only Path, Args, Env and
// Dir count.
type Plan struct {
	Backend string // empty means Native

	Path string   // the executable
	Args []string // its argv, from argv[0]
	Env  []string // its whole environment, HOME and PATH included
	Dir  string   // its working folder: empty scratch unless granted

	Image *Image // its root, if that is not the machine's

	// Program lists the executable's own files and folders (runtime, package
	// tree), shown read-only. System folders need not be listed.
	Program []string
	// Links lists the links on the way to the program, to recreate inside.
	Links []Link
	// Named lists paths that the arguments name. Each is shown read-only unless
	// it is missing, "/", HOME or above, /tmp, /run or a well-known secret.
	Named []string
	// Read and Write are the user's grants.
	Read, Write []string
	// Repository, if set, is asked whether to show the git repository of a granted
	// worktree or submodule, which lies outside the grant. Without it none is shown.
	Repository func(path string, write bool) bool

	Home        string // the user's HOME
	PrivateHome string // the folder shown at Home, made if absent; empty for one in memory

	// Own lists stockade's folders and files. No grant reaches them, nor
	// HistoryDir, RuntimeDir, or PrivateHome at its own path.
	Own []string
	// Packages is the one folder of Own in which a Program path may lie.
	Packages string
	// HistoryDir remembers each folder and file ever granted for writing, so
	// that no later start, of any server, follows a link planted there. It must
	// last. If it is empty, only this plan's grants count.
	HistoryDir string
	// RuntimeDir holds each sandbox's scratch state, and is made if absent.
	// Every start sweeps it of what dead callers left.
	RuntimeDir string

	Limits Limits

	// Net lists the hosts that the program may connect to. We reach them through
	// the proxy that Env or else our own environment names (HTTPS_PROXY,
	// HTTP_PROXY, NO_PROXY); the program never sees it. The CA files that Env
	// names, as in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS, count as Named.
	Net []profiles.HostGrant
	// NetPrivate lets a name that Net has exactly resolve to a private or
	// loopback address, as a company's package registry does.
	NetPrivate bool
	// Secrets name variables of Env. The program gets a placeholder wherever Env or Args
	// has such a value, and we swap it on its way to those of the hosts that Net names.
	Secrets []profiles.SecretGrant
	// Requests are all that reaches a host that one of them names. Like Secrets, they need a sandbox.
	Requests []profiles.RequestRule
	// Publish lists ports inside to make reachable on the machine's loopback.
	Publish []uint16
	// Blocked, if set, is told of each refused connection, as Alert is. A flood
	// is thinned out.
	Blocked func(Blocked)
	// Connected, if set, is handed each connection to a granted host, and returns the one to use.
	// It is handed nil for a further host that the program names on such a connection.
	Connected func(host string, conn net.Conn) net.Conn

	// Trace slows the program down to collect [Process.Denials]. It needs [Native].
	Trace bool

	// Alert, if set, is told what the user should know. It is called from any
	// goroutine, and not after [Process.Close] returns.
	Alert func(Alert)

	trusted trusted // set with the proxy for Secrets and Requests
}

// A Link is a symbolic link.
type Link struct{ Path, Target string }

// Limits bound one sandbox. Zero means no limit.
type Limits struct {
	Memory    int64 // bytes
	CPUs      float64
	Pids      int
	OpenFiles int
	// Required refuses to start, rather than report the limits as unenforced,
	// when there is no usable cgroup.
	Required bool
}

// An Alert is something that the sandbox could not prevent or provide.
type Alert struct {
	Kind    string // one of the Alert constants
	Path    string // may have been chosen by the server
	Message string // a sentence for the user, with the path quoted
}

// The kinds of [Alert].
const (
	AlertRunLater     = "run_later_file" // a file that runs later, outside, appeared in a writable grant
	AlertGrantSkipped = "grant_skipped"  // a granted path is missing, or cannot be shown safely
	AlertSecretInFile = "secret_in_file" // a visible file holds the real value of a secret
	AlertNetwork      = "network"        // the proxy failed, or a port to publish is taken; it has no Path
)
