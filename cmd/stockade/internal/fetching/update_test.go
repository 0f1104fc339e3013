package fetching

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const (
	notice     = "stockade_notice_demo"
	ledgerFile = ".local/state/stockade/ledger.db"
)

var (
	firstTools  = []string{puppet.Tool("add", "Adds numbers."), puppet.Tool("old", "Goes.")}
	secondTools = []string{puppet.Tool("add", "Adds whole numbers."), puppet.Tool("new", "Comes.")}
)

// beforeUpdate returns a running first version, and a registry that has the second.
func beforeUpdate(t *testing.T) (*rig, server) {
	r := quickRig(t, firstTools...)
	first := r.serve(quick).offers("add", "evaluate", "old")
	r.publish(nodePackage("demo", "2.0.0", "", secondTools...))
	return r, first
}

func (s server) offers(want ...string) server {
	s.t.Helper()
	if got := s.Tools(); !slices.Equal(got, want) {
		s.t.Fatalf("it offers %v, want %v", got, want)
	}
	return s
}

// describes makes a running server change the description of its tool "add".
func (s server) describes(text string) server {
	s.t.Helper()
	return s.want(`tools.find(t => t.name == "add").description = "`+text+`"`, text)
}

// wantReview checks what waits, each as "approved description -> offered description".
func (r *rig) wantReview(want ...string) {
	r.t.Helper()
	var got []string
	for _, item := range r.Run("review", "--json", "demo").Get("pending").Array() {
		got = append(got, item.Get("approved.description").Str+" -> "+item.Get("body.description").Str)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the review has %q, want %q", got, want)
	}
}

func (r *rig) wantRealDiff() {
	r.t.Helper()
	r.wantReview("Adds numbers. -> Adds whole numbers.", " -> Comes.")
}

func (r *rig) wantNoRollback(parts ...string) {
	r.t.Helper()
	result := r.Run("update", "--rollback", "demo")
	if wantText(r.t, result.Stderr, parts...); result.Status != 1 {
		r.t.Errorf("status %d", result.Status)
	}
}

func TestTheOldProcessWorksOnAndTheReviewStaysTrue(t *testing.T) {
	r, first := beforeUpdate(t)
	r.MustRun("update", "--yes", "demo")
	first.offers("add", "evaluate", "old")
	if answer := first.Call("old", `{"code":"1"}`); !answer.OK() {
		t.Errorf("the old process: %s", answer.Brief())
	}
	r.wantRealDiff()

	first.describes("Adds anything.").offers("evaluate", "old", notice)
	r.wantRealDiff()

	// Neither version gets the other's pins.
	r.Approve("demo")
	first.describes("Adds whole numbers.").offers("evaluate", "old", notice)
	r.wantReview()
	second := r.serve(quick).want(nodeVersion, "2.0.0").offers("add", "evaluate", "new")
	second.describes("Adds numbers.").want("tools.push("+firstTools[1]+")", "4").offers("evaluate", "new", notice)
	r.wantReview("Adds whole numbers. -> Adds numbers.", " -> Goes.")
}

func TestWhatAnUpdateChangedIsNotNew(t *testing.T) {
	r, _ := beforeUpdate(t)
	r.MustRun("update", "--yes", "demo")
	second := r.serve("--auto-approve new -- "+quick).offers("evaluate", "new", notice)
	wantText(t, second.Call("add", `{}`).Reason(), "pin_changed")
}

func TestAProcessOutlastsSeveralUpdates(t *testing.T) {
	r, first := beforeUpdate(t)
	wantText(t, r.MustRun("update", "--yes", "demo").Stdout, "stockade update demo --rollback")
	r.Approve("demo")
	r.publish(nodePackage("demo", "3.0.0", "", puppet.Tool("add", "Adds three numbers.")))
	r.MustRun("update", "--yes", "demo")
	first.offers("add", "evaluate", "old")
	r.wantReview("Adds whole numbers. -> Adds three numbers.")
}

func TestUpdateAndRollbackOfferARestartInPlace(t *testing.T) {
	r, host := beforeUpdate(t)
	wantText(t, r.OnTerminal("y\ny\n", "update", "demo"), "It is running")
	host.offers("add", "evaluate", "new").want(nodeVersion, "2.0.0")
	wantText(t, r.OnTerminal("y\n", "update", "--rollback", "demo"), "It is running")
	wantText(t, host.offers("add", "evaluate", "old").Evaluate(nodeVersion), "1.0.0", "started anew")
	r.wantReview()
}

