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
	err := l.Server.Enrol(approved, held)
	if err == nil {
		l.launch.journal.add(audit.Record{
			Event: audit.Enrolled, Reason: string(interpose.ByFirstUse), Subject: l.launch.program.Identity,
			Message: fmt.Sprintf("%d pinned, %d held", len(approved), len(held)),
		})
	}
	return err
}

func (l loggedLedger) Approve(descriptors []interpose.Descriptor, by interpose.Approver) error {
	err := l.Server.Approve(descriptors, by)
	for _, d := range descriptors {
		if err == nil {
			l.launch.journal.note(decision(l.launch.name, audit.Approved, by, d.Pin))
		}
	}
	return err
}
