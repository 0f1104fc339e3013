package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// A worker is the host of one server.
type worker struct {
	*testing.T
	*rand.Rand
	user     *harness.User
	name     string
	server   *harness.Puppet
	host     *harness.Host
	approved []string        // its tools, each of which must stay usable
	cgroups  map[string]bool // that its sandboxes have been in
	tally    map[string]int
}

// turnedAway is the refusal that is right while a stopped neighbour holds the ledger.
func turnedAway(m harness.Message) bool { return m.Reason() == "ledger_unavailable" }

func (w *worker) offer(more ...string) {
	question := `{"resultType":"input_required","requestState":"own"}`
	w.server.Set(puppet.Script{Tools: puppet.Tools(slices.Concat(w.approved, more)...), Rules: []puppet.Rule{
		{Method: "tools/call", Contains: "requestState", Steps: []puppet.Step{puppet.Text("done")}},
		{Method: "tools/call", Contains: `"crash":`, Steps: []puppet.Step{{Exit: 3}}},
		{Method: "tools/call", Contains: `"hang":`},
		{Method: "tools/call", Contains: `"ask":true`, Steps: []puppet.Step{puppet.Result(question)}},
	}})
}

// supervise starts a supervisor that may last as long as the soak, where the
// harness would end it after a few minutes.
func (w *worker) supervise(settings ...string) *harness.Host {
	like := w.user.Command(harness.Binary(w), w.server.Run(append(settings, "--name", w.name)...)...)
	return w.user.Attach(&exec.Cmd{Path: like.Path, Args: like.Args, Dir: like.Dir, Env: like.Env, SysProcAttr: like.SysProcAttr, WaitDelay: like.WaitDelay})
}

func (w *worker) launch() { w.host = w.supervise().Open(harness.Modern, `{}`) }

// start launches a supervisor, and sees that no approval has been lost.
func (w *worker) start() {
	var list harness.Message
	harness.Eventually(w, w.name+" to start", func() bool {
		w.launch()
		if list = w.host.Request("tools/list", `{}`); turnedAway(list) {
			w.host.Close()
		}
		return !turnedAway(list)
	})
	if got := list.Strings("result.tools.#.name"); !slices.Equal(got, w.approved) {
		w.Fatalf("%s offers %v, want %v: %s", w.name, got, w.approved, list.Brief())
	}
	w.noteCgroups()
}

func (w *worker) noteCgroups() {
	for _, pid := range w.server.Processes() {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
		for line := range strings.Lines(string(text)) {
			if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); strings.Contains(fields[2], "stockade") {
				w.cgroups["/sys/fs/cgroup/"+fields[1]+fields[2]] = true
			}
		}
	}
}

// burst has many calls in flight while meanwhile runs, and matches each answer to its call.
func (w *worker) burst(calls int, meanwhile func()) {
	sent := map[string]string{}
	for range calls {
		arguments := fmt.Sprintf(`{"n":%d}`, w.Uint32())
		sent[w.host.Post("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, w.approved[w.IntN(len(w.approved))], arguments))] = arguments
	}
	meanwhile()
	for range calls {
		answer := w.host.Next("an answer", func(m harness.Message) bool { return m.Method() == "" })
		if want, open := sent[answer.ID()]; turnedAway(answer) && open {
			w.tally["calls turned away"]++
		} else if !open || answer.Get("result.content.0.text").Str != want {
			w.Fatalf("want %s, got %s", want, answer.Brief())
		}
		delete(sent, answer.ID())
	}
	w.tally["calls"] += calls
}

func (w *worker) signal(signal syscall.Signal) {
	if err := w.host.Process.Signal(signal); err != nil {
		w.Fatal(err)
	}
}

func (w *worker) pause() {
	w.signal(syscall.SIGSTOP)
	time.Sleep([]time.Duration{10 * time.Millisecond, 200 * time.Millisecond, time.Second, 6 * time.Second}[w.IntN(4)])
	w.signal(syscall.SIGCONT)
	w.tally["SIGSTOPs"]++
}

// kill strikes while the supervisor may be writing the ledger, and then during a start.
func (w *worker) kill() {
	w.host.Post("tools/call", w.retry())
	for _, most := range []time.Duration{5 * time.Millisecond, 100 * time.Millisecond} {
		time.Sleep(time.Duration(w.Int64N(int64(most))))
		w.signal(syscall.SIGKILL)
		w.host.Wait()
		w.launch()
		w.tally["SIGKILLs"]++
	}
	w.host.Close()
	w.start()
}

// retry returns the second round of a new multi-round call.
func (w *worker) retry() string {
	call, state := fmt.Sprintf(`{"name":%q,"arguments":{"ask":true}}`, w.approved[0]), ""
	harness.Eventually(w, "a state", func() bool {
		state = w.host.Request("tools/call", call).Get("result.requestState").Raw
		return state != ""
	})
	return harness.With(call, `"requestState":`+state)
}

func (w *worker) redeem() {
	retry := w.retry()
	if w.host.Request("tools/call", retry).OK() {
		w.tally["states redeemed"]++
		if again := w.host.Request("tools/call", retry); again.Reason() != "state_replayed" && !turnedAway(again) {
			w.Fatalf("a spent state got %s", again.Brief())
		}
	}
}

func (w *worker) approve() {
	tool := fmt.Sprintf("%s_%d", w.name, len(w.approved))
	w.offer(tool)
	harness.Eventually(w, "the approval of "+tool, func() bool {
		answer := w.host.Call(tool, `{}`)
		if answer.Reason() == "pin_new" {
			w.user.Run("approve", w.name, "--digest", w.user.Run("review", "--json", w.name).Get("digest").String())
		}
		return answer.OK()
	})
	w.approved = append(w.approved, tool)
	w.tally["approvals"]++
}

// footprint returns the supervisor's open files and its own memory in KiB, once it is idle.
func (w *worker) footprint() (files, kib int) {
	time.Sleep(3 * time.Second)
	fds, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", w.host.Process.Pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.host.Process.Pid))
	kib, _ = strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
	return len(fds), kib
}

// work makes the calls. A worker that is spared SIGKILL must not grow.
func (w *worker) work(calls int, spared bool) {
	w.offer()
	w.start()
	w.redeem()
	w.burst(100, func() {})
	files, kib := w.footprint()
	for w.tally["calls"] < calls {
		switch dice := w.IntN(100); {
		case dice < 3:
			w.burst(100, w.pause)
		case dice < 5 && !spared:
			w.kill()
		case dice < 7:
			w.approve()
		case dice < 15:
			w.redeem()
		default:
			w.burst(100, func() {})
		}
	}
	if spared { // while a stopped neighbour holds the log, it has a backlog and is not idle
		harness.Eventually(w, "the supervisor to be back at its first size", func() bool {
			filesNow, kibNow := w.footprint()
			w.Logf("open files %d, then %d; memory %d KiB, then %d", files, filesNow, kib, kibNow)
			return filesNow <= files+1 && kibNow <= kib+4<<10
		})
	}
	w.host.Close()
}
