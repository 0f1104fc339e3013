package intercept

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

	"stockade/sandbox/internal/mask"
)

// askForPlainAnswer takes out of a request what would have an echo come in
// pieces, or in a coding that we cannot read.
func askForPlainAnswer(header http.Header) {
	for name := range header {
		switch foldHeader(name) {
		case "range", "if-range", "request-range", "accept-encoding", "accept-charset", "sec-websocket-extensions":
			delete(header, name)
		}
	}
	header.Set("Accept-Encoding", "gzip")
}

// maskResponse replaces secrets in all that the program will get of a response.
func maskResponse(r *http.Response, masker *mask.Masker) error {
	r.Status = "" // an upgrade's is passed on
	maskHeader(r.Header, masker)
	maskHeader(r.Trailer, masker)
	r.Header.Del("Accept-Ranges")
	if r.StatusCode == http.StatusSwitchingProtocols {
		return maskUpgraded(r, masker)
	}
	plain, err := decode(r)
	if err == nil {
		r.Body = &maskedBody{masker.Reader(plain), r.Body, r, masker}
	}
	return err
}

func maskHeader(header http.Header, masker *mask.Masker) {
	for name, values := range header {
		if masker.HoldsFolded(name) {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = masker.Text(value)
		}
	}
}

// decode undoes compression, for good: a compressed length would tell how much
// of the secret a guess beside it has right.
func decode(r *http.Response) (io.Reader, error) {
	coding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ","))
	if coding == "" || coding == "identity" {
		return r.Body, nil
	}
	r.Header.Del("Content-Encoding")
	r.Header.Del("Content-Length")
	r.ContentLength = -1
	switch body := r.Body; coding {
	case "gzip", "x-gzip":
		return &decoder{open: func() (io.Reader, error) { return gzip.NewReader(body) }}, nil
	case "deflate":
		return &decoder{open: func() (io.Reader, error) { return zlib.NewReader(body) }}, nil
	}
	return nil, errors.New("it is compressed with something other than gzip or deflate, and so cannot be searched for the secret")
}

// A decoder opens at its first read, so that the headers of a stream do not wait for its body.
type decoder struct {
	open  func() (io.Reader, error)
	plain io.Reader
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.plain == nil {
		plain, err := d.open()
		if err != nil {
			return 0, err // EOF, if there is no body
		}
		d.plain = plain
	}
	return d.plain.Read(p)
}

type maskedBody struct {
	io.Reader
	body     io.Closer
	response *http.Response
	masker   *mask.Masker
}

// Close masks the trailers, which ReverseProxy reads only after it.
func (b *maskedBody) Close() error {
	err := b.body.Close()
	maskHeader(b.response.Trailer, b.masker)
	return err
}

func maskUpgraded(r *http.Response, masker *mask.Masker) error {
	conn, ok := r.Body.(io.ReadWriteCloser)
	if !ok || r.Header["Sec-Websocket-Extensions"] != nil {
		return errors.New("it switches to a protocol that cannot be searched for the secret")
	}
	masked := masker.Messages
	if r.Header["Sec-Websocket-Accept"] == nil { // no WebSocket after all, and so no frames
		masked = masker.Reader
	}
	r.Body = struct {
		io.Reader
		io.WriteCloser
	}{masked(conn), conn}
	return nil
}
