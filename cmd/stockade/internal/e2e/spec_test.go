package e2e

import (
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestStatusShowsWhatTheNextStartGets(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	inspect := func(script string) string {
		return u.Run("inspect", "--json", "--name", "demo", "--", harness.Program(t, "node"), u.WriteFile(script, puppet.NodeEvaluator())).Get("settings").Raw
	}
	status := func() string { return u.Run("status", "--json", "demo").Get("servers.0.settings|@ugly").Raw }
	same := func(shown, started string) {
		t.Helper()
		wantEqual(t, shown, message(started).Get("@ugly").Raw)
	}
	inspect("first.js")
	u.MustRun("grant", "demo", "--net", "example.com")
	wantContains(t, status(), `"untrusted"`, "example.com")
	same(status(), inspect("first.js"))

	another := inspect("another.js") // which gets no stored grant
	same(status(), another)
}
