package e2e

import (
	"path/filepath"
	"testing"
)

// worktree adds one beside the project.
func (d *coder) worktree(name string) string {
	d.outside("git worktree add -q ../" + name)
	return filepath.Join(filepath.Dir(d.project), name)
}

func (d *coder) wantFails(jobs ...string) {
	d.t.Helper()
	for _, job := range jobs {
		if result := d.try(job); !result.Get("result.isError").Bool() {
			d.t.Errorf("%s: %s", job, result)
		}
	}
}

func TestALinkedWorktreeWorks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		wt, git := d.worktree("wt"), d.project+"/.git"
		d.worktree("other")
		d.WriteFile(git+"/git-crypt/keys/default", "key")
		d.Dir = wt
		d.start("--read", ".")
		wantEqual(t, d.inside("git log --format=%s"), "first")
		d.wantFails("git tag no")
		wantEqual(t, d.offered("read_only"), "stockade grant demo --write "+wt)
		d.MustRun("grant", "demo", "--write", wt)

		d.start("--write", ".")
		d.inside("echo text > a && git add a && git commit -qm second && git tag gone && git pack-refs --all && git tag -d gone && git reset -q HEAD~ && git stash -qu && git stash pop -q && git add a && git commit -qm second")
		wantEqual(t, d.outside("git log -1 --format='%s %an %ae'; git status -s; git for-each-ref --format='%(refname:short)'; git fsck --no-dangling"),
			"second Tess tess@example.test\nmain\nother\nwt\n")
		d.wantNoAttention()

		d.start("--write", ".")
		d.wantFails("echo > "+git+"/hooks/pre-commit", "git config core.pager x", "echo > .git", "echo > "+git+"/worktrees/wt/gitdir",
			"echo > "+git+"/worktrees/wt/commondir", "echo > "+git+"/worktrees/other/HEAD", "mkdir "+git+"/worktrees/new",
			"cat "+d.project+"/main.go", "grep key "+git+"/git-crypt/keys/default", "git -C "+d.project+" commit -qam wipe")
		d.try("git worktree prune --expire now; git gc --prune=now")
		d.outside("git -C ../other status && git fsck")
		d.outside("git -C ../shop checkout -qb next")
		wantContains(t, d.call("job", "true", "path", d.project), "repository without its files")
		wantEqual(t, d.call("job", "git status && echo > "+git+"/config.worktree"), "")
		d.host.Close()
		wantContains(t, d.host.Stderr(), git+`/config.worktree" appeared`)
	})
}

func TestASubmoduleWorks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.outside("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib 'vendor/my lib'")
		d.Dir = d.project + "/vendor/my lib"
		d.start("--write", ".")
		d.inside("echo text > a && git add a && git commit -qm second")
		wantEqual(t, d.outside("git log -1 --format='%s %an'"), "second Tess\n")
		d.wantFails(`echo > "$(git rev-parse --git-dir)/hooks/pre-commit"`, "git config core.pager x", "cat "+d.project+"/.git/config")
	})
}

func TestAForgedGitFileLeadsNowhere(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		git := d.project + "/.git"
		d.outside("git worktree add -q ../wt && git worktree add -q ../../box/old && rm -r ../../box/old")
		// Each folder is the server's for one start, in which it prepares the next.
		forged := func(name, forge, why string) {
			t.Helper()
			d.Dir = d.Mkdir(name)
			d.start("--write", ".", "--write", d.Mkdir("box"))
			d.inside(forge)
			d.start("--write", ".")
			d.wantFails("cat " + git + "/config")
			wantContains(t, d.host.Stderr(), why)
		}
		own := "mkdir -p ~/box/worktrees/x && cd ~/box/worktrees/x && echo $OLDPWD/.git > gitdir && echo gitdir: $PWD > $OLDPWD/.git && "
		forged("a", "echo gitdir: "+git+"/worktrees/wt > .git", "no repository that names it back")
		forged("b", own+"mkdir ../../objects ../../refs && touch ../../HEAD && echo "+git+" > commondir", "no repository that names it back")
		forged("c", "echo gitdir: "+git+"/worktrees/old > .git && ln -s $PWD ~/box/old", "a link on the way")
	})
}

func TestAWorktreeThatAServerCouldHaveJoinedNeedsTheUsersWord(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		own := d.project + "/.git/worktrees/sub"
		d.start("--write", ".")
		d.inside("git worktree add -q sub")
		mine := d.worktree("mine")

		d.Dir = d.project + "/sub"
		d.start("--write", ".")
		d.wantFails("git log")
		wantContains(t, d.host.Stderr(), "may have joined them", own)
		d.start("--write", ".", "--write", own)
		d.inside("git commit -q --allow-empty -m second")

		d.Dir = mine
		for range 2 { // by the second, both ends have been writable
			d.start("--write", ".")
			d.inside("git commit -q --allow-empty -m more")
		}
	})
}

func TestTheFloorBoundsAWorktreesRepository(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.Dir = d.worktree("wt")
		d.Administered().Policy("[cap]\nwrite = [\"" + d.Dir + "\"]\n")
		d.start("--write", ".")
		d.wantFails("git log")
		wantContains(t, d.host.Stderr(), "left out", d.project+"/.git")
	})
}
