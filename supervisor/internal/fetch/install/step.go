package install

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/fetch/registry"
)

// access is what a step is trusted with.
type access int

const (
	// offline has no network and no settings, and runs no package code.
	offline access = iota
	// private reaches the registry with credentials, and runs no package code.
	private
	// public reaches the registry without credentials, and may run package code.
	public
	// scripts is offline, and runs package code.
	scripts
)

func (a access) runsPackageCode() bool { return a == public || a == scripts }

func (a access) online() bool { return a == private || a == public }

// A step is one command in a sandbox of its own.
type step struct {
	access  access
	argv    []string
	env     []string
	out     io.Writer                     // for its stdout; the log if nil
	quiet   bool                          // drop its stderr
	stopsAt func(profiles.HostGrant) bool // told of each refused host; true if it deals with that
}

// config returns the settings that a step may see.
func (in *installer) config(a access) registry.Config {
	switch a {
	case private:
		return in.Registry.Private
	case public:
		return in.Registry.Public
	}
	return registry.Config{}
}

// cache returns a step's folder for downloads. URLs in it can hold credentials.
func (in *installer) cache(a access) string {
	if a == private {
		return filepath.Join(in.private, "cache")
	}
	return filepath.Join(in.work, "cache")
}

// run fails unless the command succeeds.
func (in *installer) run(ctx context.Context, s step) error {
	if s.access == private && in.tainted {
		return errors.New("a step with credentials may not follow package code")
	}
	in.tainted = in.tainted || s.access.runsPackageCode()
	plan, err := in.plan(s)
	if err != nil {
		return err
	}
	p, err := sandbox.Start(ctx, plan)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	_ = p.Stdin.Close() // nobody is there to answer a prompt
	stderr := in.log
	if s.quiet {
		stderr = io.Discard
	}
	var output sync.WaitGroup
	output.Go(func() { in.relay(cmp.Or(s.out, stderr), p.Stdout) })
	output.Go(func() { in.relay(stderr, p.Stderr) })
	exit := p.Wait()
	output.Wait()
	if err := errors.Join(p.Close(), ctx.Err()); err != nil || exit.Code == 0 {
		return err
	}
	return Failure(fmt.Sprintf("%s %s", filepath.Base(s.argv[0]), exit))
}

// relay copies a step's output line by line, with credentials masked.
func (in *installer) relay(to io.Writer, from io.Reader) {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		line := lines.Text()
		for _, secret := range in.Registry.Secrets {
			line = strings.ReplaceAll(line, secret, profiles.Masked)
		}
		fmt.Fprintln(to, line)
	}
	_, _ = io.Copy(io.Discard, from) // what follows an endless line
}

// fatal drops a step's own failure, and keeps what no later step would survive.
func fatal(err error) error {
	if _, ok := errors.AsType[Failure](err); ok {
		return nil
	}
	return err
}
