package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
)

// A Block is a connection that a server was refused, and still would be.
type Block struct {
	ledger.Block
	// Grant is the command that would let it through, if one would.
	Grant string `json:"grant,omitempty"`
}

// blocksOf lists the latest first.
func blocksOf(name string, entry ledger.Entry, l layers) []Block {
	settings, _ := l.merge() // status reports broken files; they must not hold up a review
	blocks := []Block{}
	for _, b := range slices.Backward(entry.Blocks) {
		// Parsed again, so that nothing but a host can end up in a command.
		wanted, err := profiles.Merge(profiles.Layer{Set: map[string][]string{"net": {b.Net}}})
		if err != nil || l.bars("net", b.Net) {
			blocks = append(blocks, Block{Block: b})
		} else if grant := wanted.Net[0]; !slices.ContainsFunc(settings.Net, func(g profiles.HostGrant) bool { return g.Covers(grant) }) {
			blocks = append(blocks, Block{b, "stockade grant " + name + " --net " + CommandLine(grant.String())})
		}
	}
	return blocks
}

// An Alert is a file that appeared while a server could write there, and that
// will run outside the sandbox.
type Alert = ledger.Alert

// alertsOf leaves out the files that have been removed since.
func alertsOf(entry ledger.Entry) []Alert {
	return slices.DeleteFunc(append([]Alert{}, entry.Alerts...), removed)
}

func removed(a Alert) bool {
	_, err := os.Lstat(a.Path)
	return errors.Is(err, fs.ErrNotExist)
}

// Ignore records that a person will not grant a blocked host.
func (s *Store) Ignore(name string, b Block) error {
	if err := s.ledger.Ignore(name, b.Host); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Dismissed, Reason: "person", Subject: "host " + b.Host})
}

// Acknowledge records that a person has looked into an alert.
func (s *Store) Acknowledge(name string, a Alert) error {
	if err := s.ledger.Acknowledge(name, a.Path); err != nil {
		return err
	}
	return s.record(name, audit.Record{Event: audit.Dismissed, Reason: "person", Subject: "alert " + a.Path})
}
