package ledger

import (
	"errors"
	"os"
	"slices"
	"testing"

	"stockade/interpose"
)

// A mover is the server "a" with its lock.
type mover struct {
	*fixture
	locked string
}

func newMover(t *testing.T) *mover {
	m := &mover{newFixture(t), "1"}
	m.enrol("a", "default", tool("x", "1"))
	return m
}

func (m *mover) from(tree string) *Server {
	return m.Server("a", "default", "/bin/a").From(tree, func() bool { return m.locked == tree })
}

func (m *mover) to(tree string, kept ...string) Move {
	return Move{To: tree, Kept: kept, Lock: func() error {
		m.locked = tree
		return nil
	}}
}

// update moves to a tree whose tool x is described by the tree's name.
func (m *mover) update(tree string, kept ...string) {
	m.t.Helper()
	m.ok(m.from(m.locked).Update(m.to(tree, kept...), list(tool("x", tree)), list(tool("x", tree))))
}

func (m *mover) wantPins(tree string, want ...interpose.Descriptor) {
	m.t.Helper()
	got := m.standing(m.from(tree)).Approved
	if len(got) != len(want) || slices.ContainsFunc(want, func(d interpose.Descriptor) bool { return got[d.Pin] == "" }) {
		m.t.Errorf("tree %s has the pins %v", tree, got)
	}
}

// wantHolders checks under which names anything counts towards a bound.
func (m *mover) wantHolders(want ...string) {
	m.t.Helper()
	var got []string
	m.ok(m.view(func(t *txn) {
		for at := range usage.all(t) {
			got = append(got, at.server)
		}
	}))
	if got = slices.Compact(got); !slices.Equal(got, want) {
		m.t.Errorf("there are rows of %q, want %q", got, want)
	}
}

func TestAFormerTreeWritesOnlyItsOwnCopy(t *testing.T) {
	m := newMover(t)
	m.ok(m.from("1").Approve(list(tool("signed", "1")), interpose.BySignature))
	m.ok(m.from("1").Update(m.to("2"), list(tool("x", "1"), tool("signed", "1")), nil))
	m.ok(m.from("2").Claim(claimed("new")))

	old := m.from("1")
	m.ok(errors.Join(old.Approve(list(tool("y", "1")), interpose.ByPolicy), old.Hold(list(tool("signed", "1"))), old.Claim(claimed("old"))))
	m.wantPins("1", tool("x", "1"), tool("y", "1"))
	m.wantPins("2", tool("x", "1"), tool("signed", "1"))
	m.pending("a")
	if rivals := m.standing(m.enrol("b", "default")).Rivals; len(rivals) != 1 || rivals["new"] == nil {
		t.Errorf("it claims %v", rivals)
	}
	if st := m.standing(m.Server("a", "default", "/bin/other").From("1", nil)); st.Approved[tool("y", "1").Pin] != "" {
		t.Error("another program got the former tree's pins")
	}
}

func TestCopiesGoWithTheirTreesOrTheirServer(t *testing.T) {
	m := newMover(t)
	m.update("2")
	m.update("3", "1")
	m.wantHolders("a", "a/1", "a/2")
	m.update("4", "2")
	m.wantHolders("a", "a/2", "a/3")
	m.update("2", "2", "3")
	m.wantHolders("a", "a/3", "a/4")
	m.ok(m.Forget("a"))
	m.wantHolders()
}

func TestAdoptingAProgramDropsTheCopies(t *testing.T) {
	m := newMover(t)
	m.update("2")
	_, err := m.Arrive("a", "/bin/other")
	m.ok(err)
	m.ok(m.Decide("a", m.pending("a", "program_changed /bin/other"), nil))
	m.wantHolders("a")
}

func TestAMoveThatFailsChangesNothing(t *testing.T) {
	m := newMover(t)
	m.fails(m.from("1").Update(Move{To: "2", Lock: func() error { return os.ErrPermission }}, nil, nil), os.ErrPermission)
	m.wantPins("2", tool("x", "1"))
	m.wantHolders("a")

	m.ok(os.Truncate(m.path(), 0))
	if m.fails(m.from("1").UpdateUnlisted(m.to("2")), ErrDamaged); m.locked != "1" {
		t.Error("the lock moved without the ledger")
	}
}

func TestStoredCopiesStayReadable(t *testing.T) {
	m := &mover{newFixture(t), "2"}
	m.ok(os.CopyFS(m.dir, os.DirFS("testdata/v1-trees")))
	m.wantPins("1", tool("x", "1"))
	m.wantPins("2", tool("x", "2"))
	if restored, waiting, err := m.from("2").Rollback(m.to("1")); !restored || waiting != 1 || err != nil {
		t.Errorf("Rollback = %v, %d, %v", restored, waiting, err)
	}
	m.pending("a", "pin_changed x")
	m.ok(m.Check())
}
