package main

import (
	"os"
	"slices"
	"strings"
	"unsafe"

	"stockade/profiles"
)

// hideArguments leaves only the command and the server's name in /proc/self/cmdline.
// The rest can hold a token, and journald adds a sender's command line to each
// record, and to each line of a service's stderr. Call it before anything keeps
// a part of os.Args, whose texts lie in the memory that the kernel shows.
func hideArguments() {
	if len(os.Args) < 3 {
		return
	}
	shown := unsafe.Slice(unsafe.StringData(os.Args[0]), len(strings.Join(os.Args, "\x00")))
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg)
	}
	kept := slices.Clone(os.Args[:2])
	ours := os.Args[:slices.Index(append(slices.Clone(os.Args), "--"), "--")]
	if i := slices.Index(ours, "--name"); i >= 0 && i+1 < len(ours) && profiles.ValidName(ours[i+1]) {
		kept = append(kept, ours[i:i+2]...)
	}
	clear(shown)
	copy(shown, strings.Join(kept, "\x00"))
}
