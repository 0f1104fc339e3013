package layout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/internal/files"
)

func TestPropose(t *testing.T) {
	t.Parallel()
	home := files.Resolve("/", t.TempDir()).Real
	for name, content := range map[string]string{
		".git/HEAD": "", "shop/.git/config": "", "shop/api/main.go": "", "plain/a": "", "other/.git/HEAD": "", "other/a": "",
		"data/app.db": "", "data/History": "SQLite format 3\x00...", "data/notes.txt": "", "top.db": "", ".config/app/rc": "",
		"sdk/go1/pkg/tool/x": "", "go/pkg/mod/cache/download/x": "", "go/pkg/mod/toolchain/pkg/tool/x": "",
		".cargo/registry/src/x": "", ".cache/go-build/00/x": "", ".ssh/key": "", "own/x": "",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"shop/keys": "../.ssh", "shop/docs": "../data", "linked": "data"} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	const read, write = false, true
	for _, c := range []struct {
		dir, path string
		write     bool
		want      string // a grant, or a reason
	}{
		{"~/shop/api", "~/shop/api/main.go", read, "~/shop"},
		{"~/shop/api", "~/shop/new/plan.md", write, "~/shop"},
		{"~/shop", "~/shop/.git", write, "~/shop"},
		{"~/shop", "~/shop/.git/index.lock", write, "~/shop"},
		{"~/shop", "~/shop/.git/config", read, "~/shop"},
		{"~/shop", "~/shop/.git/config", write, WhyRunLater},
		{"~/shop", "~/shop/.env", read, WhySecret},
		{"~/shop", "~/shop/keys/key", read, WhySecret},
		{"~/shop", "~/shop/docs/notes.txt", read, "~/data/notes.txt"},
		{"~/shop", "~/linked/app.db", write, "~/linked"},
		{"~/plain", "~/plain/a", write, "~/plain"}, // though HOME is a work tree
		{"~", "~/other/.git/HEAD", write, "~/other"},
		{"~", "~/other/a", write, "~/other/a"},
		{"~", "~/.git/HEAD", read, WhyTooWide},
		{"~", "~/new", write, WhyTooWide},
		{"/", "~/data/new/deep/file", write, "~/data"},
		{"/", "~/data/notes.txt", write, "~/data/notes.txt"},
		{"/", "~/data/app.db", write, "~/data"},
		{"/", "~/data/app.db-wal", read, "~/data"},
		{"/", "~/data/History", write, "~/data"},
		{"/", "~/top.db", write, WhyTooWide},
		{"/", "~/top.db", read, "~/top.db"},
		{"/", "~/.config/app/rc", read, "~/.config/app/rc"},
		{"/", "~/.config/new/rc", write, WhyTooWide},
		{"~/.config", "~/.config/app/rc", read, "~/.config/app/rc"},
		{"/", "~/go", read, WhyTooWide},
		{"/", "/opt", read, WhyTooWide},
		{"/", "/usr/bin/new", write, WhySystem},
		{"/", "~/own/x", read, WhyOwn},
		{"/", "~/sdk/go1/src/fmt/print.go", read, "~/sdk/go1"},
		{"/", "~/go/pkg/mod/toolchain/bin/go", read, "~/go/pkg/mod"},
		{"/", "~/go/pkg/mod/cache/lock", write, WhyRunLater},
		{"/", "~/.cargo/registry/src/x", read, "~/.cargo/registry"},
		{"/", "~/.cache/go-build/00/x", read, WhyCache},
		{"/", "~/.cache/go-build/00/y", write, WhyCache},
	} {
		expand := strings.NewReplacer("~", home).Replace
		l := &Layout{Dir: expand(c.dir), home: home, secrets: findSecrets(home), own: []files.Route{files.Resolve("/", home+"/own")}}
		if grant, why := l.Propose(expand(c.path), c.write); grant+why != expand(c.want) {
			t.Errorf("in %s, %s (write: %v) gives %q and %q, want %s", c.dir, c.path, c.write, grant, why, c.want)
		}
	}
}
