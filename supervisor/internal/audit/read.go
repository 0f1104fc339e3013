package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A span is a file of the log, and how much of it was there under the lock.
type span struct {
	file *os.File
	info fs.FileInfo
	last uint64 // its last record, if it is rotated
}

// snapshot opens the current file, and the rotated ones that end after a record.
// Reading them needs no lock: they only grow, and an open file outlives its rotation.
func (l *Log) snapshot(after uint64) (h head, spans []span, err error) {
	err = l.lock.Shared(func(lock *os.File) error {
		h = readHead(lock)
		ends, err := l.rotated()
		if err != nil {
			return err
		}
		for _, last := range append(slices.DeleteFunc(ends, func(last uint64) bool { return last <= after }), 0) {
			name := currentName
			if last > 0 {
				name = rotatedName(last)
			}
			f, err := os.Open(filepath.Join(l.dir, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
			info, err := f.Stat()
			if spans = append(spans, span{f, info, last}); err != nil {
				return err
			}
		}
		return nil
	})
	return h, spans, err
}

func closeAll(spans []span) {
	for _, s := range spans {
		_ = s.file.Close() // only read
	}
}

// lines passes on each finished line from offset, and returns where they end.
// A line too long to be a record is passed on as an empty one.
func (s span) lines(offset int64, fn func(line []byte) error) (int64, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, offset, s.info.Size()-offset), maxLine)
	for skipped := 0; ; {
		line, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			skipped += len(line)
			continue
		case errors.Is(err, io.EOF):
			return offset, nil
		case err != nil:
			return offset, err
		}
		offset += int64(skipped + len(line))
		if line = line[:len(line)-1]; skipped > 0 {
			line, skipped = nil, 0
		}
		if err := fn(line); err != nil {
			return offset, err
		}
	}
}

// A Query selects records. Its zero value selects all that are there now.
type Query struct {
	Server string
	Since  time.Time
	Follow bool // wait for more, until the context ends
}

// selects decodes only the lines that may match, which is most of what reading
// costs. The members that it looks for cannot be inside a text, whose quotes are escaped.
func (q Query) selects(line []byte) (Record, bool) {
	if q.Server != "" && !bytes.Contains(line, []byte(`"server":"`+q.Server+`"`)) {
		return Record{}, false
	}
	if !q.Since.IsZero() {
		_, rest, _ := bytes.Cut(line, []byte(`"time":"`))
		text, _, _ := bytes.Cut(rest, []byte(`"`))
		if at := new(time.Time); at.UnmarshalText(text) == nil && at.Before(q.Since) {
			return Record{}, false
		}
	}
	r, isRecord := decode(line)
	return r, isRecord && !r.Time.Before(q.Since) && (q.Server == "" || r.Server == q.Server)
}

// Read passes each selected record to fn, oldest first, with its line as it is
// stored. It skips what is not a record: finding that is the job of [Log.Verify].
func (l *Log) Read(ctx context.Context, q Query, fn func(r Record, line []byte) error) error {
	var (
		rotated uint64      // where the last rotated file that was read ends
		last    fs.FileInfo // the file that was read last, up to offset
		offset  int64
	)
	each := func(line []byte) error {
		if r, selected := q.selects(line); selected {
			return fn(r, line)
		}
		return nil
	}
	for {
		_, spans, err := l.snapshot(rotated)
		for _, s := range spans {
			if err != nil {
				break
			}
			if !os.SameFile(last, s.info) || s.info.Size() < offset {
				offset = 0
			}
			last, rotated = s.info, max(rotated, s.last)
			offset, err = s.lines(offset, each)
		}
		closeAll(spans)
		if err != nil || !q.Follow {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}
