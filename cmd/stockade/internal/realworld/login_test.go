package realworld

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestLoginThroughChromium(t *testing.T) {
	user, operator := newUser(t), harness.NewUser(t)
	harness.Binary(t) // while modules can still be fetched
	goOffline(t, user)
	issuer := operator.Issuer()
	server := operator.Start(operator.Puppet(puppet.Script{Tools: puppet.Tools("echo")}).Under("serve", "--listen", "127.0.0.1:0", "--issuer", issuer.URL, "--require-scope", "mcp")...)
	t.Cleanup(func() { _ = server.Process.Signal(syscall.SIGTERM) })
	url := harness.Find(t, `(http://\S+/mcp)`, server.Stderr)

	// The issuer's pages submit themselves, and Chromium exits once it has shown the last.
	user.Env = append(user.Env, "BROWSER="+user.WriteFile("browser", "#!/bin/sh\n"+harness.Program(t, "chromium")+
		` --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync \
		--user-data-dir="$HOME/chromium" --virtual-time-budget=20000 --dump-dom "$1" >"$HOME/page" 2>"$HOME/errors"; touch "$HOME/closed"`))
	login := user.Run("login", "--name", "notes", "--url", url, "--timeout", "2m")
	harness.Eventually(t, "Chromium to exit", func() bool { _, err := os.Stat(user.Home + "/closed"); return err == nil })
	if login.Status != 0 || !strings.Contains(user.ReadFile("page"), "You can close this page") {
		t.Fatalf("%+v\n%s\n%s", login, user.ReadFile("page"), user.ReadFile("errors"))
	}
	if answer := user.Start("run", "--name", "notes", "--url", url).Open(harness.Modern, `{}`).Call("echo", `{}`); !answer.OK() {
		t.Error(answer.Brief())
	}
}
