package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/install"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/image"
)

const workerName = "stockade-fetch"

// Init does a fetch and exits, if that is what this process was started for.
func Init() {
	if len(os.Args) != 1 || os.Args[0] != workerName {
		return
	}
	var o order
	if json.NewDecoder(os.Stdin).Decode(&o) != nil {
		os.Exit(1) // the caller died while giving the order
	}
	err := o.work()
	// First, so that a full disk has room for the error. The next caller to lock a tree reports what fails here.
	_ = o.Store.Collect()
	if err != nil {
		data, _ := json.Marshal(o.explain(err)) // strings always encode
		if err := os.WriteFile(o.errorFile(), data, 0o600); err != nil {
			fmt.Printf("%s, and that could not be recorded: %v\n", data, err)
		}
	}
	dropOldLogs(filepath.Dir(o.logFile()))
	os.Exit(0)
}

// dropOldLogs deletes what nobody can still be following.
func dropOldLogs(dir string) {
	entries, _ := os.ReadDir(dir) // the next fetch tries again
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

func (o order) work() error {
	ctx, cancel := context.WithTimeout(context.Background(), o.patience())
	defer cancel()
	tree, err := o.Store.Begin(o.Key, o.Source)
	if err != nil {
		return err
	}
	defer tree.Close()
	fill := o.install
	if o.Pull != nil {
		fill = o.pull
	}
	if err := fill(ctx, tree); err != nil {
		return err
	}
	return tree.Commit()
}

func (o order) install(ctx context.Context, tree *trees.Tree) error {
	var names []string
	for _, spec := range o.Job.Specs {
		names = append(names, spec.Text)
	}
	if len(names) == 0 || o.Job.Project != nil {
		names = append(names, "the dependencies")
	}
	fmt.Printf("fetching %s with %s\n", strings.Join(profiles.Mask(names), ", "), o.Job.Tool)
	return install.Run(ctx, o.Job, tree, &cappedLog{})
}

func (o order) explain(err error) *Error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return &Error{Cause: "the disk that holds stockade's cache is full"}
	}
	if failure, ok := errors.AsType[*image.Failure](err); ok && !errors.Is(err, context.DeadlineExceeded) {
		return &Error{Cause: failure.Cause, Detail: failure.Err.Error()}
	}
	if denied, ok := errors.AsType[install.DeniedError](err); ok {
		return &Error{Cause: denied.Error(), Denied: new(floor.Mention(denied))}
	}
	if failure, ok := errors.AsType[install.Failure](err); ok {
		return &Error{Cause: string(failure)}
	}
	if known, ok := errors.AsType[*sandbox.Error](err); ok && known.Cause != sandbox.CauseGrant && known.Cause != sandbox.CauseOther {
		return &Error{Cause: known.Error()}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &Error{Cause: "it took longer than " + o.patience().String()}
	}
	return &Error{Cause: "a step could not be carried out", Detail: err.Error()}
}

const maxLog = 1 << 20

// cappedLog keeps a package's script from filling the disk by talking.
type cappedLog struct{ written atomic.Int64 }

func (c *cappedLog) Write(p []byte) (int, error) {
	if c.written.Add(int64(len(p))) > maxLog {
		return len(p), nil
	}
	return os.Stdout.Write(p)
}
