package trace

import (
	"maps"
	"slices"
)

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
