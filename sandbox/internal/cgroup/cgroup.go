// Package cgroup puts a sandbox under its memory, CPU and process limits: in a
// scope that systemd delegates on cgroup v2, and in children of our own cgroups
// on v1.
package cgroup

import (
	"context"
	"path/filepath"

	"github.com/containerd/cgroups/v3"
)

// Limits are one sandbox's. Zero means no limit.
type Limits struct {
	Memory int64
	CPUs   float64
	Pids   int64
}

const (
	cpuPeriod   = 100_000 // µs
	minCPUQuota = 1_000   // µs, the least that the kernel takes
)

func (l Limits) cpuQuota() int64 { return max(int64(l.CPUs*cpuPeriod), minCPUQuota) }

// A Group holds a sandbox.
type Group struct {
	Kind string // for reports
	// Each is nil if that limit is in force, and otherwise says why it is not.
	Memory, CPU, Pids error

	oomKills func() uint64
}

// OutOfMemory reports whether the memory limit has killed a process. Ask while
// the group still has one.
func (g *Group) OutOfMemory() bool { return g.oomKills != nil && g.oomKills() > 0 }

func unusable(err error) *Group { return &Group{Memory: err, CPU: err, Pids: err} }

// Limit moves pid, which must have no child yet, under the limits. dir is the
// sandbox's scratch folder, whose name the cgroups take.
func Limit(ctx context.Context, dir string, pid int, limits Limits) *Group {
	if limits == (Limits{}) {
		return &Group{}
	}
	if cgroups.Mode() == cgroups.Unified {
		return limitV2(ctx, filepath.Base(dir), pid, limits)
	}
	return limitV1(dir, pid, limits)
}
