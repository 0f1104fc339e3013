package sandbox_test

import (
	"os/exec"
	"slices"
	"testing"

	"stockade/sandbox"
)

func TestTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Native)
	config, db, key, dotenv := w.file("~/.config/app/rc"), w.file("~/data/db"), w.file("~/.ssh/key"), w.file("~/work/.env")
	hook, tree, shown := w.file("p/.git/hooks/x"), w.file("~/.cache/stockade/tree/a"), w.file("shown/a")
	w.folder("out/deep")
	w.Read, w.Write, w.Program, w.Trace = w.paths("shown"), w.paths("p"), append(w.Program, w.path("~/.cache/stockade/tree")), true
	p := w.start()
	for _, path := range []string{config, key, ".env", w.path("~/not there either"), w.file("~/package.json")} {
		p.cannot("read", path)
	}
	for _, path := range []string{db, hook, tree, w.path("shown/new"), w.path("out/new"), w.path("out/deep/new")} {
		p.cannot("write", path)
	}
	p.can("read", shown)
	p.can("sh", `mkdir -p "$HOME/.cache/app" && echo >"$HOME/.cache/app/x" && echo >/tmp/scratch && rm /tmp/scratch`)
	want := []sandbox.Denial{
		{Path: tree, Write: true, Why: sandbox.WhyOwn},
		{Path: config, Grant: config},
		{Path: key, Why: sandbox.WhySecret},
		{Path: db, Write: true, Grant: db},
		{Path: dotenv, Why: sandbox.WhySecret},
		{Path: w.path("out/deep/new"), Write: true, Grant: w.path("out")},
		{Path: w.path("out/new"), Write: true, Grant: w.path("out")},
		{Path: hook, Write: true, Why: sandbox.WhyRunLater},
		{Path: w.path("shown/new"), Write: true, Grant: w.path("shown")},
	}
	got := p.Denials()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}

	// The proposed grants are enough.
	for _, d := range got {
		if d.Grant != "" && d.Write {
			w.Write = append(w.Write, d.Grant)
		} else if d.Grant != "" {
			w.Read = append(w.Read, d.Grant)
		}
	}
	p = w.start()
	for _, d := range got {
		if d.Grant != "" {
			p.can(map[bool]string{false: "read", true: "write"}[d.Write], d.Path)
		}
	}
}

func TestTraceProposesTheProject(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`ls`:                                   "read",
		`cat package.json`:                     "read",
		`cat .git/HEAD`:                        "read",
		`echo >notes.md`:                       "write",
		`mkdir logs && echo >logs/today`:       "",
		`cat /.dockerenv ~/.cache/go-build/00`: "",
		`test -d /opt; test -d ~/.config`:      "",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, sandbox.Native)
			for _, name := range []string{"~/work/package.json", "~/work/.git/HEAD", "~/.cache/go-build/00", "~/.config/x"} {
				w.file(name)
			}
			w.Trace = true
			p := w.start()
			p.can("sh", script+"; true")
			var got string
			for _, d := range p.Denials() {
				if d.Grant != w.path("~/work") {
					t.Errorf("it reports %+v", d)
				} else if got != "write" {
					got = map[bool]string{false: "read", true: "write"}[d.Write]
				}
			}
			if got != want {
				t.Errorf("it proposes %q for the project, want %q", got, want)
			}
		})
	}
}

func TestTraceIsQuietAboutRuntimes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Native)
	w.Trace = true
	p := w.start()
	for path, script := range map[string]string{
		"/usr/bin/node":    `"$1" -e 'require("https"); os.userInfo(); dns.lookup("localhost", () => {}); new Date().toString()'`,
		"/usr/bin/python3": `"$1" -c 'import ssl, socket, mimetypes; ssl.create_default_context(); socket.getaddrinfo("localhost", 1)'`,
	} {
		if _, err := exec.LookPath(path); err == nil {
			p.can("sh", script, path)
		}
	}
	if got := p.Denials(); len(got) > 0 {
		t.Errorf("noise: %+v", got)
	}
}
