package sandbox

import (
	"context"
	"fmt"
	"slices"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pid1"
	"stockade/sandbox/internal/syscalls"
	"stockade/sandbox/internal/trace"
)

// launchNative reads in execution order. The program starts only in the last
// step, when every layer is in place.
func launchNative(ctx context.Context, plan *Plan, p *Process) error {
	e, err := enclose(ctx, plan, p, nil)
	if err != nil {
		return err
	}
	var traced []string
	if plan.Trace {
		traced = trace.Calls()
	}
	filter, compileErr := syscalls.Compile(traced)
	if err := e.finish(ctx, plan, p); err != nil {
		return err
	}
	if e.confine.Filter = filter; compileErr != nil {
		return seccompError(compileErr)
	}
	p.Report.add(true, "allow-list", LayerSeccomp)
	e.confine.Landlock = reportLandlock(&p.Report, e.files.Mounts())
	if e.confine.Processes, err = reportLimits(e.group, plan.Limits, p); err != nil {
		return err
	}
	if plan.Trace {
		startTrace(e.files, p)
	}
	return p.link.Start(ctx, &pid1.Config{
		Path: plan.Path, Args: plan.Args, Env: programEnv(plan), Dir: plan.dirInside(e.files), Confine: e.confine,
	})
}

func seccompError(err error) error {
	return &Error{CauseSeccomp, fmt.Errorf("compiling the seccomp filter: %w", err), "install libseccomp 2.5 or later"}
}

// The Landlock versions that matter. The first forbids every rename between folders.
const (
	landlockUsable  = 2
	landlockSockets = 9
)

func reportLandlock(r *Report, mounts []*layout.Mount) (usable bool) {
	abi, err := landlock.LandlockGetABIVersion()
	usable = err == nil && abi >= landlockUsable
	if usable {
		r.add(true, fmt.Sprintf("ABI %d", abi), LayerLandlock)
	} else {
		r.add(false, "it needs Linux 5.19, with landlock among the lsm= boot options", LayerLandlock)
	}
	switch {
	case usable && abi >= landlockSockets:
		r.add(true, "by Landlock", LayerSockets)
	case slices.ContainsFunc(mounts, func(m *layout.Mount) bool { return m.Granted && m.IsDir() }):
		r.add(false, fmt.Sprintf("a Unix socket in a granted folder can be connected to before Landlock ABI %d", landlockSockets), LayerSockets)
	default:
		r.add(true, "no folder is granted", LayerSockets)
	}
	return usable
}
