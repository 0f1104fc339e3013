package pid1

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"stockade/sandbox/internal/handover"
)

// A Confinement is what the init adds to the namespaces and mounts that it
// finds itself in. The program inherits all of it.
type Confinement struct {
	Mounts    []Mount
	Links     map[string]string // to make, by path
	OpenFiles uint64
	Processes uint64 // for when no cgroup counts them
	Landlock  bool
	Filter    []byte // a seccomp BPF program; nil only for runsc, which brings its own
	Trace     bool   // hand over the filter's listener
	Publish   bool   // serve [DialInside]
}

// A Mount is what the supervisor expects at a path.
type Mount struct {
	Path       string
	Dev, Inode uint64 // of the host's file, if it is one
	ReadOnly   bool
	Access     Access
	Pins       []string // mount points that it covers
}

func (c *Confinement) apply() *Failure {
	inside := sync.OnceValue(func() *os.File { return os.NewFile(handover.FD, "handover") }) // a nested init has none
	if c.Publish {
		go serveDials(inside())
	}
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"taking the user's ids", becameUser},
		// The program shares our uid. This keeps it out of /proc/1: our memory, link and executable.
		{"protecting the init", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		{"checking the mounts", c.checkMounts},
		{"making links", c.makeLinks},
		{"setting limits", c.setLimits},
		{"applying Landlock", c.applyLandlock},
		{StepSeccomp, func() error { return c.loadFilter(inside) }},
	} {
		if err := step.run(); err != nil {
			return &Failure{step.name, err.Error()}
		}
	}
	return nil
}

// checkMounts closes the race between the supervisor's look at a path and its
// mounting, in which another running server could swap a link in.
func (c *Confinement) checkMounts() error {
	table := sync.OnceValues(func() ([]*mountinfo.Info, error) { return mountinfo.GetMounts(nil) })
	for _, m := range c.Mounts {
		if err := cmp.Or(m.check(), m.checkPins(table)); err != nil {
			return fmt.Errorf("%q: %w", m.Path, err)
		}
	}
	return nil
}

// checkPins reads the table of mounts, as no path leads to a covered one. The
// mount that holds the pins must be of the same folder as the one that covers it.
func (m Mount) checkPins(table func() ([]*mountinfo.Info, error)) error {
	if len(m.Pins) == 0 {
		return nil
	}
	mounts, err := table()
	if err != nil {
		return err
	}
	at := func(path string) (sources []string) { // the uppermost first
		for _, mount := range slices.Backward(mounts) {
			if mount.Mountpoint == path {
				sources = append(sources, fmt.Sprint(mount.Major, mount.Minor, mount.Root))
			}
		}
		return sources
	}
	if both := at(m.Path); len(both) < 2 || both[0] != both[1] || slices.ContainsFunc(m.Pins, func(pin string) bool { return at(pin) == nil }) {
		return errChanged
	}
	return nil
}

var errChanged = errors.New("it changed while the sandbox was starting")

func (m Mount) check() error {
	fd, err := unix.Openat2(unix.AT_FDCWD, m.Path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var file unix.Statx_t
	var mount unix.Statfs_t
	if err := errors.Join(unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &file), unix.Fstatfs(fd, &mount)); err != nil {
		return err
	}
	switch {
	case file.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0,
		m.Inode != 0 && (file.Ino != m.Inode || unix.Mkdev(file.Dev_major, file.Dev_minor) != m.Dev):
		return errChanged
	case m.ReadOnly && mount.Flags&unix.ST_RDONLY == 0:
		return errors.New("it is not read-only")
	}
	return nil
}

func (c *Confinement) makeLinks() error {
	for path, target := range c.Links {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(target, path); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (c *Confinement) setLimits() error {
	// A core dump would go to the host's handler.
	err := syscall.Setrlimit(unix.RLIMIT_CORE, &syscall.Rlimit{})
	for resource, most := range map[int]uint64{unix.RLIMIT_NOFILE: c.OpenFiles, unix.RLIMIT_NPROC: c.Processes} {
		var now syscall.Rlimit
		if most > 0 && syscall.Getrlimit(resource, &now) == nil {
			most = min(most, now.Max)
			err = errors.Join(err, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most}))
		}
	}
	return err
}

func (c *Confinement) loadFilter(inside func() *os.File) error {
	if c.Filter == nil {
		return nil
	}
	program := unix.SockFprog{
		Len:    uint16(len(c.Filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(c.Filter))),
	}
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_TSYNC)
	if c.Trace {
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return errno
	case c.Trace:
		return handover.Send(inside(), []int{int(result)}, nil)
	case result != 0:
		return fmt.Errorf("thread %d did not take it", result)
	}
	return nil
}
