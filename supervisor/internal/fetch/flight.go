package fetch

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"stockade/supervisor/internal/fetch/install"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/filelock"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/image"
)

// A fetch in flight is a worker process that holds the lock on a log file, one
// for each key and source. Whoever wants the same tree follows that log until
// the lock is free, and then finds the tree or the reason for its absence.

const (
	pollEvery = 25 * time.Millisecond
	heartbeat = 3 * time.Second
	// maxWorkers lets a caller replace a worker that was killed, once.
	maxWorkers = 2
)

// An Error is a fetch that failed. The package manager's output has been shown.
type Error struct {
	// Cause is in our own words, fit for a model. Detail may quote a package.
	Cause  string `json:"cause"`
	Detail string `json:"detail,omitempty"`
	// Denied is the package for which the floor has had the tree discarded.
	Denied *floor.Mention `json:"denied,omitempty"`
}

func (e *Error) Error() string {
	return strings.TrimSuffix("the package could not be fetched: "+e.Cause+": "+e.Detail, ": ")
}

// An order is what a worker is to do. It holds credentials, so it goes by pipe.
type order struct {
	Job         install.Job
	Pull        *image.Job // in place of Job
	Store       trees.Store
	Key, Source string
}

func (o order) logFile() string {
	return filepath.Join(o.Store.Cache, "fetches", o.Key+"-"+o.Source+".log")
}

func (o order) patience() time.Duration {
	if o.Pull != nil {
		return time.Hour // an image can be gigabytes
	}
	return install.Patience
}

func (o order) errorFile() string { return strings.TrimSuffix(o.logFile(), ".log") + ".error" }

// order is for the line, with the versions of lock or else of like, if either is set.
func (f *Fetcher) order(line *launcher.Line, like *trees.Record, lock *trees.Lockfile) (o order, err error) {
	if lock != nil {
		like = nil
	}
	if o = (order{Store: f.Store, Key: line.Key()}); line.Run != nil {
		o.Pull, o.Source, err = f.pull(line, like)
	} else {
		o.Job, err = f.job(line, f.fixed(line, like, lock))
		o.Source = o.Job.Registry.Source
	}
	if o.Job.Locked = like; like != nil {
		o.Source += "-" + filepath.Base(like.ID) // it is not the latest, for others to take
	}
	if o.Job.Lockfile = lock; lock != nil {
		o.Source += "-" + lock.ID()
	}
	return o, err
}

// obtain holds a tree for the order that was finished after since.
func (f *Fetcher) obtain(ctx context.Context, o order, since time.Time) (*trees.Tree, error) {
	if err := os.MkdirAll(filepath.Dir(o.logFile()), 0o700); err != nil {
		return nil, err
	}
	for workers, followed := 0, false; ; followed = true {
		log, err := os.OpenFile(o.logFile(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		if filelock.Keep(log) != nil {
			_ = log.Close()
		} else if tree, err := o.outcome(since, followed, workers); tree != nil || err != nil {
			filelock.Release(log)
			return tree, err
		} else if err := o.startWorker(log); err != nil {
			return nil, fmt.Errorf("starting the fetch: %w", err)
		} else {
			workers++
		}
		if err := f.follow(ctx, o); err != nil {
			return nil, err
		}
	}
}

// outcome returns the tree or the failure, or neither if a worker should start.
// An earlier caller's failure is no reason not to try again.
func (o order) outcome(since time.Time, followed bool, workers int) (*trees.Tree, error) {
	if tree := o.Store.Newest(o.Key, o.Source, since); tree != nil || !followed {
		return tree, nil
	}
	var failure Error
	if data, err := os.ReadFile(o.errorFile()); err == nil && json.Unmarshal(data, &failure) == nil {
		return nil, &failure
	}
	if workers == maxWorkers {
		return nil, &Error{Cause: "the process that fetches was killed"}
	}
	return nil, nil
}

// startWorker hands the locked log over to a process in a session of its own,
// which has none of the host's pipes, and of its environment only what it takes
// to trust a proxy.
func (o order) startWorker(log *os.File) error {
	defer log.Close()
	_ = os.Remove(o.errorFile()) // there is one only after a failure
	input, err := json.Marshal(o)
	if err := errors.Join(err, log.Truncate(0)); err != nil {
		return err
	}
	worker := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{workerName}, Dir: "/",
		Env:   []string{"SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE"), "SSL_CERT_DIR=" + os.Getenv("SSL_CERT_DIR")},
		Stdin: bytes.NewReader(input), Stdout: log, Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := worker.Start(); err != nil {
		return err
	}
	go func() { _ = worker.Wait() }() // its outcome is on disk
	return nil
}

// follow shows a worker's log until the worker has ended.
func (f *Fetcher) follow(ctx context.Context, o order) error {
	log, err := os.Open(o.logFile())
	if err != nil {
		return err
	}
	defer filelock.Release(log)
	lines, partial := bufio.NewReader(log), ""
	start, lastSaid := time.Now(), time.Now()
	comfort := "; if this start is given up, the fetch carries on"
	for {
		running := filelock.Kept(log)
		for {
			text, err := lines.ReadString('\n')
			if partial += text; errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			if line := strings.TrimSpace(partial); line != "" {
				f.Say(line)
			}
			partial, lastSaid = "", time.Now()
		}
		switch {
		case !running:
			return nil
		case time.Since(start) > o.patience()+time.Minute:
			return &Error{Cause: "the process that fetches it (" + workerName + ") seems to be stopped; end it"}
		case time.Since(lastSaid) > heartbeat:
			f.Say(fmt.Sprintf("still fetching after %s, with %d MB so far%s", time.Since(start).Round(time.Second), f.Unfinished(o.Key)>>20, comfort))
			lastSaid, comfort = time.Now(), ""
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}
