// Package harness drives the built stockade binary from tests. It is never
// linked into the product.
//
//	user := harness.NewUser(t)
//	server := user.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
//	host := user.Start(server.Run("--name", "demo")...).Open(harness.Modern, `{}`)
//	answer := host.Call("echo", `{}`)
package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Root returns the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../../..")
}

// Binary returns the path of stockade, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, "stockade/cmd/stockade")
}

var builds sync.Map // import path to func() (string, error)

// Build compiles a main package into a folder that every user can read and
// every test process shares. STOCKADE_TEST_GOFLAGS adds flags, such as -race.
func Build(t testing.TB, importPath string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(importPath, sync.OnceValues(func() (string, error) { return build(importPath) }))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func build(importPath string) (string, error) {
	noteSources()
	flags := os.Getenv("STOCKADE_TEST_GOFLAGS")
	tree := sha256.Sum256([]byte(Root() + flags))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("stockade-build-%d-%x", os.Getuid(), tree[:4]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Its name can be guessed, and we run what is in it.
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not a folder of this user's: remove it", dir)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}

	// go build leaves an output that is up to date as it is.
	program := filepath.Join(dir, path.Base(importPath))
	cmd := exec.Command("go", "build", "-o", program, importPath)
	cmd.Dir = Root()
	cmd.Env = append(startEnv, "GOFLAGS=-buildvcs=false "+flags)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", importPath, err, output)
	}
	return program, os.Chmod(program, 0o755)
}

// startEnv still finds Go's caches after a test has changed HOME.
var startEnv = os.Environ()

// noteSources looks at every source file, because go test reuses a result
// unless a file that the test looked at has changed.
var noteSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(Root(), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		_, _ = os.Stat(name)
		return nil
	})
})
