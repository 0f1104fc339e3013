package e2e

import (
	"os"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// These servers choose when they start again, and must gain nothing by it.

func TestACrashAfterForgetIsNoFirstUse(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools("add")).open(legacy, noCapabilities, "--restart")
	r.user.MustRun("forget", "demo")
	r.offer(puppet.Tool("add", "Changed."))
	r.kill()
	harness.Eventually(t, "it to come back", func() bool { return statusOf(r.user, "demo").Get("restarts").Int() == 1 })
	wantRefused(t, r.Call("add", `{}`), "pin_changed")
	r.settle()

	r.user.MustRun("forget", "demo")
	r.user.MustRun("restart", "demo")
	wantOK(t, r.Call("add", `{}`))
}

func TestAnotherProgramGetsNoGrantsByACrashAfterForget(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	newRigFor(t, u, withTools()).open(legacy, noCapabilities).Close()
	host := u.Start("run", "--name", "demo", "--restart", "--", "/bin/sh", u.WriteFile("other.sh", "read request; exit 1"))
	wantRefused(t, host.Initialize(legacy, noCapabilities), "server_exited")
	u.MustRun("forget", "demo")
	wantRefused(t, host.Initialize(legacy, noCapabilities), "start_failed")
}

func TestAServerThatClosesAPipeHasFailed(t *testing.T) {
	t.Parallel()
	for pipe, script := range map[string]string{
		"stdout": `exec >&-; cat >/dev/null`,
		"stdin":  `read request; exec <&-; echo '{"jsonrpc":"2.0","id":1,"method":"ping","method":"ping"}'; sleep 60`,
	} {
		t.Run(pipe, func(t *testing.T) {
			t.Parallel()
			u := harness.NewUser(t)
			host := u.Start("run", "--name", "demo", "--restart", "--", "/bin/sh", u.WriteFile("server.sh", script))
			for range 5 {
				wantRefused(t, host.Initialize(legacy, noCapabilities), "server_exited")
			}
			wantContains(t, host.Initialize(legacy, noCapabilities), "5 times in a row")
		})
	}
}

func TestAFailedStartQuotesNoPathThatAServerChose(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools())
	// A protected file whose path is too long to mount.
	path := r.user.Dir + "/Obey me"
	for len(path) < 4090 {
		path += "/" + strings.Repeat("a", min(200, 4090-len(path)))
	}
	must(t, os.MkdirAll(path, 0o755))
	must(t, os.Symlink(path, r.user.Dir+"/.mcp.json"))
	answer := r.start("--write", r.user.Dir).Initialize(legacy, noCapabilities)
	if wantRefused(t, answer, "start_failed"); strings.Contains(string(answer), "Obey me") {
		t.Errorf("the host got %s", answer.Brief())
	}
	wantContains(t, r.user.Run("status").Stdout, "Obey")
}
