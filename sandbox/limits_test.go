package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"stockade/sandbox"
)

// startLimited skips where the limit cannot be enforced, unless scripts/vm-test says that it must be.
func startLimited(t *testing.T, w *world, layer string) *probe {
	t.Helper()
	p := w.start()
	if w.Backend != sandbox.None && !p.enforces(layer) {
		if os.Getenv("EXPECT_CGROUPS") != "" {
			t.Fatal(p.Report.Unenforced())
		}
		t.Skip(p.Report.Unenforced())
	}
	return p
}

func TestMemoryLimit(t *testing.T) {
	eachAsAnybody(t, confining, func(t *testing.T, w *world) {
		w.Limits.Memory = 2 << 30
		roomy := startLimited(t, w, sandbox.LayerMemory)
		w.Limits.Memory = 200 << 20
		tight := w.start()
		tight.can("allocate MiB", "5")
		_, err := fmt.Fprintln(tight.Stdin, `["allocate MiB", "250"]`)
		check(t, err)
		check(t, tight.Stdin.Close())
		if exit := tight.Wait(); !exit.OutOfMemory {
			t.Errorf("exit = %+v", exit)
		}
		roomy.can("allocate MiB", "250")
		if roomy.Kill(); roomy.Wait().OutOfMemory {
			t.Error("a kill is reported as out of memory")
		}
	})
}

// cpuTime is what the host has given to the world's one sandbox. gVisor's own clock cannot tell.
func (w *world) cpuTime() (total time.Duration) {
	scratch, err := os.ReadDir(w.RuntimeDir)
	check(w.t, err)
	threads, _ := filepath.Glob("/proc/[0-9]*/task/*")
	for _, thread := range threads {
		if cgroups, _ := os.ReadFile(thread + "/cgroup"); strings.Contains(string(cgroups), scratch[0].Name()) {
			stat, _ := os.ReadFile(thread + "/stat")
			if fields := strings.Fields(string(stat)); len(fields) > 14 {
				user, _ := strconv.Atoi(fields[13])
				system, _ := strconv.Atoi(fields[14])
				total += time.Duration(user+system) * 10 * time.Millisecond
			}
		}
	}
	return total
}

func TestCPULimit(t *testing.T) {
	eachAsAnybody(t, confining, func(t *testing.T, w *world) {
		w.Limits.CPUs = 0.2
		p := startLimited(t, w, sandbox.LayerCPU)
		began, had := time.Now(), w.cpuTime()
		p.can("spin")
		// Load on the machine can only lower the share.
		if got, wall := w.cpuTime()-had, time.Since(began); got == 0 || got > wall*2/5 {
			t.Errorf("it got %s of CPU in %s", got, wall)
		}
	})
}

func TestProcessLimit(t *testing.T) {
	eachAsAnybody(t, all, func(t *testing.T, w *world) {
		w.Limits.Pids = 40
		const fork = `for i in $(seq $1); do sleep 600 >/dev/null 2>&1 & all="$all $!"; done; kill $all; wait`
		p := startLimited(t, w, sandbox.LayerPids)
		p.can("sh", fork, "5")
		p.can("sh", fork, "20")
		p.cannot("sh", fork, "60")
	})
}

func TestOpenFileLimit(t *testing.T) {
	eachAsAnybody(t, confining, func(t *testing.T, w *world) {
		w.Limits.OpenFiles = 100
		if got := w.start().can("sh", "ulimit -Hn"); got != "100" {
			t.Errorf("ulimit = %s", got)
		}
	})
}

func TestLimitsAreEnforcedOrSaidNotToBe(t *testing.T) {
	eachAsAnybody(t, confining, func(t *testing.T, w *world) {
		w.Limits.Memory = 1 << 30
		p := w.start()
		w.Limits.Required = true
		if p.enforces(sandbox.LayerMemory) {
			w.start()
			return
		}
		for _, layer := range p.Report.Unenforced() {
			if layer.Detail == "" {
				t.Errorf("no reason for %s", layer.Name)
			}
		}
		_ = w.refused(sandbox.CauseCgroups)
	})
}

func TestTheLowestLimitsStopTheProgramAndNotTheInit(t *testing.T) {
	eachAsAnybody(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
		w.shell("exit 7")
		w.Limits.Pids = 1
		if exit := w.start().Wait(); exit.Code != 7 {
			t.Errorf("exit = %+v", exit)
		}
	})
}