func TestASleepingServerWakesAsTheNewVersion(t *testing.T) {
	r := quickRig(t, firstTools...)
	r.serve("--start lazy -- "+quick).offers("add", "evaluate", "old").Close()
	sleeper := r.serve("--start lazy -- " + quick)
	r.publish(nodePackage("demo", "2.0.0", "", secondTools...))
	r.MustRun("update", "--yes", "demo")
	sleeper.offers("add", "evaluate", "old")
	r.wantRealDiff()
	r.MustRun("restart", "demo")
	sleeper.offers("evaluate", notice)
	r.wantRealDiff()
	r.Approve("demo")
	sleeper.offers("add", "evaluate", "new").want(nodeVersion, "2.0.0")
}

func TestAnUpdateThatCannotListKeepsTheVersionsApart(t *testing.T) {
	r, first := beforeUpdate(t)
	shy := nodePackage("demo", "2.1.0", "", secondTools...)
	shy["server.js"] += `if (!fs.existsSync(process.env.HOME + "/kept")) process.exit(1)`
	r.publish(shy)
	first.want(`fs.writeFileSync(process.env.HOME + "/kept", "") ?? "ok"`, "ok")
	wantText(t, r.MustRun("update", "--yes", "demo").Stdout, "did not list")
	r.serve(quick).offers("evaluate", notice)
	first.describes("Adds anything.").offers("evaluate", "old", notice)
	r.wantRealDiff()
}

func TestRollbackAndItsUndoing(t *testing.T) {
	r, first := beforeUpdate(t)
	r.wantNoRollback("nothing to go back to")
	first.Close()
	r.MustRun("update", "--yes", "demo")
	second := r.serve(quick)
	wantText(t, r.MustRun("update", "demo").Stdout, "up to date") // which must not cost the way back
	r.WriteFile(".npmrc", "registry="+r.URL+"/gone/\n")

	back := r.MustRun("update", "--rollback", "--json", "demo").Get(`[name,from.version,to.version,pins_restored,waiting]|@ugly`).Raw
	if back != `["demo","2.0.0","1.0.0",true,0]` {
		t.Errorf("it says %s", back)
	}
	second.offers("evaluate", notice)
	r.serve(quick).want(nodeVersion, "1.0.0").offers("add", "evaluate", "old").Close()
	r.wantReview()
	wantText(t, r.MustRun("log", "--json").Stdout, `"event":"updated","reason":"rollback"`)

	wantText(t, r.MustRun("update", "--rollback", "demo").Stdout, "- npm:demo 1.0.0", "+ npm:demo 2.0.0", "Rolled back", "stockade review demo", "!no pins")
	r.wantRealDiff()
	r.Approve("demo")
	r.MustRun("update", "--rollback", "demo")
	second.offers("add", "evaluate", "new")
	r.serve(quick).want(nodeVersion, "1.0.0").describes("Adds whole numbers.").offers("evaluate", "old", notice)
}

func TestRollbackIsJudgedLikeAStart(t *testing.T) {
	r, first := beforeUpdate(t)
	first.Close()
	old := filepath.Dir(r.trees("files")[0])
	r.MustRun("update", "--yes", "demo")

	admin := r.Administered()
	admin.Policy(`deny = [{package = "npm:demo", versions = "<2"}]`)
	wantText(t, r.Run("update", "--rollback", "demo").Stderr, "rule deny 1")
	wantText(t, r.MustRun("log").Stdout, "floor_refused")
	admin.Policy("")
	r.WriteFile(old+"/files/node_modules/demo/planted.js", "")
	r.wantNoRollback("cannot go back to npm:demo 1.0.0", "changed since they were fetched")
	if err := os.RemoveAll(old); err != nil {
		t.Fatal(err)
	}
	r.wantNoRollback("cannot go back to npm:demo 1.0.0", "are gone")

	r.wantRealDiff()
	r.serve(quick).want(nodeVersion, "2.0.0")
}

