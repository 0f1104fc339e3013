package e2e

import (
	"net/http"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestALoginClearsTheProblemOfAServerThatHasEnded(t *testing.T) {
	t.Parallel()
	s := &service{t: t, user: harness.NewUser(t), url: chattyServer(t)}
	problems := func() string { return s.user.Run("status", "--json").Get("servers.0.problems").Raw }
	host := s.open(legacy)
	harness.Eventually(t, "the problem", func() bool { return strings.Contains(problems(), "stockade login") })
	host.Close()
	wantContains(t, problems(), "stockade login")

	s.user.Env = append(s.user.Env, "APP=hunter2")
	login, address := s.begin("--oauth-client-id", "listed", "--oauth-secret-env", "APP")
	res, err := http.Get(address)
	must(t, err)
	_ = res.Body.Close()
	s.end(login)
	if left := problems(); left != "[]" {
		t.Errorf("after the login: %s", left)
	}
}
