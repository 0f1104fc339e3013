package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"stockade/sandbox/internal/container"
	"stockade/sandbox/internal/egress"
	"stockade/sandbox/internal/handover"
	"stockade/sandbox/internal/intercept"
	"stockade/sandbox/internal/pathcheck"
	"stockade/sandbox/internal/pid1"
	"stockade/sandbox/internal/trace"
)

// A Process is a running program and everything that it starts. Its methods
// are safe for concurrent use.
type Process struct {
	// Our ends of its pipes. They support deadlines. Stdout and Stderr reach
	// EOF when the program has ended, and stay readable until Close.
	Stdin, Stdout, Stderr *os.File

	Report Report

	link     *pid1.Link
	handover *os.File
	childEnd container.Files // what the sandbox inherits

	// Set by the backend as it launches.
	killInit    func()
	waitInit    func()
	outOfMemory func() bool
	proxy       *intercept.Proxy // nil if there is no secret or rule
	gateway     *egress.Gateway
	trace       *trace.Trace
	paths       *pathcheck.Checker
	cleanups    []func() error // run last to first, once nothing is left inside

	done       chan struct{}
	exit       Exit
	cleanupErr error
}

// An Exit says how the program ended.
type Exit struct {
	Code        int            // as a shell reports it: 128 plus the number for a signal
	Signal      syscall.Signal // the signal that ended it, or 0
	OutOfMemory bool           // it failed after the memory limit killed a process
}

func (e Exit) String() string {
	switch {
	case e.OutOfMemory:
		return "killed for exceeding its memory limit"
	case e.Signal != 0:
		return fmt.Sprintf("ended by signal %d (%s)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("exited with status %d", e.Code)
}

func newProcess(backend string) (*Process, error) {
	p := &Process{Report: Report{Backend: backend}, done: make(chan struct{})}
	var errs [5]error
	p.childEnd.Stdin, p.Stdin, errs[0] = os.Pipe()
	p.Stdout, p.childEnd.Stdout, errs[1] = os.Pipe()
	p.Stderr, p.childEnd.Stderr, errs[2] = os.Pipe()
	p.link, p.childEnd.Link, errs[3] = pid1.NewLink()
	p.handover, p.childEnd.Handover, errs[4] = handover.Pair()
	if err := errors.Join(errs[:]...); err != nil {
		p.abandon()
		return nil, fmt.Errorf("making pipes: %w", err)
	}
	return p, nil
}

func (p *Process) closeChildEnds() {
	closeAll(p.childEnd.Stdin, p.childEnd.Stdout, p.childEnd.Stderr, p.childEnd.Link, p.childEnd.Handover)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush; nil and closed files are fine
	}
}

// abandon undoes a launch that failed at any point.
func (p *Process) abandon() {
	p.closeChildEnds()
	p.Kill()
	_ = p.release() // the launch's error is the one to report
	p.closeOurEnds()
}

func (p *Process) closeOurEnds() {
	closeAll(p.Stdin, p.Stdout, p.Stderr)
	if p.paths != nil {
		p.paths.Close()
	}
}

// watch collects the program's end.
func (p *Process) watch() {
	go func() {
		defer close(p.done)
		status := p.link.Wait()
		p.exit.Code = status.ExitStatus()
		if status.Signaled() {
			p.exit = Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
		}
		p.exit.OutOfMemory = p.exit.Code != 0 && p.outOfMemory != nil && p.outOfMemory()
		p.Kill()
		p.cleanupErr = p.release()
	}()
}

func (p *Process) release() error {
	if p.waitInit != nil {
		p.waitInit()
	}
	closeAll(p.handover)
	var errs []error
	for _, cleanup := range slices.Backward(p.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

// Signal sends sig to the program. It fails once that has ended.
func (p *Process) Signal(sig syscall.Signal) error { return p.link.Signal(sig) }

// Kill ends the program and all that it started, without waiting.
func (p *Process) Kill() {
	if p.link != nil {
		p.link.Close()
	}
	if p.killInit != nil {
		p.killInit()
	}
}

// Done is closed once the program has ended and none of its children is left.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for [Process.Done] and says how the program ended.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Close kills what still runs, waits for it and closes the pipes. Its error
// names what could not be cleaned up; a later start sweeps that.
func (p *Process) Close() error {
	p.Kill()
	<-p.done
	p.closeOurEnds()
	return p.cleanupErr
}
