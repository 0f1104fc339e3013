package pid1

import (
	"bufio"
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Shed unmaps the code and constants of this process, of which a start touches
// nearly all and its further life very little. What is needed again comes back
// from the page cache, and the rest no longer counts as in use.
func Shed() {
	for _, m := range unwritten() { // first, or the search would bring its own code back
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_NOHUGEPAGE) // or one fault brings back 2 MiB
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unwritten lists the read-only mappings that hold nothing but their files' bytes.
func unwritten() (all []mapping) {
	maps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return nil
	}
	defer maps.Close()
	var m mapping // the one at hand, if it is a read-only file
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		line := lines.Bytes()
		if bytes.Contains(line, []byte(" /")) && (bytes.Contains(line, []byte(" r-xp ")) || bytes.Contains(line, []byte(" r--p "))) {
			_, _ = fmt.Sscanf(string(line), "%x-%x", &m.start, &m.end)
		}
		written, found := bytes.CutPrefix(line, []byte("Anonymous:"))
		if !found {
			continue
		}
		// The loader writes to some pages before it protects them, and the file lacks that.
		if m.start < m.end && string(bytes.TrimSpace(written)) == "0 kB" {
			all = append(all, m)
		}
		m = mapping{}
	}
	return all
}
