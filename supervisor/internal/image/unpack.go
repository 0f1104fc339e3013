package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	archive "github.com/moby/go-archive"
)

// A budget is what an image may have, counting what a later layer deletes.
type budget struct {
	bytes, config int64
	names, layers int
}

var limits = budget{bytes: 16 << 30, config: 4 << 20, names: 500_000, layers: 128}

const (
	maxPath    = 1024
	maxDepth   = 64
	maxWindow  = 128 << 20 // of zstd, which takes that much memory
	bufferSize = 256 << 10
)

func tooLarge() error {
	return &Failure{fmt.Sprintf("the image is over %d GiB", limits.bytes>>30), errors.New("that is the limit, packed or unpacked")}
}

// apply lays one layer on root. Docker's own library does that, confined to root by
// [os.Root]. It gets only what has been vetted.
func apply(root string, packed io.Reader, diffID string, left *budget) error {
	vetted, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffered := bufio.NewWriterSize(w, bufferSize)
		err := vet(buffered, packed, diffID, left)
		if err == nil {
			err = buffered.Flush()
		}
		w.CloseWithError(err)
	}()
	_, err := archive.UnpackLayer(root, bufio.NewReaderSize(vetted, bufferSize), &archive.TarOptions{NoLchown: true})
	if err == nil {
		_, err = io.Copy(io.Discard, vetted) // up to the verdict on its digest
	}
	_ = vetted.Close()
	<-done
	if _, worded := errors.AsType[*Failure](err); err != nil && !worded {
		return damaged(err)
	}
	return err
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

// vet copies a layer's files, folders and links, within the budget, and checks the layer's digest.
func vet(to io.Writer, packed io.Reader, diffID string, left *budget) error {
	content, err := decompress(packed)
	if err != nil {
		return err
	}
	defer content.Close()
	sum := sha256.New()
	limited := &io.LimitedReader{R: io.TeeReader(content, sum), N: left.bytes + 1}
	err = copyEntries(tar.NewWriter(to), tar.NewReader(limited), left)
	if err == nil {
		_, err = io.Copy(io.Discard, limited)
	}
	// Sparse files make the entries larger than the archive, and padding smaller.
	if left.bytes = min(left.bytes, limited.N-1); left.bytes < 0 {
		return tooLarge()
	} else if got := fmt.Sprintf("sha256:%x", sum.Sum(nil)); err == nil && got != diffID {
		return fmt.Errorf("a layer has the digest %s once it is unpacked, and should have %s", got, diffID)
	}
	return err
}

func copyEntries(to *tar.Writer, from *tar.Reader, left *budget) error {
	buffer := make([]byte, 32<<10)
	isFolder := map[string]bool{".": true} // for each name that the layer has had
	for {
		given, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		} else if err != nil {
			return err
		}
		left.names--
		h, err := plain(given, isFolder)
		if err != nil {
			return fmt.Errorf("%.200q: %w", given.Name, err)
		}
		if h != nil {
			isFolder[h.Name] = h.Typeflag == tar.TypeDir
			for dir := path.Dir(h.Name); !isFolder[dir]; dir = path.Dir(dir) {
				isFolder[dir] = true
				left.names--
			}
			left.bytes -= h.Size
		}
		switch {
		case left.names < 0:
			return &Failure{fmt.Sprintf("the image has over %d files", limits.names), errors.New("that is the limit")}
		case left.bytes < 0:
			return tooLarge()
		case h == nil:
			continue
		}
		if err := to.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(to, io.LimitReader(from, h.Size), buffer); err != nil {
			return err
		}
	}
}

// plain returns an entry with no owner, set-id bit or attribute, which its user can
// read and remove. It returns nil for one to leave out.
func plain(given *tar.Header, isFolder map[string]bool) (*tar.Header, error) {
	h := &tar.Header{
		Typeflag: given.Typeflag, Name: path.Clean(strings.TrimLeft(given.Name, "/")),
		Mode: given.Mode&0o1777 | 0o400, ModTime: given.ModTime,
	}
	dir, base := path.Split(h.Name)
	deleted, isWhiteout := strings.CutPrefix(base, archive.WhiteoutPrefix)
	switch {
	case len(h.Name) > maxPath || strings.Count(h.Name, "/") >= maxDepth:
		return nil, fmt.Errorf("a path may have %d bytes and %d names", maxPath, maxDepth)
	case isWhiteout && (deleted == "" || deleted == "." || deleted == ".."):
		return nil, errors.New("it deletes no name")
	case isWhiteout:
		// It is about the layers below, even where it follows this layer's own entry.
		if folder, own := isFolder[dir+deleted]; own && !folder {
			return nil, nil
		} else if own {
			h.Name = path.Join(dir, deleted, archive.WhiteoutOpaqueDir)
		}
		h.Typeflag = tar.TypeReg
		return h, nil
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		h.Typeflag, h.Size = tar.TypeReg, given.Size
	case tar.TypeDir:
		h.Mode |= 0o700
	case tar.TypeLink, tar.TypeSymlink:
		h.Linkname = given.Linkname
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		h.Typeflag = tar.TypeReg // an empty file, which a hard link can still name
	default:
		return nil, nil
	}
	return h, nil
}
