package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/filelock"
)

// A fixture is a ledger whose clocks the test moves.
type fixture struct {
	*Ledger
	t   *testing.T
	now reading
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Ledger: At(t.TempDir()), t: t, now: reading{Wall: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), Boot: "first"}}
	f.clock = func() reading { return f.now }
	return f
}

func (f *fixture) wait(d time.Duration) { f.now.Wall, f.now.Uptime = f.now.Wall.Add(d), f.now.Uptime+d }

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fails(err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("got %v, want %v", err, want)
	}
}

func (f *fixture) enrol(name, scope string, tools ...interpose.Descriptor) *Server {
	f.t.Helper()
	s := f.Server(name, scope, "/bin/"+name)
	f.ok(s.Enrol(tools, nil))
	return s
}

func (f *fixture) standing(s *Server) interpose.Standing {
	f.t.Helper()
	st, err := s.Standing()
	f.ok(err)
	return st
}

// pending checks what waits, each as "reason name", and returns its pins.
func (f *fixture) pending(name string, want ...string) (pins []interpose.Pin) {
	f.t.Helper()
	e, err := f.Entry(name)
	f.ok(err)
	var got []string
	for _, item := range e.Pending {
		got, pins = append(got, item.Reason+" "+item.Name), append(pins, item.Pin)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("%s waits with %q, want %q", name, got, want)
	}
	return pins
}

func tool(name, description string) interpose.Descriptor {
	body := fmt.Appendf(nil, `{"description":"%s","name":"%s"}`, description, name)
	return interpose.Descriptor{
		Pin:  interpose.Pin{Kind: interpose.KindTool, Name: name, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(body))},
		Body: body,
	}
}

func list(d ...interpose.Descriptor) []interpose.Descriptor { return d }

func TestOnlyTheFirstEnrolmentCounts(t *testing.T) {
	f := newFixture(t)
	s := f.Server("a", "default", "/bin/a")
	if f.standing(s).Enrolled {
		t.Fatal("enrolled in an empty ledger")
	}
	f.ok(s.Enrol(list(tool("x", "1")), list(tool("y", "1"))))
	f.ok(s.Enrol(list(tool("x", "2")), nil))
	if st := f.standing(s); !st.Enrolled || len(st.Approved) != 1 || st.Approved[tool("x", "1").Pin] != interpose.ByFirstUse {
		t.Fatalf("standing: %+v", st)
	}
	f.pending("a", "pin_new y")
}

func TestReviewApprovesExactlyWhatWasShown(t *testing.T) {
	f := newFixture(t)
	old, shown, swapped := tool("x", "<1>\u2028"), tool("x", "2"), tool("x", "3")
	s := f.enrol("a", "default", old)
	f.ok(s.Hold(list(old, shown, tool("y", "1"))))
	pins := f.pending("a", "pin_changed x", "pin_new y")
	before, _ := f.Entry("a")
	if !bytes.Equal(before.Pending[0].Approved, old.Body) {
		t.Errorf("the approved body came back as %s", before.Pending[0].Approved)
	}

	f.ok(s.Hold(list(swapped)))
	if after, _ := f.Entry("a"); Digest("a", after.Pending) == Digest("a", before.Pending) {
		t.Error("the digest did not follow the swap")
	}
	f.fails(f.Decide("a", pins, nil), ErrStale)
	pins = f.pending("a", "pin_changed x", "pin_new y")

	generation := s.Generation()
	f.ok(f.Decide("a", pins[:1], pins[1:]))
	f.pending("a")
	if st := f.standing(s); len(st.Approved) != 2 || st.Approved[swapped.Pin] != interpose.ByPerson {
		t.Errorf("approved: %v", st.Approved)
	}
	if s.Generation() == generation {
		t.Error("running supervisors would not hear of the approval")
	}
}

func TestHoldingDropsOnlyWhatASignatureAloneApproved(t *testing.T) {
	f := newFixture(t)
	s, signed, both := f.enrol("a", "default"), tool("x", "1"), tool("y", "1")
	f.ok(errors.Join(s.Approve(list(signed, both), interpose.BySignature), s.Approve(list(both), interpose.ByPolicy)))
	f.ok(s.Hold(list(signed, both)))
	if st := f.standing(s); len(st.Approved) != 1 || st.Approved[both.Pin] != interpose.ByPolicy {
		t.Errorf("approved: %v", st.Approved)
	}
	f.pending("a", "pin_new x")
}

