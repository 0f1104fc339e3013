package e2e

import (
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestARepositorysWriterGetsTheUsersNameAndNoMore(t *testing.T) {
	t.Parallel()
	git := harness.Program(t, "git")
	u := harness.NewUser(t)
	u.WriteFile(".gitconfig", `[user]
	name = "Ada O'Hara"
	email = ada@home.example
[http]
	extraHeader = "Authorization: made-up-token"
[includeIf "gitdir:~/code/work/"]
	path = .gitconfig-work
`)
	u.WriteFile(".gitconfig-work", "[user]\r\nemail = ada@work.example\r\n")
	for _, dir := range []string{"code/work/shop", "code/work/api", "code/hobby"} {
		if r := u.Finish(u.Command(git, "init", "-q", u.Mkdir(dir))); r.Status != 0 {
			t.Fatal(r)
		}
	}
	script := u.WriteFile("bin/server", "#!/bin/sh\necho \"is $GIT_AUTHOR_NAME <$GIT_COMMITTER_EMAIL>\" >&2; env >&2; git config -l >&2\n")
	for flags, want := range map[string]string{
		"--write ~/code/hobby":                             "is Ada O'Hara <ada@home.example>",
		"--write ~/code/work/shop":                         "is Ada O'Hara <ada@work.example>",
		"--write ~/code/work":                              "is Ada O'Hara <ada@work.example>",
		"--write ~/code/hobby --env GIT_AUTHOR_NAME=Robot": "is Robot <ada@home.example>",
		"--write ~/code/hobby --write ~/code/work/shop":    "is  <>", // either would be wrong in the other
		"--read ~/code/hobby":                              "is  <>",
	} {
		said := u.Run(slices.Concat([]string{"inspect"}, strings.Fields(flags), []string{"--", script})...).Stderr
		if !strings.Contains(said, want) || strings.Contains(said, "made-up-token") {
			t.Errorf("with %s, want %q in:\n%s", flags, want, said)
		}
	}
}
