package accounts

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const childName = "stockade (for an account)"

// An order is what a child is to become.
type order struct {
	UID, GID  int
	Groups    []int
	Program   string
	Argv, Env []string
}

// Init must come early in main. It does not return in a child of [Account.Run].
//
// The child starts as root and gives that up itself. With os/exec's Credential, the
// account could stop it before its exec, and root would wait in vfork for ever.
func Init() {
	if os.Args[0] == childName {
		fmt.Fprintln(os.Stderr, "stockade cannot be run as this account:", become())
		os.Exit(1)
	}
}

// become returns only if it fails.
func become() error {
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	if err := shedInheritance(); err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(o.Groups), syscall.Setgid(o.GID), syscall.Setuid(o.UID)); err != nil {
		return err
	}
	return syscall.Exec(o.Program, o.Argv, o.Env)
}

// shedInheritance keeps from the next exec what root's caller left open, and root's session keyring.
func shedInheritance() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	runtime.LockOSThread() // a keyring is a thread's
	// Where the kernel or a container refuses the call, it refuses the account too.
	if _, failure := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0); !errors.Is(failure, unix.ENOSYS) && !errors.Is(failure, unix.EPERM) {
		err = errors.Join(err, failure)
	}
	return err
}
