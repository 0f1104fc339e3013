package pid1

// #include "process.h"
import "C"

import (
	"fmt"
	"syscall"
)

// ProcFD is the descriptor for [User.Proc] in a native sandbox, after the handover's.
const ProcFD = 6

// A User is who the init becomes, from uid 0 with CAP_SETFCAP. It is left with no capability.
type User struct {
	UID, GID int
	Proc     int    // a descriptor of a writable /proc, which it closes; 0 if the sandbox's own is writable
	SkipPids int    // to use up before it starts a thread or process
	Root     string // a folder to make its root, if any
}

// Env returns the variable that tells an init so, which user.c reads.
func (u User) Env() string {
	return fmt.Sprintf("_STOCKADE_INIT_USER=%d %d %d %d %s", u.UID, u.GID, u.Proc, u.SkipPids, u.Root)
}

func becameUser() error {
	if C.user_errno != 0 {
		return syscall.Errno(C.user_errno)
	}
	return nil
}
