package pid1

// #include <stdlib.h>
// #include "process.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
)

// spawnWithParent starts the program as our grandchild: many take a parent of
// pid 1 to mean that their host has died. The process between holds no duty, so
// the program gains nothing by stopping or killing it.
func spawnWithParent(cfg *Config) (pid int, err error) {
	if strings.Contains(strings.Join(slices.Concat(cfg.Args, cfg.Env, []string{cfg.Path, cfg.Dir}), ""), "\x00") {
		return 0, syscall.EINVAL
	}
	if err := cfg.findExecutable(); err != nil {
		return 0, err
	}
	reports, report, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer reports.Close()
	// The strings are not freed: this runs once.
	errno := C.spawn_with_parent(C.CString(cfg.Path), cStrings(cfg.Args), cStrings(cfg.Env), C.CString(cfg.Dir),
		C.int(min(cfg.Confine.OpenFiles, 1)), C.int(report.Fd()))
	if _ = report.Close(); errno != 0 {
		return 0, syscall.Errno(errno)
	}
	for number := int32(0); binary.Read(reports, binary.NativeEndian, &number) == nil; pid = int(number) {
		if number < 0 {
			return 0, syscall.Errno(-number)
		}
	}
	if pid == 0 {
		return 0, errors.New("its parent was killed")
	}
	return pid, nil
}

func cStrings(texts []string) **C.char {
	list := make([]*C.char, len(texts)+1)
	for i, text := range texts {
		list[i] = C.CString(text)
	}
	return &list[0]
}
