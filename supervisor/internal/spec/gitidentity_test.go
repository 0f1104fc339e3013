package spec

import (
	"os"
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
