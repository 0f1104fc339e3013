// Package headstart starts launcher processes, the first of them before it is
// asked for.
//
// A launcher takes as long to boot as its supervisor does, and `stockade run` is
// the start that a person waits for. So there the two boot side by side. Go
// initialises a package soon after its imports, which is why this one imports
// nothing but syscall. A test holds that.
package headstart

import "syscall"

// Name is the argv[0] under which our binary is the launcher.
const Name = "stockade-launcher"

// ControlFD is the descriptor on which a launcher finds its end of the control socket.
const ControlFD = 3

// A Launcher is our child, in user and mount namespaces of its own. It does
// nothing until it is told to on Control, and exits when that closes.
type Launcher struct{ Pid, Control int }

// early carries the launcher that had the head start, if there is one, and is then closed.
var early = make(chan Launcher, 1)

func init() {
	defer close(early)
	if firstArgument() != "run" {
		return
	}
	if l, err := Start(); err == nil { // whoever needs one tries again, and hears why not
		early <- l
	}
}

// Early returns the launcher that had the head start, to one caller at most.
func Early() (l Launcher, ok bool) {
	l, ok = <-early
	return l, ok
}

// Start starts a launcher.
func Start() (Launcher, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return Launcher{}, err
	}
	defer syscall.Close(ends[1])
	const closed = ^uintptr(0) // Go opens /dev/null in its place
	pid, err := syscall.ForkExec("/proc/self/exe", []string{Name}, &syscall.ProcAttr{
		Env:   []string{"GOMAXPROCS=1", "GOGC=off", "GORACE=atexit_sleep_ms=0"},
		Files: []uintptr{closed, closed, 2, ControlFD: uintptr(ends[1])},
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: syscall.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: syscall.Getegid(), Size: 1}},
		},
	})
	if err != nil {
		_ = syscall.Close(ends[0])
		return Launcher{}, err
	}
	return Launcher{pid, ends[0]}, nil
}

// firstArgument is os.Args[1], which is not set yet. Any failure only costs the head start.
func firstArgument() string {
	fd, _ := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	defer syscall.Close(fd)
	line := make([]byte, syscall.PathMax)
	n, _ := syscall.Read(fd, line)
	start := 0
	for i := range n {
		if line[i] == 0 && start > 0 {
			return string(line[start:i])
		} else if line[i] == 0 {
			start = i + 1
		}
	}
	return ""
}
