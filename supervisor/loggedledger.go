package supervisor

import (
	"fmt"

	"stockade/interpose"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/ledger"
)

// bindLedger follows the launch's tree and its scope, which a grant of the
// floor's or a package's profile can change once the files are there.
func (l *launch) bindLedger() {
	var tree trees.Record
	if l.target.Tree != nil {
		tree = l.target.Tree.Record
	}
	l.ledger = l.ledgerFor(tree)
}

// ledgerFor returns the ledger as the launch's program sees it from a tree.
func (l *launch) ledgerFor(tree trees.Record) *ledger.Server {
	return l.store.ledger.Server(l.name, l.spec.Settings.Scope, l.target.Program.Identity).From(tree.Edition(), func() bool {
		locked, _ := l.store.packages().Locked(l.name, tree.Key) // a lock that cannot be read starts nothing
		return locked.Edition() == tree.Edition()
	})
}

// loggedLedger puts approvals that need no person in the audit log too.
type loggedLedger struct {
	*ledger.Server
	launch *launch
}

func (l loggedLedger) Enrol(approved, held []interpose.Descriptor) error {
	first, err := l.EnrolFirst(approved, held)
	if first {
		l.launch.journal.add(audit.Record{
			Event: audit.Enrolled, Reason: string(interpose.ByFirstUse), Subject: l.launch.target.Program.Identity,
			Message: fmt.Sprintf("%d pinned, %d held", len(approved), len(held)),
		})
	}
	return err
}

func (l loggedLedger) Approve(descriptors []interpose.Descriptor, by interpose.Approver) error {
	made, err := l.ApproveNew(descriptors, by)
	for _, pin := range made {
		l.launch.journal.note(decision(l.launch.name, audit.Approved, by, pin))
	}
	return err
}
