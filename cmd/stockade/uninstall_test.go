package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const diary = ".local/state/stockade/homes/notes/diary"

// installed returns a user whose server, notes, is wrapped and has a diary.
func installed(t *testing.T) (user *harness.User, server *harness.Puppet, config, original string) {
	user = harness.NewUser(t)
	server = user.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
	config = cursorWith(user, server, "notes")
	original = user.ReadFile(config)
	user.MustRun("wrap", "--yes")
	user.MustRun("grant", "notes", "--net", "example.com")
	user.WriteFile(diary, strings.Repeat("x", 2500))
	return user, server, config, original
}

func TestUninstallLeavesNothingOfOursAndAllOfTheUsers(t *testing.T) {
	t.Parallel()
	user, _, config, original := installed(t)
	const shared = `{"mcpServers": {"b": {"command": "true"}}}`
	project := user.WriteFile("shop/.mcp.json", shared)
	user.MustRun("wrap", "--yes", "--no-inspect", project)
	user.WriteFile(".local/state/stockade/principals/ci/notes/file", "served")
	thesis := user.WriteFile("papers/thesis", strings.Repeat("mine", 1000))
	plant := user.Command("sh", "-ec", `cd ~/.local/state/stockade/homes/notes; mkdir -p ro/shut
		ln -s ~/papers ro/folder; ln -s ~/papers/thesis ro/shut/file; chmod 0 ro/shut; chmod 500 ro . ~/papers`)
	if r := user.Finish(plant); r.Status != 0 {
		t.Fatal(r)
	}

	wantText(t, user.MustRun("uninstall", "--dry-run").Stdout, "2.5 kB the data of notes: ~/.local/state/stockade/homes/notes",
		"6 B the data of notes", "backups", "your settings", "!Yours", "Nothing was changed")
	wantText(t, user.Run("uninstall").Stderr, "--yes")
	wantText(t, onTerminal(t, user, "\n", "uninstall"), "the data of notes", "Unwrap 2 servers", "Nothing was changed")
	user.ReadFile(diary)

	if r := user.MustRun("uninstall", "--yes", "--json"); r.Get("stored").Raw != "[]" || r.Get("written.#").Int() != 2 || !strings.Contains(r.Stderr, "the data of notes") {
		t.Errorf("got %s", r.Stdout)
	}
	if left := user.Finish(user.Command("find", user.Home, "-name", "stockade")).Stdout; left != "" {
		t.Errorf("left behind: %s", left)
	}
	if info, _ := os.Stat(filepath.Dir(thesis)); user.ReadFile(config) != original || user.ReadFile(project) != shared || user.ReadFile(thesis) == "" || info.Mode().Perm() != 0o500 {
		t.Error("a config is not as it was, or a link was followed")
	}
}

func TestUninstallKeepsAndNamesWhatTheUserMade(t *testing.T) {
	t.Parallel()
	user, _, _, _ := installed(t)
	mine := []string{".config/stockade/keys/team.key", ".config/stockade/policy.d/a.rego", ".local/state/stockade/team.key", "disk/film", "dotfiles/config.toml"}
	for _, path := range mine {
		user.WriteFile(path, "")
	}
	user.WriteFile("disk/trees/1/file", "fetched")
	user.Finish(user.Command("sh", "-ec", `cd; rmdir .cache/stockade; ln -s ~/disk .cache/stockade; ln -s ~/dotfiles/config.toml .config/stockade/`))
	_, kept, _ := strings.Cut(user.MustRun("uninstall", "--yes").Stdout, "Yours, and so kept")
	wantText(t, kept, "stockade/keys", "stockade/policy.d", "stockade/team.key", "stockade/film", "stockade/config.toml")
	for _, path := range mine {
		user.ReadFile(path)
	}
	for _, path := range []string{diary, "disk/trees", ".config/stockade/servers"} {
		if _, err := os.Stat(filepath.Join(user.Home, path)); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
}

func TestUninstallDeletesNothingThatIsStillNeeded(t *testing.T) {
	t.Parallel()
	user, server, config, original := installed(t)
	refuses := func(why string) {
		t.Helper()
		if r := user.Run("uninstall", "--yes"); r.Status != 1 || !strings.Contains(r.Stderr, why) || user.ReadFile(diary) == "" {
			t.Errorf("want %q, got %+v", why, r)
		}
	}
	host := user.Start(server.Run("--name", "notes")...).Open(harness.Legacy, `{}`)
	host.Tools()
	user.MustRun("forget", "notes")
	if refuses("running: notes"); user.ReadFile(config) == original {
		t.Error("it was unwrapped all the same")
	}
	host.Close()

	for _, text := range []string{"{", `{"mcpServers": {"a": {"command": "stockade run -- serve"}}}`} {
		user.WriteFile(".claude.json", text)
		refuses("nothing was deleted")
	}
}
