package ledger

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"time"
)

// reopen is how soon a state folder that was removed or replaced is noticed.
const reopen = 20 * time.Millisecond

// A generation is eight bytes in the lock's file, which change whenever some
// server's standing does. Reading them is all that an ordinary call costs.
type generation struct {
	path string

	mu     sync.Mutex
	file   *os.File
	opened time.Time
}

// moveGeneration draws the next one at random: a count would repeat itself
// after the file is lost.
func moveGeneration(lock *os.File) error {
	_, err := lock.WriteAt(binary.LittleEndian.AppendUint64(nil, rand.Uint64()), 0)
	return err
}

// Generation implements [interpose.Ledger].
func (s *Server) Generation() uint64 {
	g := s.ledger.generation
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if g.file == nil || now.Sub(g.opened) > reopen {
		_ = g.file.Close()
		if g.file, g.opened = nil, now; s.ledger.InPlace() == nil {
			g.file, _ = os.Open(g.path) // the read fails instead
		}
	}
	var b [8]byte // stays zero until the first write
	if _, err := g.file.ReadAt(b[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return rand.Uint64() // the caller rereads, and learns what is wrong
	}
	// Claims lapse with no write, so each hour is a generation too.
	return binary.LittleEndian.Uint64(b[:]) + uint64(now.Unix()/3600)
}
