// Package boot gives the sandbox's launcher its head start, under `stockade run`.
//
// Go initialises a package soon after its imports, which is why this one imports
// next to nothing. A test holds that.
package boot

import (
	"syscall"

	"stockade/internal/headstart"
)

func init() {
	if firstArgument() == "run" {
		headstart.Give()
	}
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
