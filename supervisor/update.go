package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/ledger"
)

// An Update is the difference between a server's locked package and the one
// that its line stands for today.
type Update struct {
	Name string   `json:"name"`
	From *Package `json:"from"` // nil if nothing is locked
	To   *Package `json:"to"`
	// Fixed lists the packages whose version or source the line itself fixes, so that To need not be the newest.
	Fixed []string `json:"fixed"`
	// Changes are the descriptors that are new or differ from their pins.
	Changes []Item `json:"changes"`
	// Removed are pinned, and no longer offered.
	Removed []interpose.Pin `json:"removed"`
	// Unlisted says why the new version's descriptors could not be had.
	Unlisted string `json:"unlisted,omitempty"`
	// Switched is set once the server is locked to To. Waiting counts the
	// Changes that then wait for a review.
	Switched bool `json:"switched"`
	Waiting  int  `json:"waiting"`
}

// Current reports whether there is nothing to move to.
func (u Update) Current() bool { return u.From != nil && u.From.Digest == u.To.Digest }

// A Consent is the answer to an [Update].
type Consent int

// The answers.
const (
	Stay    Consent = iota
	Switch          // and hold the changes for a review
	Approve         // switch, and approve the changes that no scan has flagged
)

// Update fetches what a server's line stands for today, and asks whether to
// move to it unless it is [Update.Current]. Until then the new version gets no
// network, no write access and not the server's HOME.
func (s *Store) Update(ctx context.Context, opts Options, ask func(Update) Consent) (Update, error) {
	l := s.newLaunch(opts, false)
	defer l.close()
	current, err := l.prepareMove(func() (trees.Record, *trees.Tree, error) {
		return l.fetcherUnderFloor().Latest(ctx, l.name, l.wanted())
	})
	if err != nil {
		return Update{}, err
	}
	u := Update{Name: l.name, To: l.target.Package, Fixed: l.fixedSpecs(), Changes: []Item{}, Removed: []interpose.Pin{}}
	if current.ID != "" {
		u.From = fetch.Describe(l.target.Line, current)
	}
	if u.Current() { // the fresh copy will do as well, and may replace a lost one
		return u, l.fetcher().Switch(l.name, l.target.Tree)
	}

	offered, err := l.trialListing(ctx)
	if ctx.Err() != nil {
		return u, ctx.Err()
	} else if err != nil {
		u.Unlisted = err.Error()
	} else if u.Changes, u.Removed, err = l.ledgerFor(current).Compare(slices.Concat(offered.clean, offered.flagged)); err != nil {
		return u, err
	}
	consent := ask(u)
	if consent == Stay {
		return u, nil
	}
	return u, l.switchTo(&u, current, offered, consent)
}

func (l *launch) fixedSpecs() []string {
	fixed := []string{}
	for _, spec := range l.target.Line.Specs {
		free := spec.Text == spec.Name || spec.Text == spec.Name+"@latest"
		if l.target.Line.Tool.Python() {
			free = spec.Name != "" && !strings.ContainsAny(spec.Text, "<=~")
		}
		if l.target.Run() != nil { // a tag can move
			free = !strings.Contains(spec.Text, "@")
		}
		if !free {
			fixed = append(fixed, profiles.Mask([]string{spec.Text})...)
		}
	}
	return fixed
}

// admitUpdate keeps a server from being moved to a version that the floor
// would not start, or whose every tool it would withhold.
func (l *launch) admitUpdate() error {
	if err := l.admit(); err != nil || l.target.Facts.Signed || !l.spec.Floor.ManifestsOnly {
		return err
	}
	return l.enforce([]floor.Breach{l.spec.Floor.Breach(floor.SelfApproval, "the version to move to has no valid manifest")})
}

// prepareMove takes a launch to its plan for the tree that find holds, and
// returns the record that the server is locked to.
func (l *launch) prepareMove(find func() (trees.Record, *trees.Tree, error)) (current trees.Record, err error) {
	if err := l.open(); err != nil {
		return current, err
	}
	if l.target.Remote != nil {
		return current, fmt.Errorf("%s is a remote server, which only its operator updates: `stockade inspect %[1]s` looks for changes, and `stockade review %[1]s` shows them", l.name)
	} else if !l.target.Fetchable() || l.spec.Settings.Backend == profiles.BackendNone {
		return current, fmt.Errorf("stockade did not fetch the program of %s: update it as you installed it, and then run `stockade review %s`", l.name, l.name)
	}
	if l.programChanged {
		return current, fmt.Errorf("another program is enrolled as %s: settle that first with `stockade review %s`", l.name, l.name)
	}
	current, tree, err := find()
	if err != nil {
		return current, l.refusalOf(err)
	}
	if err := l.target.RunFrom(tree); err != nil {
		return current, err
	}
	return current, l.admitUpdate()
}

// moveFrom describes the move from the locked tree to the launch's.
func (l *launch) moveFrom(current trees.Record) ledger.Move {
	packages, tree := l.store.packages(), l.target.Tree
	return ledger.Move{To: tree.Edition(), Kept: packages.Editions(), Lock: func() error { return packages.Move(l.name, current, tree) }}
}

func (l *launch) switchTo(u *Update, current trees.Record, offered *enrolment, consent Consent) (err error) {
	var approve, signed []interpose.Descriptor
	trust := l.trustIn(l.signatures, l.target.Facts.Digest)
	for _, item := range u.Changes {
		flagged := slices.ContainsFunc(offered.flagged, func(d interpose.Descriptor) bool { return d.Pin == item.Pin })
		if trust.Vouch(item.Descriptor).Covers == interpose.CoversListed {
			signed = append(signed, item.Descriptor)
		} else if consent != Approve || flagged || l.spec.Settings.FirstUse == profiles.FirstUseSigned {
			u.Waiting++
		} else {
			approve = append(approve, item.Descriptor)
		}
	}
	if u.Unlisted != "" {
		err = l.ledgerFor(current).UpdateUnlisted(l.moveFrom(current))
	} else {
		err = l.ledgerFor(current).Update(l.moveFrom(current), slices.Concat(offered.clean, offered.flagged), approve)
	}
	if err != nil {
		return err
	}
	defer l.fetcher().Tidy()
	u.Switched = true
	l.journal.add(l.packageRecord(audit.Updated))
	for _, d := range approve {
		l.journal.add(decision(l.name, audit.Approved, interpose.ByPerson, d.Pin))
	}
	if len(signed) == 0 {
		return nil
	}
	return loggedLedger{l.ledger, l}.Approve(signed, interpose.BySignature)
}
