package supervisor

import (
	"fmt"

	"stockade/interpose"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
)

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
