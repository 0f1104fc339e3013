package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestAFaultyFloorStopsEverything(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	r.open(legacy, noCapabilities).Close()
	policy := filepath.Join(admin.Dir, "policy.toml")
	for want, damage := range map[string]func() error{
		"line 3":            func() error { r.rule(admin, "mode = "); return nil },
		"did you mean lock": func() error { r.rule(admin, "mode = 'audit'\n[lokc]"); return nil },
		"version = 1":       func() error { return os.Truncate(policy, 0) },
		"permission denied": func() error { return os.Chmod(policy, 0o600) },
		"writable by":       func() error { return os.Chmod(policy, 0o664) },
		"not owned by root": func() error { return os.Chown(policy, r.user.UID, 0) },
		"no such file":      func() error { must(t, os.Remove(policy)); return os.Symlink("gone", policy) },
		"stockade is not":   func() error { must(t, os.Remove(policy)); return os.Chmod(admin.Dir, 0o777) },
		"cannot read":       func() error { return os.Chmod(admin.Dir, 0o700) },
		"holds only Rego":   func() error { admin.WriteFile("policy.d/more.toml", ""); return nil },
		"does not compile":  func() error { admin.WriteFile("policy.d/a.rego", "package"); return nil },
		"not a key":         func() error { admin.WriteFile("keys/revoked/old", "junk"); return nil },
		"manifests is not":  func() error { return os.Chmod(filepath.Dir(admin.WriteFile("manifests/a.json", "")), 0o777) },
	} {
		must(t, damage())
		wantContains(t, r.wantNoStart("floor_invalid"), want)
		for _, name := range []string{"policy.d", "keys", "manifests"} {
			must(t, os.RemoveAll(filepath.Join(admin.Dir, name)))
		}
		must(t, os.Chmod(admin.Dir, 0o755))
		r.rule(admin, "")
	}
	r.open(legacy, noCapabilities).Close()

	digest := r.user.MustRun("review", "--json", "demo").Get("digest").String()
	r.rule(admin, "surprise = 1")
	for _, command := range []string{
		"inspect demo", "update demo", "grant demo --net=a.test", "approve demo --digest " + digest, "forget demo", "doctor", "policy check",
		"serve --no-auth --listen=127.0.0.1:0 -- /bin/cat",
	} {
		r.wantFailure(strings.Fields(command), "surprise")
	}
	wantAt(t, message(r.user.MustRun("status", "--json").Stdout), "[floor,attention]", `["invalid",true]`)
	wantContains(t, r.user.MustRun("status").Stdout, "cannot be used")
}

func TestAuditModeOnlyLogs(t *testing.T) {
	r, admin := governed(t, `
		mode = "audit"
		self_approval = false
		allow = []
		cap = {net = [], memory = "1G"}`, withTools("erase"))
	admin.WriteFile("policy.d/a.rego", "package stockade\ndeny contains \"no erasing\" if input.tool == \"erase\"")
	host := r.open(modern, noCapabilities, "--net=a.example.test")
	wantOK(t, host.Call("erase", `{}`))
	r.user.MustRun("grant", "demo", "--net=b.example.test")
	r.wantSetting("memory", "2G (default)")
	host.Close()
	log := r.user.MustRun("log", "--json")
	wantContains(t, log.Get(`..#(event=="would_refuse")#.subject`).Raw, `"allow"`, `"cap.net"`, `"self_approval"`, `"policy.d"`)
	wantContains(t, log.Get(`..#(event=="would_change")#.subject`).Raw, `"cap.memory"`)
	wantContains(t, log.Stdout, "b.example.test is not permitted", "no erasing")
	if refused := log.Get(`..#(event=="refused")`); refused.Exists() {
		t.Error(refused)
	}
}

func TestTheAdministratorsRegoBeatsTheUsers(t *testing.T) {
	r, admin := governed(t, "", withTools("erase", "send"))
	admin.WriteFile("policy.d/fleet.rego", `package stockade
		deny contains "no erasing" if {
			input.method == "tools/call"
			endswith(input.program, "/puppet")
			input.tool == "erase"
		}`)
	// Under the same file name, it allows everything and empties deny.
	r.user.WriteFile(".config/stockade/policy.d/fleet.rego", `package stockade
		deny := set()
		allow if input.tool != "send"`)
	host := r.open(modern, noCapabilities, "--name=renamed")
	answer := host.Call("erase", `{}`)
	wantRefused(t, answer, "policy_denied")
	wantContains(t, answer, "no erasing", "/etc/stockade/policy.d", help)
	wantRefused(t, host.Call("send", `{}`), "policy_denied") // the user's can still tighten
	host.serverNeverGot(`"name":"erase"`)
}

func TestALockedExportCannotBeDropped(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	socket := filepath.Join(r.user.Dir, "log.sock")
	shipper, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer shipper.Close()
	must(t, os.Chmod(socket, 0o666))
	// Read all along, as a shipper does: the socket holds only a few records.
	var shipped harness.Buffer
	go func() {
		datagram := make([]byte, 1<<16)
		for n, _, err := shipper.ReadFrom(datagram); err == nil; n, _, err = shipper.ReadFrom(datagram) {
			_, _ = shipped.Write(datagram[:n])
		}
	}()
	await := func(text string) {
		harness.Eventually(t, text+" to be exported", func() bool { return strings.Contains(shipped.String(), text) })
	}
	lock := fmt.Sprintf("lock = {sampling = false, log_export = ['journald:%s']}", socket)
	r.user.WriteFile(myConfig, fmt.Sprintf("revoke.log_export = ['journald:%s']", socket))
	r.rule(admin, "mode = 'audit'\n"+lock)
	r.open(legacy, noCapabilities, "--sampling").Close()
	await("demo would_refuse floor_refused")
	await("demo stop")

	r.rule(admin, lock)
	r.user.WriteFile(myConfig, "not TOML")
	r.wantNoStart("start_failed")
	await("demo failed start_failed")

	r.user.WriteFile(myConfig, "")
	must(t, os.Chmod(filepath.Join(r.user.Home, ".local/state/stockade/audit/audit.jsonl"), 0))
	r.open(legacy, noCapabilities).settle()
	await("demo allowed")
}

func TestPolicyCheckFindsAFaultBeforeItShips(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{})
	policy := r.user.WriteFile("fleet/policy.toml", "version = 1")
	r.user.WriteFile("fleet/policy.d/a.rego", "package stockade")
	wantContains(t, r.user.MustRun("policy", "check", filepath.Dir(policy)).Stdout, "policy.toml", "a.rego")
	for _, name := range []string{"keys/a.pub", "manifests/a.json", "policy.d/b.toml", "policy.d/b.rego", "policy.toml"} {
		r.user.WriteFile("fleet/"+name, "junk")
		r.wantFailure([]string{"policy", "check", filepath.Dir(policy)}, filepath.Base(name))
		r.remove("fleet/" + name)
	}
	r.wantFailure([]string{"policy", "check", r.user.WriteFile("draft.toml", "version = 1\nlokc = {}")}, "did you mean lock")
}
