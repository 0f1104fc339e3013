package supervisor

import (
	"context"
	"time"

	"stockade/supervisor/internal/audit"
)

// A Record is one line of the audit log.
type Record = audit.Record

// A Verification says whether the audit log is as it was written.
type Verification = audit.Verification

// A LogQuery selects records. Its zero value selects all that are there now.
type LogQuery struct {
	Server string
	Since  time.Time
	Follow bool // wait for more, until the context ends
}

// Log passes each selected record to fn, oldest first, with its stored line.
func (s *Store) Log(ctx context.Context, q LogQuery, fn func(r Record, line []byte) error) error {
	found := false
	err := s.audit.Read(ctx, audit.Query(q), func(r Record, line []byte) error {
		found = true
		return fn(r, line)
	})
	if err != nil || q.Server == "" || found || q.Follow {
		return err
	}
	// The log outlives a forgotten name, so only one that it never had is unknown.
	unknown := s.mustKnow(q.Server)
	if unknown != nil && !q.Since.IsZero() {
		return s.Log(ctx, LogQuery{Server: q.Server}, func(Record, []byte) error { return nil })
	}
	return unknown
}

// VerifyLog checks the audit log's whole chain.
func (s *Store) VerifyLog() (Verification, error) { return s.audit.Verify() }

// LogWrapping logs that a server's entry in an IDE's config was wrapped, or else unwrapped.
func (s *Store) LogWrapping(server, file, entry string, wrapped bool) error {
	r := audit.Record{Event: audit.Unwrapped, Subject: file, Message: "entry " + entry}
	if wrapped {
		r.Event = audit.Wrapped
	}
	return s.record(server, r)
}
