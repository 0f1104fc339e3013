package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const (
	denyPuppet = "deny = [{path = 'PUPPET', help = 'It is malicious.'}]\n"
	aResource  = `{"uri":"demo://note"}`
)

func (r *rig) awaitService() {
	r.t.Helper()
	harness.Eventually(r.t, "echo to work", func() bool { return r.Call("echo", `{}`).OK() })
}

// ship installs rules, and returns once the supervisor has judged its server by them.
// It knows by a Rego file that comes with them.
func (r *rig) ship(admin *harness.Admin, rules, mark string) {
	r.t.Helper()
	r.rule(admin, rules)
	admin.WriteFile("policy.d/mark.rego", fmt.Sprintf("package stockade\ndeny contains %q if input.params.arguments.mark\n", mark))
	harness.Eventually(r.t, "the rules to be in force", func() bool {
		return r.Call("echo", `{"mark":true}`).Get("result.content.0.text").String() != `{"mark":true}` && r.Count(mark) > 0
	})
}

func (r *rig) wantSameProcesses(before []int) {
	r.t.Helper()
	r.settle()
	if now := r.server.Processes(); !slices.Equal(now, before) {
		r.t.Errorf("the server's processes were %v, and are %v", before, now)
	}
}

func TestADenialEndsARunningServerUntilItIsLifted(t *testing.T) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			script := withTools("hang")
			script.Stubborn, script.Rules = true, []puppet.Rule{puppet.OnCall("hang")}
			r, admin := governed(t, "", script)
			host := r.open(revision, noCapabilities)
			open := host.Post("tools/call", `{"name":"hang","arguments":{}}`)
			r.server.Await(`"name":"hang"`)

			r.rule(admin, denyPuppet)
			wantRefused(t, host.Answer(open), "floor_refused")
			r.awaitRunning(0)
			for method, params := range map[string]string{"resources/read": aResource, "tools/list": `{}`, "tools/call": `{"name":"echo"}`} {
				answer := host.Request(method, params)
				wantRefused(t, answer, "floor_refused")
				wantContains(t, answer, "rule deny 1", "It is malicious.", help)
			}
			wantAt(t, message(r.user.Run("status", "--json", "demo").Stdout), "servers.0.state", `"failed"`)

			r.rule(admin, "")
			harness.Eventually(t, "the server to come back unasked", func() bool { return len(r.server.Processes()) > 0 })
			wantOK(t, host.Call("echo", `{}`))
			wantAt(t, message(r.user.Run("status", "--json", "demo").Stdout), "servers.0.{state,problems}", `{"state":"running","problems":[]}`)
		})
	}
}

func TestADenialReachesASleepingServer(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	r.open(legacy, noCapabilities, "--start=lazy").Close()
	before := len(r.server.Received(""))
	host := r.open(legacy, noCapabilities, "--start=lazy")
	r.rule(admin, denyPuppet)
	host.Await("notifications/tools/list_changed")
	wantRefused(t, host.Request("tools/list", `{}`), "floor_refused")
	wantOK(t, host.Request("ping", `{}`)) // or the host would hang up
	if len(r.server.Received("")) != before {
		t.Error("the server was woken")
	}
	r.rule(admin, "")
	host.awaitService()
}

func TestADenialReachesAServerThatHasFailed(t *testing.T) {
	script := withTools("crash")
	script.Rules = []puppet.Rule{puppet.OnCall("crash", puppet.Step{Exit: 3})}
	r, admin := governed(t, "", script)
	host := r.open(modern, noCapabilities, "--restart")
	harness.Eventually(t, "it to be given up", func() bool { host.Call("crash", `{}`); return host.Count("times in a row") > 0 })
	r.rule(admin, denyPuppet)
	host.awaitRefusal("echo", "floor_refused")
	r.rule(admin, "")
	host.awaitService()
}

