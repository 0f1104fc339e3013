package sandbox_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/sandbox"
)

func TestGVisorIsTheKernelInside(t *testing.T) {
	eachAsAnybody(t, []string{sandbox.GVisor}, func(t *testing.T, w *world) {
		p := w.start()
		if ours, _ := os.ReadFile("/proc/version"); p.can("read", "/proc/version") == string(ours) || !p.enforces(sandbox.LayerGVisor) {
			t.Errorf("it runs on %s", ours)
		}
		p.cannot("read", "/dev/bundle/config.json")
		p.cannot("write", "/.stockade-init")
	})
}

func TestAMissingOrBrokenRunscIsARefusal(t *testing.T) {
	if !isolated(t) {
		return
	}
	w := newWorld(t, sandbox.GVisor)
	runsc, err := exec.LookPath("runsc")
	check(t, err)
	// The fake repeats its flags, as the installed runsc may be too old to need this one.
	for mode, want := range map[os.FileMode]string{0o644: "not installed", 0o755: "--directfs=false run"} {
		fake := w.path(mode.String())
		check(t, os.WriteFile(fake, []byte("#!/bin/sh\necho out of order $* >&2\n"), mode))
		check(t, unix.Mount(fake, runsc, "", unix.MS_BIND, ""))
		if err := w.refused(sandbox.CauseBackend); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("err = %v, want %q", err, want)
		}
		check(t, unix.Unmount(runsc, unix.MNT_DETACH))
	}
}