func TestAnUpdateRetiresTheOldVersionsPins(t *testing.T) {
	f := newFixture(t)
	kept, changed, added := tool("kept", "1"), tool("changed", "2"), tool("added", "1")
	s := f.enrol("a", "default", kept, tool("changed", "1"), tool("gone", "1"))
	changes, removed, err := s.Compare(list(kept, changed, added))
	if err != nil || len(changes) != 2 || changes[0].Reason != "pin_new" || changes[1].Reason != "pin_changed" || !slices.Equal(removed, []interpose.Pin{tool("gone", "1").Pin}) {
		t.Errorf("Compare = %v, %v, %v", changes, removed, err)
	}
	f.ok(s.Update(Move{Lock: func() error { return nil }}, list(kept, changed, added), list(added)))
	if st := f.standing(s); len(st.Approved) != 2 || st.Approved[kept.Pin] != interpose.ByFirstUse || st.Approved[added.Pin] != interpose.ByPerson {
		t.Errorf("approved: %v", st.Approved)
	}
	f.pending("a", "pin_changed changed")
	if got := f.standing(s).Retired; !slices.Equal(got, []interpose.Pin{{Kind: changed.Kind, Name: changed.Name}}) {
		t.Errorf("retired: %v", got)
	}
}

func TestWarmStartWritesNothing(t *testing.T) {
	f := newFixture(t)
	start := func() []byte {
		_, err := f.Arrive("a", "/bin/a")
		f.ok(err)
		s := f.enrol("a", "default", tool("x", "1"))
		f.ok(s.Hold(list(tool("y", "1"))))
		f.ok(s.Claim(claimed("x", "z")))
		_, err = s.SealingKey()
		f.ok(err)
		db, _ := os.ReadFile(f.path())
		generation, _ := os.ReadFile(f.generation.path)
		return append(db, generation...)
	}
	first := start()
	f.wait(time.Hour)
	if !bytes.Equal(start(), first) {
		t.Error("the second start changed the ledger")
	}
}

func TestStrangerNeedsAdopting(t *testing.T) {
	f := newFixture(t)
	owner := f.enrol("a", "default", tool("x", "1"))
	if stranger, err := f.Arrive("a", "/bin/a"); err != nil || stranger {
		t.Fatalf("the enrolled program: stranger %v, %v", stranger, err)
	}
	if stranger, err := f.Arrive("a", "/bin/other"); err != nil || !stranger {
		t.Fatalf("another program: stranger %v, %v", stranger, err)
	}
	other := f.Server("a", "default", "/bin/other")
	if other.Approve(list(tool("y", "1")), interpose.ByPolicy) == nil {
		t.Error("policy approved for a stranger")
	}
	f.ok(other.Claim(claimed("y")))
	if st := f.standing(f.enrol("b", "default")); len(st.Rivals) > 0 {
		t.Errorf("a stranger claimed %v", st.Rivals)
	}
	f.ok(f.Decide("a", f.pending("a", "program_changed /bin/other"), nil))
	if f.standing(other).Stranger || !f.standing(owner).Stranger {
		t.Error("adoption did not move the name")
	}
}

func TestMissingMarkerIsRewritten(t *testing.T) {
	f := newFixture(t)
	f.enrol("a", "default")
	f.ok(os.Remove(filepath.Join(f.markerDir(), "a")))
	_, err := f.Arrive("a", "/bin/a")
	f.ok(err)
	if m, _ := f.marker("a"); m.Program != "/bin/a" {
		t.Errorf("marker: %+v", m)
	}
}

func TestForgetKeepsOnlyNonces(t *testing.T) {
	f := newFixture(t)
	s, expires := f.enrol("a", "default", tool("x", "1")), f.now.Wall.Add(time.Minute)
	neighbour := f.enrol("a-2", "default", tool("x", "1"))
	f.ok(errors.Join(s.Hold(list(tool("y", "1"))), s.Claim(claimed("x")), s.Spend(expires, "n"), f.Forget("a")))
	if st := f.standing(f.Server("a", "default", "/bin/a")); st.Enrolled || len(st.Approved) > 0 {
		t.Errorf("standing: %+v", st)
	}
	if st := f.standing(neighbour); len(st.Approved) != 1 || len(st.Rivals) > 0 {
		t.Errorf("its neighbour: %+v", st)
	}
	f.pending("a")
	f.fails(s.Spend(expires, "n"), interpose.ErrSpent)
}

