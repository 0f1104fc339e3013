package sandbox_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/sandbox"
)

func TestNothingOfTheUsersIsThere(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		inHome, inWork, inTmp := w.file("~/notes"), w.file("~/work/plan"), w.file("elsewhere")
		p := w.start()
		p.cannot("read", inHome)
		p.cannot("read", inWork)
		p.cannot("read", inTmp)
		p.can("write", "scratch")
		p.can("sh", `awk 'BEGIN { print 1 }' >/dev/null && head -c1 /dev/urandom >"$HOME/x" && echo >/dev/stderr`)
		if _, err := os.Stat(w.Dir + "/scratch"); (err == nil) != (w.Backend == sandbox.None) {
			t.Errorf("the working folder's file, outside: %v", err)
		}
	})
}

func TestTheSystemsSettingsAreThereAndReadOnly(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		const cache = "/etc/ld.so.cache"
		content, err := os.ReadFile(cache)
		check(t, err)
		p := w.start()
		p.can("sh", `test "$(sha256sum <$1)" = "$2  -"`, cache, fmt.Sprintf("%x", sha256.Sum256(content)))
		if w.Backend == sandbox.Native { // gVisor answers by the mode alone
			p.cannot("sh", `test -w $1`, cache)
		}
	})
}

func TestOutsideProcessesAreInvisible(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		secret := rand.Text()
		outside := exec.Command("cat")
		outside.Args, outside.Env = []string{secret}, []string{"TOKEN=" + secret}
		stdin, err := outside.StdinPipe()
		check(t, err)
		check(t, outside.Start())
		defer outside.Wait() //nolint:errcheck // only reaps
		defer stdin.Close()
		p := w.start()
		pid := fmt.Sprint(outside.Process.Pid)
		p.cannot("sh", `grep -q "$2" /proc/$1/cmdline`, pid, secret)
		p.cannot("sh", `grep -q "$2" /proc/$1/environ`, pid, secret)
		p.cannot("sh", `test -n "$(cat /proc/$1/environ)"`, fmt.Sprint(os.Getpid()))
		p.cannot("sh", `kill -0 $1`, pid)
	})
}

func listen(t *testing.T, network, address string) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestOutsideListenersAreUnreachable(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		p := w.start()
		p.cannot("dial", "tcp", listen(t, "tcp", "127.0.0.1:0"))
		p.cannot("dial", "unix", listen(t, "unix", "@"+rand.Text()))
		p.can("talk to itself", "tcp", "localhost:0")
		p.can("talk to itself", "unix", "own.sock")
	})
}

func TestSocketsInAGrantLeadNowhere(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		read, write := listen(t, "unix", w.folder("r")+"/s"), listen(t, "unix", w.folder("w")+"/s")
		named, granted := listen(t, "unix", w.path("named")), listen(t, "unix", w.path("granted"))
		w.Read, w.Write, w.Named = w.paths("r"), w.paths("w", "granted"), []string{named}
		p := w.start()
		p.cannot("dial", "unix", named)
		p.can("talk to itself", "unix", w.path("w/own"))
		if w.Backend == sandbox.Native {
			p.can("dial", "unix", granted)
			if !p.enforces(sandbox.LayerSockets) {
				t.Skip("this kernel cannot, and the report says so")
			}
		}
		p.cannot("dial", "unix", read)
		p.cannot("dial", "unix", write)
	})
}

func TestNoNamespaceCanBeMade(t *testing.T) {
	each(t, all, func(_ *testing.T, w *world) { w.start().cannot("user namespace") })
}

func TestTheFilter(t *testing.T) {
	each(t, []string{sandbox.None, sandbox.Native}, func(t *testing.T, w *world) {
		p := w.start()
		// The arguments are invalid, so that an unfiltered call does nothing.
		for _, c := range []struct {
			want string
			call []int
		}{
			{"ENOSYS", []int{unix.SYS_CLONE3}},
			{"ENOSYS", []int{unix.SYS_IO_URING_SETUP}},
			{"ENOSYS", []int{unix.SYS_SOCKET, unix.AF_VSOCK, 255}},
			{"ENOSYS", []int{unix.SYS_SOCKET, unix.AF_VSOCK | 1<<32, 255}},
			{"EPERM", []int{unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1}},
			{"EPERM", []int{unix.SYS_PTRACE, unix.PTRACE_PEEKDATA}},
			{"EPERM", []int{unix.SYS_KEYCTL, 255}},
		} {
			got := p.can(append([]string{"syscall"}, strings.Fields(strings.Trim(fmt.Sprint(c.call), "[]"))...)...)
			if (got == c.want) != (w.Backend == sandbox.Native) {
				t.Errorf("call %d gave %q", c.call, got)
			}
		}
	})
}

func TestNoPrivilegeIsLeft(t *testing.T) {
	each(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
		p := w.start()
		status := p.can("read", "/proc/self/status")
		for _, want := range []string{"CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "NSsid:\t1"} {
			if !strings.Contains(status, want) {
				t.Errorf("no %q in\n%s", want, status)
			}
		}
		for _, ns := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
			if ours, _ := os.Readlink("/proc/self/ns/" + ns); ours == p.can("sh", "readlink /proc/self/ns/"+ns) {
				t.Errorf("the %s namespace is ours", ns)
			}
		}
		if open := p.can("sh", "ls /proc/$$/fd"); open != "0\n1\n2" {
			t.Errorf("descriptors: %q", open)
		}
		p.cannot("read", "/proc/1/exe")
		p.cannot("sh", "test -w /usr || test -w /etc || test -w /dev || test -w /proc/sys/kernel/core_pattern")
		if me := p.can("whoami"); me != "ada "+w.Home {
			t.Errorf("whoami = %q", me)
		}
	})
}

func TestReadOnlyGrant(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		file, nested := w.file("docs/a"), w.file("out/kept/b")
		w.Read, w.Write = w.paths("docs", "out/kept"), w.paths("out")
		p := w.start()
		if got := p.can("read", file); got != canary {
			t.Errorf("read %q", got)
		}
		p.cannot("write", file)
		p.cannot("write", w.path("docs/new"))
		p.try("open", file) // gVisor may call it a success, so look outside
		if info, err := os.Stat(file); err != nil || (info.Mode() == 0o755) != (w.Backend == sandbox.None) {
			t.Errorf("after chmod: %v, %v", info.Mode(), err)
		}
		p.cannot("write", nested)
		p.can("sh", `cd "$1" && mkdir d && echo >d/f && mv d/f g`, w.path("out"))
		_, err := os.Stat(w.path("out/g"))
		check(t, err)
	})
}

func TestReadOnlyGrantCoversSubmounts(t *testing.T) {
	if !isolated(t) {
		return
	}
	each(t, all, func(t *testing.T, w *world) {
		check(t, unix.Mount("tmpfs", w.folder("~/docs/disk"), "tmpfs", 0, ""))
		t.Cleanup(func() { check(t, unix.Unmount(w.path("~/docs/disk"), unix.MNT_DETACH)) })
		file := w.file("~/docs/disk/a")
		w.Read = w.paths("~/docs")
		p := w.start()
		p.can("read", file)
		p.cannot("write", file)
	})
}
