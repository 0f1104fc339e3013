// Package profiles says what a server may do, as data: the settings and how
// their layers merge, the built-in profiles, and the tables that the sandbox
// is built from.
//
// Read each settings file into a [Layer] with [Parse], make one of the flags,
// and [Merge] them. [Vocabulary] lists the settings that exist.
package profiles

import (
	"net/netip"
	"slices"
	"time"
)

// Settings is the merged and validated configuration of one server.
// docs/settings.md gives the meaning of each field, under its flag's name.
type Settings struct {
	Name    string
	Profile string

	Read           []string // as written: "~" and relative paths are resolved at each start
	Write          []string
	Home           Home
	Net            []HostGrant
	Publish        []uint16
	Env            []string // NAME or NAME=VALUE, one for each name
	Secrets        []SecretGrant
	AllowRequest   []RequestRule
	Memory         int64 // bytes
	CPUs           float64
	Pids           int64
	OpenFiles      int64
	RequireCgroups bool
	Backend        Backend
	InstallScripts bool

	Start      Start
	Restart    bool
	IdleStop   time.Duration // 0 for never
	KeepsState bool

	FirstUse    FirstUse
	AutoApprove AutoApprove
	AllowTool   Globs // empty means all
	DenyTool    Globs
	Scope       string
	Prefix      string
	Collisions  Collisions
	Own         []string
	Arguments   Arguments
	StateTTL    time.Duration
	Revisions   []string // newest first
	AllowMethod []string
	Sampling    bool
	SamplingURL string
	SamplingLLM string
	SamplingKey string // the name of the variable that holds the key

	OAuth     OAuth
	LogExport []Export

	Untrusted, Sensitive, Consequential Globs // risk labels of tools
	Taint                               Taint
	TaintWindow                         time.Duration
	ResourceArgs                        []string // together they name what a call works on
	CrossResource                       Globs    // tools and arguments that reach past that

	// AllowByOwnName has AllowTool match only a server's own name for a tool.
	// It is set under a lock, which a prefix or a server's name must not widen.
	AllowByOwnName bool

	values map[string][]Value
}

// A Value is one value of a setting, and the layer that gave it.
type Value struct {
	Text   string `json:"value"`
	Source string `json:"source"`
}

// Values returns the values in force for the setting with this flag name.
// Those of "env" can hold secrets.
func (s Settings) Values(name string) []Value { return s.values[name] }

// Offers reports whether --allow-tool and --deny-tool let a tool through. A
// pattern may match any of the names that the tool goes by, its own first.
func (s Settings) Offers(names ...string) bool {
	allowed := names
	if s.AllowByOwnName {
		allowed = names[:1]
	}
	return (len(s.AllowTool) == 0 || s.AllowTool.Match(allowed...)) && !s.DenyTool.Match(names...)
}

// ReachesOut reports whether a network grant goes beyond this machine's loopback.
func (s Settings) ReachesOut() bool {
	return slices.ContainsFunc(s.Net, func(g HostGrant) bool {
		addr, _ := netip.ParseAddr(g.Host)
		return g.Host != "localhost" && !addr.IsLoopback()
	})
}

// Home says how long a server's private HOME lasts.
type Home string

// The values of --home.
const (
	HomeKeep      Home = "keep"
	HomeEphemeral Home = "ephemeral"
)

// Backend names what confines a server.
type Backend string

// The values of --backend.
const (
	BackendNative Backend = "native"
	BackendGVisor Backend = "gvisor"
	BackendNone   Backend = "none"
)

// Start says when a server is started.
type Start string

// The values of --start.
const (
	StartEager Start = "eager"
	StartLazy  Start = "lazy"
)

// FirstUse says what becomes of the descriptors of a server never seen before.
type FirstUse string

// The values of --first-use.
const (
	FirstUseTrust  FirstUse = "trust"
	FirstUseReview FirstUse = "review"
	FirstUseSigned FirstUse = "signed"
)

// AutoApprove says which held descriptors need no person.
type AutoApprove string

// The values of --auto-approve.
const (
	AutoApproveNone AutoApprove = "none"
	AutoApproveNew  AutoApprove = "new"
	AutoApproveAll  AutoApprove = "all"
)

// Collisions says who keeps tool names apart.
type Collisions string

// The values of --collisions.
const (
	CollisionsReject Collisions = "reject"
	CollisionsHost   Collisions = "host"
)

// Taint says when a consequential call needs a person.
type Taint string

// The values of --taint.
const (
	TaintAsk    Taint = "ask"
	TaintStrict Taint = "strict"
	TaintLog    Taint = "log"
)

// Arguments says how a call's arguments are held to the tool's schema.
type Arguments string

// The values of --arguments.
const (
	ArgumentsCoerce Arguments = "coerce"
	ArgumentsStrict Arguments = "strict"
	ArgumentsOff    Arguments = "off"
)
