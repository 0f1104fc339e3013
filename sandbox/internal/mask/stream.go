package mask

import "io"

// A stream masks bytes that come in pieces.
type stream struct {
	*Masker
	raw, out []byte // the same bytes, as they came and masked
	sent     int    // how many of them the last push returned
}

// push returns what is now safe to pass on, which is all if this piece is the
// last. The result is good until the next call.
func (s *stream) push(piece []byte, last bool) []byte {
	s.raw = append(s.raw[:copy(s.raw, s.raw[s.sent:])], piece...)
	s.out = append(s.out[:copy(s.out, s.out[s.sent:])], piece...)
	s.overwrite(s.out, s.raw)
	if s.sent = len(s.raw); !last {
		s.sent -= s.undecided(s.raw)
	}
	return s.out[:s.sent]
}

// Reader returns r with every secret replaced, however reads split it. If r
// fails, what could be the start of a secret is dropped.
func (m *Masker) Reader(r io.Reader) io.Reader {
	s := &stream{Masker: m}
	return &pieces{next: func(space []byte) ([]byte, error) {
		n, err := r.Read(space)
		return s.push(space[:n], err == io.EOF), err
	}}
}

// pieces reads what next returns, which may use the reader's buffer as its own.
type pieces struct {
	next  func(space []byte) ([]byte, error)
	ready []byte
	err   error
}

func (p *pieces) Read(into []byte) (int, error) {
	for len(p.ready) == 0 && p.err == nil && len(into) > 0 {
		p.ready, p.err = p.next(into)
	}
	n := copy(into, p.ready)
	if p.ready = p.ready[n:]; len(p.ready) > 0 {
		return n, nil
	}
	return n, p.err
}
