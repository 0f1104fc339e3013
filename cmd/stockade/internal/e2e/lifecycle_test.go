package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

var endings = map[string]func(*rig){
	"EOF":     func(r *rig) { r.Close() },
	"SIGTERM": func(r *rig) { must(r.t, r.Process.Signal(syscall.SIGTERM)); r.Wait() },
	"SIGKILL": func(r *rig) { must(r.t, r.Process.Kill()); r.Wait() },
}

func TestNothingOutlivesTheSupervisor(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachUser(t, func(t *testing.T, user *harness.User) {
				stubborn := newRigFor(t, user, puppet.Script{Stubborn: true})
				r := stubborn.open(legacy, noCapabilities)
				if pids := r.server.Processes(); len(pids) < 2 {
					t.Fatalf("want the server and its child, found %v", pids)
				}
				end(r)
				r.awaitRunning(0)
				// A killed supervisor's folder and cgroups go with the next start.
				user.MustRun("doctor")
				if left, _ := filepath.Glob(user.Home + "/.local/state/stockade/sandboxes/stockade-*"); left != nil {
					t.Errorf("left: %v", left)
				}
			})
		})
	}
}

func TestEndingMidStartLeavesNothingAndSpoilsNothing(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stubborn := newRig(t, puppet.Script{Stubborn: name != "EOF"})
			for delay := time.Millisecond; delay < 600*time.Millisecond; delay *= 3 {
				r := stubborn.start()
				r.Revision, r.Capabilities = modern, noCapabilities
				r.Post("tools/list", `{}`)
				time.Sleep(delay)
				end(r)
				r.awaitRunning(0)
			}
			stubborn.script.Stubborn = false
			stubborn.obey()
			next := stubborn.open(modern, noCapabilities)
			next.wantTools("echo")
			next.Close()
			left, err := filepath.Glob(next.user.Home + "/.local/state/stockade/sandboxes/*/*")
			if err != nil || len(left) != 0 {
				t.Errorf("the next start left %v on disk (%v)", left, err)
			}
		})
	}
}

