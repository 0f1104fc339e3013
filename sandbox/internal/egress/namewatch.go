package egress

import (
	"bufio"
	"io"
	"math"
	"net/http"
	"net/url"
)

// watchNames returns a copier that tells which sites the program asks for, by TLS's
// SNI or HTTP's Host. Unlike a [nameCheck], it holds no byte back and changes none.
func watchNames(saw func(name string)) copier {
	return func(server io.Writer, program io.Reader) error {
		passed := &tee{reader: io.TeeReader(program, server)}
		readNames(passed, func(claimed string) {
			if name, valid := hostName(claimed); valid {
				saw(name)
			}
		})
		if passed.err != nil {
			return endOfInput(passed.err)
		}
		return copyAll(server, program)
	}
}

// A tee keeps the error that a parser would hide.
type tee struct {
	reader io.Reader
	err    error
}

func (t *tee) Read(p []byte) (n int, err error) {
	if t.err == nil {
		n, t.err = t.reader.Read(p)
	}
	return n, t.err
}

// readNames returns once the stream can name no more sites in the clear.
func readNames(stream io.Reader, saw func(claimed string)) {
	limited := &io.LimitedReader{R: stream, N: maxHeaderBytes}
	in := bufio.NewReader(limited)
	if first, _ := in.Peek(3); isTLS(first) {
		name, _ := serverName(in)
		saw(name)
		return
	}
	for {
		limited.N = maxHeaderBytes
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		saw((&url.URL{Host: request.Host}).Hostname())
		limited.N = math.MaxInt64
		if _, err := io.Copy(io.Discard, request.Body); err != nil {
			return
		}
	}
}
