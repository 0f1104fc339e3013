package image

import "io"

// A readAhead lets its source work in another goroutine, some megabytes ahead. So
// a layer's large files are inflated while its small ones are written.
type readAhead struct {
	full, empty chan []byte
	stop        chan struct{}
	chunk, rest []byte
	err         error // set before full is closed
}

func newReadAhead(source io.Reader) *readAhead {
	const chunks = 48
	r := &readAhead{full: make(chan []byte, chunks), empty: make(chan []byte, chunks), stop: make(chan struct{})}
	for range chunks {
		r.empty <- make([]byte, bufferSize)
	}
	go func() {
		defer close(r.full)
		for r.err == nil {
			select {
			case <-r.stop:
				return
			case chunk := <-r.empty:
				n := 0
				for n < len(chunk) && r.err == nil {
					more, err := source.Read(chunk[n:])
					n, r.err = n+more, err
				}
				r.full <- chunk[:n]
			}
		}
	}()
	return r
}

func (r *readAhead) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.chunk != nil {
			r.empty <- r.chunk
		}
		if r.chunk = <-r.full; r.chunk == nil {
			return 0, r.err
		}
		r.rest = r.chunk
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// close returns once the source is no longer read.
func (r *readAhead) close() {
	close(r.stop)
	for range r.full {
	}
}
