package supervisor

import (
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/trees"
)

// A Rollback is a server's return to the tree that it had before.
type Rollback struct {
	Name string   `json:"name"`
	From *Package `json:"from"`
	To   *Package `json:"to"`
	// PinsRestored is false if the ledger no longer had To's pins. It is then held to From's.
	PinsRestored bool `json:"pins_restored"`
	// Waiting counts the descriptors that were held for To, and wait for a review again.
	Waiting int `json:"waiting"`
}

// Rollback undoes a server's last update or rollback. It fetches and starts nothing.
func (s *Store) Rollback(opts Options) (Rollback, error) {
	l := s.newLaunch(opts, false)
	defer l.close()
	current, err := l.prepareMove(func() (trees.Record, *trees.Tree, error) { return l.fetcher().Back(l.name, l.wanted()) })
	if err != nil {
		return Rollback{}, err
	}
	r := Rollback{Name: l.name, From: fetch.Describe(l.target.Line, current), To: l.target.Package}
	if r.PinsRestored, r.Waiting, err = l.ledgerFor(current).Rollback(l.moveFrom(current)); err != nil {
		return Rollback{}, err
	}
	record := l.packageRecord(audit.Updated)
	record.Reason = "rollback"
	l.journal.add(record)
	return r, nil
}
