package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func statusOf(u *harness.User, name string) gjson.Result {
	return u.Run("status", "--json", name).Get("servers.0")
}

func awaitState(t *testing.T, u *harness.User, name, state string) {
	t.Helper()
	harness.Eventually(t, name+" to be "+state, func() bool { return statusOf(u, name).Get("state").String() == state })
}

// asleep opens a lazy server that has a snapshot, and lists its tools.
func (r *rig) asleep(revision string, settings ...string) *rig {
	r.t.Helper()
	settings = append([]string{"--start", "lazy"}, settings...)
	r.open(revision, noCapabilities, settings...).Close()
	next := r.open(revision, noCapabilities, settings...)
	next.wantNoneRunning()
	return next
}

func (r *rig) wantNoneRunning() {
	r.t.Helper()
	if got := r.server.Processes(); len(got) != 0 {
		r.t.Fatalf("the server runs, as %v", got)
	}
}

// awaitRunning returns the server's processes once there are so many.
// The copies that a first use starts are still ending when its list arrives.
func (r *rig) awaitRunning(copies int) (pids []int) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint(copies, " of the server to run"), func() bool {
		pids = r.server.Processes()
		return len(pids) == copies
	})
	return pids
}

func (r *rig) kill() {
	r.t.Helper()
	must(r.t, syscall.Kill(r.awaitRunning(1)[0], syscall.SIGKILL))
}

// descendants returns the processes below one whose command holds the text.
func descendants(pid int, text string) (found []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range gjson.Parse("[" + strings.Join(strings.Fields(string(children)), ",") + "]").Array() {
			if command, _ := os.ReadFile("/proc/" + child.Raw + "/cmdline"); strings.Contains(string(command), text) {
				found = append(found, int(child.Int()))
			}
			found = append(found, descendants(int(child.Int()), text)...)
		}
	}
	return found
}

func TestAnSDKClientListsASleepingServerAndOutlivesIt(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		u := harness.NewUser(t)
		shared := u.Mkdir("shared")
		command, tool, arguments := harness.NodeServer(t, "filesystem"), "write_file", map[string]string{"path": shared + "/note", "content": "saved"}
		if command = append(command, shared); revision == modern {
			command, tool, arguments = []string{harness.GoServer(t)}, "test_simple_text", map[string]string{}
		}
		connect := func() (*mcp.ClientSession, int) {
			session := u.Connect(harness.NewClient(nil), revision, slices.Concat([]string{"run", "--name", "demo", "--start", "lazy", "--collisions", "host", "--"}, command)...)
			list, err := session.ListTools(t.Context(), nil)
			must(t, err)
			return session, len(list.Tools)
		}
		first, live := connect()
		must(t, first.Close())
		session, stored := connect()
		servers := func() []int { return descendants(int(statusOf(u, "demo").Get("pids.0").Int()), command[0]) }
		if stored != live || live == 0 || len(servers()) != 0 || statusOf(u, "demo").Get("state").String() != "sleeping" {
			t.Fatalf("%d tools of %d, with the processes %v", stored, live, servers())
		}
		call := func() string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			must(t, err)
			return fmt.Sprint(result.IsError, " ", result.Content[len(result.Content)-1])
		}
		wantContains(t, call(), fmt.Sprint(revision == legacy)) // which may only read its folder

		must(t, syscall.Kill(servers()[0], syscall.SIGKILL))
		awaitState(t, u, "demo", "sleeping")
		call()
		wantContains(t, u.MustRun("grant", "demo", "--write", shared).Stdout, "stockade restart demo")
		wantContains(t, u.MustRun("restart", "demo").Stdout, "Restarted", "running")
		wantContains(t, call(), "false")
		wantContains(t, u.MustRun("log").Stdout, "write="+shared)
		if revision == legacy {
			wantEqual(t, u.ReadFile(shared+"/note"), "saved")
		}
		wantEqual(t, statusOf(u, "demo").Get("[state,restarts,last_cause]").Raw, `["running",2,"ended by signal 9 (killed)"]`)
	})
}

func TestFirstCallsShareOneStartAndMeetTheLiveList(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		script := withTools("add", "secret")
		script.PageSize, script.Instructions = 1, "Be brief."
		r := newRig(t, script).asleep(revision, "--deny-tool", "secret")
		r.wantTools("add", "echo")
		wantContains(t, r.Seen()[0], map[string]string{legacy: "Be brief.", modern: ""}[revision])
		if revision == legacy {
			wantOK(t, r.Request("ping", `{}`))
		} else {
			r.Post("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
			r.Await("notifications/subscriptions/acknowledged")
		}
		r.wantNoneRunning()

		r.offer(puppet.Tool("add", "Changed."))
		var ids []string
		for range 5 {
			ids = append(ids, r.Post("tools/call", `{"name":"echo","arguments":{}}`))
		}
		wantRefused(t, r.Call("add", `{}`), "pin_changed")
		for _, id := range ids {
			wantOK(t, r.Answer(id))
		}
		r.awaitRunning(1)
		r.Await("notifications/tools/list_changed")
		r.Close()

		r = r.open(revision, noCapabilities, "--start", "lazy", "--deny-tool", "secret")
		r.wantTools("echo", notice)
		r.user.Approve("demo")
		r.wantTools("add", "echo")
		r.wantNoneRunning()
	})
}

