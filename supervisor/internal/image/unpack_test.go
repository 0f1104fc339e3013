package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tarOf takes entries such as "dir/", "file=text", "link->target", "hard=>target" and
// "device%", each with an optional ":MODE".
func tarOf(t testing.TB, entries string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for entry := range strings.FieldsSeq(entries) {
		entry, octal, _ := strings.Cut(entry, ":")
		h := &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Uid: 7, PAXRecords: map[string]string{"SCHILY.xattr.user.overlay.opaque": "y"}}
		var text string
		switch {
		case strings.Contains(entry, "->"):
			h.Typeflag = tar.TypeSymlink
			h.Name, h.Linkname, _ = strings.Cut(entry, "->")
		case strings.Contains(entry, "=>"):
			h.Typeflag = tar.TypeLink
			h.Name, h.Linkname, _ = strings.Cut(entry, "=>")
		case strings.HasSuffix(entry, "/"):
			h.Typeflag, h.Name, h.Mode = tar.TypeDir, entry, 0o755
		case strings.HasSuffix(entry, "%"):
			h.Typeflag, h.Name = tar.TypeChar, entry[:len(entry)-1]
		default:
			h.Name, text, _ = strings.Cut(entry, "=")
		}
		if h.Size = int64(len(text)); octal != "" {
			h.Mode, _ = strconv.ParseInt(octal, 8, 32)
		}
		check(t, w.WriteHeader(h))
		_, _ = w.Write([]byte(text))
	}
	check(t, w.Close())
	return out.Bytes()
}

// listing is in the words of tarOf.
func listing(t testing.TB, root string) string {
	var all []string
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		entry := path[len(root)+1:]
		if target, err := os.Readlink(path); err == nil {
			entry += "->" + target
		} else if info.IsDir() {
			entry += "/"
		} else if text, _ := os.ReadFile(path); info.Mode() != 0o644 {
			entry += fmt.Sprintf("=%s:%s", text, info.Mode())
		} else {
			entry += "=" + string(text)
		}
		all = append(all, entry)
		return nil
	}))
	return strings.Join(all, " ")
}

// applyAll unpacks layers, parted by "|", beside a folder that must stay as it is. OUT is that folder.
func applyAll(t testing.TB, layers string, left budget) (root string, err error) {
	top := t.TempDir()
	root = top + "/root"
	check(t, os.Mkdir(root, 0o755))
	check(t, os.Mkdir(top+"/out", 0o755))
	check(t, os.WriteFile(top+"/out/key", []byte("secret"), 0o644))
	for entries := range strings.SplitSeq(strings.ReplaceAll(layers, "OUT", top+"/out"), "|") {
		layer := tarOf(t, entries)
		if err = apply(root, bytes.NewReader(layer), sha256Of(layer), &left); err != nil {
			break
		}
	}
	beside, _ := os.ReadDir(top)
	if got := listing(t, top+"/out"); got != "key=secret" || len(beside) != 2 || strings.Contains(listing(t, root), "secret") {
		t.Errorf("%s reached outside its root: %s", layers, listing(t, top))
	}
	return root, err
}

func TestLayersMeanWhatTheSpecificationSays(t *testing.T) {
	t.Parallel()
	for layers, want := range map[string]string{
		"a/ a/x=1 a/y=2 | a/.wh.x":                       "a/ a/y=2",
		"a/ a/x=1 | a/ a/new=2 a/.wh..wh..opq":           "a/ a/new=2",
		"a/ a/x=1 | a/ a/.wh..wh..opq a/new=2":           "a/ a/new=2",
		"x=1 | x=2 .wh.x":                                "x=2",
		"a/ a/x=1 | a/ a/y=2 .wh.a":                      "a/ a/y=2",
		"a/b/x=1 a/y=1 | a/b/new=2 a/.wh..wh..opq":       "a/ a/b/ a/b/new=2",
		"a/ a/x=1 | a=file":                              "a=file",
		"a=file | a/ a/x=1":                              "a/ a/x=1",
		"x=1 | y=>x | x=2":                               "x=2 y=1",
		"usr/lib/ lib->/usr/lib | lib/x=1 y=>/lib/x":     "lib->/usr/lib usr/ usr/lib/ usr/lib/x=1 y=1",
		"./ /a/:555 | a/x=1:0":                           "a/ a/x=1:-r--------",
		"su=1:6755 same=>su:4755 null%:644 again=>null ": "again= null= same=1:-rwxr-xr-x su=1:-rwxr-xr-x",
	} {
		if root, err := applyAll(t, layers, limits); err != nil || listing(t, root) != want {
			t.Errorf("%s\ngot  %s, %v\nwant %s", layers, listing(t, root), err, want)
		}
	}
}

