// Package trace finds the files that a program wanted and the sandbox withheld.
// It is for diagnosis only: every call goes on unchanged, and a program can
// change a path after we have read it.
package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
		t.examine(call)
		_ = seccomp.NotifRespond(fd, &seccomp.ScmpNotifResp{ID: call.ID, Flags: seccomp.NotifRespFlagContinue}) // likewise
	}
}

func (t *Trace) examine(call *seccomp.ScmpNotifReq) {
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
