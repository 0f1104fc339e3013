package interpose

import (
	"encoding/json"
	"errors"
	"time"
)

// A Ledger is what the filter remembers about one server, shared with every
// other supervisor of the user. It is bound to that server's name and scope.
//
// Methods may be called concurrently. Each is atomic and durable, and gives up
// after a deadline. An error refuses the message at hand, and its text reaches
// the host: it names the cause and the way out.
type Ledger interface {
	// Generation changes whenever Standing might. It is read on every call,
	// so it must cost next to nothing and never block.
	Generation() uint64
	// Standing reports a lost or damaged ledger as an error, never as a
	// server that is not enrolled.
	Standing() (Standing, error)
	// Enrol records a first use. It does nothing if the server is enrolled.
	Enrol(approved, held []Descriptor) error
	// Hold puts descriptors up for review, each in place of whatever waits
	// under its kind and name. It skips those that are approved by now, and
	// takes back an approval that only a signature gave.
	Hold([]Descriptor) error
	// Approve pins descriptors without a person.
	Approve([]Descriptor, Approver) error
	// Claim replaces the server's claims in its scope, and renews them.
	Claim([]Claim) error

	// SealingKey returns the 32 secret bytes that all supervisors share.
	SealingKey() ([]byte, error)
	// Now returns the ledger's time, in which expiries are given. It runs on
	// from the latest time that it has told anyone when the clock is set back.
	Now() (time.Time, error)
	// Spend uses up all of the nonces or none, and remembers them until they
	// expire. It fails with ErrExpired, ErrSpent or ErrFull.
	Spend(expires time.Time, nonces ...string) error
	// PutTask stores a task of this server until it expires, or fails with
	// ErrFull. Task finds only those that have not expired.
	PutTask(id string, task Task) error
	Task(id string) (task Task, found bool, err error)

	// Expose records an exposure in the server's scope.
	Expose(Exposure) error
	// HoldCall puts a request up for review, or fails with ErrFull if too many
	// wait. TakeApproval reports, once, that a person has approved the request
	// with this binding.
	HoldCall(HeldCall) error
	TakeApproval(binding string) (bool, error)
	// Consent records a person's yes that reaches beyond the one call.
	Consent(HeldCall, Span) error
	// Count adds to a principal's calls of a tool, and returns the totals.
	Count(principal, tool string, add int) (Calls, error)
}

// The errors by which a Ledger refuses a nonce, a task or a held call.
var (
	ErrExpired = errors.New("it has expired")
	ErrSpent   = errors.New("it was used before")
	ErrFull    = errors.New("this server's share of the replay ledger is full until older entries expire")
)

// A Task binds a task id to the call that started it.
type Task struct {
	Program   string          `json:"program,omitempty"` // empty in the records of earlier releases
	Principal string          `json:"principal"`
	Tool      string          `json:"tool"`
	Labels    []Label         `json:"labels,omitempty"`
	Resource  string          `json:"resource,omitempty"`
	Expires   time.Time       `json:"expires"`
	Asked     json.RawMessage `json:"asked,omitempty"` // its open input requests, for the filter to read back
}
