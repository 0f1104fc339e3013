// Package trace finds the files that a program wanted and the sandbox withheld.
// It is for diagnosis only: every call goes on unchanged, and a program can
// change a path after we have read it.
package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// Watch answers a seccomp listener until no process uses its filter.
func (t *Trace) Watch(listener *os.File) {
	defer listener.Close()
	fd := seccomp.ScmpFd(listener.Fd())
	for {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		call, err := seccomp.NotifReceive(fd)
		if errors.Is(err, unix.ENOENT) {
			continue // a signal interrupted the call
		} else if err != nil {
			return
		}
		t.noteCall(call)
		_ = seccomp.NotifRespond(fd, &seccomp.ScmpNotifResp{ID: call.ID, Flags: seccomp.NotifRespFlagContinue}) // likewise
	}
}

func (t *Trace) noteCall(call *seccomp.ScmpNotifReq) {
	proc := fmt.Sprintf("/proc/%d", call.Pid)
	memory, err := os.Open(proc + "/mem")
	if err != nil {
		return // our init, or a process that has ended
	}
	defer memory.Close()
	read := func(address uint64, most int) []byte {
		data := make([]byte, most)
		n, _ := memory.ReadAt(data, int64(address)) // short at the end of a mapping
		return data[:n]
	}
	name, _ := call.Data.Syscall.GetName()
	args := call.Data.Args
	for _, op := range calls[name] {
		text, _, _ := bytes.Cut(read(args[op.arg], unix.PathMax), []byte{0})
		path := string(text)
		if path == "" {
			continue // a call on a descriptor
		}
		if !filepath.IsAbs(path) {
			start := proc + "/cwd"
			if op.at && int32(args[op.arg-1]) != unix.AT_FDCWD {
				start = fmt.Sprintf("%s/fd/%d", proc, int32(args[op.arg-1]))
			}
			dir, _ := os.Readlink(start)
			if path = dir + "/" + path; !filepath.IsAbs(dir) {
				continue
			}
		}
		want := op.intent
		switch want {
		case opens:
			want = openIntent(args[op.arg+1])
		case opensBy:
			want = openIntent(binary.NativeEndian.Uint64(append(read(args[op.arg+1], 8), make([]byte, 8)...)))
		}
		t.note(proc, filepath.Clean(path), want)
	}
}

func openIntent(flags uint64) intent {
	if flags&unix.O_ACCMODE != unix.O_RDONLY || flags&unix.O_CREAT != 0 {
		return writes
	}
	if flags&(unix.O_DIRECTORY|unix.O_PATH) == unix.O_DIRECTORY {
		return lists
	}
	return reads
}

// existsInside looks a path up as the program would.
func existsInside(root, path string) bool {
	rootFD, err := unix.Open(root, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return true // the process has ended, so we cannot say that it was denied
	}
	defer unix.Close(rootFD)
	fd, err := unix.Openat2(rootFD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err == nil {
		_ = unix.Close(fd)
	}
	return !errors.Is(err, unix.ENOENT)
}

// An intent is what a call wants of a path.
type intent int

const (
	reads   intent = iota
	lists          // a folder
	runs           // a program
	opens          // by the flags in the argument after the path
	opensBy        // by the struct open_how that the argument after the path points to
	writes         // the file, which may be new
	makes          // a new name; one that exists is no failure of ours
	removes        // a name
)

func (i intent) changes() bool { return i == writes || i == makes || i == removes }

// An operand is a path among a call's arguments.
type operand struct {
	arg    int
	at     bool // the argument before it is the folder that it starts from
	intent intent
}

var calls = map[string][]operand{
	"access": {{0, false, reads}}, "faccessat": {{1, true, reads}}, "faccessat2": {{1, true, reads}},
	"stat": {{0, false, reads}}, "lstat": {{0, false, reads}}, "newfstatat": {{1, true, reads}}, "statx": {{1, true, reads}},
	"chdir": {{0, false, reads}}, "execve": {{0, false, runs}},
	"open": {{0, false, opens}}, "openat": {{1, true, opens}}, "openat2": {{1, true, opensBy}},
	"creat": {{0, false, writes}}, "truncate": {{0, false, writes}},
	"mkdir": {{0, false, makes}}, "mkdirat": {{1, true, makes}},
	"symlink": {{1, false, makes}}, "symlinkat": {{2, true, makes}},
	"rmdir": {{0, false, removes}}, "unlink": {{0, false, removes}}, "unlinkat": {{1, true, removes}},
	"rename":    {{0, false, removes}, {1, false, makes}},
	"renameat":  {{1, true, removes}, {3, true, makes}},
	"renameat2": {{1, true, removes}, {3, true, makes}},
}

// Calls returns the system calls that the filter must send to [Trace.Watch].
func Calls() []string { return slices.Collect(maps.Keys(calls)) }
