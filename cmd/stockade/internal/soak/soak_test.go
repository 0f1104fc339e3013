package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const supervisors = 30

func TestSoak(t *testing.T) {
	calls, _ := strconv.Atoi(os.Getenv("STOCKADE_SOAK"))
	if calls == 0 {
		t.Skip("scripts/soak runs this")
	}
	user := harness.NewRoot(t)
	state := user.Mkdir(".local/state/stockade")
	must(t, syscall.Mount("soak", state, "tmpfs", 0, "size=256m,mode=0700")) // in the script's own mount namespace
	t.Cleanup(func() { must(t, syscall.Unmount(state, syscall.MNT_DETACH)) })

	workers := make([]*worker, supervisors+len(restlessKinds))
	var running sync.WaitGroup
	for i := range workers {
		name := fmt.Sprintf("server%c%c", 'a'+i/5, 'a'+i%5)
		w := &worker{Rand: rand.New(rand.NewPCG(1, uint64(i))), name: name, server: user.Puppet(puppet.Script{}),
			approved: []string{name}, cgroups: map[string]bool{}, tally: map[string]int{}}
		workers[i] = w
		work := func() { w.work(1+calls/supervisors, i < 3) }
		if i >= supervisors {
			work = func() { restless{w, restlessKinds[i-supervisors], state + "/sandboxes"}.work(5 + calls/10_000) }
		}
		running.Go(func() { w.run(t, user, name, work) })
	}
	running.Wait()
	total := map[string]int{}
	for _, w := range workers {
		for what, n := range w.tally {
			total[what] += n
		}
		total["cgroups"] += len(w.cgroups)
	}
	t.Log(total)
	t.Log(user.MustRun("log", "--verify").Stdout)

	w := workers[0]
	w.run(t, user, "a full disk", func() { w.onAFullDisk(state) })
	w.run(t, user, "nothing is left", func() {
		for _, other := range workers {
			other.wantNothingLeft(w.T)
		}
		if left, _ := filepath.Glob(state + "/sandboxes/*/"); len(left) > 0 || total["cgroups"] == 0 {
			w.Errorf("left on disk: %v; cgroups seen: %d", left, total["cgroups"])
		}
	})
	w.run(t, user, "a ledger cut short", func() { w.onACutLedger(state + "/ledger.db") })
}

func (w *worker) run(t *testing.T, user *harness.User, name string, do func()) {
	t.Run(name, func(t *testing.T) {
		w.T, w.user = t, user.In(t)
		do()
	})
}

func (w *worker) wantNothingLeft(t *testing.T) {
	if pids := w.server.Processes(); len(pids) > 0 {
		t.Errorf("%s has left the processes %v", w.name, pids)
	}
	for path := range w.cgroups {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s has left the cgroup %s", w.name, path)
		}
	}
}

// On a full disk, approved tools go on working, and no state passes twice.
func (w *worker) onAFullDisk(state string) {
	w.start()
	w.burst(100, func() {})
	filler, err := os.Create(state + "/filler")
	for block := make([]byte, 4096); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		w.Fatal(err)
	}
	before := w.tally["calls turned away"]
	w.offer("unseen")
	for range 20 {
		w.redeem()
		w.burst(100, func() {})
		if answer := w.host.Call("unseen", `{}`); answer.OK() {
			w.Fatal("a tool that nobody approved ran")
		}
	}
	if w.tally["calls turned away"] != before {
		w.Error("calls that need no ledger were refused")
	}
	second := w.user.Start(w.server.Run("--name", w.name)...).Open(harness.Modern, `{}`)
	w.Logf("a start on the full disk answers: %s", second.Call(w.name, `{}`).Brief())
	second.Close()

	must(w.T, errors.Join(filler.Close(), os.Remove(filler.Name())))
	w.host.Close()
	w.offer()
	w.start()
	w.host.Close()
	w.user.MustRun("log", "--verify")
}

// A damaged ledger is never a first use, which would pin a changed server.
func (w *worker) onACutLedger(path string) {
	w.offer("unseen")
	wantRefused := func(when string, reasons ...string) {
		w.launch()
		defer w.host.Close()
		answer := w.host.Call("unseen", `{}`)
		for _, reason := range reasons {
			if answer.Reason() == reason {
				return
			}
		}
		w.Errorf("%s, want %v, got %s", when, reasons, answer.Brief())
	}
	info, err := os.Stat(path)
	must(w.T, err)
	for size := info.Size() / 2; size > 0; size /= 4 {
		must(w.T, os.Truncate(path, size))
		wantRefused(fmt.Sprintf("cut to %d bytes", size), "ledger_unavailable", "pin_new") // the end may be unused
	}
	must(w.T, os.Remove(path))
	wantRefused("with no ledger", "ledger_unavailable")
	w.user.Run("doctor", "--repair")
	wantRefused("after a repair", "pin_new")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
