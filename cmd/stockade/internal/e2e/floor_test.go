package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const (
	help      = "Ask the platform team."
	helpRule  = `help = "` + help + "\"\n"
	myConfig  = ".config/stockade/config.toml"
	mySetting = ".config/stockade/servers/demo.toml"
)

// governed is a rig under an administrator, whose policy has these rules. In
// them, PUPPET stands for the server's program and DIR for its folder.
func governed(t *testing.T, rules string, script puppet.Script) (*rig, *harness.Admin) {
	t.Helper()
	t.Parallel()
	user := harness.NewUser(t)
	admin := user.Administered()
	r := newRigFor(t, user, script)
	r.rule(admin, rules)
	return r, admin
}

func (r *rig) rule(admin *harness.Admin, rules string) {
	admin.Policy(helpRule + strings.NewReplacer("PUPPET", r.server.Command()[0], "DIR", r.server.Dir).Replace(rules))
}

// wantNoStart returns what the host is told.
func (r *rig) wantNoStart(reason string, settings ...string) message {
	r.t.Helper()
	before := len(r.server.Received(""))
	host := r.start(settings...)
	answer := host.Initialize(legacy, noCapabilities)
	wantRefused(r.t, answer, reason)
	if status := host.Close(); status != 125 || len(r.server.Received("")) != before {
		r.t.Errorf("%v: status %d, or the server ran", settings, status)
	}
	return answer
}

// wantSetting compares what status shows, as "VALUE (SOURCE), ...".
func (r *rig) wantSetting(key, want string) {
	r.t.Helper()
	var got []string
	for _, v := range r.user.MustRun("status", "--json", "demo").Get("servers.0.settings." + key).Array() {
		got = append(got, fmt.Sprintf("%s (%s)", v.Get("value"), v.Get("source")))
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("%s is %q, want %q", key, got, want)
	}
}

// wantFailure runs a command that must exit with 1 and say these things.
func (r *rig) wantFailure(args []string, parts ...string) {
	r.t.Helper()
	result := r.user.Run(args...)
	if result.Status != 1 {
		r.t.Errorf("%v: status %d", args, result.Status)
	}
	wantContains(r.t, strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), parts...)
}

func TestEachCapAndLockBeatsAFlag(t *testing.T) {
	r, _ := governed(t, `
		[cap]
		read = ["~/src"]
		write = ["DIR"]
		net = ["*.example.test"]
		env = ["TEAM_*"]
		publish = []
		memory = "1G"
		cpus = 1
		pids = 512
		open_files = 1024
		[lock]
		backend = ["native", "gvisor"]
		home = "ephemeral"
		sampling = false
		install_scripts = false
		revisions = ["2026-07-28", "2025-11-25"]
		allow_method = []
		taint = ["ask", "strict"]`, puppet.Script{})
	r.user.Mkdir("src")
	for _, override := range []string{
		"cap.read --read=~", "cap.write --write=~/src", "cap.net --net=public", "cap.env --env=SECRET=hunter2-hunter2", "cap.publish --publish=8123",
		"cap.memory --memory=2G", "cap.cpus --cpus=2", "cap.pids --pids=513", "cap.open_files --open-files=2048",
		"lock.backend --backend=none", "lock.home --home=keep", "lock.sampling --sampling", "lock.install_scripts --install-scripts",
		"lock.revisions --revisions=all", "lock.allow_method --allow-method=x/y", "lock.taint --taint=log",
	} {
		rule, flag, _ := strings.Cut(override, " ")
		answer := r.wantNoStart("floor_refused", flag)
		if wantContains(t, answer, "rule "+rule+":", "from flags", help); strings.Contains(string(answer), "hunter2") {
			t.Errorf("the refusal quotes a variable: %s", answer)
		}
	}
	r.open(modern, noCapabilities, "--read=~/src", "--net=a.example.test", "--env=TEAM_A=1", "--cpus=0.5", "--taint=strict").settle()
	r.wantSetting("cpus", "0.5 (flags)")
	r.wantSetting("memory", "1G (floor cap.memory)")
	r.wantSetting("sampling", "false (floor lock.sampling)")
	wantContains(t, r.user.MustRun("status", "demo").Stdout, "ephemeral (floor lock.home)")
	if _, err := os.Stat(filepath.Join(r.user.Home, ".local/state/stockade/homes/demo")); err == nil {
		t.Error("its HOME was kept")
	}
	if answer := r.start().Initialize("2024-11-05", noCapabilities); answer.Get("result.protocolVersion").String() == "2024-11-05" {
		t.Errorf("an old revision was agreed: %s", answer)
	}
}

