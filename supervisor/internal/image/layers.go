package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/docker/go-units"

	"stockade/supervisor/internal/fetch/trees"
)

// A tree keeps its layers as they were downloaded, for the next image that has
// them too. Trees share layers and files by hard links, so each goes with the
// last tree that has it.

func layerFile(tree *trees.Tree, l layer) string {
	return filepath.Join(tree.Files, "../layer-"+l.digest.Hex)
}

// unpack lays each layer on the tree while the next is downloaded.
func (s *source) unpack(ctx context.Context, tree *trees.Tree, others []*trees.Tree, log io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	saved := make(chan error, len(s.layers))
	go func() {
		for i, l := range s.layers {
			if s.local || l.borrow(tree, others) {
				saved <- nil
				continue
			}
			fmt.Fprintf(log, "downloading layer %d of %d (%s)\n", i+1, len(s.layers), units.HumanSize(float64(l.size)))
			err := cmp.Or(ctx.Err(), l.save(layerFile(tree, l)))
			if saved <- err; err != nil {
				return
			}
		}
	}()
	left := limits
	for i, l := range s.layers {
		if err := <-saved; err != nil {
			return err
		}
		if !s.local {
			l.open = func() (io.ReadCloser, error) { return os.Open(layerFile(tree, l)) }
		}
		content, err := l.open()
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = content.Close() })
		err = apply(tree.Files, content, s.config.RootFS.DiffIDs[i].String(), &left)
		if _, _ = stop(), content.Close(); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// borrow reports whether the tree now has the layer, from another or from itself.
func (l layer) borrow(tree *trees.Tree, others []*trees.Tree) bool {
	for _, other := range append([]*trees.Tree{tree}, others...) {
		file, err := os.Open(layerFile(other, l))
		if err != nil {
			continue
		}
		err = l.copy(io.Discard, file)
		if _ = file.Close(); err == nil && (other == tree || os.Link(file.Name(), layerFile(tree, l)) == nil) {
			return true
		}
	}
	return false
}

func (l layer) save(path string) error {
	content, err := l.open()
	if err != nil {
		return &Failure{"a layer could not be downloaded", err}
	}
	defer content.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(l.copy(file, content), file.Close()); err != nil {
		return &Failure{"a layer did not arrive whole, or does not match its digest", err}
	}
	return nil
}

// copy reads no more than the layer's size, and checks its digest.
func (l layer) copy(to io.Writer, from io.Reader) error {
	sum := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(to, sum), io.LimitReader(from, l.size), make([]byte, bufferSize)); err != nil {
		return err
	} else if got := fmt.Sprintf("sha256:%x", sum.Sum(nil)); got != l.digest.String() {
		return fmt.Errorf("%s came for %s", got, l.digest)
	}
	return nil
}
