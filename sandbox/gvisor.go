package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"stockade/sandbox/internal/container"
	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pid1"
	"stockade/sandbox/internal/syscalls"
)

// gVisor runs inside a native sandbox, and serves that sandbox's root as its
// own. So the host's kernel enforces the layout whatever runsc makes of mount
// options, and limits, network grants and the life cycle are the native ones.
//
//	our init -> runsc -> our init again, with the syscall filter -> the program

// Both lie under /dev, which gVisor replaces with its own.
const (
	bundlePath = "/dev/bundle"
	runscState = "/dev/shm/runsc"
)

// The layout pins a folder by making it a mount point, which the kernel refuses
// to rename only within that mount namespace. With directfs, gVisor works on
// files from another one, and so could move .git aside and put its own there.
const noDirectFS = "--directfs=false"

// findRunsc looks only where root installs programs: a server may be able to write to a folder on PATH.
func findRunsc() (string, error) {
	for _, dir := range []string{"/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin"} {
		if path, err := exec.LookPath(dir + "/runsc"); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", &Error{CauseBackend, errors.New("the backend gvisor needs runsc, which is not installed"),
		"install it in /usr/bin or /usr/local/bin (Debian and Ubuntu: apt install runsc)"}
}

func launchGVisor(ctx context.Context, plan *Plan, p *Process) error {
	runsc, err := findRunsc()
	if err != nil {
		return err
	}
	filter, err := syscalls.Compile(nil)
	if err != nil {
		return seccompError(err)
	}
	inner, err := pid1.Nest(&p.childEnd.Stdin)
	if err != nil {
		return err
	}
	p.cleanups = append(p.cleanups, func() error {
		inner.Close()
		return nil
	})

	outerPlan := *plan
	outerPlan.Program = append([]string{runsc}, plan.Program...)
	outerPlan.Limits.OpenFiles = 0 // runsc holds many on the program's behalf
	outerPlan.Limits.Pids = hostThreads(int(plan.Limits.withInit()))
	outer, err := enclose(ctx, &outerPlan, p, plan.addGVisorFiles)
	if err == nil {
		err = outer.finish(ctx, &outerPlan, p)
	}
	if err != nil {
		return err
	}
	p.Report.add(true, "inside gVisor", LayerSeccomp)
	p.Report.add(true, runsc, LayerGVisor)
	p.Report.add(true, "by gVisor", LayerSockets)
	if outer.confine.Processes, err = reportLimits(outer.group, outerPlan.Limits, p); err != nil {
		return err
	}
	if err := p.link.Start(ctx, &pid1.Config{Path: runsc, Args: runscArgs(plan, hasDirectFS(ctx, runsc)), Dir: "/", Confine: outer.confine}); err != nil {
		return err
	}

	// From here on the inner init speaks for the program.
	lifeline := p.link
	p.link = inner
	p.cleanups = append(p.cleanups, func() error {
		lifeline.Close()
		return nil
	})
	err = inner.Start(ctx, &pid1.Config{
		Path: plan.Path, Args: plan.Args, Env: programEnv(plan), Dir: plan.dirInside(outer.files),
		Confine: &pid1.Confinement{Filter: filter, OpenFiles: uint64(plan.Limits.OpenFiles), Processes: uint64(plan.Limits.withInit())},
	})
	if _, reported := errors.AsType[*pid1.Failure](err); err != nil && !reported && ctx.Err() == nil {
		return runscFailure(p)
	}
	return err
}

// hostThreads is the host's limit for a gVisor that itself allows the program so
// many. It is only a backstop, as gVisor does not survive being refused a thread.
// Its ptrace platform takes one for each pair of a process and a thread of its own.
func hostThreads(inside int) int {
	if inside == 0 {
		return 0
	}
	const own, sparesTheHost = 256, 16384
	return own + max(4*inside, min(inside*(inside+32), sparesTheHost))
}

// hasDirectFS is false only for a runsc that is too old to know the flag.
func hasDirectFS(ctx context.Context, runsc string) bool {
	ask := exec.CommandContext(ctx, runsc, noDirectFS, "--version")
	ask.Env = []string{}
	said, _ := ask.CombinedOutput() // any other failure shows when it runs
	return !bytes.Contains(said, []byte("flag provided but not defined"))
}

func runscArgs(plan *Plan, directFS bool) []string {
	// gVisor's own network stack cannot reach our listeners. With grants it
	// must use the host's, in the native sandbox's empty namespace.
	network := "none"
	if len(plan.Net)+len(plan.Publish) > 0 {
		network = "host"
	}
	args := []string{
		"runsc", "--rootless", "--ignore-cgroups", "--network=" + network, "--root=" + runscState,
		"--overlay2=none", "--file-access=shared", // writes must reach the grants, and changes outside must show
	}
	if directFS {
		args = append(args, noDirectFS)
	}
	return append(args, "run", "--bundle="+bundlePath, "sandbox")
}

// addGVisorFiles adds runsc's bundle, and our binary for the inner init.
func (plan *Plan) addGVisorFiles(dir string, files *layout.Layout) error {
	self, err := runningBinary(dir)
	if err != nil {
		return err
	}
	user := plan.user()
	user.SkipPids = pidsToSkip(plan.PrivateHome)
	spec, err := json.Marshal(specs.Spec{
		Version:  "1.0.2",
		Hostname: layout.Hostname,
		Root:     &specs.Root{Path: "/"},
		Process: &specs.Process{
			Args: []string{pid1.NestedPath}, Env: append(pid1.Env(), "HOME=/", user.Env()), Cwd: "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: container.MapRoot, Permitted: container.MapRoot, Effective: container.MapRoot},
		},
		Mounts: append([]specs.Mount{
			{Destination: "/proc", Type: "proc"},
			{Destination: "/dev/shm", Type: "tmpfs"},
			// Over an empty /tmp runsc would put its own, which cannot be seen from outside.
			{Destination: "/tmp", Type: "bind", Source: "/tmp", Options: []string{"rbind"}},
		}, plan.Image.gVisorMounts()...),
	})
	path := filepath.Join(dir, "config.json")
	if err := errors.Join(err, os.WriteFile(path, spec, 0o600)); err != nil {
		return err
	}
	files.UnlockProc()
	return errors.Join(files.Add(bundlePath+"/config.json", path), files.Add(pid1.NestedPath, self))
}

// runningBinary returns a path to the very binary that we are. After an upgrade
// it has none, and the new one need not speak our link, so we copy it into dir.
func runningBinary(dir string) (string, error) {
	running, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer running.Close()
	if path, err := os.Executable(); err == nil {
		ours, _ := running.Stat()
		if installed, err := os.Stat(path); err == nil && os.SameFile(ours, installed) {
			return path, nil
		}
	}
	return filepath.Join(dir, "init"), copyProgram(filepath.Join(dir, "init"), running)
}

func copyProgram(path string, from io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// runscFailure quotes runsc. The program has not run, so the text is not its.
func runscFailure(p *Process) error {
	_ = p.Stderr.SetReadDeadline(time.Now().Add(time.Second))
	text, _ := io.ReadAll(io.LimitReader(p.Stderr, 1000)) // until the deadline
	if p.outOfMemory() {
		return &Error{CauseBackend, errors.New("gVisor did not start within the memory limit"), "raise --memory"}
	}
	return &Error{CauseBackend, fmt.Errorf("runsc failed: %q", strings.TrimSpace(string(text))), "install a newer runsc"}
}
