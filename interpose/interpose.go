// Package interpose is the filter between an MCP host and one server: messages
// in, verdicts out. It starts no process and opens no file.
//
// [Run] and [RunUpstream] serve one host, [Inspect] plays the host for a person who
// wants to look, and [Refuse] stands in for a server that could not start.
// requests.go lists the checks that every request and result passes, and
// methods.go the handler of each method.
package interpose

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"stockade/profiles"
)

// Run filters the messages between a host and a server, and closes the server.
// It returns when the host has closed its end and has the answers that were in
// flight, when the server has ended, or when ctx does. Every open request has
// been answered by then.
//
// If either end has a method TryWrite([]byte) int, which writes what it can
// without blocking, that is tried first.
//
// A server that ends before its first answer is treated as [Refuse] does.
func Run(ctx context.Context, host io.ReadWriter, server Server, options Options) error {
	return newSession(&options).run(ctx, host, server, options.Another)
}

// RunUpstream is [Run] with a server that it starts itself: at once or, if that
// is lazy and has a snapshot, at the first request that needs it.
func RunUpstream(ctx context.Context, host io.ReadWriter, upstream Upstream, options Options) error {
	if options.Another == nil {
		options.Another = upstream.Start
	}
	var first Server
	if options.Snapshot == nil || options.Settings.Start != profiles.StartLazy {
		var err error
		if first, err = upstream.Start(ctx); err != nil {
			first = failedStart{err}
		}
	}
	return newSession(&options).run(ctx, host, first, upstream.Start)
}

// An Upstream is where a session's servers come from.
type Upstream interface {
	// Start can be called again, and concurrently. The server must end when ctx
	// does. An error's text reaches the model.
	Start(ctx context.Context) (Server, error)
}

// A StartError is an error of [Upstream.Start] or [Options.Reload] with a reason of its own.
type StartError Refusal

func (e *StartError) Error() string { return e.Message }

// Options are what the filter needs from its supervisor.
type Options struct {
	Settings  profiles.Settings // with Name set
	Principal string
	// Program is the identity of the server's program. A sealed state or a
	// one-call approval holds only for the program that earned it.
	Program string
	Ledger  Ledger
	Policy  Policy // nil if there is none
	// Trust, if set, returns what signatures say now. It must not block.
	Trust func() Trust
	// MissingScopes, if set, returns the scopes that the host's request with this
	// id lacks for a tool, which goes by all the names given. It must not block.
	MissingScopes func(id json.RawMessage, names ...string) []string
	// Log receives every verdict. It must not block.
	Log func(Event)
	// Another starts one more copy of the server for enrolment, confined in
	// the same way. The copy must end when ctx does. RunUpstream needs none.
	Another func(ctx context.Context) (Server, error)
	// Restart keeps the session when its server ends. The requests that the
	// server had fail, and the next one starts another: from the Upstream, or
	// under Run by Another. Any backoff is theirs.
	Restart bool
	// Remote says that the servers are Carriers. With Restart, a request that met a
	// forgotten session starts over, and one that needs a login does not lose the host.
	Remote bool
	// Reload, if set, is called before each later start, and returns the options
	// from then on, or nil if they are the same. Its error's text reaches the model.
	Reload func(context.Context) (*Options, error)
	// Restarts delivers a person's orders to restart, each with room for its outcome.
	Restarts <-chan chan<- error
	// Watch, if set, runs for as long as these options are in force, and passes on
	// each change of the rules. A ruling holds once obey returns.
	Watch func(ctx context.Context, obey func(Ruling))
	// Snapshot, if set, answers handshakes and lists while no server runs. It needs Restart.
	Snapshot Snapshot
	// Visible returns the parts of a host folder that the server can see: the
	// folder itself, grants inside it, or nothing.
	Visible func(folder string) []string
	// Sampler sends requests to Settings.SamplingURL, with its key.
	Sampler http.RoundTripper
	// Blocked, if set, returns the hosts that the sandbox has kept the server
	// from reaching since a time.
	Blocked func(since time.Time) []string
	// Explain, if set, returns notes for the model on a final tool result or on
	// an error from the server. Each is added whole, so it must hold no
	// server-written text. It is on every call's path, and may run concurrently.
	Explain func(Finished) []string
	// Stray, if set, gets each line of the server's output that is not a
	// message, without its newline. The server waits for as long as it blocks.
	Stray func(line []byte)
	// HungUp, if set, is closed when the host has closed its end, though some
	// of what it wrote may still be unread.
	HungUp <-chan struct{}
}

// Finished is what Options.Explain is told of a result or an error.
type Finished struct {
	Since time.Time // when the request that fetched it arrived
	// Arguments are nil if they are unknown, as for a task. Large ones lack
	// their members of over 4 KiB.
	Arguments json.RawMessage
	// Texts are the first few text blocks, or the error's message. A long one
	// is cut to its first and last 8 KiB, with a newline between them.
	Texts  []string
	Failed bool
}

// A Server is the far end of the filter. Reads come from its stdout, writes go
// to its stdin. Close closes its stdin and sees that it ends within 0.5 s.
type Server interface {
	io.ReadWriteCloser
	// Ended is called once a read has failed. It waits briefly for the
	// process to end, and says why it did.
	Ended() Refusal
}

// A Refusal is a reason to give the host in place of an answer.
type Refusal struct {
	Reason string // a stable word, such as "server_exited"
	// Message reaches the model: it holds no server-written text, and no
	// command that approves or grants.
	Message string
}

// An Event is one verdict of the filter.
type Event struct {
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason,omitempty"` // a stable word
	Method    string  `json:"method,omitempty"`
	Tool      string  `json:"tool,omitempty"`      // the qualified name, NAME__tool
	Arguments string  `json:"arguments,omitempty"` // their digest
	Message   string  `json:"message,omitempty"`   // can hold server-written text
}

// Verdict is what became of a message, or of a part of one.
type Verdict string

// The verdicts. A person wants to hear of Refused, Held, Alerted and Dropped.
const (
	Allowed  Verdict = "allowed"
	Changed  Verdict = "changed"  // passed in a narrower form
	Noted    Verdict = "noted"    // passed, with something worth recording
	Approved Verdict = "approved" // by a person, in the host
	Held     Verdict = "held"     // withheld until a review
	Alerted  Verdict = "alert"    // withheld, for a signature that does not hold
	Refused  Verdict = "refused"  // answered with an error
	Dropped  Verdict = "dropped"  // there was nobody to answer
)

// A Call is the one tool call that Inspect makes.
type Call struct {
	Tool      string
	Arguments json.RawMessage
}

// An Inspection is what a host sees through the filter, and what it does not.
type Inspection struct {
	Revision string          `json:"revision"`
	Offers   []Offer         `json:"offers"`
	Result   json.RawMessage `json:"result,omitempty"` // the call's result, or its JSON-RPC error
	Failed   bool            `json:"failed"`           // the call was refused or reported an error
}

// An Offer is a descriptor that the server listed, and the verdict on it.
type Offer struct {
	Descriptor
	Public   string    `json:"public_name,omitempty"`
	Withheld string    `json:"withheld,omitempty"` // the reason, if the host does not get it
	Findings []Finding `json:"findings,omitempty"`
	Signed   Coverage  `json:"signed,omitempty"`
	// Unchecked lists the rules of a tool's schemas that cannot be checked, each
	// after its place, which is server-written.
	Unchecked []string `json:"unchecked,omitempty"`
}
