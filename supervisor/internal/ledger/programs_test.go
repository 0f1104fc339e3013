package ledger

import (
	"errors"
	"os"
	"testing"
	"time"

	"stockade/interpose"
)

// twoPrograms returns the program enrolled as "a", and another under that name.
func twoPrograms(t *testing.T) (f *fixture, owner, other *Server) {
	f = newFixture(t)
	owner, other = f.enrol("a", "default", tool("x", "1")), f.Server("a", "default", "/bin/other")
	f.ok(other.Hold(nil))
	return f, owner, other
}

var tainted = interpose.HeldCall{Target: "x", Binding: "same", Need: interpose.Need{Sources: []string{"web"}}}

func TestAnApprovedCallIsItsOwnProgramsAlone(t *testing.T) {
	f, owner, other := twoPrograms(t)
	for _, pair := range [][2]*Server{{owner, other}, {other, owner}} {
		maker, rival := pair[0], pair[1]
		f.ok(rival.HoldCall(tainted))
		stale := f.pending("a", "program_changed /bin/other", "needs_approval x")[1:]
		f.ok(maker.HoldCall(tainted))
		f.fails(f.Decide("a", stale, nil), ErrStale)
		f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other", "needs_approval x")[1:], nil))
		if taken, _ := rival.TakeApproval("same"); taken {
			t.Errorf("%s took the approval of %s", rival.program, maker.program)
		}
		if taken, err := maker.TakeApproval("same"); !taken {
			t.Errorf("%s lost its approval: %v", maker.program, err)
		}
	}
}

func TestAnAdoptedProgramGainsNoConsentFromTheOldOnesCall(t *testing.T) {
	f, owner, other := twoPrograms(t)
	f.ok(owner.HoldCall(tainted))
	f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other", "needs_approval x"), nil))
	if err := f.Consent("a", tainted, interpose.ForAlways); err == nil || len(f.standing(other).Consents) > 0 {
		t.Errorf("got %v, and the consents %v", err, f.standing(other).Consents)
	}
}

func TestATaskIsItsOwnProgramsAlone(t *testing.T) {
	f, owner, other := twoPrograms(t)
	expires := f.now.Wall.Add(time.Hour)
	f.ok(owner.PutTask("id", interpose.Task{Tool: "first", Expires: expires}))
	if task, found, _ := other.Task("id"); found {
		t.Errorf("another program found %+v", task)
	}
	f.ok(other.PutTask("id", interpose.Task{Tool: "second", Expires: expires}))
	if task, _, _ := owner.Task("id"); task.Tool != "first" {
		t.Errorf("its owner found %+v", task)
	}
}

func TestAStrangerNeitherOwnsNamesNorRetiresPins(t *testing.T) {
	f, owner, other := twoPrograms(t)
	f.ok(owner.Claim([]interpose.Claim{{Key: "bash", Name: "Bash", Builtin: true}}))
	f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other", "name_builtin Bash")[1:], nil))
	if other.Update(Move{Lock: func() error { return nil }}, nil, nil) == nil {
		t.Error("the other program moved the server")
	}
	if st := f.standing(owner); st.Owner["bash"] != "a" || len(st.Approved) != 1 {
		t.Errorf("the enrolled program: %+v", st)
	}
	if st := f.standing(other); len(st.Owner) > 0 {
		t.Errorf("the other: %+v", st)
	}
}

func TestOnlyTheFirstApprovalIsNews(t *testing.T) {
	s := newFixture(t).enrol("a", "default")
	for _, want := range []int{1, 0} {
		if made, err := s.ApproveNew(list(tool("x", "1")), interpose.ByPolicy); err != nil || len(made) != want {
			t.Errorf("got %v, %v", made, err)
		}
	}
}

func TestAFolderMadeAnewIsNotFollowed(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	lock, err := os.ReadFile(f.generation.path)
	before := s.Generation()
	f.ok(errors.Join(err, os.RemoveAll(f.dir), os.Mkdir(f.dir, 0o700), os.WriteFile(f.generation.path, lock, 0o600)))
	if time.Sleep(2 * reopen); s.Generation() == before {
		t.Error("an ordinary call would pass")
	}
	f.fails(s.Enrol(nil, nil), ErrSwapped)
	if left, _ := os.ReadDir(f.dir); len(left) > 1 {
		t.Errorf("it wrote %v", left)
	}
}