func TestInventedDescriptorsAreBounded(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	var many []interpose.Descriptor
	for i := range maxHeld + 1 {
		many = append(many, tool(fmt.Sprint(i), ""))
	}
	f.fails(s.Hold(many), errTooManyDescriptors)
	f.ok(s.Hold(list(tool(strings.Repeat("long", 1<<14), ""))))
	for i := range maxVersions + 5 {
		f.ok(s.Approve(list(tool("x", fmt.Sprint(i))), interpose.ByPolicy))
	}
	if n := len(f.standing(s).Approved); n != maxVersions {
		t.Errorf("%d versions are kept", n)
	}
}

func TestStoppedHolderCostsADeadline(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	patient := f.lock
	f.lock = filelock.New(f.generation.path, 20*time.Millisecond)
	f.ok(filelock.New(f.generation.path, time.Minute).Exclusive(func(*os.File) error {
		for range 2 {
			_, err := s.Standing()
			f.fails(err, ErrLocked)
		}
		s.Generation() // must not wait
		return nil
	}))
	f.lock = patient
	f.ok(s.Claim(claimed("x")))
}

func TestNewerLedgerIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.ok(f.update(func(t *txn) { t.header.Version, t.dirty = version+1, true }))
	f.fails(f.Check(), ErrNewer)
	_, err := f.Repair()
	f.fails(err, ErrNewer)
}

func TestBlocksAreBoundedAndStayIgnored(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	for i := range maxNotes + 3 {
		f.ok(s.Note([]Block{{Host: fmt.Sprintf("h%d.example", i)}}, nil))
	}
	f.ok(errors.Join(f.Ignore("a", Block{Host: "h5.example"}), s.Note([]Block{{Host: "h5.example"}}, nil)))
	if e, _ := f.Entry("a"); len(e.Blocks) != maxNotes || e.Blocks[maxNotes-1].Host != "h5.example" || !e.Blocks[maxNotes-1].Ignored {
		t.Errorf("blocks: %+v", e.Blocks)
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	for _, dir := range []string{"v1", "v1-checksums"} {
		t.Run(dir, func(t *testing.T) { wantVersion1(t, "testdata/"+dir) })
	}
}

func wantVersion1(t *testing.T, dir string) {
	f := newFixture(t)
	f.ok(os.CopyFS(f.dir, os.DirFS(dir)))
	f.ok(f.Check())
	defer func() { f.ok(f.Check()) }() // after the commits below
	a := f.Server("a", "default", "/bin/a")
	if st := f.standing(a); st.Stranger || st.Approved[tool("x", "1").Pin] != interpose.ByFirstUse || st.Owner["x"] != "b" {
		t.Errorf("standing: %+v", st)
	}
	f.pending("a", "program_changed /bin/other", "pin_changed x")
	f.fails(a.Spend(f.now.Wall.Add(time.Hour), "nonce"), interpose.ErrSpent)
	task, _, _ := a.Task("task")
	m, _ := f.marker("a")
	if e, _ := f.Entry("a"); task.Tool != "x" || m.Program != "/bin/a" || e.Blocks[0].Net != "a.example" || len(e.Alerts) != 1 {
		t.Errorf("task %+v, marker %+v, entry %+v", task, m, e)
	}

	b := f.Server("b", "default", "/bin/b")
	f.pending("b", "needs_approval x")
	calls, _ := b.Count("ann", "x", 0)
	if st := f.standing(b); len(st.Exposures) != 1 || len(st.Consents) != 1 || st.Consents[0].Source != "a" || calls.Tool.Day != 2 {
		t.Errorf("standing %+v, calls %+v", st, calls)
	}
}

func BenchmarkGeneration(b *testing.B) {
	s := At(b.TempDir()).Server("a", "default", "/bin/a")
	_ = s.Enrol(nil, nil)
	for b.Loop() {
		s.Generation()
	}
}

func BenchmarkStandingOf3000Tools(b *testing.B) {
	s, tools := At(b.TempDir()).Server("a", "default", "/bin/a"), list()
	for i := range 3000 {
		tools = append(tools, tool(fmt.Sprint(i), ""))
	}
	_ = s.Enrol(tools, nil)
	for b.Loop() {
		_, _ = s.Standing()
	}
}
