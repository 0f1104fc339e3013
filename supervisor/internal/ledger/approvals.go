package ledger

import (
	"slices"
	"time"

	"stockade/interpose"
)

// An Approval is the version of a descriptor that was approved last.
type Approval struct {
	interpose.Descriptor
	By      interpose.Approver
	At      time.Time
	Earlier int // how many other versions are approved too
}

// Approvals returns what is pinned for a server, by kind and name.
func (l *Ledger) Approvals(name string) (all []Approval, err error) {
	err = l.view(func(t *txn) {
		for at, p := range pins.of(t, name) {
			last := p.latest()
			body, _ := bodies.get(t, name, at.id)
			all = append(all, Approval{interpose.Descriptor{Pin: p.pin(last), Body: body}, last.By, last.At, len(p.Versions) - 1})
		}
	})
	slices.SortFunc(all, func(a, b Approval) int { return toolsFirst(a.Pin, b.Pin) })
	return all, err
}
