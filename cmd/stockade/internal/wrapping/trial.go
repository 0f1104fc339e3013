package wrapping

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/internal/tail"
	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor"
)

// An outcome is how one start went. It holds no secret.
type outcome struct {
	supervisor.Inspection
	failure   string
	stderr    []string // the last words of a server, or package manager, that failed
	silent    bool
	noSandbox bool
	forbidden bool // by the administrator
	guessed   bool // the host's own values might have made it work
}

// trialTimeout is for a server that is fetched to start and list what it offers. With
// the time that it gets to end, one that hangs costs under 20 s.
const trialTimeout = 17 * time.Second

// try fetches a server and starts it once. It keeps the stderr to itself unless that fails.
func (m Machine) try(ctx context.Context, opts supervisor.Options, standIn string, fetched func()) (r outcome) {
	stderr := tail.Buffer{Size: 16 << 10}
	store, err := supervisor.Open(m.Home, &stderr)
	if err == nil {
		err = store.Fetch(ctx, opts)
	}
	if err == nil {
		fetched()
		limited, cancel := context.WithTimeout(ctx, trialTimeout)
		defer cancel()
		r.Inspection, err = store.Inspect(limited, opts, nil)
		if r.silent = err != nil && errors.Is(limited.Err(), context.DeadlineExceeded); r.silent {
			err = fmt.Errorf("%w in %.0f s: it may be slow, listen on HTTP unless a flag asks for stdio, or wait for a login, a file or a host",
				interpose.ErrSilent, trialTimeout.Seconds())
		}
	}
	scrub := scrubber(opts, standIn).Replace
	for i, path := range r.Arguments {
		r.Arguments[i] = scrub(path)
	}
	for _, values := range r.Settings {
		for i := range values {
			if strings.HasPrefix(values[i].Text, standIn) {
				values[i].Text = scrub(values[i].Text)
			}
		}
	}
	if err == nil {
		return r
	}
	failed, ok := errors.AsType[*sandbox.Error](err)
	r.noSandbox = ok && failed.Cause != sandbox.CauseGrant && failed.Cause != sandbox.CauseProgram
	r.forbidden = supervisor.Forbidden(err)
	r.failure, r.guessed = scrub(err.Error()), opts.Rehearsal && !r.noSandbox
	r.stderr = lastLines(scrub(stderr.Take()), "stockade: "+opts.Flags.Set["name"][0]+": ", r.Name != "")
	return r
}

// lastLines returns the last lines of stderr, without a stack trace's frames.
// Until a server has started, our own lines are those of its package manager.
func lastLines(stderr, ours string, started bool) []string {
	const most, longest = 4, 300
	var lines []string
	for line := range strings.Lines(stderr) {
		line, isOurs := strings.CutPrefix(strings.TrimSpace(line), ours)
		noise := slices.ContainsFunc([]string{"at ", "Node.js v", "fetching ", "still fetching ", "npm error A complete log"},
			func(start string) bool { return strings.HasPrefix(line, start) })
		if noise || len(line) < 4 || isOurs && started {
			continue
		}
		lines = append(lines, strings.ToValidUTF8(line[:min(len(line), longest)], ""))
	}
	// Node prints an error's fields after it, and most others end with the error.
	for i, line := range slices.Backward(lines) {
		if kind, _, _ := strings.Cut(line, ":"); strings.Contains(kind, "Error") {
			return lines[i : i+1]
		}
	}
	return lines[max(0, len(lines)-most):]
}
