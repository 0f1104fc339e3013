package container

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // makes the stage's namespaces, before Go starts
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"stockade/internal/headstart"
	"stockade/sandbox/internal/handover"
	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/netns"
	"stockade/sandbox/internal/pid1"
)

// The launcher and the stage take over here rather than in main, and so before
// net/http and all that imports it are initialised.
func init() {
	switch {
	case os.Args[0] != headstart.Name:
		time.AfterFunc(time.Second, dismissEarly)
		return
	case len(os.Args) == 1:
		launcherMain()
	default: // libcontainer keeps argv[0], and adds "init"
		stageMain()
	}
	os.Exit(0)
}

// launch runs in the launcher, whose mounts nothing else sees.
func launch(r request, files []*os.File) (pid int, err error) {
	logrus.SetOutput(io.Discard) // libcontainer returns its errors too
	if err := os.Mkdir(r.StateDir, 0o700); err != nil {
		return 0, err
	}
	// The overlay's second layer must not lie in the binary's folder.
	if err := unix.Mount("tmpfs", r.StateDir, "tmpfs", 0, "mode=0700"); err != nil {
		return 0, fmt.Errorf("mounting in a user namespace: %w", err)
	}
	// What covers a hidden file lies here too, where it cannot trip a backup.
	unreadable := filepath.Join(r.StateDir, "unreadable")
	if err := os.WriteFile(unreadable, nil, 0); err != nil {
		return 0, err
	}
	for _, m := range r.Config.Mounts {
		m.Source = cmp.Or(m.Source, unreadable)
	}
	if r.Image != nil {
		if err := r.Image.mount(filepath.Join(r.StateDir, "image"), r.Config.Rootfs+layout.ImagePath); err != nil {
			return 0, fmt.Errorf("laying scratch space over the image: %w", err)
		}
	}
	// libcontainer's cgroup manager cannot be switched off, and would move the
	// sandbox out of the caller's cgroup. Rootless, it gives up on a read-only tree.
	err = unix.MountSetattr(-1, "/sys/fs/cgroup", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) { // or there is none
		return 0, fmt.Errorf("closing the cgroup tree: %w", err)
	}
	r.Config.Cgroups = &cgroups.Cgroup{Name: "stockade-none", Rootless: true, Resources: &cgroups.Resources{}}
	container, err := libcontainer.Create(r.StateDir, "sandbox", r.Config)
	if err != nil {
		return 0, err
	}
	process := &libcontainer.Process{
		Init: true, Args: []string{pid1.ExePath}, Env: append(pid1.Env(), "HOME=/"), Cwd: "/",
		Stdin: files[0], Stdout: files[1], Stderr: files[2], ExtraFiles: files[3:],
	}
	if r.User != nil {
		// The sandbox's /proc is read-only, so the init writes its id maps through ours.
		proc, err := os.Open("/proc")
		if err != nil {
			return 0, err
		}
		r.User.Proc = pid1.ProcFD
		process.Env, process.ExtraFiles = append(process.Env, r.User.Env()), append(process.ExtraFiles, proc)
	}
	if err := container.Run(process); err != nil {
		return 0, err
	}
	return process.Pid()
}

func stageMain() {
	debug.SetGCPercent(-1) // it lives for milliseconds, and libcontainer does not pass GOGC on
	// Before its exec the stage waits on a FIFO, for ever if the launcher has died.
	go func() {
		link := []unix.PollFd{{Fd: pid1.LinkFD, Events: unix.POLLRDHUP}}
		for link[0].Revents == 0 {
			_, _ = unix.Poll(link, -1) // a signal interrupts it
		}
		os.Exit(1)
	}()
	inside := os.NewFile(handover.FD, "handover")
	defer inside.Close()                // never reached: this keeps a finalizer from closing it before the exec
	pid, _ := os.Readlink("/proc/self") // as the supervisor sees it: /proc is still the host's
	_, _ = fmt.Fprintln(inside, pid)    // it fails only if the supervisor has gone
	continuePids(pid)
	netns.Furnish(inside)
	libcontainer.Init()
}

// continuePids has the sandbox count its pids on from the host's. Each one inside
// uses up one outside, so a pid file from an earlier start names no process of this one.
func continuePids(from string) {
	_ = os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(from), 0) // absent without CONFIG_CHECKPOINT_RESTORE
}

// StagePid returns the pid that the init will have, as soon as there is one:
// while the stage still mounts. It fails if the launch does before that.
func StagePid(outside *os.File) (int, error) {
	text := make([]byte, 32)
	n, err := outside.Read(text)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text[:n])))
}
