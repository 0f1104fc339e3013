package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"stockade/supervisor/internal/filelock"
)

// maxGaps bounds a receiver's file. Past it, two gaps become one, and what lay between is sent too.
const maxGaps = 1000

// missed is the records that one receiver has yet to get. It lies beside the log,
// so that any later process with the same export can send them.
type missed struct {
	Version int   `json:"version"`
	Gaps    []gap `json:"gaps"` // in order
}

type gap struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

func (l *Log) missedFile(e *Export) string {
	return filepath.Join(l.dir, fmt.Sprintf("missed-%s-%.8x.json", e.service, sha256.Sum256([]byte(e.socket))))
}

func (l *Log) hasMissed(e *Export) bool {
	info, err := os.Stat(l.missedFile(e))
	return err == nil && info.Size() > 0
}

// changeMissed holds the file's lock, so that no two processes send the same gap.
func (l *Log) changeMissed(e *Export, change func(*missed) error) error {
	return filelock.New(l.missedFile(e), 2*time.Second).Exclusive(func(f *os.File) error {
		var m missed
		// After a write, the tail of a longer list can follow.
		if err := json.NewDecoder(f).Decode(&m); err != nil && !errors.Is(err, io.EOF) {
			m.Gaps = []gap{{1, l.lastSeq()}} // twice is better than never
		}
		failure := change(&m)
		var text []byte
		if m.Version = version; len(m.Gaps) > 0 {
			text, _ = json.Marshal(m) // numbers always encode
		}
		_, err := f.WriteAt(text, 0)
		return errors.Join(failure, err, f.Truncate(int64(len(text))))
	})
}

func (l *Log) lastSeq() uint64 {
	h, spans, _ := l.snapshot(^uint64(0)) // an unreadable log has nothing to send
	closeAll(spans)
	return h.Last.Seq
}

func (m *missed) add(g gap) {
	all := append(m.Gaps, g)
	slices.SortFunc(all, func(a, b gap) int { return cmp.Compare(a.First, b.First) })
	m.Gaps = all[:1]
	for i, g := range all[1:] {
		if last := &m.Gaps[len(m.Gaps)-1]; g.First <= last.Last+1 || i == 0 && len(all) > maxGaps {
			last.Last = max(last.Last, g.Last)
		} else {
			m.Gaps = append(m.Gaps, g)
		}
	}
}

var errEnough = errors.New("enough for one turn")

// resend sends missed records for at most sendPatience, and takes them off the list.
func (l *Log) resend(e *Export, m *missed) error {
	if len(m.Gaps) == 0 {
		return nil
	}
	_, spans, err := l.snapshot(m.Gaps[0].First - 1)
	defer closeAll(spans)
	var until time.Time
	each := func(line []byte) error {
		seq := seqOf(line)
		for len(m.Gaps) > 0 && m.Gaps[0].Last < seq {
			m.Gaps = m.Gaps[1:]
		}
		if len(m.Gaps) == 0 || !until.IsZero() && time.Now().After(until) {
			return errEnough
		} else if seq < m.Gaps[0].First {
			return nil
		}
		if r, isRecord := decode(line); isRecord {
			until = cmp.Or(until, time.Now().Add(sendPatience))
			if _, err := e.send([]Record{r}); err != nil {
				return err
			}
		}
		m.Gaps[0].First = seq + 1
		return nil
	}
	for _, s := range spans {
		if err == nil {
			_, err = s.lines(0, each)
		}
	}
	if err == nil { // what the log no longer has cannot be sent
		m.Gaps = nil
	} else if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// seqOf spares decoding the lines before a gap. It is 0 for what is no record.
func seqOf(line []byte) uint64 {
	_, rest, _ := bytes.Cut(line, []byte(`"seq":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	seq, _ := strconv.ParseUint(string(digits), 10, 64)
	return seq
}
