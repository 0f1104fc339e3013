// Package decide holds the rules on pins, signatures, names and taint, as
// functions of a snapshot. It takes no lock, does no I/O and reads no clock.
package decide

import (
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/profiles"
)

// A State is all that a decision depends on, besides its subject.
type State struct {
	Settings  *profiles.Settings
	Principal string
	Trust     catalog.Trust        // nil if there is none
	Standing                       // set by With
	known     map[catalog.Pin]bool // the approved and retired pins, without their digests
}

// With returns the state under another standing.
func (s State) With(standing Standing) State {
	s.Standing, s.known = standing, make(map[catalog.Pin]bool, len(standing.Approved))
	for _, pin := range standing.Retired {
		s.known[pin] = true
	}
	for pin := range standing.Approved {
		s.known[catalog.Pin{Kind: pin.Kind, Name: pin.Name}] = true
	}
	return s
}

// Standing is a snapshot of what the ledger says about a server.
type Standing struct {
	Enrolled bool
	// Stranger is set when this is another program than the one enrolled
	// under the name, and no review has adopted it. Policy approves nothing
	// for it, and it makes no claims.
	Stranger bool
	Approved map[catalog.Pin]Approver
	// Retired are pins, without their digests, that an update took from descriptors
	// which it changed. Those are not new.
	Retired []catalog.Pin
	// Rivals maps a claim's key to the other servers, in overlapping scopes,
	// that have a live claim on it which is not passive.
	Rivals map[string][]string
	// Owner maps a claim's key to the server that a review gave it to, where
	// that is this server or one of the rivals.
	Owner map[string]string
	// Exposures are those of all servers in overlapping scopes.
	Exposures []Exposure
	Consents  []Consent
}

// Approver says who approved a pin.
type Approver string

// The approvers. A pin by policy does not let a tool claim its name. One by a
// signature does, but approves nothing: the signature is checked each time.
const (
	ByFirstUse  Approver = "first_use"
	ByPerson    Approver = "person"
	ByPolicy    Approver = "policy"
	BySignature Approver = "signature"
)

// Label is a risk that a tool carries.
type Label string

// The labels. Harm needs all three: text that an attacker can write, something
// worth taking, and a way out.
const (
	Untrusted     Label = "untrusted"
	Sensitive     Label = "sensitive"
	Consequential Label = "consequential"
)

// An Exposure records that a server's labelled output has reached a model.
type Exposure struct {
	Server string `json:"server"`
	// Resource is what [Resource] made of the call. Without one, the output may be of any.
	Resource  string    `json:"resource,omitempty"`
	Principal string    `json:"principal"`
	Label     Label     `json:"label"`
	Until     time.Time `json:"until"`
	// Local is set if the server is confined to this machine.
	Local     bool      `json:"local,omitempty"`
	Workspace Workspace `json:"workspace,omitzero"`
	// Here is set in a Standing on what this server recorded in this very scope and workspace.
	Here bool `json:"-"`
}

// A Workspace tells one window of an IDE from another. The zero value may be any.
type Workspace struct {
	Dir  string `json:"dir"`  // in which the host started the server
	Host int    `json:"host"` // the pid of the process that did
}

// A Consent lets one source's output reach this server.
type Consent struct {
	// Source is a server with all its resources, SERVER:RESOURCE, or [LocalData].
	Source string `json:"source"`
	// Resource, if set, is the only one of this server's that it may reach.
	Resource  string    `json:"resource,omitempty"`
	Principal string    `json:"principal"`
	Until     time.Time `json:"until,omitzero"` // zero for always
}
