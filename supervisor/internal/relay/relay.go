// Package relay is a supervisor's stderr. It carries our messages and the
// server's, harmless to a terminal, and never makes either wait for the host.
package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	prefix     = "stockade: "
	maxBacklog = 1 << 20
	maxLine    = 16 << 10
	// ownRoom is kept for our messages, so that a server cannot crowd them out.
	ownRoom = 64 << 10
	// flushTimeout is how long Flush waits for a host that does not read.
	flushTimeout = 100 * time.Millisecond
)

// A Relay writes lines in the background, and drops those that do not fit.
type Relay struct {
	out io.Writer

	mu      sync.Mutex
	backlog []byte
	dropped int
	idle    chan struct{} // set while a goroutine writes, which closes it at its end
}

// To returns a relay that writes to out.
func To(out io.Writer) *Relay { return &Relay{out: out} }

// Say writes a message of our own, which may quote a server.
func (r *Relay) Say(message string) { r.add(prefix+Printable(message), maxBacklog+ownRoom) }

// colours are dropped, not spelled out: honest servers write plenty.
var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*m") })

// Quote writes a line that a server wrote.
func (r *Relay) Quote(line string) {
	r.add(clean(line[:min(len(line), maxLine+utf8.UTFMax)]), maxBacklog)
}

// Copy relays a server's stderr until that ends. A very long line is broken up.
func (r *Relay) Copy(from io.Reader) {
	lines := bufio.NewReaderSize(from, maxLine)
	var cut string // the start of a character that a break went through
	for {
		raw, err := lines.ReadSlice('\n')
		line := cut + string(raw)
		long := errors.Is(err, bufio.ErrBufferFull)
		if cut = ""; long {
			line, cut = wholeRunes(line)
		}
		if line != "" {
			r.Quote(line)
		}
		if err != nil && !long {
			return
		}
	}
}

func wholeRunes(s string) (whole, rest string) {
	for i := len(s) - 1; i > len(s)-utf8.UTFMax; i-- {
		if !utf8.FullRuneInString(s[i:]) {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

func clean(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colours().ReplaceAllString(line, "")
	}
	line = Printable(strings.TrimRight(line, "\r\n"))
	if strings.HasPrefix(strings.TrimSpace(line), strings.TrimSpace(prefix)) {
		return "[server] " + line // it must not pass for us
	}
	return line
}

func (r *Relay) add(line string, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backlog)+len(line) > limit {
		r.dropped++
	} else {
		r.backlog = append(append(r.backlog, line...), '\n')
	}
	if r.idle == nil {
		r.idle = make(chan struct{})
		go r.drain()
	}
}

func (r *Relay) drain() {
	for {
		r.mu.Lock()
		batch := r.backlog
		if r.dropped > 0 {
			batch = fmt.Appendf(batch, "%sdropped %d lines of stderr, which came faster than they were read\n", prefix, r.dropped)
		}
		r.backlog, r.dropped = nil, 0
		if len(batch) == 0 {
			close(r.idle)
			r.idle = nil
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		_, _ = r.out.Write(batch) // there is nowhere left to report to
	}
}

// Flush waits briefly for the backlog to be written.
func (r *Relay) Flush() {
	r.mu.Lock()
	idle := r.idle
	r.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(flushTimeout):
		}
	}
}

// Printable spells out every character that is invisible, could drive a terminal or
// would start a new line, as in <U+001B>. Tabs become spaces.
func Printable(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s { // bytes that are not UTF-8 come as U+FFFD
		switch {
		case r == '\t':
			b.WriteByte(' ')
		case visible(r):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, "<U+%04X>", r)
		}
	}
	return b.String()
}

func visible(r rune) bool {
	const brailleBlank = 0x2800
	if r < utf8.RuneSelf {
		return unicode.IsPrint(r)
	}
	return unicode.IsPrint(r) && r != brailleBlank &&
		!unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
