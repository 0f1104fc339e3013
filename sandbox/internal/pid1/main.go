// Package pid1 is the first process of a sandbox, and the supervisor's link to
// it. It starts the program, passes signals on, reaps orphans, and ends
// everything when the program ends or the link closes.
package pid1

import (
	"encoding/gob"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Name is the argv[0] under which our binary is the init.
const Name = "stockade-init"

// ExePath is Name for a launcher that cannot set argv[0]: our binary, inherited
// as the descriptor after the link. So the sandbox need not show it, and it is
// the supervisor's version even after an upgrade.
const ExePath = "/proc/self/fd/4"

// LinkFD is the descriptor on which the init finds its end of the [Link].
const LinkFD = 3

// Env is the init's own environment. The program's travels in its [Config],
// so that nothing meant for the program can steer the init.
func Env() []string { return []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"} }

// The init takes over here rather than in main, which spares it the time and
// memory of other packages' initialisation. Go takes packages in the order of
// their names once their imports are ready, so this one precedes all that import
// net, as long as it does not import net itself. A test holds that.
func init() {
	switch os.Args[0] {
	case Name, ExePath:
		run(os.NewFile(LinkFD, "link"))
	case NestedPath:
		runNested()
	default:
		return
	}
	os.Exit(0)
}

func run(link *os.File) {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	enc, dec := gob.NewEncoder(link), gob.NewDecoder(link)

	var cfg Config
	if dec.Decode(&cfg) != nil {
		return // the supervisor is gone
	}
	if cfg.Confine != nil {
		if failure := cfg.Confine.apply(); failure != nil {
			_ = enc.Encode(event{Failure: failure})
			return
		}
	}
	program, err := spawn(&cfg)
	if err != nil {
		_ = enc.Encode(event{Failure: &Failure{StepExec, cfg.Path + ": " + err.Error()}})
		return
	}
	// A failed send means a closed link, which the loop below sees too.
	_ = enc.Encode(event{})
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		var sig syscall.Signal
		for dec.Decode(&sig) == nil {
			_ = program.Signal(sig)
		}
		if os.Getpid() == 1 {
			os.Exit(0) // the kernel ends the rest, even if the program has stopped its parent
		}
		_ = program.Kill()
	}()
	time.AfterFunc(50*time.Millisecond, Shed) // not at once, while a quick server needs the processor
	status := reapUntil(program.Pid)
	killOrphans()
	_ = enc.Encode(event{Status: status})
	// Our cgroup goes with us, and the supervisor has yet to read it.
	<-closed
}

func spawn(cfg *Config) (*os.Process, error) {
	if err := closeOnExec(); err != nil {
		return nil, err
	}
	if os.Getpid() != 1 {
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			return nil, err
		}
	}
	start := spawnChild
	if cfg.Confine != nil && cfg.Confine.Filter != nil {
		start = spawnWithParent
	}
	pid, err := start(cfg)
	if err != nil {
		return nil, err
	}
	// The supervisor must see the program close these, so keep no copy.
	_, _ = os.Stdin.Close(), os.Stdout.Close()
	return os.FindProcess(pid)
}

// spawnChild is for runsc, and for a program that is not confined.
func spawnChild(cfg *Config) (pid int, err error) {
	return syscall.ForkExec(cfg.Path, cfg.Args, &syscall.ProcAttr{
		Dir:   cfg.Dir,
		Env:   cfg.Env,
		Files: []uintptr{0, 1, 2},
		// In a group of its own, the program's "kill 0" misses us.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
}

// closeOnExec keeps all that we inherited, but for stdio, from the program.
func closeOnExec() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= LinkFD {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