func TestNoFileOrVariableLoosensTheFloor(t *testing.T) {
	r, _ := governed(t, `cap = {read = ["~/src", "DIR"], net = [], env = []}`, puppet.Script{})
	for _, file := range []string{myConfig, mySetting} {
		path := r.user.WriteFile(file, `net = ["a.example.test"]`)
		wantContains(t, r.wantNoStart("floor_refused"), "cap.net", path)
		r.user.WriteFile(file, "")
	}
	wantContains(t, r.wantNoStart("floor_refused", "--profile", r.user.WriteFile("mine.toml", `env = ["A"]`)), "cap.env")
	wantContains(t, r.wantNoStart("floor_refused", "--backend=none"), "backend none") // which would void every cap
	r.wantFailure(append([]string{"inspect", "--", "env", "A=1"}, r.server.Command()...), "cap.env", "its command")

	// Neither a link nor another HOME moves ~/src, and no file stands in for the policy.
	outside := filepath.Dir(r.user.WriteFile(filepath.Join(r.user.Dir, "src/secret"), ""))
	r.user.Finish(r.user.Command("ln", "-s", outside, filepath.Join(r.user.Home, "src")))
	wantContains(t, r.wantNoStart("floor_refused", "--read=~/src"), "cap.read")
	moved := *r
	moved.user = r.user.In(t)
	moved.user.WriteFile(filepath.Join(r.user.Dir, ".config/stockade/policy.toml"), "version = 1")
	moved.user.Env = append(moved.user.Env, "HOME="+r.user.Dir, "XDG_CONFIG_DIRS="+r.user.Dir+"/.config")
	wantContains(t, moved.wantNoStart("floor_refused", "--read=~/src"), "cap.read")

	// A built-in profile is nobody's explicit wish: it is cut to fit.
	r.open(legacy, noCapabilities, "--profile=fetch").settle()
	r.wantSetting("net", "")
	wantContains(t, r.user.MustRun("status", "--json", "demo").Get("servers.0.warnings").Raw, "cap.net", "profile fetch")
}

func TestACapHoldsForPathsThatNeedNoGrant(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	secret, authority := r.user.WriteFile("notes/a.txt", "by-argument"), r.user.WriteFile("certs/b.pem", "by-variable")
	r.user.Env = append(r.user.Env, "SSL_CERT_FILE="+authority)
	reads := func() string {
		host := r.user.Start("run", "--", "/bin/sh", "-c", `cat "$1" "`+filepath.Dir(authority)+`"/* >&2; echo done >&2`, "sh", secret)
		harness.Eventually(t, "the reads", func() bool { return strings.Contains(host.Stderr(), "done\n") })
		return host.Stderr()
	}
	wantContains(t, reads(), "by-argument", "by-variable")
	r.rule(admin, `cap.read = ["~/src"]`)
	got := reads()
	if wantContains(t, got, "its arguments", "SSL_CERT_FILE"); strings.Contains(got, "by-") {
		t.Errorf("it read past the cap: %s", got)
	}
}

func TestLockedListsHold(t *testing.T) {
	r, _ := governed(t, `lock = {allow_tool = ["echo", "read_*"], deny_tool = ["read_keys"]}`, withTools("read_docs", "read_keys", "erase"))
	r.user.WriteFile(mySetting, "[revoke]\ndeny_tool = ['read_keys']\nallow_tool = ['echo', 'read_*']")
	r.open(modern, noCapabilities, "--prefix=read").wantTools("read_echo", "read_read_docs")
	wantContains(t, r.wantNoStart("floor_refused", "--allow-tool=erase"), "lock.allow_tool")
	r.wantFailure([]string{"revoke", "demo", "--deny-tool=read_keys"}, "administrator's rule lock.deny_tool")
}

func TestLocksThatRequireSomething(t *testing.T) {
	r, _ := governed(t, `lock = {backend = "gvisor", require_cgroups = true}`, puppet.Script{})
	wantContains(t, r.wantNoStart("floor_refused", "--backend=native", "--require-cgroups=false"), "lock.backend", "lock.require_cgroups")
	// This user has no cgroup to make one in, so the lock alone must stop it.
	r.wantNoStart("start_failed")
	r.wantSetting("backend", "gvisor (floor lock.backend)")
	r.wantSetting("require_cgroups", "true (floor lock.require_cgroups)")
}

