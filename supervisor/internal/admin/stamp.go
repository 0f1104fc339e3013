package admin

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// A Stamp differs after any change in [Dir]: to a file's content, owner or mode,
// or to what a link leads to. Without a Dir it is zero, for one system call.
type Stamp struct {
	files  string
	latest syscall.Timespec
}

// TakeStamp reads no file.
func TakeStamp() (s Stamp) {
	const deepest = 3 // keys/revoked/NAME
	var files []byte
	var note func(path string, depth int)
	note = func(path string, depth int) {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil {
			return
		}
		if stat.Mode&syscall.S_IFMT == syscall.S_IFLNK {
			_ = syscall.Stat(path, &stat) // one that dangles counts as itself
		}
		// A reproducible package can leave the mtime as it was, and two writes can share a ctime.
		if files = fmt.Appendln(files, path, stat.Ino, stat.Ctim, stat.Size); stat.Ctim.Nano() > s.latest.Nano() {
			s.latest = stat.Ctim
		}
		if stat.Mode&syscall.S_IFMT != syscall.S_IFDIR || depth == deepest {
			return
		}
		entries, _ := os.ReadDir(path) // whoever reads the files reports this
		for _, e := range entries {
			if name := e.Name(); name[0] != '.' { // which nothing reads, and .git is large
				note(path+"/"+name, depth+1)
			}
		}
	}
	note(Dir, 0)
	s.files = string(files)
	return s
}

// Age is the time since the latest change.
func (s Stamp) Age() time.Duration { return time.Since(time.Unix(s.latest.Unix())) }
