package intercept

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"stockade/sandbox/internal/mask"
)

// askForPlainAnswer takes out of a request what would have its answer withheld.
// It is a courtesy: hosts have more ways to ask than we know, so [searchable] decides.
func askForPlainAnswer(header http.Header) {
	coding := "identity"
	if strings.Contains(strings.ToLower(header.Get("Accept-Encoding")), "gzip") {
		coding = "gzip"
	}
	for name, values := range header {
		folded := foldHeader(name)
		ofBytes := strings.Contains(strings.ToLower(strings.Join(values, ",")), "bytes") // other ranges are pages of rows
		if (folded == "range" || folded == "request-range") && ofBytes ||
			strings.HasSuffix(folded, "accept-encoding") || folded == "accept-charset" || folded == "sec-websocket-extensions" {
			delete(header, name)
		}
	}
	header.Set("Accept-Encoding", coding)
}

// searchable fails for an answer in which the masker might not know an echo.
func searchable(r *http.Response) error {
	header := func(name string) string { return strings.ToLower(strings.Join(r.Header[name], ",")) }
	var why string
	switch {
	case r.StatusCode == http.StatusPartialContent && strings.Contains(header("Content-Range")+header("Content-Type"), "byte"):
		why = "is a range of bytes"
	case !keepsASCII(header("Content-Type")):
		why = "has an unusual charset"
	case !slices.Contains([]string{"", "identity", "gzip", "x-gzip", "deflate"}, header("Content-Encoding")):
		why = "is compressed with something other than gzip or deflate"
	case strings.ReplaceAll(header("Grpc-Encoding")+header("Connect-Content-Encoding"), "identity", "") != "", header("Sec-Websocket-Extensions") != "":
		why = "has compressed messages"
	default:
		return nil
	}
	return fmt.Errorf("it %s, and so cannot be searched for the secret; --env lets such answers through", why)
}

// maskResponse replaces secrets in all that the program will get of a response.
func maskResponse(r *http.Response, masker *mask.Masker) error {
	if err := searchable(r); err != nil {
		return err
	}
	r.Status = "" // an upgrade's is passed on
	maskHeader(r.Header, masker)
	maskHeader(r.Trailer, masker)
	r.Header.Del("Accept-Ranges")
	if r.StatusCode == http.StatusSwitchingProtocols {
		return maskUpgraded(r, masker)
	}
	r.Body = &maskedBody{masker.Reader(decode(r)), r.Body, r, masker}
	return nil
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
func decode(r *http.Response) io.Reader {
	body, coding := r.Body, strings.ToLower(r.Header.Get("Content-Encoding"))
	if coding == "" || coding == "identity" {
		return body
	}
	r.Header.Del("Content-Encoding")
	r.Header.Del("Content-Length")
	r.ContentLength = -1
	if coding == "deflate" {
		return &decoder{open: func() (io.Reader, error) { return zlib.NewReader(body) }}
	}
	return &decoder{open: func() (io.Reader, error) { return gzip.NewReader(body) }}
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
	if !ok {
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
