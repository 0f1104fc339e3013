package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"stockade/sandbox/internal/cgroup"
	"stockade/sandbox/internal/container"
	"stockade/sandbox/internal/egress"
	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/netns"
	"stockade/sandbox/internal/pid1"
	"stockade/sandbox/internal/scratch"
)

// An enclosure is a sandbox's namespaces, mounts, cgroups and network.
type enclosure struct {
	dir     string // its scratch folder
	files   *layout.Layout
	confine *pid1.Confinement

	launcher *container.Launcher
	network  *egress.Config
	limited  func() (*cgroup.Group, error)
	group    *cgroup.Group // set by finish
}

// enclose sets the making of one in motion, which takes long enough for the
// caller to do other work before finish. For gVisor, addFiles adds to the layout.
func enclose(ctx context.Context, plan *Plan, p *Process, addFiles func(dir string, files *layout.Layout) error) (e *enclosure, err error) {
	if err := checkKernel(); err != nil {
		return nil, err
	}
	e = &enclosure{}
	if e.launcher, err = container.NewLauncher(p.childEnd); err != nil {
		return nil, diagnose(err, readSysctl)
	}
	p.closeChildEnds()
	p.waitInit = e.launcher.Wait

	if e.dir, err = newScratch(plan.RuntimeDir, p); err != nil {
		return nil, fmt.Errorf("making the sandbox's folder: %w", err)
	}
	if e.files, err = buildLayout(plan, plan.maskedCopies(p.proxy, e.dir)); err != nil {
		return nil, err
	}
	if err := addTrust(p.proxy, plan.trusted, e.dir, e.files); err != nil {
		return nil, fmt.Errorf("writing the sandbox's certificate authorities: %w", err)
	}
	if err := e.files.GuardDatabases(filepath.Join(e.dir, "empty"), plan.skipped); err != nil {
		return nil, err
	}
	if addFiles != nil {
		if err := addFiles(e.dir, e.files); err != nil {
			return nil, err
		}
	}
	if e.network, err = networkConfig(plan, p); err != nil {
		return nil, err
	}
	root, err := reroot(plan, e.files)
	if err != nil {
		return nil, err
	}
	mounts := e.files.Mounts()
	config, err := container.Config(e.dir, mounts, plan.Limits.Memory)
	if err != nil {
		return nil, err
	}
	var overlay *container.Overlay
	if root != nil {
		overlay = container.AddImage(config, root, plan.Limits.Memory)
	}
	user := new(plan.user())
	if plan.Backend == GVisor {
		container.AllowNesting(config)
		user = nil // runsc needs uid 0, and the init inside it becomes the user
	}
	if err := e.launcher.Launch(filepath.Join(e.dir, "state"), config, user, overlay); err != nil {
		return nil, diagnose(err, readSysctl)
	}

	// The stage boots meanwhile, and waits for the network's request before it mounts.
	e.limited = startLimiting(ctx, e.dir, plan.Limits, p)
	links, err := e.files.Prepare(config.Rootfs, cmp.Or(lookupEnv(plan.Env, "USER"), "user"))
	if err != nil {
		return nil, fmt.Errorf("making mount points: %w", err)
	}
	e.confine = &pid1.Confinement{
		Links: links, OpenFiles: uint64(plan.Limits.OpenFiles),
		Trace: plan.Trace, Publish: len(plan.Publish) > 0,
	}
	switch {
	case root == nil:
		e.confine.Mounts = expect(mounts)
	case user == nil:
		e.confine.Mounts = expect(append(mounts, root.Mounts(layout.ImagePath)...))
	default:
		e.confine.Mounts, e.confine.Links = expectInRoot(root), nil
	}
	return e, netns.Request(p.handover, e.network.Ports())
}

// finish returns once the init is up, and waits to be told what to run.
func (e *enclosure) finish(ctx context.Context, plan *Plan, p *Process) error {
	first, err := e.launcher.Init(ctx)
	if err != nil {
		return diagnose(err, readSysctl)
	}
	p.killInit = func() { _ = first.Kill() } // it may have ended
	p.waitInit = func() {
		e.launcher.Wait()
		_, _ = first.Wait() // the link carries the status that matters
	}
	if e.group, err = e.limited(); err != nil {
		return fmt.Errorf("finding the sandbox's first process: %w", err)
	}
	p.Report.add(true, "user, mount, PID, network, IPC, UTS and cgroup", LayerNamespaces)
	p.cleanups = append(p.cleanups, watchRunLater(e.files, plan.alert))
	if plan.Image == nil { // its paths are not the user's
		p.paths = watchPaths(e.files, first.Pid, plan)
	}
	return serveNetwork(e.network, p)
}

func newScratch(runtimeDir string, p *Process) (string, error) {
	dir, err := scratch.New(runtimeDir)
	if err != nil {
		return "", err
	}
	var sweep sync.WaitGroup
	sweep.Go(func() { scratch.Sweep(runtimeDir, cgroup.Remove) })
	p.cleanups = append(p.cleanups, func() error {
		sweep.Wait()
		return dir.Remove(cgroup.Remove)
	})
	return dir.Path, nil
}

func buildLayout(plan *Plan, substitute func(string) (string, error)) (*layout.Layout, error) {
	self, _ := os.Executable() // if it is gone, there is nothing to protect
	own := append(slices.Clone(plan.Own), plan.RuntimeDir, plan.HistoryDir, plan.PrivateHome)
	request := &layout.Request{
		Dir: plan.Dir, Home: plan.Home, PrivateHome: plan.PrivateHome,
		Program: plan.Program, Named: append(certificatePaths(plan.Env), plan.Named...), Read: plan.Read, Write: plan.Write,
		Own:      slices.DeleteFunc(own, func(dir string) bool { return dir == "" }),
		Packages: plan.Packages, HistoryDir: plan.HistoryDir, Self: self,
		Repository: plan.Repository, Skipped: plan.skipped, Substitute: substitute,
	}
	if plan.Image != nil { // the paths in its variables and arguments are its own
		request.Named, request.Create = nil, plan.Image.toCreate()
	}
	for _, link := range plan.Links {
		request.Links = append(request.Links, layout.Link(link))
	}
	files, err := layout.Build(request)
	if err != nil {
		return nil, &Error{CauseGrant, err, "change what the server is granted"}
	}
	return files, nil
}

// expect tells the init what to find at each mount, and what to allow there.
func expect(mounts []*layout.Mount) []pid1.Mount {
	var all []pid1.Mount
	for _, m := range mounts {
		want := pid1.Mount{Path: m.Path, ReadOnly: !m.Writable, Access: pid1.Read, Pins: m.Pins}
		if m.Source != "" {
			stat := m.Info.Sys().(*syscall.Stat_t)
			want.Dev, want.Inode = stat.Dev, stat.Ino
		}
		switch {
		case m.Kind == layout.Hidden:
			want.Access = pid1.Inherited
		case m.Kind == layout.Terminals, m.IsDevice() && (m.Writable || !m.Granted):
			want.Access = pid1.Device
		case m.Writable && m.Info != nil && m.Info.Mode()&fs.ModeSocket != 0:
			want.Access = pid1.Connect
		case m.Writable:
			want.Access = pid1.Write
		}
		all = append(all, want)
	}
	return all
}