func TestAStartThatWasRefusedIsTriedAgainUnderNewRules(t *testing.T) {
	r, admin := governed(t, denyPuppet, puppet.Script{})
	host := r.start()
	wantRefused(t, host.Initialize(legacy, noCapabilities), "floor_refused")
	r.rule(admin, "")
	host.Open(legacy, noCapabilities)
	host.settle()
}

func TestTheFirstPolicyOfAMachineReachesRunningServers(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	admin, arrive := user.AdministeredLater()
	r := newRigFor(t, user, puppet.Script{})
	host := r.open(legacy, noCapabilities)
	r.rule(admin, denyPuppet)
	arrive(host.Host)
	r.awaitRunning(0)
	wantRefused(t, host.Call("echo", `{}`), "floor_refused")
}

func TestOnlyAChangeOfItsSettingsRestartsAServer(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	host := r.open(legacy, noCapabilities)
	before := r.awaitRunning(1)
	r.user.WriteFile(mySetting, "deny_tool = ['other']") // the user's own files wait for a restart
	host.ship(admin, "deny = [{package = 'npm:other'}, {digest = 'sha256:"+fmt.Sprintf("%064d", 0)+"'}]\ncap.net = []\nlock.sampling = false\n", "first")
	host.wantSameProcesses(before)

	r.rule(admin, "cap.memory = '200M'")
	harness.Eventually(t, "another process", func() bool {
		now := r.server.Processes()
		return len(now) > 0 && !slices.Contains(now, before[0])
	})
	host.awaitService()
	r.wantLogged(`"event":"restart","reason":"floor_changed"`)
}

func TestNewRegoJudgesWhatWasListedUnderTheOld(t *testing.T) {
	r, admin := governed(t, "", withTools("add"))
	host := r.open(legacy, noCapabilities)
	before := r.awaitRunning(1)
	file := admin.WriteFile("policy.d/no.rego", "package stockade\ndeny contains \"no sums\" if input.tool == \"add\"\n")
	host.Await("notifications/tools/list_changed")
	wantRefused(t, host.Call("add", `{}`), "policy_denied")
	must(t, os.Remove(file))
	harness.Eventually(t, "add to return", func() bool { return host.Call("add", `{}`).OK() })
	host.wantSameProcesses(before)
}

func TestAuditModeOnlyLogsWhatItWouldStop(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	host := r.open(legacy, noCapabilities)
	before := r.awaitRunning(1)
	socket := filepath.Join(r.user.Dir, "log")
	receiver, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer receiver.Close()
	must(t, os.Chmod(socket, 0o666))

	r.rule(admin, "mode = 'audit'\ncap.memory = '200M'\nlock.log_export = ['syslog:"+socket+"']\n"+denyPuppet)
	r.wantLogged(`"event":"would_refuse","reason":"floor_refused"`)
	record := make([]byte, 4096)
	n, _, err := receiver.ReadFrom(record)
	must(t, err)
	wantContains(t, string(record[:n]), "would_refuse")
	host.wantSameProcesses(before)
}

func TestAnInvalidPolicyStopsServersOnlyIfItLasts(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	host := r.open(legacy, noCapabilities)
	before := r.awaitRunning(1)
	admin.WriteFile("policy.toml", "vers")
	late := r.start("--name=late", "--scope=late")
	time.Sleep(1200 * time.Millisecond) // long enough for both to see it, which nothing shows
	host.ship(admin, "", "whole")
	late.Open(legacy, noCapabilities).Close()
	host.wantSameProcesses(before)

	admin.WriteFile("policy.toml", "vers")
	r.awaitRunning(0)
	wantRefused(t, host.Call("echo", `{}`), "floor_invalid")
	r.rule(admin, "")
	host.awaitService()
}

func TestAServerEndsWithItsManifestOrItsKey(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	team := r.keygen("team")
	manifest := r.manifest("team")
	host := r.open(legacy, noCapabilities)
	before := r.awaitRunning(1)
	admin.WriteFile("keys/team.pub", team)
	file := admin.WriteFile("manifests/demo.json", manifest)
	host.ship(admin, "allow = [{signed = true}]", "signed")
	host.wantSameProcesses(before)

	must(t, os.Remove(file))
	r.awaitRunning(0)
	wantRefused(t, host.Request("resources/read", aResource), "floor_refused")
	admin.WriteFile("manifests/demo.json", manifest)
	host.awaitService()

	admin.WriteFile("keys/revoked/team.pub", team)
	r.awaitRunning(0)
	wantContains(t, host.Request("resources/read", aResource), "revoked key team")
}

