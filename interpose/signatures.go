package interpose

import (
	"slices"

	"stockade/interpose/internal/raw"
	"stockade/profiles"
)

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

// unsigned is the reason for withholding under --first-use signed.
const unsigned = "unsigned"

func (f *filter) signedOnly() bool { return f.Settings.FirstUse == profiles.FirstUseSigned }

// renewTrust lets a revocation or an expiry reach a running server.
func (f *filter) renewTrust() {
	if f.Trust == nil {
		return
	}
	if next := f.Trust(); next != f.trust {
		f.trust, f.reread = next, true
	}
}

func (f *filter) voucher(e *entry) Voucher {
	if e.vouchedBy != f.trust {
		e.voucher, e.vouchedBy = f.trust.Vouch(e.Descriptor), f.trust
	}
	return e.voucher
}

// signed reports whether a signature approves e. A manifest is a team's review,
// and so the exception to a finding; an author's word on their own tool is not.
func (f *filter) signed(e *entry) bool {
	switch f.voucher(e).Covers {
	case CoversListed:
		return true
	case CoversWhole:
		return !e.poisoned()
	case CoversCore:
		return f.signedOnly() && !e.poisoned()
	}
	return false
}

// signedPart is e as the host gets it: where only signatures count, without the
// members that none covers.
func (f *filter) signedPart(e *entry) raw.Value {
	if !f.signedOnly() || f.voucher(e).Covers != CoversCore {
		return e.shown()
	}
	return e.shown().Without(func(name string) bool {
		return !slices.Contains([]string{"name", "description", "inputSchema", "_attestation"}, name)
	})
}

// signatureAdvice ends what the model is told of a descriptor that no review can approve.
func (f *filter) signatureAdvice(e *entry) string {
	v := f.voucher(e)
	if v.Fault != "" {
		return "withheld, because " + v.Why
	}
	return "withheld, because only what is signed is accepted. " + v.Why
}
