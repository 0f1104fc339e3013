package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A budget is what an image may have, counting what a later layer deletes.
type budget struct {
	bytes, config int64
	names, layers int
	detours       int // the names in the symbolic links that lead to its entries
}

var limits = budget{bytes: 16 << 30, config: 4 << 20, names: 500_000, layers: 128, detours: 500_000}

const (
	maxWindow  = 128 << 20 // of zstd, which takes that much memory
	bufferSize = 256 << 10
)

func tooLarge() error {
	return &Failure{fmt.Sprintf("the image is over %d GiB", limits.bytes>>30), errors.New("that is the limit, packed or unpacked")}
}

// apply lays one layer on root, within the budget, and checks the digest that it has once unpacked.
func apply(root string, packed io.Reader, diffID string, left *budget) error {
	content, err := decompress(packed)
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	sum := sha256.New()
	limited := &io.LimitedReader{R: io.TeeReader(content, sum), N: left.bytes + 1}
	ahead := newReadAhead(limited)
	if err = extract(root, tar.NewReader(ahead), left); err == nil {
		_, err = io.Copy(io.Discard, ahead)
	}
	ahead.close()
	// Sparse files make the entries larger than the archive, and padding smaller.
	left.bytes = min(left.bytes, limited.N-1)
	failure, worded := errors.AsType[*Failure](err)
	switch got := fmt.Sprintf("sha256:%x", sum.Sum(nil)); {
	case left.bytes < 0:
		return tooLarge()
	case worded:
		return failure
	case err != nil:
		return damaged(err)
	case got != diffID:
		return damaged(fmt.Errorf("a layer has the digest %s once it is unpacked, and should have %s", got, diffID))
	}
	return nil
}

func decompress(packed io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReaderSize(packed, bufferSize)
	switch start, _ := in.Peek(4); { // whatever its media type says, as for Docker
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(in)
	case string(start) == "\x28\xb5\x2f\xfd":
		decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(in), nil
}
