package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"stockade/supervisor/internal/filelock"
)

const currentName = "audit.jsonl"

// A Log is the audit log in one folder. It holds nothing open.
type Log struct {
	dir      string
	lock     *filelock.Lock
	fileSize int64 // at which the current file is rotated
	oldFiles int   // how many rotated files are kept
}

// At returns the log in dir, which must exist.
func At(dir string) *Log {
	return &Log{dir, filelock.New(filepath.Join(dir, "head"), 5*time.Second), 16 << 20, 7}
}

// head is kept in the lock's file. It says where the log should begin and
// end, which the chain alone cannot.
type head struct {
	Version int    `json:"version"`
	Pruned  uint64 `json:"pruned"` // the last record that rotation removed
	Last    link   `json:"last"`
}

// headSize is what the head is padded to, so that one write replaces it.
const headSize = 256

// readHead takes an unreadable head for none.
func readHead(lock *os.File) (h head) {
	_ = json.NewDecoder(io.NewSectionReader(lock, 0, headSize)).Decode(&h)
	return h
}

func (h head) write(lock *os.File) error {
	h.Version = version
	raw, _ := json.Marshal(h) // numbers and a string always encode
	_, err := lock.WriteAt(fmt.Appendf(nil, "%-*s\n", headSize-1, raw), 0)
	return err
}

// rotatedName sorts by the last record in the file, and before currentName.
func rotatedName(last uint64) string { return fmt.Sprintf("audit-%016d.jsonl", last) }

// rotated lists the last records of the rotated files, oldest first.
func (l *Log) rotated() ([]uint64, error) {
	entries, err := os.ReadDir(l.dir)
	var ends []uint64
	for _, e := range entries {
		last, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(e.Name(), "audit-"), ".jsonl"), 10, 64)
		if err == nil && e.Name() == rotatedName(last) {
			ends = append(ends, last)
		}
	}
	return ends, err
}

// append chains the records onto the log, and fills in their links.
func (l *Log) append(records []Record, sync bool) error {
	return l.lock.Exclusive(func(lock *os.File) error {
		f, err := os.OpenFile(filepath.Join(l.dir, currentName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }() // Write and Sync have reported what matters
		size, last, torn, err := mend(f)
		if err != nil {
			return err
		}
		// The file is ahead of the head after a kill. It is behind after a cut,
		// and going on from the head keeps that gap for Verify to find.
		h := readHead(lock)
		if h.Version == 0 && size == 0 { // so that no kill leaves records without a head
			if err := h.write(lock); err != nil {
				return err
			}
		}
		if last.Seq > h.Last.Seq {
			h.Last = last
		}
		lines := make([]byte, 0, len(records)*usualLine)
		add := func(r *Record) {
			lines = r.seal(lines, h.Last)
			h.Last = link{r.Seq, r.Hash}
		}
		if torn {
			add(&Record{Time: time.Now().UTC(), PID: os.Getpid(), Machine: machine(), Event: Lost, Reason: "torn_line", Message: "removed a line that a writer had left unfinished"})
		}
		for i := range records {
			add(&records[i])
		}
		if _, err := f.Write(lines); err != nil {
			return errors.Join(err, f.Truncate(size))
		}
		if err := l.settle(f, lock, h, sync, size+int64(len(lines)) >= l.fileSize); err != nil {
			return writtenError{err}
		}
		return nil
	})
}

// A writtenError came after the records were in the log, so another try would double them.
type writtenError struct{ error }

// settle does what follows a write: it moves the head, and rotates a full file.
func (l *Log) settle(current, lock *os.File, h head, sync, full bool) error {
	if sync || full {
		if err := current.Sync(); err != nil {
			return err
		}
	}
	if err := h.write(lock); err != nil || !full {
		return err
	}
	return l.rotate(h, lock)
}

// mend removes an unfinished last line, and finds the record before it.
func mend(f *os.File) (size int64, last link, torn bool, err error) {
	if size, err = f.Seek(0, io.SeekEnd); err != nil {
		return 0, last, false, err
	}
	var tail []byte
	for _, window := range []int64{4 << 10, 2 * maxLine} {
		tail = make([]byte, min(size, window))
		if _, err := f.ReadAt(tail, size-int64(len(tail))); err != nil {
			return 0, last, false, err
		}
		if bytes.Count(tail, []byte{'\n'}) >= 2 {
			break
		}
	}
	whole := tail[:bytes.LastIndexByte(tail, '\n')+1]
	if torn = len(whole) < len(tail); torn {
		size -= int64(len(tail) - len(whole))
		err = f.Truncate(size)
	}
	whole = bytes.TrimSuffix(whole, []byte{'\n'})
	if r, err := parse(whole[bytes.LastIndexByte(whole, '\n')+1:]); err == nil {
		last = link{r.Seq, r.Hash}
	}
	return size, last, torn, err
}

func (l *Log) rotate(h head, lock *os.File) error {
	if err := os.Rename(filepath.Join(l.dir, currentName), filepath.Join(l.dir, rotatedName(h.Last.Seq))); err != nil {
		return err
	}
	ends, err := l.rotated()
	for ; err == nil && len(ends) > l.oldFiles; ends = ends[1:] {
		// The head first: a kill in between leaves a file too many, not a gap.
		h.Pruned = max(h.Pruned, ends[0])
		if err = h.write(lock); err == nil {
			err = os.Remove(filepath.Join(l.dir, rotatedName(ends[0])))
		}
	}
	return err
}
