package spec

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"stockade/internal/files"
)

func TestGitIsNotRunFromWhereAServerCanWrite(t *testing.T) {
	home := files.Real(t.TempDir())
	for _, dir := range []string{"/shop", "/bin"} {
		must(t, os.Mkdir(home+dir, 0o755), os.WriteFile(home+dir+"/git", []byte("#!/bin/sh\n"), 0o755))
	}
	if got := (Account{Home: home}).trustedGit(home+"/shop:"+home+"/bin", []string{home + "/shop"}); got != home+"/bin/git" {
		t.Errorf("it would run %q", got)
	}
}

// By conditions on remote URLs, a server could spell out a token in a file that is hidden from it.
func TestARepositoryThatIncludesFilesGetsNoIdentity(t *testing.T) {
	home := files.Real(t.TempDir())
	must(t, exec.Command("git", "init", "-q", home+"/shop").Run())
	for path, text := range map[string]string{
		"/.gitconfig":      "[include]\npath = ~/name",
		"/name":            "[user]\nname = Ada",
		"/hidden":          "[remote \"origin\"]\nurl = https://token@git.example/shop",
		"/shop/.git/guess": "[user]\nname = t",
	} {
		must(t, os.WriteFile(home+path, []byte(text), 0o600))
	}
	r := resolver{Inputs: Inputs{Account: Account{Home: home}}}
	for _, c := range []struct{ config, want string }{
		{"", "Ada"},
		{"[user]\nname = Lovelace", "Lovelace"},
		{"[include]\npath = ~/hidden\n[includeIf \"hasconfig:remote.*.url:https://t*/**\"]\npath = guess", ""},
		{"[user]\n" + strings.Repeat("name = Lovelace\n", 10_000), ""},
	} {
		must(t, os.WriteFile(home+"/shop/.git/config", []byte(c.config), 0o600))
		if got := r.identityIn(t.Context(), "git", home+"/shop")["GIT_AUTHOR_NAME"]; got != c.want {
			t.Errorf("with %.80q the name is %q, want %q", c.config, got, c.want)
		}
	}
}
