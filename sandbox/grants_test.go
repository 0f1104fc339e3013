package sandbox_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"testing"

	"stockade/sandbox"
)

func TestPrivateHome(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		saved := w.path("~/saved")
		w.start().can("write", saved)
		w.start().can("read", saved)
		if _, err := os.Stat(saved); err == nil {
			t.Error("it wrote to the real HOME")
		}
		w.PrivateHome = ""
		w.start().can("write", saved)
		w.start().cannot("read", saved)
	})
}

func TestAGrantOfHomeOrAboveShowsNoDotEntry(t *testing.T) {
	for _, grant := range []string{"~", "."} {
		t.Run(grant, func(t *testing.T) {
			each(t, all, func(t *testing.T, w *world) {
				doc, dot, key := w.file("~/docs/a"), w.file("~/.anything"), w.file("~/dotfiles/ssh/key")
				w.link("~/.ssh", "dotfiles/ssh")
				w.link("~/shortcut", "docs")
				w.link("~/to-dot", ".anything")
				w.Write = w.paths(grant)
				p := w.start()
				p.can("write", doc)
				p.can("read", w.path("~/shortcut/a"))
				p.cannot("read", dot)
				p.cannot("read", w.path("~/to-dot"))
				p.cannot("read", key)
			})
		})
	}
}

func TestAGrantOfRoot(t *testing.T) {
	each(t, confining, func(_ *testing.T, w *world) {
		w.Read = []string{"/"}
		doc, dot := w.file("~/docs/a"), w.file("~/.anything")
		p := w.start()
		p.can("read", doc)
		p.can("sh", "test -d /var/lib && test -r /etc/shells")
		p.cannot("read", dot)
		p.cannot("read", w.file("in tmp"))
		p.cannot("sh", "test -e /etc/shadow || test -e /run/user")
	})
}

func TestSecretsNeedAGrantByTheirOwnPath(t *testing.T) {
	each(t, all, func(_ *testing.T, w *world) {
		plain, folder, file := w.file("~/.config/app/rc"), w.file("~/.config/gcloud/token"), w.file("~/.config/git/credentials")
		named, granted := w.file("~/.ssh/key"), w.file("~/.config/gh/hosts.yml")
		w.Write, w.Read, w.Named = w.paths("~/.config"), w.paths("~/.config/gh"), []string{named, w.path("~/.ssh")}
		p := w.start()
		p.can("write", plain)
		p.can("read", granted)
		p.cannot("read", folder)
		p.cannot("read", file)
		p.cannot("read", named)
		p.cannot("rename", w.path("~/.config/git"), w.path("~/.config/moved"))
	})
}

func TestOwnFilesAreNeverReachable(t *testing.T) {
	each(t, all, func(_ *testing.T, w *world) {
		ledger, tree := w.file("~/.local/state/stockade/ledger.db"), w.file("~/.cache/stockade/trees/a/main.js")
		other := w.file("~/.cache/stockade/trees/b/main.js")
		w.folder("~/.config")
		w.Write, w.Named = w.paths("~/.local", "~/.config", "~/.cache"), []string{ledger}
		w.Program = append(w.Program, w.path("~/.cache/stockade/trees/a"))
		p := w.start()
		p.can("read", tree)
		p.cannot("write", tree)
		p.cannot("read", other)
		p.cannot("read", ledger)
		p.cannot("sh", `mkdir -p "$1" && echo >"$1/config.toml"`, w.path("~/.config/stockade"))
		p.cannot("rename", w.path("~/.local/state"), w.path("~/.local/moved"))
	})
}

func TestGrantsThatAreRefused(t *testing.T) {
	for name, change := range map[string]func(*world){
		"our folder":              func(w *world) { w.Read = w.paths("~/.local/state/stockade") },
		"our file as the program": func(w *world) { w.Program = append(w.Program, w.file("~/.local/state/stockade/ledger.db")) },
		"HOME as the program":     func(w *world) { w.Program = append(w.Program, w.Home) },
		"a key as the program":    func(w *world) { w.Program = append(w.Program, w.file("~/.ssh/key")) },
		"the host's /proc":        func(w *world) { w.Read = []string{"/proc"} },
		"a link to our settings": func(w *world) {
			w.link("~/.config/stockade", w.folder("~/dotfiles/stockade"))
			w.Write = w.paths("~/.config")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sandbox.Native)
			change(w)
			_ = w.refused(sandbox.CauseGrant)
		})
	}
}

