// Package boot shortens a start. It puts off the initialisation of the schema validator
// and of OPA, and under `stockade run` gives the sandbox's launcher its head start.
//
// Go initialises a package soon after its imports, which is why this one imports
// next to nothing. A test holds that.
package boot

import (
	"slices"
	"syscall"

	"stockade/internal/headstart"
	"stockade/internal/lateinit"
)

func init() {
	lateinit.PutOff()
	if args := arguments(); len(args) > 1 && args[1] == "run" && !lazy(args) && !remote(args) {
		headstart.Give()
	}
}

// arguments is the start of os.Args, which is not set yet. Any failure only costs the head start.
func arguments() (args []string) {
	fd, _ := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	defer syscall.Close(fd)
	line := make([]byte, syscall.PathMax)
	n, _ := syscall.Read(fd, line)
	start := 0
	for i := range n {
		if line[i] == 0 {
			args, start = append(args, string(line[start:i])), i+1
		}
	}
	return args
}

// remote guesses that the line is a remote server's, and needs no sandbox.
func remote(args []string) bool {
	word := "--url"
	if slices.Contains(args, "--") {
		word = "mcp-remote"
	}
	return slices.ContainsFunc(args, func(arg string) bool { return len(arg) >= len(word) && arg[:len(word)] == word })
}

// lazy is a guess, which decides only when a launcher starts.
func lazy(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	i := slices.Index(args, "--start")
	return i >= 0 && i+1 < len(args) && args[i+1] == "lazy" || slices.Contains(args, "--start=lazy")
}
