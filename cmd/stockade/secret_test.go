package main

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestSecretsAreSetListedAndRemovedButNeverShown(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	set := func(value string, args ...string) harness.Result {
		cmd := user.Command(harness.Binary(t), append([]string{"secret", "set"}, args...)...)
		cmd.Stdin = strings.NewReader(value)
		return user.Finish(cmd)
	}
	const file = ".local/state/stockade/keystore/secrets.json"
	wantText(t, set("\uFEFFhunter2\r\n", "API_KEY").Stdout, "Stored API_KEY in ~/"+file)
	wantText(t, onTerminal(t, user, "typed\n", "secret", "set", "OTHER"), "Stored OTHER")
	wantText(t, user.ReadFile(file), `"value": "hunter2"`, `"value": "typed"`)
	wantText(t, user.MustRun("secret", "list").Stdout, "API_KEY file set 20", "!hunter2")
	wantText(t, user.MustRun("secret", "list", "--json").Stdout, `"place": "file"`, "!hunter2")
	for want, got := range map[string]harness.Result{
		"empty":                 set("\n", "A"),
		"larger than":           set(strings.Repeat("x", 1<<20), "A"),
		"goes on stdin":         set("", "A=hunter2"),
		"give only the name":    set("", "A", "hunter2"),
		"no keyring answers":    set("hunter2", "A", "--store", "keyring"),
		"did you mean API_KEY?": user.Run("secret", "remove", "API_KY"),
	} {
		if wantText(t, got.Stderr, want, "!hunter2"); got.Status == 0 {
			t.Errorf("%s: %+v", want, got)
		}
	}
	user.MustRun("secret", "remove", "API_KEY")
	wantText(t, user.ReadFile(file), "!hunter2")
	wantText(t, user.MustRun("uninstall", "--yes").Stdout, "stored secrets and logins", "Unwrapped and deleted")
	wantText(t, user.MustRun("secret", "list").Stdout, "No secret is stored")
}
