package wire

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/raw"
)

// Remains is what can be told of a message that did not parse. It decides only
// who gets the error, so that nobody waits for ever: none of it is forwarded.
type Remains struct {
	ID      raw.Value // nil unless it is usable
	Request bool      // it has a method
	Answer  bool      // it has a result or an error
}

// A salvage finds the top-level members of the messages on a broken line, in
// constant memory: the id may come after a gigabyte of result.
type salvage struct {
	found            []Remains
	started, banner  bool
	top, depth       int // top is 1, or 2 in a batch
	quoted, escaping bool
	member           []byte // the start of the member being read
	current          Remains
}

func (s *salvage) scan(chunk []byte) {
	for _, c := range chunk {
		if !s.started {
			s.start(c)
		}
		if s.banner {
			return
		}
		switch {
		case s.escaping:
			s.escaping = false
		case s.quoted:
			s.quoted, s.escaping = c != '"', c == '\\'
		case c == '"':
			s.quoted = true
		case c == '{', c == '[':
			if s.depth++; s.depth <= s.top {
				s.member = s.member[:0]
				continue
			}
		case c == '}', c == ']':
			if s.depth--; s.depth == s.top-1 {
				s.endMessage()
			}
		case c == ',' && s.depth == s.top:
			s.endMember()
			continue
		}
		if s.depth == s.top && len(s.member) < 2*maxID {
			s.member = append(s.member, c)
		}
	}
}

func (s *salvage) start(c byte) {
	if strings.IndexByte(" \t\r\ufeff", c) < 0 {
		s.top = 1 + strings.IndexByte("{[", c)
		s.started, s.banner = true, s.top == 0
	}
}

func (s *salvage) endMember() {
	key, value, _ := bytes.Cut(s.member, []byte(":"))
	switch value = bytes.TrimSpace(value); strings.ToLower(string(bytes.TrimSpace(key))) {
	case `"id"`:
		if jsontext.Value(value).IsValid() && KeyOf(value) != "" {
			s.current.ID = bytes.Clone(value)
		}
	case `"method"`:
		s.current.Request = true
	case `"result"`, `"error"`:
		s.current.Answer = true
	}
	s.member = s.member[:0]
}

func (s *salvage) endMessage() {
	s.endMember()
	if (s.current.ID != nil || len(s.found) == 0) && len(s.found) < 8*MaxBatch {
		s.found = append(s.found, s.current)
	}
	s.current = Remains{}
}

// frames returns at least one frame.
func (s *salvage) frames(why *Refusal) []Frame {
	s.endMessage() // the line may stop short
	frames := make([]Frame, len(s.found))
	for i, remains := range s.found {
		frames[i] = Frame{Fault: why, Remains: remains}
	}
	return frames
}
