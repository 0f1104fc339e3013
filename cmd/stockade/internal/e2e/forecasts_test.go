package e2e

import (
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// What status, inspect and the report say of a server must be so.

func TestAServerCannotAgeItsFindingsByCrashing(t *testing.T) {
	t.Parallel()
	const aged = "not since its latest start"
	script := withTools("ask")
	script.Rules = []puppet.Rule{puppet.OnCall("ask", puppet.Result(`{"content":[],"content":[]}`))}
	r := newRig(t, script).open(legacy, noCapabilities, "--restart")
	wantRefused(t, r.Call("ask", `{}`), "duplicate_key")
	r.kill()
	harness.Eventually(t, "it to come back", func() bool { return statusOf(r.user, "demo").Get("restarts").Int() == 1 })
	r.Close()
	if report := r.user.Run("report").Stdout; strings.Contains(report, aged) {
		t.Errorf("the report says:\n%s", report)
	}
	r.visit(legacy, nil)
	wantContains(t, r.user.Run("report").Stdout, aged)
}

func TestTheReportNamesTheRisksOfHeldTools(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools())
	r.visit(legacy, nil, "--first-use", "review", "--untrusted", "*")
	wantContains(t, r.user.Run("report").Stdout, "none; once approved, untrusted")
	r.user.Approve("demo")
	wantEqual(t, r.user.Run("report", "--json").Get("trust_boundaries.servers.0.[labels.0,held_labels]|@ugly").Raw, `["untrusted",[]]`)
}

func TestAHeldCallIsNothingThatInspectWaitsFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools())
	r.user.WriteFile(".config/stockade/policy.d/ask.rego", "package stockade\nask contains \"Sure?\" if input.method == \"tools/call\"")
	r.visit(legacy, nil)
	wantRefused(t, r.open(legacy, noCapabilities).Call("echo", `{}`), "needs_approval")
	wantEqual(t, r.user.MustRun("inspect", "--json", "demo").Get("waiting").Raw, "0")
}

func TestStatusForeseesADenial(t *testing.T) {
	r, admin := governed(t, "", withTools())
	r.visit(legacy, nil)
	wantEqual(t, statusOf(r.user, "demo").Get("attention").Raw, "false")
	r.rule(admin, denyPuppet)
	wantContains(t, statusOf(r.user, "demo").Get("problems").Raw, "it will not start", "It is malicious.")
	r.wantNoStart("floor_refused")
	wantEqual(t, statusOf(r.user, "demo").Get("problems.#").Raw, "1")
}
