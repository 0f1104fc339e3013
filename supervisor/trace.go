package supervisor

import (
	"slices"
	"strings"

	"stockade/sandbox"
	"stockade/supervisor/internal/fspath"
	"stockade/supervisor/internal/ledger"
)

// A Trace is what a server wanted during one inspection, and was refused.
type Trace struct {
	Files []sandbox.Denial `json:"files"`
	Hosts []Block          `json:"hosts"`
	// Grant is the command that would allow all of it that can be proposed.
	Grant string `json:"grant,omitempty"`
}

// trace sums up a copy that ran with [sandbox.Plan.Trace], and has ended.
func (l *launch) trace(srv *server) *Trace {
	var blocked ledger.Entry
	l.watch.mu.Lock()
	for _, recent := range l.watch.recent {
		blocked.Blocks = append(blocked.Blocks, recent.Block)
	}
	l.watch.mu.Unlock()
	t := &Trace{Files: append([]sandbox.Denial{}, srv.process.Denials()...), Hosts: blocksOf(l.name, blocked, l.layers)}

	for i, file := range t.Files {
		if file.Write && l.layers.bars("write", file.Grant) || l.layers.bars("read", file.Grant) {
			t.Files[i].Grant = ""
		}
	}
	var flags []string
	for _, file := range t.Files {
		writable := slices.ContainsFunc(t.Files, func(other sandbox.Denial) bool {
			return other.Write && other.Grant != "" && fspath.Within(file.Grant, other.Grant)
		})
		if file.Grant != "" && file.Write {
			flags = append(flags, "--write "+CommandLine(file.Grant))
		} else if file.Grant != "" && !writable {
			flags = append(flags, "--read "+CommandLine(file.Grant))
		}
	}
	for _, host := range t.Hosts {
		if host.Grant != "" {
			flags = append(flags, "--net "+CommandLine(host.Net))
		}
	}
	if slices.Sort(flags); len(flags) > 0 {
		t.Grant = "stockade grant " + l.name + " " + strings.Join(slices.Compact(flags), " ")
	}
	return t
}
