package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"stockade/interpose/internal/raw"
)

// A Frame is a message, or the remains of one with a fault.
type Frame struct {
	Message *Message
	Fault   *Refusal
	Remains Remains // set with Fault
	// Line is the whole line, which the message keeps in memory, or the start of
	// one that is too large. First marks the first of its frames.
	Line  []byte
	First bool
}

// RequestID returns the id if the frame is, or seems to have been, a request.
func (f Frame) RequestID() raw.Value {
	switch {
	case f.Message != nil && f.Message.IsRequest():
		return f.Message.ID
	case f.Remains.Request:
		return f.Remains.ID
	}
	return nil
}

// A Reader splits a stream into lines and parses them.
type Reader struct {
	in   *bufio.Reader
	from Side
}

// NewReader reads what one side writes.
func NewReader(r io.Reader, from Side) *Reader {
	return &Reader{bufio.NewReaderSize(r, 64<<10), from}
}

// Wait blocks until there is input, or returns why there will be none.
func (r *Reader) Wait() error {
	_, err := r.in.Peek(1)
	return err
}

// Next returns the frames of the next line: none if it is blank, and one
// unless it is a batch. An error ends the stream; a fault costs only its line.
func (r *Reader) Next() (frames []Frame, batch bool, err error) {
	var chunks [][]byte // joined once: a growing slice would be copied several times over
	size := 0
	for more := true; more; {
		var chunk []byte
		chunk, err = r.in.ReadSlice('\n')
		if more = errors.Is(err, bufio.ErrBufferFull); more {
			chunk = bytes.Clone(chunk)
		}
		if chunks, size = append(chunks, chunk), size+len(chunk); size > MaxSize+len("\r\n") {
			return onLine(bytes.Clone(chunks[0]), r.skip(chunks, more)), false, nil
		}
	}
	if size == 0 {
		return nil, false, err
	}
	line := bytes.Join(chunks, nil)
	frames, batch = Parse(line, r.from)
	return onLine(line, frames), batch, nil
}

func onLine(line []byte, frames []Frame) []Frame {
	for i := range frames {
		frames[i].Line, frames[i].First = line, i == 0
	}
	return frames
}

// skip reads an oversized line to its end, keeping only what says whose it was.
func (r *Reader) skip(start [][]byte, more bool) []Frame {
	var s salvage
	for _, chunk := range start {
		s.scan(chunk)
	}
	for more {
		chunk, err := r.in.ReadSlice('\n')
		more = errors.Is(err, bufio.ErrBufferFull)
		s.scan(chunk)
	}
	return s.frames(tooLarge)
}
