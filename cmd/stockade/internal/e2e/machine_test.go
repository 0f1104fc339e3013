package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// inside runs a job in the server, and returns its output. It has to succeed, with no note.
func (d *coder) inside(job string) string {
	d.t.Helper()
	result := d.try(job)
	texts := result.Strings("result.content.#.text")
	if len(texts) != 1 || result.Get("result.isError").Bool() {
		d.t.Fatalf("%s: %s", job, result)
	}
	return strings.TrimSpace(texts[0])
}

func (d *coder) try(job string) harness.Message {
	d.t.Helper()
	arguments, err := json.Marshal(map[string]string{"job": job})
	must(d.t, err)
	return d.host.Call("work", string(arguments))
}

// startAfter starts a server that first runs these lines of Python.
func (d *coder) startAfter(lines string) {
	d.t.Helper()
	d.host = d.Start("run", "--name", "demo", "--backend", d.backend, "--",
		"/usr/bin/python3", d.WriteFile("servers/demo.py", "import os, sys\n"+lines+"\n"+shellServer)).Open(legacy, noCapabilities)
}

func TestAServerHasAParentAndStillEndsWithItsHost(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.startAfter(`if os.getppid() <= 1: sys.exit("orphaned")
os.kill(os.getppid(), 0)
os.environ["PARENT"] = str(os.getppid())`)
		d.inside("! (exec 9</proc/$PARENT/mem) && ! (exec 9</proc/1/mem)")
		// Its child writes for as long as it lives.
		beat := ".local/state/stockade/homes/demo/.beat"
		d.inside(`setsid /usr/bin/python3 -Ic 'import time
for _ in range(3000): open("` + d.Home + `/.beat", "a").write("."); time.sleep(.02)' >/dev/null 2>&1 &
			until test -s ~/.beat; do sleep .02; done; kill -STOP $PARENT`)
		must(t, d.host.Process.Kill())
		d.host.Wait()
		harness.Eventually(t, "the server's child to stop writing", func() bool {
			before := d.ReadFile(beat)
			d.outside("sleep 1")
			return d.ReadFile(beat) == before
		})
	})
}

func TestAPidFileFromAKilledStartNamesNoProcess(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		for range 5 { // once round gVisor's turns
			d.startAfter(`import threading, time
for _ in range(10): threading.Thread(target=time.sleep, args=[600], daemon=True).start()
path = os.path.expanduser("~/demo.pid")
if os.path.exists(path):
    try: os.kill(int(open(path).read()), 0); sys.exit("already running")
    except ProcessLookupError: pass
new = path + os.urandom(4).hex()  # the copy that enrols it runs at the same time
with open(new, "w") as file: file.write(str(os.getpid()))
os.rename(new, path)`)
			d.inside("test -s ~/demo.pid")
			must(t, d.host.Process.Kill())
			d.host.Wait()
		}
	})
}

func TestAServerIsTheUserWithNoCapability(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		harness.EachUser(t, func(t *testing.T, u *harness.User) {
			d := &coder{User: u, t: t, backend: d.backend}
			d.outside("echo text > a && tar cf a.tar --owner 1234 --group 1234 a && rm a")
			d.start("--write", ".")
			const who = `echo $(id -u) $(id -g) $(id -un) $(/usr/bin/python3 -Ic 'import os; print(*os.stat("a.tar")[4:6])')`
			wantEqual(t, d.inside(who)+"\n", d.outside(who))
			d.inside("tar xf a.tar")
			wantEqual(t, d.outside("cat a; stat -c %u a"), fmt.Sprintf("text\n%d\n", u.UID))
			for _, pid := range []string{"self", "1"} {
				sets := strings.Fields(d.inside(`awk '/^Cap/ { print $2 }' /proc/` + pid + `/status`))
				wantEqual(t, strings.Join(slices.Compact(sets), " "), "0000000000000000")
			}
		})
	})
}

func TestWhatAnEarlierReleaseLeftInHomeIsStillTheServers(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.host = d.Attach(d.Command(harness.Release(t, "90a1036"), "run", "--name", "demo", "--backend", d.backend, "--",
			"/usr/bin/python3", d.WriteFile("servers/demo.py", shellServer))).Open(legacy, noCapabilities)
		wantEqual(t, d.inside("umask 77; mkdir ~/.demo && echo old > ~/.demo/state && echo $PPID > ~/.demo/pid && id -u"), "0")
		d.start()
		wantEqual(t, d.inside(`cd ~/.demo && test -O . -a -O state -a -G state && ! kill -0 $(cat pid) 2>/dev/null &&
			chmod 640 state && echo new >> state && mv state kept && cat kept`), "old\nnew")
	})
}