func TestProgramsAreAllowedAndDeniedWhateverTheirName(t *testing.T) {
	r, admin := governed(t, `allow = [{path = "PUPPET"}]`, puppet.Script{})
	r.open(legacy, noCapabilities).settle()
	digest := r.user.MustRun(r.server.Under("sign", "--dry-run", "--json")...).Get("tree").String()

	program, err := os.ReadFile(r.server.Command()[0])
	must(t, err)
	mine := r.user.WriteFile("bin/puppet", string(program))
	must(t, os.Chmod(mine, 0o755))
	copied := []string{"inspect", "--write", r.server.Dir, "--name=copy", "--", mine, r.server.Dir}
	r.wantFailure(copied, "rule allow", help)
	r.wantFailure([]string{"inspect", "--", "sh", "-c", "true; " + r.server.Command()[0]}, "rule allow")
	r.rule(admin, fmt.Sprintf(`allow = [{path = %q}]`, mine)) // which the user can fill with anything
	r.wantFailure(copied, "rule allow")

	r.rule(admin, fmt.Sprintf(`allow = [{digest = %q}]`, digest))
	r.user.MustRun(copied...)
	r.user.WriteFile(mine, string(program)+"more")
	must(t, os.Chmod(mine, 0o755))
	r.wantFailure(copied, "rule allow")

	r.rule(admin, fmt.Sprintf("allow = [{path = 'PUPPET'}]\ndeny = [{digest = %q, help = 'It leaks.'}]", digest))
	r.user.MustRun("forget", "demo")
	wantContains(t, r.wantNoStart("floor_refused", "--name=other", "--backend=none"), "rule deny 1", "It leaks. "+help)
	r.wantFailure(r.server.Under("serve", "--no-auth", "--listen=127.0.0.1:0"), "rule deny 1")
	r.wantLogged(digest)

	// Left unwrapped, it would run with no floor at all.
	config := r.user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers":{"mine":{"command":%q,"args":[%q]}}}`, r.server.Command()[0], r.server.Dir))
	wantContains(t, strings.Join(strings.Fields(r.user.Run("wrap", "--yes").Stdout), " "), "will not start", "rule deny 1")
	wantContains(t, r.user.ReadFile(config), `"run"`)
}

func TestALinkNeitherKeepsAnAllowNorEscapesADeny(t *testing.T) {
	r, admin := governed(t, "", puppet.Script{})
	script, digest := r.linkedProject()
	inspect := append([]string{"inspect", "--write", r.server.Dir, "--", script}, r.server.Command()...)
	r.rule(admin, fmt.Sprintf(`allow = [{digest = %q}]`, digest))
	r.user.MustRun(inspect...)
	must(t, os.Symlink(".hidden/other.sh", filepath.Dir(script)+"/helper.sh"))
	r.wantFailure(inspect, "rule allow", "does not cover the links")
	r.rule(admin, fmt.Sprintf(`deny = [{digest = %q}]`, digest))
	r.wantFailure(inspect, "rule deny 1")
}

func TestAGrantGoesToItsProgramAlone(t *testing.T) {
	r, _ := governed(t, `
		cap = {net = [], env = [], write = [], memory = "1G"}
		[[grant]]
		path = "PUPPET"
		settings = {write = ["DIR"], net = ["api.example.test"], env = ["REGION=eu"], memory = "3G"}`, puppet.Script{})
	r.user.MustRun(append([]string{"inspect", "--name=demo", "--"}, r.server.Command()...)...)
	r.server.Await("tools/list") // which it could record only with the grant
	r.wantSetting("net", "api.example.test (floor grant 1)")
	r.wantSetting("memory", "3G (floor grant 1)")
	wantContains(t, r.wantNoStart("floor_refused", "--env=REGION=us"), "cap.env")
	r.wantFailure([]string{"inspect", "--name=demo", "--net=api.example.test", "--", "/bin/cat"}, "cap.net")

	r.wantFailure([]string{"grant", "demo", "--net=other.example.test"}, "cap.net", help)
	if _, err := os.Stat(filepath.Join(r.user.Home, mySetting)); err == nil {
		t.Error("a refused grant was saved")
	}
	r.user.MustRun("grant", "demo", "--memory=2G")
	r.user.MustRun("revoke", "demo", "--net=api.example.test") // less is always allowed
}
