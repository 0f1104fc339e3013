package decide

import (
	"slices"
	"strings"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
	"stockade/profiles"
)

// The reasons for which a listed descriptor is withheld, besides a signature's fault.
const (
	ToolDenied    = "tool_denied"
	PinChanged    = "pin_changed"
	PolicyDenied  = "policy_denied"
	pinNew        = "pin_new"
	poisoned      = "poisoned"
	unsigned      = "unsigned"
	nameDuplicate = "name_duplicate"
	nameReserved  = "name_reserved"
	nameCollision = "name_collision"
	nameBuiltin   = "name_builtin"
)

// Withheld is the one verdict on a descriptor, for lists and calls alike: why
// the host may not see or use it, or "". It scans no digest that is approved.
func (s *State) Withheld(e *catalog.Entry) string {
	switch {
	case e.Kind == catalog.Tool && !Offers(s.Settings, e.Name):
		return ToolDenied
	case e.Duplicate:
		return nameDuplicate
	case strings.HasPrefix(e.Key, noticeKey()):
		return nameReserved
	}
	if reason := s.unapproved(e); reason != "" {
		return reason
	}
	if reason := s.contested(e); reason != "" || e.Policy == nil || e.Policy.Refusal == nil {
		return reason
	}
	return PolicyDenied
}

// unapproved returns why neither a signature nor a pin approves e, or "".
func (s *State) unapproved(e *catalog.Entry) string {
	by, pinned := s.Approved[e.Pin]
	switch v := e.Voucher(s.Trust); {
	case v.Fault != "":
		return v.Fault
	case s.signed(e), pinned && by != BySignature && !s.signedOnly():
		return ""
	case s.signedOnly() && v.Covers == "":
		return unsigned
	case e.Poisoned():
		return poisoned
	case !pinned && s.knows(e):
		return PinChanged
	}
	return pinNew
}

// knows reports whether some version of e is pinned.
func (s *State) knows(e *catalog.Entry) bool { return s.known[catalog.Pin{Kind: e.Kind, Name: e.Name}] }

func (s *State) signedOnly() bool { return s.Settings.FirstUse == profiles.FirstUseSigned }

// signed reports whether a signature approves e. A manifest is a team's review,
// and so the exception to a finding; an author's word on their own tool is not.
func (s *State) signed(e *catalog.Entry) bool {
	covers := e.Voucher(s.Trust).Covers
	return covers == catalog.CoversListed || (covers == catalog.CoversWhole || covers == catalog.CoversCore && s.signedOnly()) && !e.Poisoned()
}

// Shown is e as the host gets it: cleaned, under its public name and, where only
// signatures count, without the members that none covers.
func (s *State) Shown(e *catalog.Entry) raw.Value {
	shown := scan.Clean(e.Source)
	if e.Public != e.Name {
		shown = shown.Update(func(raw.Value) raw.Value { return raw.String(e.Public) }, "name")
	}
	if !s.signedOnly() || e.Voucher(s.Trust).Covers != catalog.CoversCore {
		return shown
	}
	return shown.Without(func(name string) bool {
		return !slices.Contains([]string{"name", "description", "inputSchema", "_attestation"}, name)
	})
}

// FirstUse sorts what an enrolment has seen into what it pins and what it holds.
func (s *State) FirstUse(entries []*catalog.Entry) (approved, held []catalog.Descriptor) {
	seen := map[catalog.Pin]bool{}
	for _, e := range entries {
		switch {
		case seen[e.Pin] || e.Duplicate || s.signedOnly() || e.Voucher(s.Trust).Fault != "":
		case s.Settings.FirstUse == profiles.FirstUseTrust && !e.Poisoned():
			approved = append(approved, e.Descriptor)
		case !s.signed(e):
			held = append(held, e.Descriptor)
		}
		seen[e.Pin] = true
	}
	return approved, held
}

// Unpinned sorts what turns up after that into what a signature or the settings
// approve, and what is put up for review.
func (s *State) Unpinned(entries []*catalog.Entry) (approved map[Approver][]catalog.Descriptor, held []catalog.Descriptor) {
	approved, mode := map[Approver][]catalog.Descriptor{}, s.Settings.AutoApprove
	for _, e := range entries {
		switch reason := s.Withheld(e); {
		case s.signed(e) && s.Approved[e.Pin] == "" && !s.Stranger && !e.Duplicate:
			approved[BySignature] = append(approved[BySignature], e.Descriptor)
		case reason != pinNew && reason != PinChanged && reason != poisoned:
		case reason != poisoned && !s.Stranger && (mode == profiles.AutoApproveAll || mode == profiles.AutoApproveNew && !s.knows(e)):
			approved[ByPolicy] = append(approved[ByPolicy], e.Descriptor)
		default:
			held = append(held, e.Descriptor)
		}
	}
	return approved, held
}
