package catalog

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
	"stockade/interpose/internal/schema"
)

// Kind is the kind of a descriptor.
type Kind string

// The kinds. A resource is pinned only as the exception to a finding.
const (
	Tool         Kind = "tool"
	Prompt       Kind = "prompt"
	Template     Kind = "template"
	Instructions Kind = "instructions"
	Resource     Kind = "resource"
)

// A Pin identifies one version of a descriptor.
type Pin struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`   // server-written; a template's uriTemplate, a resource's uri; empty for instructions
	Digest string `json:"digest"` // "sha256:" and the hex digest of the body
}

// A Descriptor is something that a server tells the model about itself.
type Descriptor struct {
	Pin
	Body json.RawMessage `json:"body"` // in RFC 8785 form; a string for instructions
}

// Findings scans the descriptor. Strong findings come first.
func (d Descriptor) Findings() []scan.Finding { return scan.Descriptor(raw.Value(d.Body)) }

// A Trust is what signatures say of a server's descriptors at one moment. It
// never changes: when a key is revoked or a manifest expires, another replaces it.
type Trust interface {
	// Vouch must not block.
	Vouch(Descriptor) Voucher
}

// A Voucher is what signatures say of one descriptor.
type Voucher struct {
	Covers Coverage // empty if no valid signature does
	// Fault is the reason, if a signature on it is bad, expired or revoked.
	Fault string
	// Why explains a fault, or who requires a signature. The model reads it.
	Why string
}

// Coverage says what kind of signature a descriptor has.
type Coverage string

// The kinds of signature.
const (
	CoversListed Coverage = "manifest"   // a manifest of this program lists it
	CoversWhole  Coverage = "descriptor" // its own, over all of it
	CoversCore   Coverage = "core"       // its own, over name, description and inputSchema
)

// An Entry is a descriptor as the server listed it.
type Entry struct {
	Descriptor
	*Memo
	Source      raw.Value
	Public, Key string // the name that the host sees, and a tool's for comparing
	Duplicate   bool   // the list has another of this name
	epoch       int
}

// A Memo is what has been worked out about one pin, each part when it was first
// needed. Its functions are safe for concurrent use.
type Memo struct {
	Scan                      func() []scan.Finding
	InputSchema, OutputSchema func() (*schema.Schema, error) // nil if there is none
	Policy                    *PolicyVerdict                 // nil until a policy has been asked

	voucher   Voucher
	vouchedBy Trust
}

// A PolicyVerdict is what a policy says of listing a tool.
type PolicyVerdict struct {
	Refusal error // nil if it may be listed
	// Denied is set if a rule denies it. A policy that only fails to allow it may
	// well allow its calls, and say nothing of lists.
	Denied bool
}

// NewEntry keeps a copy of v, and not the page that v is a part of.
func NewEntry(kind Kind, name string, v raw.Value) *Entry {
	body, source := v.Canonical(), raw.Value(bytes.Clone(v))
	d := Descriptor{Pin{kind, name, body.Digest()}, []byte(body)}
	lazily := func(member string, compile func(raw.Value) (*schema.Schema, error)) func() (*schema.Schema, error) {
		return schema.Lazily(func() (*schema.Schema, error) {
			if kind != Tool || !source.Get(member).Given() {
				return nil, nil
			}
			return compile(source.Get(member))
		})
	}
	return &Entry{Descriptor: d, Source: source, Memo: &Memo{Scan: sync.OnceValue(d.Findings),
		InputSchema: lazily("inputSchema", schema.CompileArguments), OutputSchema: lazily("outputSchema", schema.Compile)}}
}

// InstructionsOf returns nil if an answer to initialize or server/discover has none.
func InstructionsOf(opening raw.Object) *Entry {
	if v := opening.Get("instructions"); v.Given() && !v.Is("") {
		return NewEntry(Instructions, "", v)
	}
	return nil
}

// Poisoned reports whether nothing short of a person's decision may approve e.
func (e *Entry) Poisoned() bool { return scan.Strong(e.Scan()) != nil }

// Voucher returns what a trust, which may be nil, says of e.
func (e *Entry) Voucher(trust Trust) Voucher {
	if trust == nil {
		return Voucher{}
	}
	if e.vouchedBy != trust {
		e.voucher, e.vouchedBy = trust.Vouch(e.Descriptor), trust
	}
	return e.voucher
}

// Unchecked lists the rules of e's schemas that cannot be checked. It keeps no schema, and needs no lock.
func (e *Entry) Unchecked() (rules []string) {
	for member, compile := range map[string]func(raw.Value) (*schema.Schema, error){"inputSchema": schema.CompileArguments, "outputSchema": schema.Compile} {
		if e.Kind != Tool || !e.Source.Get(member).Given() {
			continue
		}
		s, err := compile(e.Source.Get(member))
		if err != nil {
			rules = append(rules, member+": "+err.Error())
			continue
		}
		for _, rule := range s.Unchecked {
			rules = append(rules, member+rule)
		}
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