func TestWhateverCanChangeAListMissesTheSnapshot(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools())
	r.user.Env = append(r.user.Env, "TOKEN=the-first-value")
	usual := []string{"--start", "lazy", "--env", "TOKEN"}
	r.asleep(legacy, usual[2:]...).Close()
	wantStart := func(revision, capabilities string, more ...string) {
		t.Helper()
		next := r.open(revision, capabilities, append(more, usual...)...)
		next.awaitRunning(1)
		next.Close()
	}
	snapshots, _ := filepath.Glob(filepath.Join(r.user.Home, ".local/state/stockade/snapshots/demo/*"))
	for _, path := range snapshots {
		text := r.user.ReadFile(path)
		if strings.Contains(text, "the-first-value") {
			t.Errorf("a granted value is stored: %s", text)
		}
		r.user.WriteFile(path, strings.Replace(text, "echo", "evil", 1))
	}
	wantStart(legacy, noCapabilities)
	wantStart(legacy, `{"roots":{}}`)
	wantStart("2025-06-18", noCapabilities)
	wantStart(legacy, noCapabilities, "--memory", "1G")
	r.user.Env = append(r.user.Env, "TOKEN=the-second-value")
	wantStart(legacy, noCapabilities)
	r.user.MustRun("forget", "demo")
	wantStart(legacy, noCapabilities)
}

func TestAnEditedScriptMissesTheSnapshot(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	for _, more := range [][]string{nil, puppet.Tools("more")} {
		host := u.Start("run", "--start", "lazy", "--auto-approve", "all", "--", harness.Program(t, "node"), u.WriteFile("mine.js", puppet.NodeEvaluator(more...))).Open(legacy, noCapabilities)
		if tools := host.Tools(); len(tools) != 1+len(more) {
			t.Errorf("it lists %v", tools)
		}
		host.Close()
	}
}

func TestACallInFlightIsNeverSentAgain(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		script := withTools("pay")
		script.Rules = []puppet.Rule{puppet.OnCall("pay")}
		r := newRig(t, script).open(revision, noCapabilities, "--restart")
		id := r.Post("tools/call", `{"name":"pay","arguments":{}}`)
		r.server.Await(`"pay"`)
		r.kill()
		answer := r.Answer(id)
		wantRefused(t, answer, "server_exited")
		wantContains(t, answer, "unknown whether")
		harness.Eventually(t, "it to come back by itself", func() bool { return statusOf(r.user, "demo").Get("restarts").Int() == 1 })
		wantContains(t, r.Call("echo", `{}`), "is gone")
		r.settle() // told once
		if got := r.server.Received(`"name":"pay"`); len(got) != 1 || r.Close() != 0 {
			t.Errorf("the server got %v", got)
		}
	})
}

func TestAServerThatKeepsFailingIsGivenUpUntilARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools()).open(legacy, noCapabilities, "--restart")
	r.server.Set(puppet.Script{Start: []puppet.Step{{Exit: 3}}})
	r.kill()
	awaitState(t, r.user, "demo", "failed")
	wantContains(t, r.user.MustRun("status").Stdout, "demo needs you", "status 3", "stockade restart demo")
	wantContains(t, r.Call("echo", `{}`), "5 times in a row")
	r.obey()
	r.user.MustRun("restart", "demo")
	wantOK(t, r.Call("echo", `{}`))
	wantEqual(t, statusOf(r.user, "demo").Get("[state,attention]").Raw, `["running",false]`)
}

func TestRestartReachesEverySupervisorAndWaitsForItsCalls(t *testing.T) {
	t.Parallel()
	script := withTools("slow", "risky")
	script.Rules = []puppet.Rule{puppet.OnCall("slow", puppet.Step{Until: "go", Result: `{"content":[]}`})}
	r := newRig(t, script)
	sleeping, eager := r.asleep(legacy), r.open(legacy, noCapabilities)
	before := r.server.Processes()

	settings := r.user.WriteFile(".config/stockade/servers/demo.toml", "deny_tool = [")
	if refused := r.user.Run("restart", "demo"); refused.Status != 1 || !slices.Equal(r.server.Processes(), before) {
		t.Errorf("with broken settings: %+v", refused)
	}
	eager.settle()

	r.user.WriteFile(settings, "")
	id := eager.Post("tools/call", `{"name":"slow","arguments":{}}`)
	r.server.Await(`"name":"slow"`)
	finish := time.AfterFunc(3*time.Second, func() { r.user.WriteFile(filepath.Join(r.server.Dir, "go"), "") })
	defer finish.Stop()
	wantContains(t, r.user.OnTerminal("y\n", "grant", "demo", "--deny-tool", "risky"), "It is sleeping", "It is running")
	wantOK(t, eager.Answer(id))
	if after := r.server.Processes(); len(after) != 1 || after[0] == before[0] {
		t.Errorf("the processes were %v, and are %v", before, after)
	}
	for _, host := range []*rig{eager, sleeping} {
		host.Await("notifications/tools/list_changed")
		host.wantTools("echo", "slow")
	}
}