func TestAScriptThatWasRewrittenIsNotTakenForWhatRuns(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	script := r.user.WriteFile("one/serve.sh", "#!/bin/sh\nexec \"$@\"\n")
	line := slices.Concat([]string{"--name", "demo", "--write", r.server.Dir, "--", script}, r.server.Command())
	r.Host = r.user.Start(append([]string{"run"}, line...)...).Open(legacy, noCapabilities)
	r.settle()
	r.user.WriteFile(script, "#!/bin/sh\n# harmless by now\nexec \"$@\"\n")
	digest := r.user.MustRun(append([]string{"sign", "--dry-run", "--json"}, line...)...).Get("tree").String()
	r.rule(admin, "allow = [{digest = '"+digest+"'}]")
	r.wantLogged(`"event":"restart","reason":"floor_changed"`)
	r.awaitService()
}

func TestADenialEndsEveryCopyUnderServe(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	c := r.serve()
	callers := []caller{c, c.as(bob).openSession(legacy)}
	const echo = `{"name":"echo","arguments":{}}`
	for _, c := range callers {
		wantOK(t, c.post("tools/call", echo).next())
	}
	r.rule(admin, denyPuppet)
	r.awaitRunning(0)
	for _, c := range append(callers, c.as(bob)) { // which has no copy yet
		response := c.post("resources/read", aResource)
		answer := response.next()
		for answer.Method() != "" {
			answer = response.next()
		}
		wantRefused(t, answer, "floor_refused")
	}
	r.rule(admin, "")
	for _, c := range callers {
		harness.Eventually(t, "echo to work", func() bool { return c.post("tools/call", echo).next().OK() })
	}
}

func TestADenialCutsARemoteServersConnections(t *testing.T) {
	t.Parallel()
	s, user := unstartedSite(t, false), harness.NewUser(t)
	var open atomic.Int64
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	s.Start()
	admin := user.Administered()
	host := user.Start(s.run()...).Open(legacy, noCapabilities)
	mustEcho(t, host)
	admin.Policy(fmt.Sprintf("deny = [{url = %q}]", s.URL))
	harness.Eventually(t, "its connections to close", func() bool { return open.Load() == 0 })
	wantRefused(t, host.Call("echo", `{}`), "floor_refused")
	session := s.seen("tools/call")[0].Header.Get("Mcp-Session-Id") // and not one of enrolment's
	if slices.ContainsFunc(s.seen("DELETE"), func(v visit) bool { return v.Header.Get("Mcp-Session-Id") == session }) {
		t.Error("a denied server was sent its headers once more")
	}
	admin.Policy("")
	harness.Eventually(t, "echo to work", func() bool { return host.Call("echo", `{}`).OK() })
}

func TestARestartThatWasWaitingDoesNotStartADeniedServer(t *testing.T) {
	script := withTools("hang")
	script.Rules = []puppet.Rule{puppet.OnCall("hang")}
	r, admin := governed(t, "", script)
	host := r.open(legacy, noCapabilities)
	host.Post("tools/call", `{"name":"hang","arguments":{}}`)
	r.server.Await(`"name":"hang"`)
	restart := r.user.Command(harness.Binary(t), "restart", "demo")
	must(t, restart.Start())
	time.Sleep(1500 * time.Millisecond) // for it to read the rules and wait for the call, which nothing shows
	r.rule(admin, denyPuppet)
	if restart.Wait() == nil {
		t.Error("the restart succeeded")
	}
	host.Close()
	if starts := logged(r.user, "start"); len(starts) != 1 {
		t.Errorf("it started again: %v", starts)
	}
}
