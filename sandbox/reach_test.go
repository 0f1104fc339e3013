package sandbox_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/sandbox"
)

var native = []string{sandbox.None, sandbox.Native}

func TestTheMoreSpecificGrantWins(t *testing.T) {
	each(t, native, func(_ *testing.T, w *world) {
		doc, code := w.file("~/docs/a"), w.file("~/code/a")
		for _, c := range []struct{ write, read []string }{
			{w.paths("~"), w.paths("~/docs")},
			{w.paths("~/code"), w.paths("~")},
			{w.paths(".", "~/code"), w.paths("~")},
			{w.paths("~/code"), w.paths("~/code", "~/docs")},
		} {
			w.Write, w.Read = c.write, c.read
			p := w.start()
			p.can("write", code)
			p.can("read", doc)
			p.cannot("write", doc)
		}
	})
}

// No server made these links: they came with a project.
func TestALinkGivesNothingThatNeedsItsOwnPath(t *testing.T) {
	each(t, native, func(t *testing.T, w *world) {
		key, doc, hook := w.file("~/.ssh/key"), w.file("~/docs/a"), w.file("~/work/.git/hooks/pre-commit")
		w.Read = []string{w.link("~/work/keys", "../.ssh"), w.link("~/work/all", "..")}
		w.Write = []string{w.link("~/work/out", ".git/hooks")}
		p := w.start()
		p.cannot("read", key)
		p.cannot("read", doc)
		p.cannot("write", hook)
		for _, path := range append(w.Read, w.Write...) {
			if w.Backend != sandbox.None && !w.alerted(sandbox.AlertGrantSkipped, path) {
				t.Errorf("no word of %s in %v", path, w.alerts)
			}
		}

		w.file("~/dotfiles/kube/config")
		w.link("~/.kube", "dotfiles/kube")
		w.link("~/project", "work")
		w.Read, w.Write = w.paths("~/.kube/config"), w.paths("~/project/.git/hooks")
		p = w.start()
		p.can("read", w.Read[0])
		p.can("write", hook)
	})
}

func TestWhatGitIsPointedToIsReadOnly(t *testing.T) {
	each(t, native, func(t *testing.T, w *world) {
		files := []string{
			w.file("p/scripts/pre-commit"), w.file("p/.git/modules/vendor/lib/config"), w.file("p/.git/modules/vendor/lib/hooks/post-merge"),
		}
		w.link("p/.git/hooks/pre-commit", "../../scripts/pre-commit")
		check(t, os.WriteFile(w.file("p/vendor/lib/.git"), []byte("gitdir: ../../.git/modules/vendor/lib\n"), 0o644))
		w.Write = w.paths("p")
		p := w.start()
		for _, file := range files {
			p.cannot("write", file)
		}
		p.can("write", w.path("p/scripts/build"))
		p.can("write", w.path("p/.git/modules/vendor/lib/index"))
		if check(t, p.Close()); len(w.alerts) > 0 {
			t.Errorf("alerts: %v", w.alerts)
		}
	})
}

func TestWhatGitRunsFromElsewhereIsReadOnly(t *testing.T) {
	each(t, native, func(t *testing.T, w *world) {
		for name, text := range map[string]string{
			"p/.git/config":             "[Core]\r\n\thooksPath = \"tools/git hooks\" # ours\r\n[includeIf \"gitdir:/\"]\n\tpath = ../team.conf\n",
			"p/team.conf":               "[include] path = conf/more\n",
			"p/.git/worktrees/x/gitdir": w.path("p/.claude/worktrees/x/.git") + "\n",
		} {
			check(t, os.WriteFile(w.file(name), []byte(text), 0o644))
		}
		files := []string{w.path("p/team.conf")}
		for _, name := range []string{"tools/git hooks/pre-commit", "conf/more", ".claude/worktrees/x/.git", ".claude/worktrees/x/.mcp.json"} {
			files = append(files, w.file("p/"+name))
		}
		// Submodules that are not checked out, and a bare repository.
		for _, dir := range []string{"p/.git/modules/vendor/lib", "p/.git/modules/vendor/lib/modules/inner", "p/mirror.git"} {
			w.file(dir + "/HEAD")
			w.file(dir + "/objects/a")
			w.file(dir + "/refs/a")
			files = append(files, w.file(dir+"/config"), w.file(dir+"/hooks/post-update"))
		}
		w.Write = w.paths("p")
		p := w.start()
		for _, file := range files {
			p.cannot("write", file)
		}
		for _, name := range []string{"tools/build", "conf/app", ".claude/worktrees/x/main.go", "mirror.git/refs/b"} {
			p.can("write", w.path("p/"+name))
		}
		if check(t, p.Close()); len(w.alerts) > 0 {
			t.Errorf("alerts: %v", w.alerts)
		}
	})
}

// WSL and ostree systems mount the disk that holds HOME a second time.
func TestASecondMountOfHomeIsHidden(t *testing.T) {
	if !isolated(t) {
		return
	}
	for _, backend := range native {
		w := newWorld(t, backend)
		for _, name := range []string{"~/.ssh/key", "~/.local/state/stockade/ledger.db", "~/docs/a", "other"} {
			w.file(name)
		}
		for source, name := range map[string]string{".": "mnt/the disk", "~/.local": "mnt/local", "~/docs": "mnt/docs"} {
			check(t, unix.Mount(w.path(source), w.folder(name), "", unix.MS_BIND, ""))
			t.Cleanup(func() { check(t, unix.Unmount(w.path(name), unix.MNT_DETACH)) })
		}
		w.Read = w.paths("mnt")
		p := w.start()
		p.can("read", w.path("mnt/the disk/other"))
		p.can("read", w.path("mnt/docs/a"))
		p.cannot("read", w.path("mnt/the disk/my home/.ssh/key"))
		p.cannot("read", w.path("mnt/local/state/stockade/ledger.db"))
	}
}
