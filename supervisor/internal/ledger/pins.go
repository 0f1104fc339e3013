package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"stockade/interpose"
)

const (
	// maxVersions bounds the digests kept under one name. The oldest goes
	// first, which at worst asks for a review again.
	maxVersions = 64
	// maxHeld bounds what waits for one server, which can invent names for ever.
	maxHeld = 10_000
)

var errTooManyDescriptors = errors.New("this server's descriptors exceed its share of stockade's ledger: ask the user to look at `stockade status` in a terminal")

// A pinned lists the approved versions of one descriptor, oldest first.
type pinned struct {
	Kind     interpose.Kind `json:"kind"`
	Name     string         `json:"name"`
	Versions []approval     `json:"versions"`
}

type approval struct {
	Digest string             `json:"digest"`
	By     interpose.Approver `json:"by"`
	At     time.Time          `json:"at"`
}

// A waiting is a descriptor that is held for review.
type waiting struct {
	interpose.Descriptor
	Program string    `json:"program"` // which offered it
	Since   time.Time `json:"since"`
}

// Bodies lie apart from pins because only a review reads them: each is the
// version approved last, to compare a change with.
var (
	pins   = table[pinned]{name: "pins", standing: true, share: 16 << 20, full: errTooManyDescriptors}
	bodies = table[json.RawMessage]{name: "bodies", share: 96 << 20, full: errTooManyDescriptors}
	held   = table[waiting]{name: "held", share: 96 << 20, full: errTooManyDescriptors}
)

func pinID(p interpose.Pin) string { return string(p.Kind) + "/" + hashID(p.Name) }

// toolsFirst is the order in which a person is shown descriptors.
func toolsFirst(a, b interpose.Pin) int {
	return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
}

func (p pinned) pin(a approval) interpose.Pin {
	return interpose.Pin{Kind: p.Kind, Name: p.Name, Digest: a.Digest}
}

// latest needs no check: a descriptor that loses its last version is deleted.
func (p pinned) latest() approval { return p.Versions[len(p.Versions)-1] }

func (p pinned) index(digest string) int {
	return slices.IndexFunc(p.Versions, func(a approval) bool { return a.Digest == digest })
}

func approved(t *txn, server string) map[interpose.Pin]interpose.Approver {
	all := map[interpose.Pin]interpose.Approver{}
	for _, p := range pins.of(t, server) {
		for _, a := range p.Versions {
			all[p.pin(a)] = a.By
		}
	}
	return all
}

// pin reports whether the approval is news.
func pin(t *txn, server string, d interpose.Descriptor, by interpose.Approver) bool {
	id := pinID(d.Pin)
	if w, _ := held.get(t, server, id); w.Pin == d.Pin {
		held.delete(t, server, id)
	}
	p, _ := pins.get(t, server, id)
	if i := p.index(d.Digest); i >= 0 {
		if p.Versions[i].By != interpose.BySignature || by == interpose.BySignature {
			return false
		}
		p.Versions = slices.Delete(p.Versions, i, i+1) // this approval outlasts the signature
	}
	versions := append(p.Versions, approval{d.Digest, by, t.header.Clock.Wall})
	pins.put(t, server, id, pinned{d.Kind, d.Name, versions[max(0, len(versions)-maxVersions):]})
	bodies.put(t, server, id, d.Body)
	return true
}

func (s *Server) hold(t *txn, holder string, descriptors []interpose.Descriptor) {
	for _, d := range descriptors {
		id := pinID(d.Pin)
		p, _ := pins.get(t, holder, id)
		if w, _ := held.get(t, holder, id); p.index(d.Digest) < 0 && w.Pin != d.Pin {
			held.put(t, holder, id, waiting{d, s.program, t.header.Clock.Wall})
		}
	}
	if t.dirty && held.count(t, holder) > maxHeld {
		t.fail(errTooManyDescriptors)
	}
}

// unsign drops the pins that only a signature gave.
func unsign(t *txn, holder string, descriptors []interpose.Descriptor) {
	for _, d := range descriptors {
		id := pinID(d.Pin)
		p, _ := pins.get(t, holder, id)
		i := p.index(d.Digest)
		if i < 0 || p.Versions[i].By != interpose.BySignature {
			continue
		}
		if p.Versions = slices.Delete(p.Versions, i, i+1); len(p.Versions) > 0 {
			pins.put(t, holder, id, p)
		} else {
			pins.delete(t, holder, id)
			bodies.delete(t, holder, id)
		}
	}
}

// Hold implements [interpose.Ledger].
func (s *Server) Hold(descriptors []interpose.Descriptor) error {
	return s.ledger.update(func(t *txn) {
		// A server that was forgotten meanwhile has no review to wait for.
		if r, enrolled := s.recordToWrite(t); enrolled {
			noteStranger(t, s.name, r, s.program)
			if r.Program == s.program {
				unsign(t, s.holder(r), descriptors)
			}
			s.hold(t, s.holder(r), descriptors)
		}
	})
}

// Approve implements [interpose.Ledger].
func (s *Server) Approve(descriptors []interpose.Descriptor, by interpose.Approver) error {
	_, err := s.ApproveNew(descriptors, by)
	return err
}

// ApproveNew is Approve, and returns the pins that no other start had made.
func (s *Server) ApproveNew(descriptors []interpose.Descriptor, by interpose.Approver) (made []interpose.Pin, err error) {
	err = s.ledger.update(func(t *txn) {
		r, enrolled := s.recordToWrite(t)
		if !enrolled || r.Program != s.program {
			t.fail(s.errReplaced())
		}
		for _, d := range descriptors {
			if pin(t, s.holder(r), d, by) {
				made = append(made, d.Pin)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}
