package ledger

import (
	"slices"

	"stockade/interpose"
)

// Compare returns which of the offered descriptors are not pinned for a server,
// and which of its pinned names are not offered.
func (l *Ledger) Compare(name string, offered []interpose.Descriptor) (changes []Item, removed []interpose.Pin, err error) {
	changes, removed = []Item{}, []interpose.Pin{}
	err = l.view(func(t *txn) {
		pinned, ids := approved(t, name), map[string]bool{}
		for _, d := range offered {
			ids[pinID(d.Pin)] = true
			if pinned[d.Pin] == "" {
				changes = append(changes, unapproved(t, name, d))
			}
		}
		for at, p := range pins.of(t, name) {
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

// Retire drops every pin that a new version does not offer, pins what a person
// approved, and holds the rest. A server that is not enrolled stays so, and a
// stranger drops nothing.
func (s *Server) Retire(offered, approve []interpose.Descriptor) error {
	return s.ledger.update(func(t *txn) {
		if r, enrolled := s.ledger.record(t, s.name); !enrolled {
			return
		} else if r.Program == s.program {
			keepOnly(t, s.name, offered)
		}
		for _, d := range approve {
			pin(t, s.name, d, interpose.ByPerson)
		}
		s.hold(t, offered)
	})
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
	held.clear(t, server)
}
