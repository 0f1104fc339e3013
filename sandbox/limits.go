package sandbox

import (
	"context"
	"fmt"
	"os"
	"sync"

	"stockade/sandbox/internal/cgroup"
	"stockade/sandbox/internal/container"
)

// initThreads are allowed on top of [Limits.Pids], so that a low limit stops the program and not our init
// or the program's parent.
const initThreads = 8

func (l Limits) withInit() int64 {
	if l.Pids == 0 {
		return 0
	}
	return min(int64(l.Pids)+initThreads, 1<<22) // the most that the kernel takes
}

// startLimiting puts the process that becomes the init, and so all that it starts,
// under the limits. That overlaps with the mounts, as it is mostly waiting: for
// systemd, and for a grace period of the kernel's.
func startLimiting(ctx context.Context, dir string, limits Limits, p *Process) (wait func() (*cgroup.Group, error)) {
	wait = sync.OnceValues(func() (*cgroup.Group, error) {
		pid, err := container.StagePid(p.handover)
		if err != nil {
			return nil, err
		}
		return cgroup.Limit(ctx, dir, pid, cgroup.Limits{Memory: limits.Memory, CPUs: limits.CPUs, Pids: limits.withInit()}), nil
	})
	go wait() //nolint:errcheck // the caller asks
	p.cleanups = append(p.cleanups, func() error {
		_, _ = wait() // after a failed launch, no cgroup may appear once its record is gone
		return nil
	})
	return wait
}

// reportLimits refuses if a required limit is not in force. It returns the
// process limit that the init must set itself, if no cgroup does.
func reportLimits(group *cgroup.Group, limits Limits, p *Process) (processes uint64, err error) {
	p.outOfMemory = group.OutOfMemory
	for _, l := range []struct {
		layer string
		asked bool
		err   error
	}{
		{LayerMemory, limits.Memory > 0, group.Memory},
		{LayerCPU, limits.CPUs > 0, group.CPU},
		{LayerPids, limits.Pids > 0, group.Pids},
	} {
		switch {
		case !l.asked:
			p.Report.add(false, "no limit is set", l.layer)
		case l.err == nil:
			p.Report.add(true, group.Kind, l.layer)
		case limits.Required:
			return 0, &Error{CauseCgroups, fmt.Errorf("the %s limit is required but cannot be enforced: %w", l.layer, l.err),
				"boot with cgroup v2, and log in so that your systemd user manager runs (or: loginctl enable-linger)"}
		// Since 5.14 this rlimit counts per user namespace. It never binds root.
		case l.layer == LayerPids && os.Geteuid() != 0 && kernelAtLeast(5, 14):
			processes = uint64(limits.withInit())
			p.Report.add(true, "rlimit", l.layer)
		default:
			p.Report.add(false, l.err.Error(), l.layer)
		}
	}
	return processes, nil
}
