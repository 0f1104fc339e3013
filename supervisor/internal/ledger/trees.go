package ledger

import (
	"bytes"
	"slices"
)

// When a server moves to another tree, the one that it leaves keeps a copy of
// its pins, their bodies and what was held, in the same tables under the holder
// NAME/TREE. A process that still runs from that tree reads and writes only the
// copy: it keeps its tools, and no review or other version sees what it offers.

// From binds the ledger to a program in a fetched tree. locked reports whether
// the server is locked to that tree at the moment.
func (s *Server) From(tree string, locked func() bool) *Server {
	return &Server{ledger: s.ledger, name: s.name, scope: s.scope, program: s.program, tree: tree, locked: locked}
}

func formerHolder(server, tree string) string { return server + "/" + tree }

func (s *Server) isFormer(r record) bool {
	return r.Program == s.program && slices.Contains(r.Former, s.tree)
}

// holder returns the name under which this process's pins lie.
func (s *Server) holder(r record) string {
	if s.isFormer(r) {
		return formerHolder(s.name, s.tree)
	}
	return s.name
}

// recordToWrite returns the server's record for a write. A former tree that is locked
// again, as after a killed rollback, first gets its place back: nobody could
// review what it offers otherwise.
func (s *Server) recordToWrite(t *txn) (r record, enrolled bool) {
	if r, enrolled = s.ledger.record(t, s.name); s.isFormer(r) && s.locked() {
		r.leave(t, s.name, r.Tree)
		r.restore(t, s.name, s.tree)
		records.put(t, s.name, "", r)
	}
	return r, enrolled
}

// leave gives a tree its copy, and takes what it offered out of the review.
func (r *record) leave(t *txn, server, tree string) {
	if tree != "" && !slices.Contains(r.Former, tree) {
		copyPins(t, server, formerHolder(server, tree))
		r.Former = append(r.Former, tree)
	}
	held.clear(t, server)
}

// restore makes a former tree's copy the server's own, if there is one.
func (r *record) restore(t *txn, server, tree string) bool {
	i := slices.Index(r.Former, tree)
	if i < 0 {
		return false
	}
	copyPins(t, formerHolder(server, tree), server)
	r.Tree, r.Former = tree, slices.Delete(r.Former, i, i+1)
	dropFormer(t, server, r.Former)
	return true
}

func copyPins(t *txn, from, to string) {
	pins.copy(t, from, to)
	bodies.copy(t, from, to)
	held.copy(t, from, to)
}

func (tb table[T]) copy(t *txn, from, to string) {
	tb.clear(t, to)
	for at, raw := range tb.rows(t, rowKey(from, "")) {
		tb.write(t, to, at.id, bytes.Clone(raw))
	}
}

// dropFormer deletes the copies of all trees but those to keep. It goes by the
// rows, since a release that knows no trees can drop the record that lists them.
func dropFormer(t *txn, server string, keep []string) {
	pins.dropFormer(t, server, keep)
	bodies.dropFormer(t, server, keep)
	held.dropFormer(t, server, keep)
}

func (tb table[T]) dropFormer(t *txn, server string, keep []string) {
	prefix := formerHolder(server, "")
	for at := range tb.rows(t, []byte(prefix)) {
		if !slices.Contains(keep, at.server[len(prefix):]) {
			tb.delete(t, at.server, at.id)
		}
	}
}
