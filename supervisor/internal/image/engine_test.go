package image

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"stockade/supervisor/internal/fetch/trees"
)

func TestNoLayerOfAnEngineIsUnpackedUntilAllMatch(t *testing.T) {
	image, err := mutate.AppendLayers(empty.Image,
		static.NewLayer(tarOf(t, "a=first"), types.OCIUncompressedLayer), static.NewLayer(tarOf(t, "b=honest"), types.OCIUncompressedLayer))
	check(t, err)
	var saved bytes.Buffer
	check(t, tarball.Write(name.MustParseReference("a"), image, &saved))
	for text, want := range map[string]string{"honest": "a=first b=honest", "forged": ""} {
		dir := t.TempDir()
		writeFile(t, dir+"/saved", strings.Replace(saved.String(), "honest", text, 1))
		check(t, os.WriteFile(dir+"/docker", fmt.Appendf(nil, "#!/bin/sh\ncp '%s/saved' \"$4\"", dir), 0o755))
		tree := &trees.Tree{Files: dir + "/files"}
		check(t, os.Mkdir(tree.Files, 0o755))
		err := Pull(t.Context(), Job{Reference: "a", Engine: dir + "/docker", NoRegistry: true}, tree, nil, io.Discard)
		if got := listing(t, tree.Files); got != want || (want == "") != strings.Contains(fmt.Sprint(err), "the engine gave") {
			t.Errorf("%s: %v, and it unpacked %q", text, err, got)
		}
	}
}
