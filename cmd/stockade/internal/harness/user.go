package harness

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const nobody = 65534

// A User is somebody with a HOME of their own, and so with their own ledger.
// What a User starts is ended, and the folders are removed, when the test ends.
type User struct {
	Home string
	Dir  string   // the working folder, beside Home
	Env  []string // the whole environment, as bare as a host leaves it
	UID  int

	t     testing.TB
	enter []string // a command that leads into an Admin's namespace, and becomes the user
}

// NewUser returns an ordinary user: the one who runs the tests or, if that is
// root, nobody.
func NewUser(t testing.TB) *User {
	t.Helper()
	if uid := os.Getuid(); uid != 0 {
		return newUser(t, uid)
	}
	return newUser(t, nobody)
}

// NewRoot returns root, with a scratch HOME. It skips the test for anyone else.
func NewRoot(t testing.TB) *User {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	return newUser(t, 0)
}

// EachUser runs the test as an ordinary user and as root, in parallel.
func EachUser(t *testing.T, test func(*testing.T, *User)) {
	t.Run("user", func(t *testing.T) { t.Parallel(); test(t, NewUser(t)) })
	t.Run("root", func(t *testing.T) { t.Parallel(); test(t, NewRoot(t)) })
}

func newUser(t testing.TB, uid int) *User {
	t.Helper()
	// Not t.TempDir, whose parent only the test's own user can enter.
	top, err := os.MkdirTemp("", "stockade-test-")
	must(t, err)
	t.Cleanup(func() { removeAll(t, top) })
	must(t, os.Chmod(top, 0o755))
	u := &User{t: t, UID: uid}
	u.Home = u.Mkdir(filepath.Join(top, "home"))
	u.Dir = u.Mkdir(filepath.Join(top, "work"))
	u.Env = []string{"HOME=" + u.Home, "PATH=" + filepath.Join(tools, "bin") + ":/usr/local/bin:/usr/bin:/bin", "USER=tester", "LANG=C.UTF-8"}
	u.Env = append(u.Env, "DBUS_SESSION_BUS_ADDRESS=disabled:") // keeps tests out of a developer's keyring
	return u
}

// In returns the same user, reporting to a subtest.
func (u *User) In(t testing.TB) *User {
	same := *u
	same.t, same.Env = t, slices.Clone(u.Env)
	return &same
}

// Mkdir makes a folder of the user's, with its parents, and returns its path.
// A relative name is taken from Home.
func (u *User) Mkdir(name string) string {
	u.t.Helper()
	name = u.path(name)
	if _, err := os.Stat(name); err != nil {
		u.Mkdir(filepath.Dir(name))
		must(u.t, os.Mkdir(name, 0o755))
		u.own(name)
	}
	return name
}

// WriteFile puts a file of the user's in place atomically, and returns its
// path. A relative name is taken from Home; a script is made executable.
func (u *User) WriteFile(name, content string) string {
	u.t.Helper()
	name = u.path(name)
	u.Mkdir(filepath.Dir(name))
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	must(u.t, os.WriteFile(name+".new", []byte(content), mode))
	u.own(name + ".new")
	must(u.t, os.Rename(name+".new", name))
	return name
}

// ReadFile returns a file's content. A relative name is taken from Home.
func (u *User) ReadFile(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(u.path(name))
	must(u.t, err)
	return string(content)
}

// Command prepares any program to run as the user.
func (u *User) Command(program string, args ...string) *exec.Cmd {
	// Not t.Context, which ends before cleanups can stop things gently.
	ctx, cancel := context.WithTimeout(context.Background(), 4*Patience)
	u.t.Cleanup(cancel)
	argv := slices.Concat(u.enter, []string{program}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.Dir, slices.Clone(u.Env), 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if u.UID != os.Getuid() && u.enter == nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.UID)}
	}
	return cmd
}

// A Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Get looks a gjson path up in the command's output.
func (r Result) Get(path string) gjson.Result { return gjson.Get(r.Stdout, path) }

// Run runs stockade to its end, with nothing on stdin.
func (u *User) Run(args ...string) Result {
	u.t.Helper()
	return u.Finish(u.Command(Binary(u.t), args...))
}

// MustRun is Run for a command that has to succeed.
func (u *User) MustRun(args ...string) Result {
	u.t.Helper()
	result := u.Run(args...)
	if result.Status != 0 {
		u.t.Fatalf("stockade %q: status %d\n%s%s", args, result.Status, result.Stdout, result.Stderr)
	}
	return result
}

// Finish runs a prepared command to its end.
func (u *User) Finish(cmd *exec.Cmd) Result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Approve approves all that waits for a server, as a script would.
func (u *User) Approve(name string) {
	u.t.Helper()
	review := u.Run("review", "--json", name)
	u.MustRun("approve", name, "--digest", review.Get("digest").String())
}

func (u *User) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.Home, name)
}

func (u *User) own(name string) {
	u.t.Helper()
	if u.UID != os.Getuid() {
		must(u.t, os.Lchown(name, u.UID, u.UID))
	}
}

// removeAll also removes read-only folders, and outlasts a late writer.
func removeAll(t testing.TB, top string) {
	Eventually(t, "the removal of "+top, func() bool {
		_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(name, 0o700)
			}
			return nil
		})
		return os.RemoveAll(top) == nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
