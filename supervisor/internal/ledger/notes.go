package ledger

import (
	"slices"
	"time"
)

// maxNotes bounds the blocks, the paths and the alerts that are kept for one server.
// The audit log has the rest.
const maxNotes = 32

// A Block is a connection that a server was refused.
type Block struct {
	Host    string    `json:"host"` // as --net spells it; chosen by the server
	Reason  string    `json:"reason"`
	Net     string    `json:"net,omitempty"` // the grant that would let it through
	Last    time.Time `json:"last"`
	Ignored bool      `json:"ignored"` // a person has declined to grant it

	// For a host with a secret or a rule; sandbox.Blocked explains them.
	Request string `json:"request,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Secrets string `json:"secrets,omitempty"`
}

// Same reports whether two blocks call for one decision.
func (b Block) Same(other Block) bool {
	return b.Host == other.Host && b.Request == other.Request && (b.Reason == other.Reason || b.Request+b.Secrets+other.Secrets == "")
}

// A PathNote is a place where the sandbox kept a server's work from the user's files.
type PathNote struct {
	Path   string `json:"path"` // can be chosen by the server
	Reason string `json:"reason"`
	// Needs is the folder or file to grant. If there is none, Why may say why not.
	Needs   string    `json:"needs,omitempty"`
	Write   bool      `json:"write"`
	Why     string    `json:"why,omitempty"`
	Last    time.Time `json:"last"`
	Ignored bool      `json:"ignored"` // a person has declined to grant it
}

// Same reports whether two notes call for one decision, as a project's files all do.
func (n PathNote) Same(other PathNote) bool {
	return n.Reason == other.Reason && n.Needs == other.Needs && (n.Needs != "" || n.Path == other.Path)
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
	paths  = table[[]PathNote]{name: "paths"}
	alerts = table[[]Alert]{name: "alerts"}
)

// Note records blocked hosts and paths, in place of the oldest if there are many.
func (s *Server) Note(hosts []Block, notes []PathNote) error {
	return s.ledger.update(func(t *txn) {
		if r, enrolled := records.get(t, s.name, ""); enrolled && r.Program != s.program {
			return // a grant that review offered for them would go to the enrolled program
		}
		for _, b := range hosts {
			renew(t, blocks, s.name, b.Same, func(old Block) Block {
				b.Ignored = b.Ignored || old.Ignored
				return b
			})
		}
		for _, n := range notes {
			renew(t, paths, s.name, n.Same, func(old PathNote) PathNote {
				n.Ignored = old.Ignored
				return n
			})
		}
	})
}

// renew moves an element to the end of a server's list, or adds it there.
func renew[T any](t *txn, tb table[[]T], server string, is func(T) bool, change func(old T) T) {
	list, _ := tb.get(t, server, "")
	var old T
	if i := slices.IndexFunc(list, is); i >= 0 {
		old = list[i]
		list = slices.Delete(list, i, i+1)
	}
	tb.put(t, server, "", append(list[max(0, len(list)+1-maxNotes):], change(old)))
}

// Dismissed returns the hosts and paths that a person has declined to grant.
func (s *Server) Dismissed() (hosts []Block, notes []PathNote, err error) {
	err = s.ledger.view(func(t *txn) {
		hosts, _ = blocks.get(t, s.name, "")
		notes, _ = paths.get(t, s.name, "")
	})
	return slices.DeleteFunc(hosts, func(b Block) bool { return !b.Ignored }), slices.DeleteFunc(notes, func(n PathNote) bool { return !n.Ignored }), err
}

// Ignore stops a blocked host from asking for attention.
func (l *Ledger) Ignore(name string, block Block) error {
	return l.update(func(t *txn) {
		list, _ := blocks.get(t, name, "")
		if i := slices.IndexFunc(list, block.Same); i >= 0 {
			list[i].Ignored = true
			blocks.put(t, name, "", list)
		}
	})
}

// IgnorePath is [Ledger.Ignore] for a path.
func (l *Ledger) IgnorePath(name string, note PathNote) error {
	return l.update(func(t *txn) {
		list, _ := paths.get(t, name, "")
		if i := slices.IndexFunc(list, note.Same); i >= 0 {
			list[i].Ignored = true
			paths.put(t, name, "", list)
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
