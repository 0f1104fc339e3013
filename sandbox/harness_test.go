package sandbox_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"stockade/sandbox"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	switch os.Args[0] {
	case probeName:
		probeMain()
	case callerName:
		callerMain()
	default:
		os.Exit(m.Run())
	}
}

// TestAsOrdinaryUser runs every other test again, without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the tests already run as an ordinary user")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "sandbox")
	check(t, err)
	defer os.RemoveAll(dir)
	binary, err := os.ReadFile("/proc/self/exe")
	check(t, errors.Join(err, os.Chmod(dir, 0o755)))
	// No fork may inherit the file while it is open for writing, or exec finds it busy.
	syscall.ForkLock.RLock()
	err = os.WriteFile(dir+"/test", binary, 0o755)
	syscall.ForkLock.RUnlock()
	check(t, err)
	cmd := exec.Command(dir + "/test")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

const isolatedBy = "ISOLATED_BY_UID"

// isolated reports whether the test is in user, mount and network namespaces of
// its own, where it may mount and has no way out. If not, it runs it again in such.
func isolated(t *testing.T) bool {
	if os.Getenv(isolatedBy) != "" {
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{isolatedBy + "=" + strconv.Itoa(os.Geteuid()), "PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func hasRunsc() bool {
	_, err := exec.LookPath("runsc")
	return err == nil
}

// A world is a scratch machine, with a HOME, and a plan that runs the probe in it.
type world struct {
	sandbox.Plan
	t    testing.TB
	root string

	mu     sync.Mutex
	alerts []sandbox.Alert
	blocks []sandbox.Blocked
}

func newWorld(t testing.TB, backend string) *world {
	t.Helper()
	if backend == sandbox.GVisor && !hasRunsc() {
		if os.Getenv("CI") == "true" {
			t.Fatal("runsc is not installed")
		}
		t.Skip("runsc is not installed")
	}
	// Short, for the sake of socket paths.
	root, err := os.MkdirTemp("", "w")
	check(t, err)
	t.Cleanup(func() {
		_ = exec.Command("chmod", "-R", "u+rwx", root).Run() // probes close folders
		check(t, os.RemoveAll(root))
	})
	self, err := os.Executable()
	check(t, err)
	w := &world{t: t, root: root}
	home := w.folder("my home")
	state := w.folder("my home/.local/state/stockade")
	w.Plan = sandbox.Plan{
		Backend: backend, Path: self, Args: []string{probeName}, Program: []string{self},
		Env:  []string{"HOME=" + home, "USER=ada", "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=2"},
		Dir:  w.folder("my home/work"),
		Home: home, PrivateHome: state + "/homes/probe",
		Own:        []string{state, home + "/.config/stockade", home + "/.cache/stockade"},
		Packages:   home + "/.cache/stockade",
		HistoryDir: state + "/written", RuntimeDir: state + "/run",
		Blocked: func(b sandbox.Blocked) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.blocks = append(w.blocks, b)
		},
		Alert: func(a sandbox.Alert) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.alerts = append(w.alerts, a)
		},
	}
	return w
}

// path turns a path from the world's root, or from "~", into an absolute one.
func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return w.root + "/my home" + rest
	}
	return filepath.Join(w.root, name)
}

func (w *world) paths(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, w.path(name))
	}
	return paths
}

func (w *world) folder(name string) string {
	check(w.t, os.MkdirAll(w.path(name), 0o755))
	return w.path(name)
}

const canary = "canary"

func (w *world) file(name string) string {
	w.folder(filepath.Dir(name))
	check(w.t, os.WriteFile(w.path(name), []byte(canary), 0o644))
	return w.path(name)
}

func (w *world) link(name, target string) string {
	w.folder(filepath.Dir(name))
	check(w.t, os.Symlink(target, w.path(name)))
	return w.path(name)
}

func (w *world) alerted(kind, path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.alerts, func(a sandbox.Alert) bool { return a.Kind == kind && a.Path == path })
}

func (w *world) refused(cause sandbox.Cause) error {
	w.t.Helper()
	p, err := sandbox.Start(w.t.Context(), w.Plan)
	if err == nil {
		check(w.t, p.Close())
	}
	if e, ok := errors.AsType[*sandbox.Error](err); !ok || e.Cause != cause || e.Fix == "" {
		w.t.Errorf("Start: %#v, want cause %s and a fix", err, cause)
	}
	return err
}

// A probe is the test's end of a running probe.
type probe struct {
	*sandbox.Process
	t       testing.TB
	answers *json.Decoder
}

func (w *world) start() *probe {
	w.t.Helper()
	p, err := sandbox.Start(w.t.Context(), w.Plan)
	check(w.t, err)
	var stderr bytes.Buffer
	var relay sync.WaitGroup
	relay.Go(func() { _, _ = io.Copy(&stderr, p.Stderr) })
	w.t.Cleanup(func() {
		check(w.t, p.Close())
		if relay.Wait(); stderr.Len() > 0 {
			w.t.Logf("stderr: %s", &stderr)
		}
	})
	return &probe{p, w.t, json.NewDecoder(p.Stdout)}
}

func (p *probe) try(request ...string) (a answer) {
	p.t.Helper()
	check(p.t, errors.Join(p.Stdout.SetDeadline(time.Now().Add(patience)), json.NewEncoder(p.Stdin).Encode(request)))
	check(p.t, p.answers.Decode(&a))
	return a
}

// can demands that an honest request works.
func (p *probe) can(request ...string) string {
	p.t.Helper()
	a := p.try(request...)
	if a.Err != "" {
		p.t.Errorf("%q: %s %s", request, a.Err, a.Out)
	}
	return a.Out
}

// cannot demands that a request fails in a sandbox, and works without one.
func (p *probe) cannot(request ...string) {
	p.t.Helper()
	if p.Report.Backend == sandbox.None {
		p.can(request...)
	} else if a := p.try(request...); a.Err == "" {
		p.t.Errorf("%q succeeded: %q", request, a.Out)
	}
}

func (p *probe) enforces(layer string) bool {
	return !slices.ContainsFunc(p.Report.Unenforced(), func(l sandbox.Layer) bool { return l.Name == layer })
}

var confining = []string{sandbox.Native, sandbox.GVisor}

// startedByRoot also holds in a test's own user namespace, where everybody is root.
func startedByRoot() bool { return cmp.Or(os.Getenv(isolatedBy), strconv.Itoa(os.Geteuid())) == "0" }

// each runs a test in a fresh world for each backend. Root leaves gVisor, whose
// starts cost most, to [TestAsOrdinaryUser]: it runs inside a native sandbox, which root has tried.
func each(t *testing.T, backends []string, test func(t *testing.T, w *world)) {
	if startedByRoot() {
		backends = slices.DeleteFunc(slices.Clone(backends), func(b string) bool { return b == sandbox.GVisor })
	}
	eachAsAnybody(t, backends, test)
}

func eachAsAnybody(t *testing.T, backends []string, test func(t *testing.T, w *world)) {
	t.Parallel()
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, backend))
		})
	}
}

var all = append([]string{sandbox.None}, confining...)
