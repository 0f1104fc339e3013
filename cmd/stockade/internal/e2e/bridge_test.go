package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestALoginLetsAnMCPRemoteLineDoWithoutItsPackage(t *testing.T) {
	t.Parallel()
	user, url := harness.NewUser(t), chattyServer(t)
	user.WriteFile(".npmrc", "offline=true\n")
	line := harness.Message(fmt.Sprintf(`["run", "--name", "notes", "--oauth-client-id", "listed", "--oauth-secret-env", "APP", "--",
		"npx", "-y", "mcp-remote", %q, "--auth-timeout", "60"]`, url))
	user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": %q, "args": %s}}}`, harness.Binary(t), line))
	user.Env = append(user.Env, "APP=hunter2")

	s := &service{t: t, user: user, url: url}
	login, address := s.begin()
	res, err := http.Get(address)
	must(t, err)
	_ = res.Body.Close()
	s.end(login)
	wantOK(t, user.Start(line.Strings("@this")...).Open(modern, `{}`).Call("echo", `{}`))
	wantAt(t, message(user.MustRun("status", "--json", "notes").Stdout), "servers.0.login.place", `"file"`)
}
