package accounts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The bounds on one child.
const (
	patience  = 20 * time.Second
	MaxOutput = 8 << 20
	maxStderr = 500
)

// self leads to the binary even through folders that an account cannot enter.
const self = "/proc/self/exe"

// Run runs stockade as the account, and returns its stdout. An exit status of 1
// with output is no error, since that is how a command reports a finding.
func (a Account) Run(ctx context.Context, args ...string) ([]byte, error) {
	return a.run(ctx, patience, self, append([]string{"stockade"}, args...))
}

func (a Account) run(ctx context.Context, patience time.Duration, program string, argv []string) ([]byte, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, fmt.Errorf("reading its files took more than %s", patience))
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stdout := &capped{room: MaxOutput, full: func() { abort(fmt.Errorf("its answer is larger than %d MiB", MaxOutput>>20)) }}
	stderr := &capped{room: maxStderr, full: func() {}}
	// No bus, or a look at the keyring could start its daemon.
	env := []string{"HOME=" + a.Home, "PATH=/usr/local/bin:/usr/bin:/bin:" + a.Home + "/.local/bin", "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	input, _ := json.Marshal(order{a.UID, a.GID, a.groups(), program, argv, env}) // texts and numbers always encode
	cmd := &exec.Cmd{
		Path: self, Args: []string{childName}, Dir: "/", Env: []string{}, Stdin: bytes.NewReader(input), Stdout: stdout, Stderr: stderr,
		// A session of its own keeps it from root's terminal.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("stockade cannot be run as this account: %w", err)
	}
	// Not waited for here: no signal ends a read from a dead NFS or FUSE mount.
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		_ = cmd.Process.Kill() // it may just have ended
		return nil, context.Cause(ctx)
	case err := <-ended:
		if err == nil || cmd.ProcessState.ExitCode() == 1 && stdout.kept.Len() > 0 {
			return stdout.kept.Bytes(), context.Cause(ctx)
		}
		said, _, _ := strings.Cut(strings.TrimPrefix(stderr.kept.String(), "stockade: "), "\n")
		return nil, errors.New(cmp.Or(said, err.Error()))
	}
}

func (a Account) groups() (ids []int) {
	groups, _ := (&user.User{Username: a.Name, Gid: strconv.Itoa(a.GID)}).GroupIds() // with fewer it can only read less, and says so
	for _, group := range groups {
		if gid, err := strconv.Atoi(group); err == nil {
			ids = append(ids, gid)
		}
	}
	return ids
}

// A capped keeps the start of what is written to it.
type capped struct {
	kept bytes.Buffer
	room int
	full func()
}

func (c *capped) Write(p []byte) (int, error) {
	if len(p) > c.room {
		c.full()
	}
	n, _ := c.kept.Write(p[:min(len(p), c.room)])
	c.room -= n
	return len(p), nil
}
