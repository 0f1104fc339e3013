package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const myState = ".local/state/stockade"

func TestACopyOfTheStateFolderWorksAndASwapIsNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{}).open(legacy, noCapabilities)
	r.wantLogged(`"event":"enrolled"`)
	state, backup, old := filepath.Join(r.user.Home, myState), filepath.Join(r.user.Home, "backup"), filepath.Join(r.user.Home, "old")
	// As the manual says, try again if a file goes under cp: enrolment's sandboxes may still be ending.
	harness.Eventually(t, "a copy without errors", func() bool {
		must(t, os.RemoveAll(backup))
		result := r.user.Finish(r.user.Command("flock", "-s", state+"/ledger.lock", "flock", "-s", state+"/audit/head", "cp", "-a", state, backup))
		t.Logf("cp -a: %+v", result)
		return result == harness.Result{}
	})
	r.settle()

	must(t, os.Rename(state, old))
	must(t, os.Rename(backup, state))
	r.Wait()
	wantContains(t, r.Stderr(), "state folder was moved", "restart")
	r.wantLogged(`"reason":"state_swapped"`)
	if left := r.server.Processes(); len(left) > 0 {
		t.Errorf("the server still runs, as %v", left)
	}

	r.offer(puppet.Tools("new")...)
	next := r.open(legacy, noCapabilities)
	next.settle()
	wantRefused(t, next.Call("new", `{}`), "pin_new")
	r.user.MustRun("log", "--verify")
}

func TestForgetLeavesARunningServersToolHeld(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := newRig(t, puppet.Script{}).open(revision, noCapabilities)
		r.offer(puppet.Tools("new")...)
		r.wantTools("echo", notice)
		r.user.MustRun("forget", "demo")
		wantRefused(t, r.Call("new", `{}`), "pin_new")
		r.wantTools("echo", notice)
		r.serverNeverGot(`"name":"new"`)

		r.open(revision, noCapabilities).wantTools("echo", "new")
		wantOK(t, r.Call("new", `{}`))
	})
}

func TestOnlyTheStartThatEnrolsLogsIt(t *testing.T) {
	t.Parallel()
	server := newRig(t, puppet.Script{})
	tools := `{"tools":[` + puppet.Tools("echo")[0] + `]}`
	server.obey(puppet.On("tools/list", puppet.Step{Until: "go", Result: tools}))
	starts, ids := []*rig{server.start(), server.start()}, []string{}
	for i, r := range starts {
		ids = append(ids, r.Open(legacy, noCapabilities).Post("tools/list", `{}`))
		harness.Eventually(t, "it to list", func() bool { return len(server.server.Received("tools/list")) > i })
	}
	server.user.WriteFile(server.server.Dir+"/go", "")
	for i, r := range starts {
		wantOK(t, r.Answer(ids[i]))
		r.Close()
	}
	if log := server.user.MustRun("log", "--json").Stdout; strings.Count(log, `"event":"enrolled"`) != 1 {
		t.Errorf("want one enrolment in:\n%s", log)
	}
}

func TestAnotherProgramsCallEarnsTheEnrolledOneNothing(t *testing.T) {
	t.Parallel()
	d := desk{t, harness.NewUser(t), legacy, noCapabilities}
	d.add("pages", "get_page", "--untrusted=*", "--sensitive=*").Call("get_page", `{}`)
	mail := d.add("mail", "send_mail", "--consequential=*")
	command := mail.server.Command()
	program := filepath.Join(d.user.Mkdir("other"), "server")
	d.user.Finish(d.user.Command("cp", command[0], program))
	other := d.user.Start("run", "--name=mail", "--consequential=*", "--write", command[1], "--", program, command[1]).Open(legacy, noCapabilities)

	wantRefused(t, other.Call("send_mail", theMail), "needs_approval")
	wantContains(t, d.user.OnTerminal("always\ncall\nno\nno\n", "review", "mail"), "[N]o, [c]all, [d]ismiss")
	wantRefused(t, mail.Call("send_mail", `{"to":"bob"}`), "needs_approval")
	wantOK(t, other.Call("send_mail", theMail))

	wantRefused(t, mail.Call("send_mail", theMail), "needs_approval")
	d.user.OnTerminal("call\ncall\nno\n", "review", "mail")
	wantOK(t, mail.Call("send_mail", `{"to":"bob"}`))
	wantRefused(t, other.Call("send_mail", theMail), "needs_approval")
}

func TestThirtyFirstStartsAtOnce(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprintf("tool%04d", i))
	}
	server := user.Puppet(withTools(names...))
	hosts, ids := make([]*harness.Host, 30), make([]string, 30)
	for i := range hosts {
		hosts[i] = user.Start(server.Run(fmt.Sprint("--name=s", i), fmt.Sprint("--scope=s", i))...)
		hosts[i].Revision, hosts[i].Capabilities = modern, noCapabilities
		ids[i] = hosts[i].Post("tools/list", `{}`)
	}
	for i, host := range hosts {
		if answer := host.Answer(ids[i]); !slices.Equal(answer.Strings("result.tools.#.name"), names) {
			t.Errorf("start %d: %s", i, answer.Brief())
		}
	}
}
