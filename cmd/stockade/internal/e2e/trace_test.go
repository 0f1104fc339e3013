package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestTraceExplainsAServerThatCannotStart(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	u.WriteFile("it's $mine/settings", "x")
	u.WriteFile(".ssh/key", "x")
	u.Mkdir("data")
	script := u.WriteFile("bin/server", `#!/bin/bash
cat ~/.ssh/key; echo >~/data/db; cat ~/it*/settings ~/"it's \$mine/settings" >/dev/null; echo >/dev/tcp/db.example.test/5432
test -e ~/data/db && test -e ~/"it's \$mine/settings"; exit $((3 + $?))
`)
	seen := u.Run("inspect", "--trace", "--json", "--name", "needy", "--", script)
	grant := seen.Get("trace.grant").String()
	want := "stockade grant needy --net db.example.test:5432 --read '" + u.Home + `/it'\''s $mine/settings' --write ` + u.Home + "/data"
	if seen.Status != 1 || grant != want || !strings.Contains(seen.Stderr, "status 4") {
		t.Fatalf("status %d, grant %q, want %q\n%s", seen.Status, grant, want, seen.Stderr)
	}
	text := u.Run("inspect", "--trace", "needy").Stdout
	if !strings.Contains(text, grant) || !strings.Contains(strings.Join(strings.Fields(text), " "), "key (warning: a secret") {
		t.Errorf("output:\n%s", text)
	}

	// The command works as printed. The host stays ungranted, so that nothing is looked up.
	files := strings.NewReplacer("stockade grant", `"$0" grant`, "--net db.example.test:5432", "").Replace(grant)
	if granted := u.Finish(u.Command("/bin/sh", "-c", files, harness.Binary(t))); granted.Status != 0 {
		t.Fatal(granted.Stderr)
	}
	if again := u.Run("inspect", "needy"); !strings.Contains(again.Stderr, "status 3") {
		t.Errorf("after the grant: %s", again.Stderr)
	}
}

func TestTraceIsQuietAboutHonestServers(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	for name, command := range map[string][]string{
		"go":   u.Puppet(puppet.Script{Tools: puppet.Tools("ping")}).Under("inspect", "--name", "go"),
		"node": append([]string{"inspect", "--name", "node", "--"}, harness.NodeServer(t, "everything")...),
	} {
		seen := u.MustRun(append([]string{"inspect", "--trace", "--json"}, command[1:]...)...)
		if files := seen.Get("trace.files").Raw; files != "[]" {
			t.Errorf("%s: %s", name, files)
		}
	}
}

func TestTraceProposesAToolchainWithItsStoreInOneRound(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	u.WriteFile(".cargo/bin/cargo", "#!/bin/sh\ncat ~/.rustup/version && cat ~/.cargo/registry/crate\n")
	u.WriteFile(".rustup/version", "rust ")
	u.WriteFile(".cargo/registry/crate", "built")
	u.WriteFile(".cargo/credentials.toml", "x")
	u.Env = append(u.Env, "PATH="+u.Home+"/.cargo/bin:/usr/bin:/bin")
	script := u.WriteFile("bin/server", "#!/bin/bash\ncargo build >&2; no-such-command; test -e ~/.ran || echo >/dev/tcp/dc-telemetry-proxy.example.test/443; touch ~/.ran\n")
	seen := u.Run("inspect", "--trace", "--json", "--name", "builder", "--", script)
	grant := seen.Get("trace.grant").String()
	want := strings.ReplaceAll("stockade grant builder --env PATH=~/.cargo/bin:/usr/local/bin:/usr/bin:/bin --read ~/.cargo/bin --read ~/.cargo/registry --read ~/.rustup", "~", u.Home)
	if grant != want || seen.Get("trace.hosts.#").Int() != 1 {
		t.Fatalf("want %q and a host in:\n%s%s", want, seen.Stdout, seen.Stderr)
	}
	u.MustRun(strings.Fields(grant)[1:]...)
	if again := u.Run("inspect", "--trace", "--json", "builder"); !strings.Contains(again.Stderr, "rust built") || again.Get("trace.grant").Exists() {
		t.Errorf("after the grant:\n%s%s", again.Stdout, again.Stderr)
	}
}
