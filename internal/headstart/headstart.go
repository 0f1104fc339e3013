// Package headstart starts a sandbox's launcher process, if need be before it is
// asked for: it takes as long to boot as its supervisor does, and the two can
// boot side by side. So this package imports nothing but syscall.
package headstart

import "syscall"

// Name is the argv[0] under which our binary is the launcher.
const Name = "stockade-launcher"

// ControlFD is the descriptor on which a launcher finds its end of the control socket.
const ControlFD = 3

// A Launcher is our child, in user and mount namespaces of its own. It does
// nothing until it is told to on Control, and exits when that closes.
type Launcher struct{ Pid, Control int }

var early = make(chan Launcher, 1)

// Give starts the launcher that [Early] will return. Call it at most once.
func Give() {
	if l, err := Start(); err == nil { // whoever needs one tries again, and hears why not
		early <- l
	}
}

// Early returns the launcher that had the head start, to one caller at most.
func Early() (l Launcher, ok bool) {
	select {
	case l, ok = <-early:
	default:
	}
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