var hostile = []string{
	"../out/key=bad", "OUT/key=bad", "a/../../out/new=bad",
	"l->OUT l/key=bad", "l->../out | l/key=bad", "l->OUT/key | l=bad", "l->OUT | l/:0",
	"h=>OUT/key:777", "h=>../out/key:777", "l->OUT h=>l/key:777", "l->OUT/key h=>l:777",
	"l->OUT | l/.wh.key", "l->../out | l/.wh..wh..opq", ".wh...", "a/ a/.wh...", ".wh..", "../.wh.out",
	"a->b b->a a/x=1", "a/ a/x=1 a->OUT a/key=bad", "a/ a/x=1 a->OUT .wh.a", "a/ a/x=1 l->OUT a=>l a/key=bad", "a/ a/x=1 .=>a a/key=bad",
}

func TestAHostileLayerTouchesNothingOutside(t *testing.T) {
	t.Parallel()
	for _, layers := range hostile {
		_, _ = applyAll(t, layers, limits) // it may be refused, or end up inside
	}
}

func TestLimitsHoldAcrossLayers(t *testing.T) {
	t.Parallel()
	small := budget{bytes: 20_000, names: 6}
	for layers, want := range map[string]string{
		"a=1 b=1 | c=1":                       "",
		"a=1 b=1 c=1 | a=1 b=1 c=1 d=1":       "files",
		"a/b/c/d/e/f/g=1":                     "files",
		"a=" + strings.Repeat("x", 30_000):    "GiB",
		strings.Repeat("|", 30):               "GiB",
		strings.Repeat("a/", maxDepth+2):      "a path may have",
		strings.Repeat("a", maxPath+1) + "=1": "a path may have",
	} {
		if _, err := applyAll(t, layers, small); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40s: %v, want %q", layers, err, want)
		}
	}

	// Each name of a file is read for the digest, and copied into a volume.
	for links, want := range map[string]bool{"b=>a": true, "b=>a c=>a d=>a e=>a": false} {
		if _, err := applyAll(t, "a="+strings.Repeat("x", 5000)+" "+links, small); (err == nil) != want {
			t.Errorf("%s: %v", links, err)
		}
	}

	// It is refused by its header, before any of it is written.
	var bomb bytes.Buffer
	check(t, tar.NewWriter(&bomb).WriteHeader(&tar.Header{Name: "big", Size: limits.bytes + 1}))
	root, left := t.TempDir(), limits
	if err := apply(root, &bomb, sha256Of(bomb.Bytes()), &left); !strings.Contains(fmt.Sprint(err), "over 16 GiB") || listing(t, root) != "" {
		t.Errorf("%v, and it left %s", err, listing(t, root))
	}
}

func TestAChainOfLinksIsPaidForEachTime(t *testing.T) {
	t.Parallel()
	small := limits
	small.detours = 100
	chain := "d/ d/x=1 one->" + strings.Repeat("d/../", 10) + "d two->" + strings.Repeat("./", 20) + "one | "
	for entry, passes := range map[string]int{"two/y=2 z=3 ": 2, "h=>two/x ": 2, "two/.wh.y z=3 ": 2, "d/y=2 h=>d/x ": 50} {
		if _, err := applyAll(t, chain+strings.Repeat(entry, passes), small); err != nil {
			t.Errorf("%d of %s: %v", passes, entry, err)
		}
		if _, err := applyAll(t, chain+strings.Repeat(entry, 3), small); passes < 3 && !strings.Contains(fmt.Sprint(err), "too many symbolic links") {
			t.Errorf("3 of %s: %v", entry, err)
		}
	}
}

func TestALayerIsHeldToItsUnpackedDigest(t *testing.T) {
	t.Parallel()
	layer, left := tarOf(t, "a=1"), limits
	packer, err := zstd.NewWriter(nil)
	check(t, err)
	check(t, apply(t.TempDir(), bytes.NewReader(packer.EncodeAll(layer, nil)), sha256Of(layer), &left))
	for _, other := range [][]byte{tarOf(t, "a=2"), append(layer, "after its end"...)} {
		if err := apply(t.TempDir(), bytes.NewReader(other), sha256Of(layer), &left); !strings.Contains(fmt.Sprint(err), "should have") {
			t.Errorf("another layer passed: %v", err)
		}
	}
}

func TestOnlyEqualFilesAreShared(t *testing.T) {
	t.Parallel()
	ours, _ := applyAll(t, "same=1 text=1 mode=1 dir/ dir/a=1", limits)
	theirs, _ := applyAll(t, "same=1 text=2 mode=1:755 real/ real/a=1 dir->real", limits)
	share(ours, theirs)
	for _, name := range []string{"same", "text", "mode", "dir/a"} {
		a, _ := os.Stat(filepath.Join(ours, name))
		b, _ := os.Stat(filepath.Join(theirs, name))
		if os.SameFile(a, b) != (name == "same") {
			t.Errorf("%s is shared: %v", name, os.SameFile(a, b))
		}
	}
}

func writeFile(t testing.TB, path, text string) { check(t, os.WriteFile(path, []byte(text), 0o644)) }
