package ledger

import (
	"errors"
	"sync/atomic"
	"time"

	"stockade/interpose"
)

// A record exists for each enrolled server.
type record struct {
	Program  string    `json:"program"`
	Enrolled time.Time `json:"enrolled"`
	// Tree is the one that the server was last moved to, and Former are those
	// that it has left and whose pins are kept. trees.go explains.
	Tree   string   `json:"tree,omitempty"`
	Former []string `json:"former,omitempty"`
	// Retired is as in [interpose.Standing].
	Retired []interpose.Pin `json:"retired,omitempty"`
}

// A stranger is the latest other program that ran under a server's name.
type stranger struct {
	Program string    `json:"program"`
	Since   time.Time `json:"since"`
}

var (
	records   = table[record]{name: "servers", standing: true}
	strangers = table[stranger]{name: "strangers"}
)

type anyTable interface {
	clear(t *txn, server string)
	readAll(t *txn)
}

var (
	// ofServer lists the tables that Forget clears.
	ofServer = []anyTable{records, strangers, pins, bodies, held, claims, owners, tasks, blocks, paths, alerts, consents, calls}
	// lasting are the rest. Nonces must outlive the states that they guard.
	lasting = []anyTable{nonces, exposures, tallies, expiries, usage}
)

// A Server is the ledger as one running program sees it.
type Server struct {
	ledger               *Ledger
	name, scope, program string
	tree                 string      // empty unless the program was fetched
	locked               func() bool // whether a new start would run from tree
	lastPins             atomic.Pointer[map[interpose.Pin]interpose.Approver]
}

var _ interpose.Ledger = (*Server)(nil)

// Server binds the ledger to the program that runs under name, in scope.
func (l *Ledger) Server(name, scope, program string) *Server {
	return &Server{ledger: l, name: name, scope: scope, program: program}
}

// record fails where the marker remembers a server that the ledger does not.
func (l *Ledger) record(t *txn, name string) (r record, enrolled bool) {
	if r, enrolled = records.get(t, name, ""); !enrolled {
		if _, marked := l.marker(name); marked {
			t.fail(damaged("it has lost the server " + name))
		}
	}
	return r, enrolled
}

// Arrive reports whether program is another than the one enrolled under name,
// and then puts it up for review.
func (l *Ledger) Arrive(name, program string) (isStranger bool, err error) {
	var marked bool
	err = l.view(func(t *txn) {
		r, enrolled := l.record(t, name)
		m, _ := l.marker(name)
		isStranger, marked = enrolled && r.Program != program, m.Program == r.Program
	})
	if err != nil || marked && !isStranger {
		return false, err
	}
	return isStranger, l.update(func(t *txn) {
		if r, enrolled := records.get(t, name, ""); enrolled {
			noteStranger(t, name, r, program)
			if !marked { // a kill came between the commit and the marker
				t.marking = append(t.marking, marker{name, version, r.Program})
			}
		}
	})
}

func noteStranger(t *txn, name string, r record, program string) {
	if last, _ := strangers.get(t, name, ""); program != r.Program && program != last.Program {
		strangers.put(t, name, "", stranger{program, t.header.Clock.Wall})
	}
}

func setProgram(t *txn, name string, r record) {
	records.put(t, name, "", r)
	t.marking = append(t.marking, marker{name, version, r.Program})
}

// isEnrolled reports whether this program is the one enrolled under its name.
func (s *Server) isEnrolled(t *txn) bool {
	r, enrolled := s.ledger.record(t, s.name)
	return enrolled && r.Program == s.program
}

func (s *Server) errReplaced() error {
	return errors.New("this program is no longer the one enrolled as " + s.name + ": ask the user to restart it")
}

// Standing implements [interpose.Ledger]. To a server that is forgotten while
// it runs, it shows a stranger with the pins that it had: only a new start is
// a first use, and what is held stays so until then.
func (s *Server) Standing() (st interpose.Standing, err error) {
	err = s.ledger.view(func(t *txn) {
		r, enrolled := s.ledger.record(t, s.name)
		if enrolled {
			if now := approved(t, s.holder(r)); t.err == nil {
				s.lastPins.Store(&now)
			}
		}
		if last := s.lastPins.Load(); last != nil {
			st = interpose.Standing{Enrolled: true, Stranger: !s.isEnrolled(t), Approved: *last, Retired: r.Retired}
		}
		st.Rivals, st.Owner = contest(t, s.name, s.scope, !st.Stranger)
		s.taint(t, &st)
	})
	if err != nil {
		return interpose.Standing{}, err
	}
	return st, nil
}

// Succeed keeps a forget from taking effect at a start that no person asked for.
func (s *Server) Succeed(last *Server) { s.lastPins.Store(last.lastPins.Load()) }

// Enrol implements [interpose.Ledger].
func (s *Server) Enrol(approved, held []interpose.Descriptor) error {
	_, err := s.EnrolFirst(approved, held)
	return err
}

// EnrolFirst is Enrol, and reports whether no other start came first.
func (s *Server) EnrolFirst(approved, held []interpose.Descriptor) (first bool, err error) {
	err = s.ledger.update(func(t *txn) {
		r, enrolled := s.ledger.record(t, s.name)
		if first = !enrolled; enrolled {
			noteStranger(t, s.name, r, s.program)
			return
		}
		setProgram(t, s.name, record{Program: s.program, Enrolled: t.header.Clock.Wall})
		for _, d := range approved {
			pin(t, s.name, d, interpose.ByFirstUse)
		}
		s.hold(t, s.name, held)
	})
	return first && err == nil, err
}

// Forget drops a server's pins, claims and all that waits, so that its next
// start is a first use.
func (l *Ledger) Forget(name string) error {
	return l.update(func(t *txn) {
		for _, tb := range ofServer {
			tb.clear(t, name)
		}
		dropFormer(t, name, nil)
		if t.err == nil { // before the commit: a marker without a record is damage
			t.fail(l.unmark(name))
		}
	})
}
