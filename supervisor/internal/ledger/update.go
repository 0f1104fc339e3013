package ledger

import (
	"slices"

	"stockade/interpose"
)

// Compare returns which of the offered descriptors are not pinned for this tree,
// and which of its pinned names are not offered.
func (s *Server) Compare(offered []interpose.Descriptor) (changes []Item, removed []interpose.Pin, err error) {
	changes, removed = []Item{}, []interpose.Pin{}
	err = s.ledger.view(func(t *txn) {
		r, _ := s.ledger.record(t, s.name)
		holder := s.holder(r)
		pinned, ids := approved(t, holder), map[string]bool{}
		for _, d := range offered {
			ids[pinID(d.Pin)] = true
			if pinned[d.Pin] == "" {
				changes = append(changes, unapproved(t, holder, d))
			}
		}
		for at, p := range pins.of(t, holder) {
			if !ids[at.id] {
				removed = append(removed, p.pin(p.latest()))
			}
		}
	})
	for i := range changes {
		changes[i].scan()
	}
	slices.SortStableFunc(changes, func(a, b Item) int { return toolsFirst(a.Pin, b.Pin) })
	slices.SortFunc(removed, toolsFirst)
	return changes, removed, err
}

// A Move takes a server from the tree of a [Server] to another.
type Move struct {
	To string
	// Kept lists the trees that could still run. Other former trees lose their pins.
	Kept []string
	// Lock locks the server to To. It runs last before the commit, so moves take
	// turns, and one that the ledger refuses changes nothing. After a kill between
	// the two, To runs under its own pins if it has any, or else those it replaces.
	Lock func() error
}

func (s *Server) move(m Move, change func(*txn, *record)) error {
	return s.ledger.update(func(t *txn) {
		if r, enrolled := s.recordToWrite(t); enrolled && r.Program != s.program {
			t.fail(s.errReplaced())
		} else if enrolled { // else the next start is a first use
			r.leave(t, s.name, s.tree)
			change(t, &r)
			r.Tree, r.Former = m.To, slices.DeleteFunc(r.Former, func(tree string) bool {
				return tree == m.To || tree != s.tree && !slices.Contains(m.Kept, tree)
			})
			dropFormer(t, s.name, r.Former)
			records.put(t, s.name, "", r)
		}
		if t.err == nil {
			t.fail(m.Lock())
		}
	})
}

// Update moves to a new version. That gets the pins of what it offers and those
// that a person approved, and the rest is held.
func (s *Server) Update(m Move, offered, approve []interpose.Descriptor) error {
	return s.move(m, func(t *txn, r *record) {
		keepOnly(t, s.name, offered)
		for _, d := range approve {
			pin(t, s.name, d, interpose.ByPerson)
		}
		s.hold(t, s.name, offered)
		r.Retired = nil
		for _, w := range held.of(t, s.name) {
			if unapproved(t, s.name, w.Descriptor).Approved != nil {
				r.Retired = append(r.Retired, interpose.Pin{Kind: w.Kind, Name: w.Name})
			}
		}
	})
}

// UpdateUnlisted moves to a new version whose descriptors are not known, and
// which is therefore held to all of the old one's pins.
func (s *Server) UpdateUnlisted(m Move) error { return s.move(m, func(*txn, *record) {}) }

// Rollback moves to a former tree. It reports whether that tree's pins were
// still there to restore, and how many of its descriptors wait for a review.
func (s *Server) Rollback(m Move) (restored bool, waiting int, err error) {
	err = s.move(m, func(t *txn, r *record) {
		restored = r.restore(t, s.name, m.To)
		waiting = held.count(t, s.name)
	})
	return restored, waiting, err
}

func keepOnly(t *txn, server string, offered []interpose.Descriptor) {
	digests, ids := map[interpose.Pin]bool{}, map[string]bool{}
	for _, d := range offered {
		digests[d.Pin], ids[pinID(d.Pin)] = true, true
	}
	for at, p := range pins.of(t, server) {
		p.Versions = slices.DeleteFunc(p.Versions, func(a approval) bool { return !digests[p.pin(a)] })
		if len(p.Versions) > 0 {
			pins.put(t, server, at.id, p)
		} else if pins.delete(t, server, at.id); !ids[at.id] {
			bodies.delete(t, server, at.id) // else a review compares the change with it
		}
	}
}
