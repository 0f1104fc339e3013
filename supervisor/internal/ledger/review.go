package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"stockade/interpose"
)

// What can wait for a review, beside the kinds of descriptor.
const (
	KindProgram interpose.Kind = "program" // another program under the server's name
	KindName    interpose.Kind = "name"    // a contested tool name
)

// ErrStale means that a decision was about something that no longer waits.
var ErrStale = errors.New("what waits has changed since it was shown, so nothing was approved")

// An Item is one thing that waits for a person.
type Item struct {
	// A contested name's digest covers the name and its rivals; a program's
	// covers the program, which is its Name.
	interpose.Descriptor
	// Reason is pin_new, pin_changed, poisoned, program_changed, name_collision,
	// name_builtin or needs_approval.
	Reason   string              `json:"reason"`
	Approved json.RawMessage     `json:"approved,omitempty"` // the body or program that it differs from
	Program  string              `json:"program,omitempty"`  // who offered it, if not the enrolled program
	Findings []interpose.Finding `json:"findings,omitempty"`
	Rivals   []string            `json:"rivals,omitempty"`
	Call     *interpose.HeldCall `json:"call,omitempty"`
	Since    time.Time           `json:"since,omitzero"`

	key string // a contested name's claim
}

// A Yield is a tool name that a review gave to another server.
type Yield struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
}

// An Entry is what the ledger has to show about one server.
type Entry struct {
	Program  string    // empty if it is not enrolled
	Enrolled time.Time // zero if it is not
	Pinned   map[interpose.Kind]int
	Pending  []Item
	Yielded  []Yield
	Consents []interpose.Consent
	Blocks   []Block
	Paths    []PathNote
	Alerts   []Alert
}

// Names lists the enrolled servers. It works on a damaged ledger too.
func (l *Ledger) Names() ([]string, error) {
	names, err := l.marked()
	// Entry reports what is wrong; the markers still say whom it concerns.
	_ = l.view(func(t *txn) {
		for at := range records.all(t) {
			names = append(names, at.server)
		}
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Entry returns what is known of the server with this name.
func (l *Ledger) Entry(name string) (e Entry, err error) {
	err = l.view(func(t *txn) { e = l.entry(t, name) })
	for i := range e.Pending { // once the file's lock is free
		e.Pending[i].scan()
	}
	return e, err
}

// unapproved sets a descriptor beside the version that was approved last, if any was.
func unapproved(t *txn, server string, d interpose.Descriptor) Item {
	if body, found := bodies.get(t, server, pinID(d.Pin)); found {
		return Item{Descriptor: d, Reason: "pin_changed", Approved: body}
	}
	return Item{Descriptor: d, Reason: "pin_new"}
}

// scan adds findings. They are not stored, so they are those of today's rules.
func (item *Item) scan() {
	if item.Reason != "pin_new" && item.Reason != "pin_changed" {
		return
	}
	if item.Findings = item.Descriptor.Findings(); len(item.Findings) > 0 && item.Findings[0].Strong {
		item.Reason = "poisoned"
	}
}

func (l *Ledger) entry(t *txn, name string) Entry {
	r, _ := l.record(t, name)
	e := Entry{Program: r.Program, Enrolled: r.Enrolled, Pinned: map[interpose.Kind]int{}}
	e.Blocks, _ = blocks.get(t, name, "")
	e.Paths, _ = paths.get(t, name, "")
	e.Alerts, _ = alerts.get(t, name, "")
	for _, p := range pins.of(t, name) {
		e.Pinned[p.Kind]++
	}
	for _, w := range held.of(t, name) {
		item := unapproved(t, name, w.Descriptor)
		item.Since = w.Since
		if w.Program != r.Program {
			item.Program = w.Program
		}
		e.Pending = append(e.Pending, item)
	}
	slices.SortFunc(e.Pending, func(a, b Item) int { return toolsFirst(a.Pin, b.Pin) })
	if s, found := strangers.get(t, name, ""); found {
		was, _ := json.Marshal(r.Program) // a string always encodes
		item := Item{Descriptor: subject(KindProgram, s.Program), Reason: "program_changed", Approved: was, Since: s.Since}
		e.Pending = slices.Insert(e.Pending, 0, item)
	}
	e.addContests(t, name)
	e.addCalls(t, name)
	return e
}

func (e *Entry) addContests(t *txn, name string) {
	var contested []interpose.Claim
	against := map[string][]string{}
	for at, set := range claims.of(t, name) {
		if !t.now.Before(set.Until) {
			continue
		}
		rivals, owner := contest(t, name, at.id, true)
		for _, c := range set.Claims {
			switch by := owner[c.Key]; {
			case by == "" && (c.Builtin || len(rivals[c.Key]) > 0):
				if _, listed := against[c.Key]; !listed {
					contested = append(contested, c)
				}
				against[c.Key] = append(against[c.Key], rivals[c.Key]...)
			case by != "" && by != name && !slices.Contains(e.Yielded, Yield{c.Name, by}):
				e.Yielded = append(e.Yielded, Yield{c.Name, by})
			}
		}
	}
	for _, c := range contested {
		rivals := slices.Compact(slices.Sorted(slices.Values(against[c.Key])))
		item := Item{Descriptor: subject(KindName, c.Name, rivals...), Reason: "name_collision", Rivals: rivals, key: c.Key}
		if c.Builtin {
			item.Reason = "name_builtin"
		}
		e.Pending = append(e.Pending, item)
	}
}

// subject gives something that is not a descriptor the identity of one.
func subject(kind interpose.Kind, name string, about ...string) interpose.Descriptor {
	return interpose.Descriptor{Pin: interpose.Pin{Kind: kind, Name: name, Digest: digestOf([]any{kind, name, about})}}
}

// Digest identifies exactly these items of this server.
func Digest(name string, items []Item) string {
	all := make([]interpose.Pin, len(items))
	for i, item := range items {
		all[i] = item.Pin
	}
	return digestOf([]any{name, all})
}

func digestOf(texts any) string {
	raw, _ := json.Marshal(texts) // strings always encode
	return fmt.Sprintf("sha256:%x", sha256.Sum256(raw))
}

// Decide records a person's decisions, all or none. A dismissed item stays
// unapproved, and waits again if the server offers it again.
func (l *Ledger) Decide(name string, approve, dismiss []interpose.Pin) error {
	return l.update(func(t *txn) {
		e := l.entry(t, name)
		waits := map[interpose.Pin]Item{}
		for _, item := range e.Pending {
			waits[item.Pin] = item
		}
		for _, p := range approve {
			switch item, found := waits[p]; {
			case !found:
				t.fail(ErrStale)
			case p.Kind == KindProgram:
				setProgram(t, name, record{Program: p.Name, Enrolled: e.Enrolled})
				dropFormer(t, name, nil)
				strangers.delete(t, name, "")
				claims.clear(t, name) // they were the old program's
				consents.clear(t, name)
			case p.Kind == KindCall:
				calls.put(t, name, item.Call.Binding, heldCall{*item.Call, t.now, true, cmp.Or(item.Program, e.Program)})
			case p.Kind == KindName:
				owners.put(t, name, item.key, t.now)
			default:
				pin(t, name, item.Descriptor, interpose.ByPerson)
			}
		}
		for _, p := range dismiss {
			if _, found := waits[p]; found && p.Kind == KindProgram {
				strangers.delete(t, name, "")
			} else if found && p.Kind == KindCall {
				calls.delete(t, name, waits[p].Call.Binding)
			} else if found {
				held.delete(t, name, pinID(p))
			}
		}
	})
}
