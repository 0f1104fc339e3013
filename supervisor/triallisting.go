package supervisor

import (
	"context"
	"errors"
	"os"
	"slices"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/ledger"
)

// An enrolment is a ledger to throw away, which keeps what a first use would pin.
type enrolment struct {
	*ledger.Server
	clean, flagged []interpose.Descriptor
}

func (e *enrolment) Enrol(approved, held []interpose.Descriptor) error {
	e.clean, e.flagged = approved, held
	return e.Server.Enrol(approved, held)
}

// trialListing lists all that the launch's program offers, as a first use would.
func (l *launch) trialListing(ctx context.Context) (*enrolment, error) {
	p := &l.plan
	p.Read, p.Write, p.PrivateHome, p.Net, p.Publish, p.Blocked = slices.Concat(p.Read, p.Write), nil, "", nil, nil, nil
	dir, err := l.target.Tree.Scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return l.listAll(ctx, dir)
}

// listAll enrols the program in a ledger of its own, in dir.
func (l *launch) listAll(ctx context.Context, dir string) (*enrolment, error) {
	srv, err := l.start(ctx, l.plan)
	if err != nil {
		return nil, err
	}
	offered := &enrolment{Server: ledger.At(dir).Server(l.name, l.spec.Settings.Scope, l.target.Program.Identity)}
	filter, wait := l.filter(ctx, func() server { return srv })
	filter.Ledger, filter.Log, filter.Settings.FirstUse = offered, func(interpose.Event) {}, profiles.FirstUseTrust
	filter.Trust = nil // or what an expired manifest lists would be left out
	_, err = interpose.Inspect(ctx, srv, filter, nil)
	exit := srv.end()
	wait()
	if err != nil && !exit.signalled && exit.Code != 0 {
		err = errors.New("it " + exit.how)
	}
	return offered, err
}