func TestStdinMayBeASocket(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{})
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()
	cmd := r.user.Command(harness.Binary(t), r.arguments()...)
	cmd.Stdin, cmd.Stdout = theirs, theirs
	must(t, cmd.Start())
	theirs.Close()

	fmt.Fprintf(ours, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}`+"\n", harness.Envelope(`{"name":"echo","arguments":{"a":1}}`, modern, noCapabilities))
	must(t, syscall.Shutdown(pair[0], syscall.SHUT_WR))
	answer, err := bufio.NewReader(ours).ReadString('\n')
	must(t, err)
	wantAt(t, message(answer), "result.content.0.text", `"{\"a\":1}"`)
	must(t, cmd.Wait())
}

func TestAnswersInFlightAtEOFAreDelivered(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := newRig(t, withTools("slow")).open(revision, noCapabilities)
		r.obey(puppet.OnCall("slow", puppet.Step{Sleep: 100 * time.Millisecond}, puppet.Text("late")))
		id := r.Post("tools/call", `{"name":"slow"}`)
		if status := r.Close(); status != 0 {
			t.Errorf("status %d", status)
		}
		wantContains(t, wantOK(t, r.Answer(id)), "late")
	})
}

func TestEveryOpenRequestFailsWhenTheServerDies(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := newRig(t, withTools("hang", "die")).open(revision, noCapabilities)
		r.obey(puppet.OnCall("hang"), puppet.On("resources/read"), puppet.OnCall("die", puppet.Step{Exit: 7}))
		for _, id := range []string{r.Post("tools/call", `{"name":"hang"}`), r.Post("resources/read", `{"uri":"a:b"}`), r.Post("tools/call", `{"name":"die"}`)} {
			wantRefused(t, r.Answer(id), "server_exited")
		}
		if status := r.Wait(); status != 7 {
			t.Errorf("status %d, want the server's 7", status)
		}
	})
}

func TestHostIsToldOfAKillForMemory(t *testing.T) {
	t.Parallel()
	r := newRigFor(t, harness.NewRoot(t), withTools("hog")).open(modern, noCapabilities, "--memory", "64M")
	if strings.Contains(r.Stderr(), "not enforced: memory") {
		t.Skip("no cgroup can be made here")
	}
	r.obey(puppet.OnCall("hog", puppet.Step{Pad: 1 << 30}))
	wantRefused(t, r.Call("hog", `{}`), "out_of_memory")
}

func TestFailedStartAnswersEveryRequest(t *testing.T) {
	t.Parallel()
	host := harness.NewUser(t).Start("run", "--", "no-such-server")
	probe := host.Request("server/discover", harness.Envelope(`{}`, modern, noCapabilities))
	for _, answer := range []message{probe, host.Initialize(legacy, noCapabilities), host.Call("echo", `{}`)} {
		if answer.OK() || answer.Reason() == "" {
			t.Errorf("want a refusal, got %s", answer)
		}
		wantContains(t, answer, "no-such-server")
	}
	if status := host.Close(); status != 125 {
		t.Errorf("status %d, want 125", status)
	}
}

func TestStderrIsRelayedHarmless(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools("shout")).open(modern, noCapabilities)
	r.obey(puppet.OnCall("shout", puppet.Step{Stderr: "before \x1b]0;title\a\x1b[2J\u009b31m\b\rafter\n"}, puppet.Text("ok")))
	wantOK(t, r.Call("shout", `{}`))
	r.Close()
	wantContains(t, r.Stderr(), "before", "after")
	if strings.ContainsAny(r.Stderr(), "\x1b\a\b\r\u009b") {
		t.Errorf("stderr can drive a terminal: %q", r.Stderr())
	}
}

func TestUnreadStderrNeitherBlocksNorGrows(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools("shout"))
	r.obey(puppet.OnCall("shout", puppet.Step{Stderr: "$PAD", Pad: 1 << 20, Times: 80}, puppet.Text("ok")))
	unread, stderr, err := os.Pipe()
	must(t, err)
	defer unread.Close()
	defer stderr.Close()
	cmd := r.user.Command(harness.Binary(t), r.arguments()...)
	cmd.Stderr = stderr
	r.Host = r.user.Attach(cmd).Open(modern, noCapabilities)

	r.settle()
	before := r.peakMemory()
	wantOK(t, r.Call("shout", `{}`))
	wantRefused(t, r.Call("unknown", `{}`), "unknown_tool") // This too is told to stderr.
	if growth := r.peakMemory() - before; growth > 50 {
		t.Errorf("80 MiB of stderr grew the supervisor by %d MiB", growth)
	}
	r.Close()
}

func TestSlowReadersCauseBackPressure(t *testing.T) {
	t.Parallel()
	const count, size = 100, 1 << 20
	padding := strings.Repeat("x", size)

	t.Run("server", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, withTools("stall", "sink")).open(modern, noCapabilities)
		r.obey(puppet.OnCall("stall", puppet.Step{Until: "go"}, puppet.Text("ok")), puppet.OnCall("sink", puppet.Text("ok")))
		r.Post("tools/call", `{"name":"stall"}`)
		release := time.AfterFunc(2*time.Second, func() { _ = os.WriteFile(filepath.Join(r.server.Dir, "go"), nil, 0o644) })
		defer release.Stop()
		var ids []string
		for range count {
			ids = append(ids, r.Post("tools/call", `{"name":"sink","arguments":{"a":"`+padding+`"}}`))
		}
		if _, err := os.Stat(filepath.Join(r.server.Dir, "go")); err != nil {
			t.Error("100 MiB were taken from the host while the server read nothing")
		}
		for _, id := range ids {
			wantOK(t, r.Answer(id))
		}
	})

	t.Run("host", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, withTools("big"))
		r.obey(puppet.OnCall("big", puppet.Step{Result: `{"content":[{"type":"text","text":"$PAD"}]}`, Pad: size}))
		r.open(modern, noCapabilities).Close()
		cmd := r.user.Command(harness.Binary(t), r.arguments()...)
		stdin, err := cmd.StdinPipe()
		must(t, err)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for id := range count {
			fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`+"\n", id, harness.Envelope(`{"name":"big"}`, modern, noCapabilities))
		}
		r.server.Await(`"big"`)
		time.Sleep(2 * time.Second)
		if taken := len(r.server.Received(`"big"`)); taken == count {
			t.Errorf("%d MiB were taken from the server while the host read nothing", taken)
		}
		lines := bufio.NewReaderSize(stdout, 2*size)
		for range count {
			line, err := lines.ReadSlice('\n')
			must(t, err)
			if len(line) < size {
				t.Fatalf("want a whole answer, got %s", line)
			}
		}
		stdin.Close()
		must(t, cmd.Wait())
	})
}
