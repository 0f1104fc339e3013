package sandbox_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"stockade/sandbox"
)

func (w *world) shell(script string, args ...string) {
	w.Path, w.Args = "/bin/sh", append([]string{"sh", "-c", script}, args...)
}

func TestOutputOutlastsTheProgramAndOrphansDoNot(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		w.shell(`setsid sleep 600 & printf %s "$0"; exit 3`, "not UTF-8: \xff")
		p := w.start()
		if exit := p.Wait(); exit != (sandbox.Exit{Code: 3}) {
			t.Errorf("exit = %+v", exit)
		}
		// The orphan holds the pipe, so EOF proves that it has ended.
		if out, _ := io.ReadAll(p.Stdout); string(out) != "not UTF-8: \xff" {
			t.Errorf("stdout = %q", out)
		}
		if left, _ := os.ReadDir(w.RuntimeDir); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func TestSignal(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		w.shell("exec sleep 600")
		p := w.start()
		check(t, p.Signal(syscall.SIGTERM))
		if exit := p.Wait(); exit != (sandbox.Exit{Code: 143, Signal: syscall.SIGTERM}) {
			t.Errorf("exit = %+v", exit)
		}
	})
}

func TestAFailedStartLeavesNothing(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := sandbox.Start(ctx, w.Plan); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: %v", err)
		}
		w.Path = "/no/such"
		_ = w.refused(sandbox.CauseProgram)
		if left, _ := os.ReadDir(w.RuntimeDir); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

// The mount points are made while libcontainer's stage already runs.
func TestAStartThatFailsBeforeItsMountsLeavesNothing(t *testing.T) {
	each(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
		w.Links = append(w.Links, sandbox.Link{Path: "/link", Target: "no\x00path"})
		if _, err := sandbox.Start(t.Context(), w.Plan); err == nil || !strings.Contains(err.Error(), "making mount points") {
			t.Errorf("Start: %v", err)
		}
		left, _ := os.ReadDir(w.RuntimeDir)
		if stages := running(w.RuntimeDir, w.RuntimeDir); len(left)+len(stages) > 0 {
			t.Errorf("left behind: %v, %q", left, stages)
		}
	})
}

const callerName = "caller"

// callerMain stands in for a supervisor: it starts a stubborn program, and waits to be killed.
func callerMain() {
	var plan sandbox.Plan
	if err := gob.NewDecoder(os.Stdin).Decode(&plan); err != nil {
		panic(err)
	}
	fmt.Println("starting")
	p, err := sandbox.Start(context.Background(), plan)
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(os.Stdout, p.Stdout)
	p.Wait()
}

// running lists the processes that work in dir, as every stage of a start does, or have the marker.
func running(dir, marker string) (found []string) {
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		cwd, _ := os.Readlink(proc + "/cwd")
		args, _ := os.ReadFile(proc + "/cmdline")
		mounts, _ := os.ReadFile(proc + "/mountinfo")
		if strings.HasPrefix(cwd, dir) || bytes.Contains(args, []byte(marker)) || bytes.Contains(mounts, []byte(dir)) {
			found = append(found, string(args))
		}
	}
	return found
}

func TestNothingOutlivesAKilledCaller(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		marker := rand.Text()
		w.shell(`trap '' TERM HUP; setsid sh -c 'sleep 600; :' "$0" & echo running; sleep 600; :`, marker)
		w.Limits.Memory = 1 << 30
		var plan bytes.Buffer
		check(t, gob.NewEncoder(&plan).Encode(w.Plan))
		// kill ends a caller after a delay, or once its program runs, and returns how long it lived.
		kill := func(delay time.Duration) time.Duration {
			caller := &exec.Cmd{Path: "/proc/self/exe", Args: []string{callerName}, Stdin: bytes.NewReader(plan.Bytes()), Stderr: os.Stderr}
			out, err := caller.StdoutPipe()
			check(t, errors.Join(err, caller.Start()))
			var word string
			_, err = fmt.Fscanln(out, &word)
			check(t, err)
			began := time.Now()
			if time.Sleep(delay); delay == 0 {
				_, err = fmt.Fscanln(out, &word)
				check(t, err)
			}
			lived := time.Since(began)
			check(t, caller.Process.Kill())
			_ = caller.Wait() // killed
			eventually(t, "no process is left", func() bool { return len(running(w.root, marker)) == 0 })
			return lived
		}
		whole := kill(0)
		const moments = 12
		for i := range moments {
			kill(whole * time.Duration(i+1) / moments)
		}
		kill(0)
		if w.Backend == sandbox.None {
			return
		}
		left, _ := os.ReadDir(w.RuntimeDir)
		if len(left) == 0 {
			t.Fatal("there is nothing to sweep")
		}
		cgroup, _ := os.Readlink(filepath.Join(w.RuntimeDir, left[0].Name(), "cgroup.memory")) // on v1
		w.shell("exit")
		w.start().Wait()
		if left, _ = os.ReadDir(w.RuntimeDir); len(left) > 0 {
			t.Errorf("not swept: %v", left)
		}
		if _, err := os.Stat(cgroup); err == nil {
			t.Errorf("not swept: %s", cgroup)
		}
	})
}

func TestACallerStartsSandboxesAfterItsBinaryIsReplaced(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		installed := w.folder("bin") + "/caller"
		check(t, exec.Command("cp", w.Path, installed).Run())
		caller := &exec.Cmd{Path: installed, Args: []string{callerName}, Stderr: os.Stderr}
		var out strings.Builder
		caller.Stdout = &out
		plan, err := caller.StdinPipe()
		check(t, errors.Join(err, caller.Start()))

		check(t, os.Rename(w.file("bin/upgrade"), installed))
		w.shell("echo running")
		check(t, gob.NewEncoder(plan).Encode(w.Plan))
		if err := caller.Wait(); err != nil || out.String() != "starting\nrunning\n" {
			t.Errorf("%v: %q", err, &out)
		}
	})
}

func TestASweepSparesTheLiving(t *testing.T) {
	each(t, confining, func(_ *testing.T, w *world) {
		first := w.start()
		w.shell("exit")
		w.start().Wait()
		first.can("read", "/etc/passwd")
	})
}

func BenchmarkStart(b *testing.B) {
	for _, backend := range all {
		b.Run(backend, func(b *testing.B) {
			w := newWorld(b, backend)
			w.Path, w.Limits = "/bin/true", sandbox.Limits{Memory: 2 << 30, CPUs: 2, Pids: 1024}
			for b.Loop() {
				p, err := sandbox.Start(b.Context(), w.Plan)
				check(b, err)
				b.StopTimer()
				check(b, p.Close())
				b.StartTimer()
			}
		})
	}
}