func TestAnAnswerThatComesTooLateSwitchesNothing(t *testing.T) {
	r, first := beforeUpdate(t)
	first.Close()
	r.MustRun("update", "--yes", "demo")
	gate := r.Mkdir("gate")
	slow := nodePackage("demo", "3.0.0", "")
	slow["server.js"] += `console.error("at the gate"); while (!fs.existsSync("` + gate + `/open")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)`
	r.publish(slow)
	update := r.Start("update", "--yes", "--json", "--read", gate, "demo")
	harness.Eventually(t, "the trial", func() bool { return strings.Contains(update.Stderr(), "at the gate") })
	r.MustRun("update", "--rollback", "demo")
	r.WriteFile(gate+"/open", "")
	update.Wait()
	wantText(t, update.Stderr(), "moved or forgotten meanwhile")
	r.serve(quick).want(nodeVersion, "1.0.0").offers("add", "evaluate", "old")
}

// killedBeforeItsCommit leaves the state of a command that moved the lock, and no more.
func (r *rig) killedBeforeItsCommit(args ...string) {
	before := r.ReadFile(ledgerFile)
	r.MustRun(args...)
	r.WriteFile(ledgerFile, before)
}

func TestAKilledUpdateApprovesNothing(t *testing.T) {
	r, first := beforeUpdate(t)
	first.Close()
	r.killedBeforeItsCommit("update", "--yes", "demo")
	r.serve(quick).want(nodeVersion, "2.0.0").offers("evaluate", notice)
	r.wantRealDiff()
	wantText(t, r.MustRun("update", "--rollback", "demo").Stdout, "no pins from that version")
	r.serve(quick).want(nodeVersion, "1.0.0").offers("add", "evaluate", "old")
	r.wantReview()
}

func TestTheNextStartFinishesAKilledRollback(t *testing.T) {
	r, first := beforeUpdate(t)
	first.Close()
	r.MustRun("update", "--yes", "demo")
	r.killedBeforeItsCommit("update", "--rollback", "demo")
	again := r.serve(quick).want(nodeVersion, "1.0.0").offers("add", "evaluate", "old")
	r.wantReview()
	again.describes("Adds anything.").offers("evaluate", "old", notice)
	r.wantReview("Adds numbers. -> Adds anything.")
	r.MustRun("update", "--rollback", "demo")
	r.wantRealDiff()
}

func TestOnePreviousTreeIsKept(t *testing.T) {
	r := quickRig(t)
	wantTrees := func(n int, when string) {
		t.Helper()
		if got := r.trees(""); len(got) != n {
			t.Fatalf("%s there are %v", when, got)
		}
	}
	running := r.serve("--name a -- " + quick)
	r.serve("--name b -- " + quick).Close()
	wantTrees(1, "for two servers of one package")
	for _, version := range []string{"2.0.0", "3.0.0"} {
		r.publish(nodePackage("demo", version, ""))
		r.MustRun("update", "--yes", "a")
	}
	r.serve("--name b -- "+quick).want(nodeVersion, "1.0.0").Close()
	r.MustRun("forget", "b")
	wantTrees(3, "while the first version runs")
	running.Close()
	wantTrees(2, "once it has ended")
	r.MustRun("forget", "a")
	wantTrees(0, "with no server left")
}

func TestTheLastReleaseSharesAnUpdatedLedger(t *testing.T) {
	r, first := beforeUpdate(t)
	released := harness.Release(t, lastRelease)
	start := func() server { return server{r.Attach(r.Command(released, words("run", quick)...)), t}.open() }
	do := func(args ...string) {
		t.Helper()
		if result := r.Finish(r.Command(released, args...)); result.Status != 0 {
			t.Fatalf("%q: %+v", args, result)
		}
	}
	r.MustRun("update", "--yes", "demo")
	start().want(nodeVersion, "2.0.0").offers("evaluate", notice).Close()
	r.wantRealDiff()
	first.offers("add", "evaluate", "old").Close()
	do("update", "demo") // which collects what it takes for unused
	r.MustRun("update", "--rollback", "demo")
	start().want(nodeVersion, "1.0.0").offers("add", "evaluate", "old").Close()

	// What it forgets is forgotten for every tree.
	do("forget", "demo")
	r.wantNoRollback("demo")
	r.serve(quick).want(nodeVersion, "2.0.0").offers("add", "evaluate", "new")
}