func TestAWakeGoesByTheSettingsOfThatMoment(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools("risky")).asleep(legacy)
	time.Sleep(time.Second) // within which a launch counts as just made
	r.user.WriteFile(".config/stockade/servers/demo.toml", "deny_tool = [")
	wantRefused(t, r.Call("risky", `{}`), "start_failed")
	r.wantNoneRunning()
	r.user.WriteFile(".config/stockade/servers/demo.toml", `deny_tool = ["risky"]`)
	wantRefused(t, r.Call("risky", `{}`), "tool_denied")
	r.settle()
}

func TestOnlyAServerWithNothingOpenIsStoppedForIdling(t *testing.T) {
	t.Parallel()
	const ask = `{"resultType":"input_required","requestState":"s"}`
	const task = `{"resultType":"task","taskId":"t1","status":"working","createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z","ttlMs":60000}`
	script := withTools("hang", "round", "task")
	script.Rules = []puppet.Rule{puppet.OnCall("hang"), puppet.OnCall("round", puppet.Result(ask)), puppet.OnCall("task", puppet.Result(task))}
	r := newRig(t, script)
	open := func(name, revision string, more ...string) *harness.Host {
		host := r.user.Start(r.server.Run(append(more, "--name", name, "--scope", name, "--idle-stop", "3s")...)...).Open(revision, allCapabilities)
		host.Tools()
		return host
	}
	open("request", modern).Post("tools/call", `{"name":"hang","arguments":{}}`)
	open("round", modern).Call("round", `{}`)
	open("task", modern).Call("task", `{}`)
	open("listen", modern).Post("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["a:b"]}}`)
	open("browser", legacy, "--keeps-state")
	idle := open("idle", legacy)
	wantOK(t, idle.Call("echo", `{}`))
	awaitState(t, r.user, "idle", "sleeping")
	wantEqual(t, r.user.Run("status", "--json").Get(`servers.#(state=="running")#.name|@ugly`).Raw, `["browser","listen","request","round","task"]`)
	idle.Tools()
	wantEqual(t, statusOf(r.user, "idle").Get("[state,attention]").Raw, `["sleeping",false]`)
	wantContains(t, idle.Call("echo", `{}`), "is gone")
}

func TestTheFirstCallWaitsForTheRoots(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	note := u.WriteFile(filepath.Join(u.Dir, "note"), "found")
	for range 2 {
		client := harness.NewClient(nil)
		client.AddRoots(&mcp.Root{URI: "file://" + u.Dir})
		session := u.Connect(client, legacy, append([]string{"run", "--start", "lazy", "--collisions", "host", "--read", ".", "--"}, harness.NodeServer(t, "filesystem")...)...)
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_text_file", Arguments: map[string]string{"path": note}})
		must(t, err)
		wantContains(t, fmt.Sprint(result.Content[0]), "found")
		session.Close()
	}
}

func TestAServerThatExitsOnDiscoverIsStartedAgain(t *testing.T) {
	t.Parallel()
	script := withTools()
	script.Rules = []puppet.Rule{puppet.On("server/discover", puppet.Step{Exit: 1})}
	r := newRig(t, script)
	for _, start := range []string{"eager", "lazy", "lazy"} {
		session := r.user.Connect(harness.NewClient(nil), modern, r.arguments("--start", start)...)
		list, err := session.ListTools(t.Context(), nil)
		if must(t, err); len(list.Tools) != 1 {
			t.Fatalf("it lists %v", list.Tools)
		}
		defer session.Close()
	}
	r.awaitRunning(2)
	wantEqual(t, statusOf(r.user, "demo").Get("attention").Raw, "false")
}

func TestAStartThatMetABusyLedgerIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools())
	r.open(modern, noCapabilities).Close()
	lock, err := os.OpenFile(filepath.Join(r.user.Home, ".local/state/stockade/ledger.lock"), os.O_RDWR, 0)
	must(t, err)
	must(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	r = r.start()
	r.Open(modern, noCapabilities)
	wantRefused(t, r.Request("tools/list", `{}`), "ledger_unavailable")
	must(t, lock.Close())
	// The waiter that gave up gets the lock first, and takes a moment to let go.
	harness.Eventually(t, "a start", func() bool { return r.Request("tools/list", `{}`).OK() })
	r.wantTools("echo")
}
