package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stockade/cmd/stockade/internal/harness"
)

type kind struct {
	revision string
	lazy     bool // and stopped when idle; the others have --restart
}

var restlessKinds = []kind{{harness.Legacy, true}, {harness.Modern, true}, {harness.Legacy, false}, {harness.Modern, false}}

// A restless host keeps one supervisor, whose server ends in every way and comes back.
type restless struct {
	*worker
	kind
	sandboxes string // the folder of their folders
}

func (r restless) open() (host *harness.Host) {
	settings := []string{"--restart"}
	if r.lazy {
		settings = []string{"--start=lazy", "--idle-stop=1s"}
	}
	host = r.supervise(settings...)
	if r.revision == harness.Modern {
		return host.Open(r.revision, `{}`)
	}
	r.insist("a handshake", func() harness.Message { return host.Initialize(r.revision, `{}`) })
	host.Notify("notifications/initialized", `{}`)
	return host
}

// insist repeats a request while a stopped neighbour holds the ledger.
func (r restless) insist(what string, request func() harness.Message) (answer harness.Message) {
	harness.Eventually(r, what, func() bool {
		answer = request()
		return !turnedAway(answer)
	})
	if !answer.OK() {
		r.Fatalf("%s: %s", what, answer.Brief())
	}
	return answer
}

func (r restless) call(host *harness.Host) {
	r.insist("a call", func() harness.Message { return host.Call(r.name, `{}`) })
	r.noteCgroups()
}

func (r restless) list(host *harness.Host) {
	list := r.insist("a list", func() harness.Message { return host.Request("tools/list", `{}`) })
	if got := list.Strings("result.tools.#.name"); !slices.Equal(got, r.approved) {
		r.Fatalf("it offers %v", got)
	}
}

// lose has the server end during a call, which must fail and reach no later server.
func (r restless) lose(how string, end func()) {
	arguments := fmt.Sprintf(`{%q:%d}`, how, r.Uint32())
	var answer harness.Message
	harness.Eventually(r, "a call to be lost", func() bool {
		id := r.host.Post("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, r.name, arguments))
		harness.Eventually(r, "the call to arrive or fail", func() bool {
			return len(r.server.Received(arguments)) > 0 || slices.ContainsFunc(r.host.Seen(), func(m harness.Message) bool { return m.ID() == id })
		})
		if len(r.server.Received(arguments)) > 0 {
			end()
		}
		answer = r.host.Answer(id)
		return !turnedAway(answer)
	})
	r.call(r.host)
	if n := len(r.server.Received(arguments)); answer.Reason() != "server_exited" || n != 1 {
		r.Fatalf("a call that was sent %d times got %s", n, answer.Brief())
	}
	r.tally["crashes"]++
}

func (r restless) killServer() {
	for _, pid := range r.server.Processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have gone just now
	}
}

func (r restless) restart() {
	r.call(r.host)
	before := r.server.Processes()
	r.burst(20, func() {
		harness.Eventually(r, "a restart", func() bool { return r.user.Run("restart", r.name).Status == 0 })
	})
	r.call(r.host)
	if slices.ContainsFunc(r.server.Processes(), func(pid int) bool { return slices.Contains(before, pid) }) {
		r.Fatalf("%v outlived a restart", before)
	}
	r.tally["restarts"]++
}

func (r restless) awaitSleep() {
	harness.Eventually(r, "an idle stop", func() bool { return len(r.server.Processes()) == 0 })
}

// sleep lets the server be stopped, and has a second host come and go.
func (r restless) sleep() {
	r.awaitSleep()
	r.tally["idle stops"]++
	second := r.open()
	r.list(r.host)
	if r.list(second); len(r.server.Processes()) == 0 { // a busy ledger can cost a start
		r.tally["lists with no process"]++
	}
	r.call(second)
	second.Close()
	r.tally["lazy starts"]++
}

func (r restless) round() {
	r.lose("crash", func() {})
	r.lose("hang", r.killServer)
	r.restart() // which also starts the count of failures again
	if r.list(r.host); r.lazy {
		r.sleep()
	}
}

// A size is what a supervisor has that must not grow.
type size struct{ files, kib, children, sandboxes, cgroups int }

// size is taken before the supervisor ends, which would hide what it had kept.
func (r restless) size() (s size) {
	if r.call(r.host); r.lazy {
		r.awaitSleep()
	}
	s.files, s.kib = r.footprint()
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // only a bad pattern fails
	for _, file := range stats {
		text, _ := os.ReadFile(file) // it may have gone just now
		if fields := strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:])); len(fields) > 1 && fields[1] == fmt.Sprint(r.host.Process.Pid) {
			s.children++ // zombies too
		}
	}
	folders := map[string]bool{}
	for path := range r.cgroups {
		if _, err := os.Stat(path); err == nil {
			s.cgroups++
		}
		name, _ := strings.CutSuffix(filepath.Base(path), ".scope") // a cgroup is named after its sandbox's folder
		if _, err := os.Stat(filepath.Join(r.sandboxes, name)); err == nil {
			folders[name] = true
		}
	}
	s.sandboxes = len(folders)
	return s
}

func (r restless) work(rounds int) {
	r.offer()
	r.host = r.open()
	r.list(r.host)
	r.round()
	first := r.size()
	if r.lazy != (first.sandboxes == 0) || r.lazy != (first.children == 0) {
		r.Errorf("a sleeping server has no sandbox, and a running one has: %+v", first)
	}
	for range rounds {
		r.round()
	}
	harness.Eventually(r, "the supervisor to be back at its first size", func() bool {
		now := r.size()
		r.Logf("%+v, and after %d rounds %+v", first, rounds, now)
		return now.files <= first.files+1 && now.kib <= first.kib+4<<10 &&
			now.children <= first.children && now.sandboxes <= first.sandboxes && now.cgroups <= first.cgroups
	})
	if r.lazy && r.tally["lists with no process"] == 0 {
		r.Error("every list started the server")
	}
	r.host.Close()
}
