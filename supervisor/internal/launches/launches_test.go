package launches

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestOnlyLiveLaunchesAreRunning(t *testing.T) {
	d := Dir(t.TempDir())
	record := func(l Launch) func() {
		var listing Listing
		if err := d.Record(l, &listing); err != nil {
			t.Fatal(err)
		}
		return listing.End
	}
	first := record(Launch{Name: "a", PID: 1, Hosted: true})
	defer record(Launch{Name: "a", PID: 2, Hosted: true})()
	defer record(Launch{Name: "a", PID: 3})()
	defer record(Launch{Name: "a-b", PID: 4, Hosted: true})()
	killed := filepath.Join(d.running(), "a.5")
	if err := os.WriteFile(killed, []byte(`{"name":"a","pid":5}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if live := d.Running("a"); len(live) != 2 {
		t.Errorf("running: %+v", live)
	}
	if _, err := os.Stat(killed); err == nil {
		t.Error("what a killed supervisor left was not swept")
	}
	first()
	if live := d.Running("a"); len(live) != 1 || live[0].PID != 2 {
		t.Errorf("after one ended: %+v", live)
	}
	if last, _ := d.Last("a"); last.PID != 2 {
		t.Errorf("a look replaced the host's launch: %+v", last)
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	d := Dir("testdata/v1")
	if l, found := d.Last("a"); !found || len(l.Command) != 3 || l.Flags["env"][0] != "TOKEN" || !l.Sandbox.Layers[0].Enforced {
		t.Errorf("got %+v", l)
	}
	stored, _ := os.ReadFile(d.last("full")) // which has every member
	l, _ := d.Last("full")
	if again, err := json.Marshal(l); err != nil || string(again)+"\n" != string(stored) {
		t.Errorf("it came back as %s (%v)", again, err)
	}
}

func TestASupervisorThatUpdatesItsRecordIsAlwaysListedOnce(t *testing.T) {
	d := Dir(t.TempDir())
	var listing Listing
	defer listing.End()
	update := func(restarts int) {
		if err := d.Record(Launch{Name: "a", Hosted: true, Life: Life{State: Running, Restarts: restarts}}, &listing); err != nil {
			t.Error(err)
		}
	}
	update(0)
	const updates = 1000
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		for n := range updates {
			update(n + 1)
		}
	}()
	counts := map[int]int{}
	for !done.Load() {
		counts[len(d.Running("a"))]++
	}
	if delete(counts, 1); len(counts) > 0 {
		t.Errorf("how often it was listed another number of times: %v", counts)
	}
	if live := d.Running("a"); len(live) != 1 || live[0].Restarts != updates {
		t.Errorf("at the end: %+v", live)
	}
}