func TestNamedPaths(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		named, other, outside := w.file("~/data/db"), w.file("~/other"), w.file("outside")
		w.Named = []string{w.path("~/data"), w.Home, w.root, "/", "/tmp", w.path("missing")}
		p := w.start()
		p.can("read", named)
		p.cannot("write", named)
		p.cannot("read", other)
		p.cannot("read", outside)
		if len(w.alerts) > 0 {
			t.Errorf("alerts: %v", w.alerts)
		}
	})
}

func TestAMissingGrantIsReportedAndNotMade(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		w.Write = w.paths("missing")
		w.start()
		if _, err := os.Stat(w.Write[0]); err == nil || !w.alerted(sandbox.AlertGrantSkipped, w.Write[0]) {
			t.Errorf("stat: %v; alerts: %v", err, w.alerts)
		}
	})
}

func TestTheUsersLinksKeepWorking(t *testing.T) {
	each(t, confining, func(_ *testing.T, w *world) {
		w.file("disk/code/main.go")
		w.link("~/code", w.path("disk/code"))
		w.Home = w.link("linked home", "my home")
		w.Dir, w.Write = w.Home+"/code", []string{w.Home + "/code"}
		w.Links = []sandbox.Link{{Path: w.path("~/.local/bin/tool"), Target: w.Path}}
		w.Path = w.Home + "/.local/bin/tool"
		for _, w.PrivateHome = range []string{w.PrivateHome, w.PrivateHome, ""} {
			p := w.start()
			p.can("read", "main.go")
			p.can("write", w.Home+"/code/main.go")
		}
	})
}

func TestFilesThatRunLaterAreReadOnly(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		files := []string{
			w.file("p/.git/config"), w.file("p/.git/hooks/pre-commit"), w.file("p/.mcp.json"), w.file("p/.vscode/mcp.json"),
			w.file("p/vendor/lib/.git/config"), w.file("p/sub/.git"), w.file("p/.git/modules/sub/config"), w.file("p/rc/bash"),
		}
		w.link("~/.bashrc", w.path("p/rc/bash"))
		granted := w.file("p/.cursor/mcp.json")
		w.Write = []string{w.path("p"), granted}
		p := w.start()
		for _, file := range files {
			p.can("read", file)
			p.cannot("write", file)
		}
		p.cannot("write", w.path("p/.git/hooks/post-merge"))
		p.can("write", granted)
		p.can("sh", `cd "$1" && echo >.git/index.lock && mv .git/index.lock .git/index && echo >README`, w.path("p"))
		for _, folder := range w.paths("p/.git/hooks", "p/.git", "p/.vscode", "p/vendor") {
			p.cannot("rename", folder, folder+".old")
		}
		if check(t, p.Close()); len(w.alerts) > 0 {
			t.Errorf("alerts: %v", w.alerts)
		}
	})
}

func TestAClosedFolderHidesNothingFromUs(t *testing.T) {
	each(t, all, func(_ *testing.T, w *world) {
		hook, secret := w.file("p/repo/.git/hooks/pre-commit"), w.file("~/.config/git/credentials")
		w.Write = w.paths("p", "~/.config")
		first := w.start()
		first.can("close", w.path("p/repo"))
		first.can("close", w.path("~/.config/git"))
		p, err := sandbox.Start(w.t.Context(), w.Plan)
		if err != nil && os.Geteuid() == 0 {
			return // root sees inside, and then the init, which cannot, refuses
		}
		check(w.t, err)
		check(w.t, p.Close())
		second := w.start()
		second.cannot("sh", `chmod 755 "$1" && echo >"$2"`, w.path("p/repo"), hook)
		second.cannot("sh", `chmod 755 "$1" && cat "$2"`, w.path("~/.config/git"), secret)
	})
}

func TestAFileThatRunsLaterRaisesAnAlertWhenItAppears(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		config := w.file("p/.git/config")
		w.Write = w.paths("p")
		p := w.start()
		if entries, _ := os.ReadDir(w.path("p")); len(entries) != 1 {
			t.Errorf("placeholders: %v", entries)
		}
		p.can("write", w.path("p/.mcp.json"))
		check(t, os.Rename(w.file("p/.git/config.lock"), config))
		eventually(t, "the alerts come", func() bool {
			return w.alerted(sandbox.AlertRunLater, w.path("p/.mcp.json")) && w.alerted(sandbox.AlertRunLater, config)
		})
		w.mu.Lock()
		w.alerts = nil
		w.mu.Unlock()
		p.can("write", config)
		if check(t, p.Close()); !w.alerted(sandbox.AlertRunLater, config) {
			t.Error("no alert for a write just before the end")
		}
	})
}

