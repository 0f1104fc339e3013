package ledger

import (
	"slices"
	"time"
)

// maxNotes bounds the blocks, and the alerts, that are kept for one server.
// The audit log has the rest.
const maxNotes = 32

// A Block is a connection that a server was refused.
type Block struct {
	Host    string    `json:"host"` // as --net spells it; chosen by the server
	Reason  string    `json:"reason"`
	Net     string    `json:"net,omitempty"` // the grant that would let it through
	Last    time.Time `json:"last"`
	Ignored bool      `json:"ignored"` // a person has declined to grant it
}

// An Alert is a file that appeared while a server could write there, and that
// will run outside the sandbox.
type Alert struct {
	Path    string    `json:"path"` // can be chosen by the server
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
}

// Each holds one list for each server, oldest first.
var (
	blocks = table[[]Block]{name: "blocks"}
	alerts = table[[]Alert]{name: "alerts"}
)

// Block records blocked hosts, in place of the oldest if there are many.
func (s *Server) Block(fresh []Block) error {
	return s.ledger.update(func(t *txn) {
		list, _ := blocks.get(t, s.name, "")
		for _, b := range fresh {
			if i := slices.IndexFunc(list, func(old Block) bool { return old.Host == b.Host }); i >= 0 {
				b.Ignored = list[i].Ignored
				list = slices.Delete(list, i, i+1)
			}
			list = append(list, b)
		}
		blocks.put(t, s.name, "", list[max(0, len(list)-maxNotes):])
	})
}

// Ignore stops a blocked host from asking for attention.
func (l *Ledger) Ignore(name, host string) error {
	return l.update(func(t *txn) {
		list, _ := blocks.get(t, name, "")
		if i := slices.IndexFunc(list, func(b Block) bool { return b.Host == host }); i >= 0 {
			list[i].Ignored = true
			blocks.put(t, name, "", list)
		}
	})
}

// Alert keeps an alert until a person has seen it, or it is moot. Later ones
// never push it out: those that find no room leave one that is never moot.
func (s *Server) Alert(a Alert, moot func(Alert) bool) error {
	return s.ledger.update(func(t *txn) {
		list, _ := alerts.get(t, s.name, "")
		has := func(path string) bool {
			return slices.ContainsFunc(list, func(old Alert) bool { return old.Path == path })
		}
		if list = slices.DeleteFunc(list, moot); len(list) >= maxNotes && !has(a.Path) {
			a.Path, a.Message = "/", "more files that run later have appeared than are listed here: see `stockade log --server "+s.name+"`"
		}
		if !has(a.Path) {
			alerts.put(t, s.name, "", append(list, a))
		}
	})
}

// Acknowledge drops the alert about a path.
func (l *Ledger) Acknowledge(name, path string) error {
	return l.update(func(t *txn) {
		list, _ := alerts.get(t, name, "")
		alerts.put(t, name, "", slices.DeleteFunc(list, func(a Alert) bool { return a.Path == path }))
	})
}
