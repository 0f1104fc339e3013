package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const systemdTimeout = 10 * time.Second

// limitV2 gives the sandbox a scope of its own. The supervisor stays outside,
// so it survives the limits, and systemd collects the scope when it empties.
func limitV2(ctx context.Context, name string, pid int, limits Limits) *Group {
	scope, err := startScope(ctx, name+".scope", pid)
	if err != nil {
		return unusable(fmt.Errorf("systemd gave no cgroup: %w", err))
	}
	// The scope's own files are systemd's, so the limits go on a leaf. A cgroup
	// hands controllers down only once it has no process itself.
	leafPath := path.Join(scope, "server")
	leaf, err := cgroup2.NewManager(mountpoint, leafPath, &cgroup2.Resources{})
	if err == nil {
		err = leaf.AddProc(uint64(pid))
	}
	if err != nil {
		return unusable(fmt.Errorf("making a cgroup in %s: %w", scope, err))
	}
	set := func(resources *cgroup2.Resources) error {
		controllers := resources.EnabledControllers()
		if err := leaf.ToggleControllers(controllers, cgroup2.Enable); err != nil {
			return fmt.Errorf("systemd does not delegate the %s controller: %w", controllers[0], err)
		}
		return leaf.Update(resources)
	}
	group := &Group{Kind: "cgroup v2"}
	if limits.Memory > 0 {
		group.Memory = set(&cgroup2.Resources{Memory: &cgroup2.Memory{Max: &limits.Memory}})
		if _, err := os.Stat(path.Join(mountpoint, leafPath, "memory.swap.max")); err == nil && group.Memory == nil {
			group.Memory = leaf.Update(&cgroup2.Resources{Memory: &cgroup2.Memory{Swap: new(int64)}})
		}
		group.oomKills = func() uint64 {
			metrics, _ := leaf.Stat()
			return metrics.GetMemoryEvents().GetOomKill()
		}
	}
	if limits.CPUs > 0 {
		quota := cgroup2.NewCPUMax(new(limits.cpuQuota()), new(uint64(cpuPeriod)))
		group.CPU = set(&cgroup2.Resources{CPU: &cgroup2.CPU{Max: quota}})
	}
	if limits.Pids > 0 {
		group.Pids = set(&cgroup2.Resources{Pids: &cgroup2.Pids{Max: limits.Pids}})
	}
	return group
}

// startScope has systemd move pid into a new delegated scope, and returns its cgroup.
func startScope(ctx context.Context, unit string, pid int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialManager(ctx) })
	if err != nil {
		return "", err
	}
	defer conn.Close()
	done := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, unit, "fail", []systemd.Property{
		systemd.PropDescription("stockade sandbox"),
		systemd.PropPids(uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done); err != nil {
		return "", err
	}
	select {
	case <-done:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	scope, err := cgroup2.PidGroupPath(pid)
	if err == nil && path.Base(scope) != unit {
		err = fmt.Errorf("the sandbox was left in %s", scope)
	}
	return scope, err
}

// dialManager finds this user's systemd from the uid alone, as hosts strip the
// variables that say where it is.
func dialManager(ctx context.Context) (*dbus.Conn, error) {
	uid := strconv.Itoa(os.Geteuid())
	bus, private := "/run/user/"+uid+"/bus", "/run/user/"+uid+"/systemd/private"
	if uid == "0" {
		bus, private = "/run/dbus/system_bus_socket", "/run/systemd/private"
	}
	for _, socket := range []string{bus, private} {
		conn, err := dbus.Dial("unix:path="+socket, dbus.WithContext(ctx))
		if err != nil {
			continue
		}
		err = conn.Auth([]dbus.Auth{dbus.AuthExternal(uid)})
		if err == nil && socket == bus { // the private socket is no bus, and has no Hello
			err = conn.Hello()
		}
		if err == nil {
			return conn, nil
		}
		_ = conn.Close() // on to the next
	}
	return nil, errors.New("no manager answers at " + bus + " or " + private)
}
