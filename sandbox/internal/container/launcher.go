// Package container has libcontainer make a sandbox's namespaces and mounts,
// and start our init in them. Our binary runs as three processes on the way:
//
//	launcher   calls libcontainer, and exits
//	stage      libcontainer's own: mounts, drops its privilege, and executes the
//	init       package pid1
//
// The launcher exists for speed. libcontainer executes a sealed view of the
// binary: an overlay if it may mount one, or else a copy of the whole file. The
// launcher has user and mount namespaces of its own, and so it may.
package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"stockade/internal/headstart"
	"stockade/sandbox/internal/handover"
	"stockade/sandbox/internal/pid1"
)

// Files are what the init inherits.
type Files struct{ Stdin, Stdout, Stderr, Link, Handover *os.File }

// On a launcher's control socket go the init's files, a request, an answer and
// then, once we hold the init, EOF.
type request struct {
	StateDir string
	Config   *configs.Config
	User     *pid1.User
	Image    *Overlay
}

type answer struct {
	Pid   int
	Error string
}

// A Launcher is a launcher process that waits for its request.
type Launcher struct {
	process *os.Process
	control *os.File
	exited  chan struct{}
}

// NewLauncher returns one that holds the files. Call it early, so that it boots
// while the layout is decided.
func NewLauncher(files Files) (*Launcher, error) {
	// The init becomes our child when the launcher exits.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer self.Close()
	child, ok := headstart.Early()
	if !ok {
		if child, err = headstart.Start(); err != nil {
			return nil, fmt.Errorf("making a user namespace: %w", err)
		}
	}
	l := adopt(child)
	// In the order of the init's descriptors.
	if err := handover.SendFiles(l.control, files.Stdin, files.Stdout, files.Stderr, files.Link, self, files.Handover); err != nil {
		l.Wait()
		return nil, endedEarly(err)
	}
	return l, nil
}

func adopt(child headstart.Launcher) *Launcher {
	process, _ := os.FindProcess(child.Pid) // on Unix it does not fail
	l := &Launcher{process, os.NewFile(uintptr(child.Control), "launcher"), make(chan struct{})}
	go func() {
		_, _ = process.Wait() // its answer, or the lack of one, says it all
		close(l.exited)
	}()
	return l
}

// dismissEarly ends a launcher whose head start was for nothing, as when a start fails or needs no sandbox.
func dismissEarly() {
	if child, ok := headstart.Early(); ok {
		adopt(child).Wait()
	}
}

// Launch asks for the init to be started in a container. stateDir is a folder to
// make. With no user, the init stays uid 0. The stage mounts nothing before it
// has had its [netns.Request].
func (l *Launcher) Launch(stateDir string, config *configs.Config, user *pid1.User, image *Overlay) error {
	if err := json.NewEncoder(l.control).Encode(request{stateDir, config, user, image}); err != nil {
		return endedEarly(err)
	}
	return nil
}

// Init returns the init once it is executing. It can be waited for after [Launcher.Wait].
func (l *Launcher) Init(ctx context.Context) (*os.Process, error) {
	defer l.control.Close()
	defer context.AfterFunc(ctx, func() { _ = l.process.Kill() })() // a mount can hang
	var a answer
	err := json.NewDecoder(l.control).Decode(&a)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, endedEarly(err)
	case a.Error != "":
		return nil, errors.New(a.Error)
	}
	return os.FindProcess(a.Pid) // the launcher does not reap it, so the pid is still its own
}

func endedEarly(err error) error { return fmt.Errorf("the launcher ended early: %w", err) }

// Wait waits for the launcher to exit, which it does unless it is in the middle of a launch.
func (l *Launcher) Wait() {
	_ = l.control.Close() // Init may have
	<-l.exited
}

func launcherMain() {
	unix.CloseOnExec(headstart.ControlFD)
	control := os.NewFile(headstart.ControlFD, "control")
	files, err := handover.Receive(control)
	var r request
	if err != nil || json.NewDecoder(control).Decode(&r) != nil {
		return // not needed after all
	}
	var a answer
	if a.Pid, err = launch(r, files); err != nil {
		a.Error = err.Error()
	}
	if json.NewEncoder(control).Encode(a) == nil {
		_, _ = io.Copy(io.Discard, control) // until it closes
	}
}
