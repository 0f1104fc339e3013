package interpose

import (
	"fmt"
	"strings"

	"stockade/interpose/internal/scan"
)

// The reasons for which a listed descriptor is withheld.
const (
	toolDenied    = "tool_denied"
	nameDuplicate = "name_duplicate"
	nameReserved  = "name_reserved"
	poisoned      = "poisoned"
	pinNew        = "pin_new"
	pinChanged    = "pin_changed"
	nameCollision = "name_collision"
	nameBuiltin   = "name_builtin"
	policyDenied  = "policy_denied"
)

// withheld is the one verdict on a descriptor, for lists and calls alike: why
// the host may not see or use it, or "".
func (f *filter) withheld(e *entry) string {
	switch {
	case e.Kind == KindTool && !f.offers(e.Name):
		return toolDenied
	case e.twin:
		return nameDuplicate
	case strings.HasPrefix(e.key, noticeKey()):
		return nameReserved
	}
	if reason := f.unapproved(e); reason != "" {
		return reason
	}
	if reason := f.contested(e); reason != "" || e.listed == nil || !e.listed.Denied() {
		return reason
	}
	return policyDenied
}

// unapproved returns why neither a signature nor a pin approves e, or "".
func (f *filter) unapproved(e *entry) string {
	by, pinned := f.Approved[e.Pin]
	switch v := f.voucher(e); {
	case v.Fault != "":
		return v.Fault
	case f.signed(e), pinned && by != BySignature && !f.signedOnly():
		return ""
	case f.signedOnly() && v.Covers == "":
		return unsigned
	case e.poisoned():
		return poisoned
	case !pinned && f.changed(e.Pin):
		return pinChanged
	}
	return pinNew
}

func (f *filter) explain(e *entry, reason string) *refusal {
	subject := fmt.Sprintf("%s of server %q", called(e.Kind, e.public), f.Settings.Name)
	if e.Kind == KindInstructions {
		subject = fmt.Sprintf("The text of the instructions of server %q", f.Settings.Name)
	}
	var why string
	switch reason {
	case toolDenied:
		why = "is switched off in the user's settings."
	case policyDenied:
		why = "is withheld. " + e.listed.refusal().Error()
	case nameDuplicate:
		why = "is withheld, because the server lists two under that name."
	case nameReserved:
		why = "is withheld, because its name imitates stockade's own notice."
	case unsigned, f.voucher(e).Fault:
		why = "is " + f.signatureAdvice(e)
	case poisoned:
		why = fmt.Sprintf("is held, because its text looks like an attack (%s). %s", rulesOf(scan.Strong(e.findings())), f.seeReview())
	case pinChanged:
		why = "is held, because it has changed since it was approved. " + f.seeReview()
	case pinNew:
		why = "is held, because it has not been approved. " + f.seeReview()
	case nameCollision:
		why = fmt.Sprintf("is withheld, because the same name is used by server %s. %s", f.rivalsOf(e), f.renameAdvice())
	case nameBuiltin:
		why = "is withheld, because hosts use that name for a tool of their own. " + f.renameAdvice()
	}
	return &refusal{reason: reason, message: subject + " " + why}
}

// logWithheld logs an entry when its verdict changes, not at every list.
func (f *filter) logWithheld(e *entry) {
	reason := f.withheld(e)
	if reason == f.logged[e.Digest] || reason == toolDenied {
		return
	}
	if len(f.logged) > maxEntries {
		clear(f.logged)
	}
	if f.logged[e.Digest] = reason; reason == "" {
		return
	}
	event := Event{Verdict: Held, Reason: reason, Message: f.explain(e, reason).message}
	if reason == f.voucher(e).Fault {
		event.Verdict = Alerted
	}
	if e.Kind == KindTool {
		event.Tool = f.qualified(e.Name)
	}
	f.Log(event)
}