func TestAServerCannotCrowdOutAnAlert(t *testing.T) {
	for name, script := range map[string]string{
		"with folders": `cd "$1" && seq 5001 | xargs mkdir && echo >999/.mcp.json`,
		"with alerts":  `cd "$1" && mkdir .new && for i in $(seq 30); do mkdir .new/$i && echo >.new/$i/.mcp.json; done && mv .new new`,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
				w.Write = []string{w.folder("p")}
				p := w.start()
				p.can("sh", script, w.path("p"))
				if check(t, p.Close()); !w.alerted(sandbox.AlertRunLater, w.path("p")) {
					t.Errorf("alerts: %v", w.alerts)
				}
			})
		})
	}
}

func TestAWritableFileIsRememberedAndStaysAFile(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		file := w.file("p/profile.toml")
		w.Write = []string{file}
		w.start().cannot("sh", `rm "$1" && ln -s / "$1"`, file)
		if paths, err := sandbox.Writable(w.HistoryDir); err != nil || !slices.Equal(paths, w.Write) {
			t.Errorf("Writable = %q, %v", paths, err)
		}
	})
}

func TestAVersion1HistoryStillCounts(t *testing.T) {
	each(t, []string{sandbox.Native}, func(t *testing.T, w *world) {
		folder := w.folder("p")
		check(t, os.MkdirAll(w.HistoryDir, 0o700))
		check(t, os.Symlink(folder, fmt.Sprintf("%s/v1-%x", w.HistoryDir, sha256.Sum256([]byte(folder)))))
		w.Read = []string{w.link("p/in", w.folder("private"))}
		w.start().cannot("read", w.file("private/diary"))
		if paths, err := sandbox.Writable(w.HistoryDir); err != nil || !slices.Equal(paths, []string{folder}) {
			t.Errorf("Writable = %q, %v", paths, err)
		}
	})
}

func TestALinkPlantedInAGrantRedirectsNoMount(t *testing.T) {
	each(t, all, func(t *testing.T, w *world) {
		private := w.file("~/private/diary")
		w.Write = []string{w.folder("p")}
		first := w.start()
		for _, name := range w.paths("p/out", "p/in", "p/arg", "p/.husky") {
			first.can("symlink", w.path("~/private"), name)
		}
		// Once with the grant, and once as a server that never had it.
		for _, write := range [][]string{w.paths("p", "p/out"), w.paths("p/out")} {
			w.Write, w.Read, w.Named = write, w.paths("p/in"), w.paths("p/arg")
			p := w.start()
			p.cannot("read", private)
			p.cannot("read", w.path("p/out/diary"))
		}
		if w.Backend != sandbox.None {
			if !w.alerted(sandbox.AlertGrantSkipped, w.path("p/out")) {
				t.Errorf("alerts: %v", w.alerts)
			}
			if folders, err := sandbox.Writable(w.HistoryDir); err != nil || !slices.Equal(folders, w.paths("p")) {
				t.Errorf("Writable = %q, %v", folders, err)
			}
			w.Program = append(w.Program, w.path("p/arg"))
			_ = w.refused(sandbox.CauseGrant)
		}
	})
}

func TestALinkPlantedInHomeRedirectsNoMountOrWrite(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		victim := w.folder("victim")
		first := w.start()
		first.can("symlink", victim, w.path("~/.nvm"))
		first.can("symlink", victim, w.path("~/.tools"))
		first.can("write", w.path("~/data"))
		runtime := w.file("~/.nvm/v1/node")
		w.Program = append(w.Program, w.path("~/.nvm/v1"))
		w.Links = []sandbox.Link{{Path: w.path("~/.tools/node"), Target: runtime}}
		w.Write = []string{victim, w.folder("~/data")}
		p := w.start()
		p.can("read", w.path("~/.tools/node"))
		p.cannot("write", runtime)
		p.can("sh", `cat "$HOME"/data.moved-*`)
		if entries, _ := os.ReadDir(victim); len(entries) > 0 {
			t.Errorf("we wrote through the link: %v", entries)
		}
	})
}
