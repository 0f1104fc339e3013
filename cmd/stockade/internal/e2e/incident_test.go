package e2e

import (
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// Its supervisor lives on, to answer the host. An administrator must still see that the stop worked.
func TestAnInventoryDoesNotCallAStoppedServerRunning(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	r.open(modern, noCapabilities).settle()
	listed := func() string {
		return r.user.MustRun("inventory", "--json").Get("accounts.0.servers.0.[name,running]").Raw
	}
	wantEqual(t, listed(), `["demo",true]`)
	r.rule(admin, "allow = []")
	harness.Eventually(t, "the inventory shows the stop", func() bool { return listed() == `["demo"]` })
	wantEqual(t, r.user.Run("status", "--json").Get("servers.0.[running,state]").Raw, `[true,"failed"]`)
}
