package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/spec"
)

// An Item is a descriptor, a program or a tool name that waits for a person.
type Item = ledger.Item

// The kinds of [Item] that are not descriptors.
const (
	KindProgram = ledger.KindProgram
	KindName    = ledger.KindName
	KindCall    = ledger.KindCall
)

// A Review is what waits for one server.
type Review struct {
	Name string `json:"name"`
	// Digest covers Pending, and not Blocked or Paths: a server chooses what
	// it tries, so approving its descriptors must never grant them.
	Digest  string     `json:"digest"`
	Pending []Item     `json:"pending"`
	Blocked []Block    `json:"blocked"`
	Paths   []PathNote `json:"paths"`
	Alerts  []Alert    `json:"alerts"`
	// Local is set for a script of the user's, whose changes a policy could approve.
	Local bool `json:"local,omitempty"`
	// Barred says why descriptors that wait are left out of Pending.
	Barred string `json:"barred,omitempty"`
}

// Review returns what waits for a server.
func (s *Store) Review(name string) (Review, error) {
	if err := s.mustKnow(name); err != nil {
		return Review{}, err
	}
	n := s.next(name, nil)
	if n.unread != nil {
		return Review{}, n.unread
	}
	r := Review{Name: name, Pending: approvable(n.spec, n.entry.Pending), Blocked: blocksOf(n.spec, n.entry.Blocks), Paths: s.pathsOf(n), Alerts: alertsOf(n.entry)}
	r.Local = strings.HasPrefix(n.entry.Program, "file:") && !n.spec.Bars("auto-approve", "all")
	if r.Digest = ledger.Digest(name, r.Pending); len(r.Pending) < len(n.entry.Pending) {
		r.Barred = barsApproval(n.spec).Error()
	}
	return r, nil
}

// Approve approves exactly what the review with this digest showed, and returns that.
func (s *Store) Approve(name, digest string) ([]Item, error) {
	r, err := s.Review(name)
	if err != nil {
		return nil, err
	}
	if r.Barred != "" && len(r.Pending) == 0 {
		return nil, s.mayApprove(name)
	}
	if strings.TrimPrefix(strings.ToLower(digest), "sha256:") != strings.TrimPrefix(r.Digest, "sha256:") {
		return nil, fmt.Errorf("that is not the digest of what waits for %s now, so nothing was approved: look again with `stockade review %s`", name, name)
	}
	return r.Pending, s.Decide(name, r.Pending, nil)
}

// Decide records a person's decisions on items of a [Review], all or none, and
// fails if one to approve no longer waits. Running supervisors hear of it. A
// dismissed item stays withheld, and waits again when it is offered again.
func (s *Store) Decide(name string, approve, dismiss []Item) error {
	if _, err := floor.Load(); err != nil {
		return err
	}
	if slices.ContainsFunc(approve, isDescriptor) {
		if err := s.mayApprove(name); err != nil {
			return err
		}
	}
	var records []audit.Record
	pins := func(event string, items []Item) (pins []interpose.Pin) {
		for _, item := range items {
			pins, records = append(pins, item.Pin), append(records, decision(name, event, interpose.ByPerson, item.Pin))
		}
		return pins
	}
	if err := s.ledger.Decide(name, pins(audit.Approved, approve), pins(audit.Dismissed, dismiss)); err != nil {
		return err
	}
	return s.record(name, records...)
}

func decision(server, event string, by interpose.Approver, p interpose.Pin) audit.Record {
	r := audit.Record{Event: event, Reason: string(by), Subject: strings.TrimSpace(string(p.Kind) + " " + p.Name), Digest: p.Digest}
	if p.Kind == interpose.KindTool {
		r.Tool = server + "__" + p.Name
	}
	return r
}

// Consent extends the approval of the calls among items to a window, or to always.
func (s *Store) Consent(name string, items []Item, span interpose.Span) error {
	for _, item := range items {
		if item.Call == nil || len(item.Call.Sources) == 0 || span == interpose.ForCall {
			continue
		}
		if err := s.ledger.Consent(name, *item.Call, span); err != nil {
			return err
		}
		granted := audit.Record{Event: audit.Granted, Reason: string(span), Subject: "output of " + strings.Join(item.Call.Sources, ", ")}
		if err := s.record(name, granted); err != nil {
			return err
		}
	}
	return nil
}

// DropConsents takes back all that [Store.Consent] or a prompt in a host gave.
func (s *Store) DropConsents(name string) error {
	if err := s.mustKnow(name); err != nil {
		return err
	}
	if err := s.ledger.DropConsents(name); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Revoked, Subject: "consents"})
}

// Where only signatures count, the filter ignores a person's approval of a
// descriptor. What is here sees to it that nobody is asked for one in vain.

const onlySignatures = "only the administrator's signatures approve what a server offers"

func isDescriptor(item Item) bool {
	return item.Kind != KindProgram && item.Kind != KindName && item.Kind != KindCall
}

// barsApproval returns why no person can approve the server's descriptors, or nil.
func barsApproval(s spec.Spec) error {
	if rule := s.Floor.Signatures(); rule != "" && !s.Floor.Audit {
		return floor.Refusal{s.Floor.Breach(rule, onlySignatures)}
	}
	if s.Settings.FirstUse == profiles.FirstUseSigned {
		return fmt.Errorf("only a signature approves what it offers, as first_use is signed (from %s): see `stockade sign --help`",
			s.Settings.Values("first-use")[0].Source)
	}
	return nil
}

// approvable returns the items that a person can decide on.
func approvable(s spec.Spec, items []Item) []Item {
	if items = append([]Item{}, items...); barsApproval(s) != nil {
		return slices.DeleteFunc(items, isDescriptor)
	}
	return items
}

// mayApprove refuses, and logs, an attempt to approve descriptors that is barred.
func (s *Store) mayApprove(name string) error {
	next := s.next(name, nil).spec
	if rule := next.Floor.Signatures(); rule != "" {
		if err := s.refuseCommand(name, next.Floor, next.Floor.Breach(rule, onlySignatures)); err != nil {
			return err
		}
	}
	return barsApproval(next)
}
