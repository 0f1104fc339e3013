// Package install fills a tree by running the user's package manager, one
// sandbox for each step.
//
// One rule orders the steps: those that have the registry's credentials run no
// package code, and all come before any step that does.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/registry"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
)

// Patience bounds a whole installation.
const Patience = 15 * time.Minute

// A Job is one installation. It holds nothing of the server's.
type Job struct {
	launcher.Want
	Registry registry.Settings
	// Locked, if set, is the record of a tree to come as close to as we can.
	Locked *trees.Record
	// Lockfile, if set, has the version of every package.
	Lockfile *trees.Lockfile
	Fixed    registry.Fixed // which Registry has taken in
	Denied   []floor.Dependency

	// Manager and Runtimes are executables, with shims resolved. Path finds them.
	Manager  string
	Runtimes []string
	Path     []string
	Helpers  map[string]string // variables that name folders which the manager needs

	Home       string
	Own        []string // stockade's folders, but for the cache
	Hostile    []string // the folders that servers could ever write to
	RuntimeDir string
	// RequireLimits refuses to run without a cgroup.
	RequireLimits bool
	// Backend confines the steps that run package code.
	Backend string
}

// A Failure is a step that went wrong. Its text is ours, and what the package
// manager had to say is in the log.
type Failure string

func (f Failure) Error() string { return string(f) }

type installer struct {
	Job
	tree  *trees.Tree
	files *os.Root // package code may have planted links in the tree
	// work is for every step. Those with credentials keep their cache in private.
	work, private string
	hosts         []profiles.HostGrant
	unbuilt       []string // the Python packages that the floor keeps from builds
	tainted       bool     // package code may have run
	log           io.Writer
}

// Run fills the tree and describes it in the tree's record.
func Run(ctx context.Context, job Job, tree *trees.Tree, log io.Writer) (err error) {
	in := &installer{Job: job, tree: tree, hosts: job.Registry.Hosts, log: log}
	scratch, err := tree.Scratch()
	if err != nil {
		return err
	}
	in.work, in.private = filepath.Join(scratch, "work"), filepath.Join(scratch, "private")
	if err := errors.Join(os.Mkdir(in.work, 0o700), os.Mkdir(in.private, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trees.Remove(scratch)) }()
	if in.files, err = os.OpenRoot(tree.Files); err != nil {
		return err
	}
	defer in.files.Close()
	for _, spec := range in.Specs {
		if in.Fixed.Registry == "" {
			in.hosts = append(in.hosts, hostsOf(spec)...)
		}
	}
	if in.Tool.Python() {
		return in.python(ctx)
	}
	return in.node(ctx)
}

// fromRegistry reports whether every package is asked for by name. A manager
// prepares any other by running its code, whatever it is told.
func (in *installer) fromRegistry() bool {
	return !slices.ContainsFunc(in.Specs, func(s launcher.Spec) bool { return s.Name == "" })
}

// lockedVersion returns the version that [Job.Locked] or [Job.Lockfile] has of the i'th spec.
func (in *installer) lockedVersion(i int) (string, bool) {
	if in.Lockfile != nil {
		return in.Lockfile.Packages[i].Version, in.Lockfile.Packages[i].Version != ""
	}
	if in.Locked == nil || i >= len(in.Locked.Packages) || in.Specs[i].Name == "" {
		return "", false
	}
	return in.Locked.Packages[i].Version, in.Locked.Packages[i].Version != ""
}

func (in *installer) say(format string, args ...any) { fmt.Fprintf(in.log, format+"\n", args...) }

const maxManifest = 16 << 20

// read returns a file of the tree, or nothing if it is not a plain one.
func (in *installer) read(name string) string {
	data, _ := files.ReadRegular(in.files.OpenFile, name, maxManifest)
	return string(data)
}

func (in *installer) glob(pattern string) []string {
	names, _ := fs.Glob(in.files.FS(), pattern) // only a bad pattern fails
	return names
}

// validVersion keeps a package's claim short and plain enough to show anywhere.
func validVersion(version string) string {
	if len(version) > 64 || strings.Trim(strings.ToLower(version), "0123456789abcdefghijklmnopqrstuvwxyz.+-!") != "" {
		return ""
	}
	return version
}
