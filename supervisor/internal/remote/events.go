package remote

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"
)

// maxMessage is the filter's limit on a message.
const maxMessage = 64 << 20

// The pause before a stream is opened again, unless the server names one, and the bounds on that.
const (
	usualRetry = 500 * time.Millisecond
	minRetry   = 50 * time.Millisecond
	maxRetry   = time.Minute
)

// An event is one of a text/event-stream, as the HTML standard defines that.
type event struct {
	name string
	data []byte
}

// A position is where a stream has got to, and outlives each connection that carries it.
type position struct {
	lastID string
	retry  time.Duration
}

// events reads a stream to its end, which drops an unfinished event. The only
// error is a message past the limit: any other end is just an end.
func (p *position) events(body io.Reader) iter.Seq2[event, *Failure] {
	return func(yield func(event, *Failure) bool) {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, maxMessage+len("data: \r\n"))
		lines.Split(splitLines())
		e, id := event{}, p.lastID
		for first := true; lines.Scan(); first = false {
			line := lines.Bytes()
			if first {
				line = bytes.TrimPrefix(line, []byte("\ufeff"))
			}
			field, value, _ := bytes.Cut(line, []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch string(field) {
			case "event":
				e.name = string(value)
			case "id":
				id = string(value)
			case "retry":
				if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
					p.retry = min(max(time.Duration(ms)*time.Millisecond, minRetry), maxRetry)
				}
			case "data":
				if len(e.data)+len(value) > maxMessage {
					yield(event{}, errTooLarge)
					return
				}
				e.data = append(append(e.data, value...), '\n')
			}
			if len(line) > 0 {
				continue
			}
			if p.lastID = id; len(e.data) > 1 && !yield(event{e.name, e.data[:len(e.data)-1]}, nil) {
				return
			}
			e = event{}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			yield(event{}, errTooLarge)
		}
	}
}

// splitLines ends a line at CR, LF or both, and looks at each byte once.
func splitLines() bufio.SplitFunc {
	searched, afterCR := 0, false
	return func(data []byte, _ bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		i := bytes.IndexAny(data[from:], "\r\n")
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		end := from + i
		searched, afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	}
}
