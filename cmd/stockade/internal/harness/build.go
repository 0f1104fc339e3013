// Package harness drives the built stockade binary from tests. It is never
// linked into the product.
//
//	user := harness.NewUser(t)
//	server := user.Puppet(puppet.Script{Tools: puppet.Tools("echo")})
//	host := user.Start(server.Run("--name", "demo")...).Open(harness.Modern, `{}`)
//	answer := host.Call("echo", `{}`)
package harness

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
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

// Build compiles a main package into a folder that every user can read and
// every test process shares. STOCKADE_TEST_GOFLAGS adds flags, such as -race.
func Build(t testing.TB, importPath string) string {
	t.Helper()
	noteSources()
	flags := os.Getenv("STOCKADE_TEST_GOFLAGS")
	return buildOnce(t, Root()+flags, path.Base(importPath), func(program string) error {
		return goBuild(Root(), flags, importPath, program)
	})
}

// Release returns the path of stockade as it was at a commit, and skips the
// test in a clone that lacks that commit.
func Release(t testing.TB, commit string) string {
	t.Helper()
	git := func(args ...string) *exec.Cmd { return exec.Command("git", append([]string{"-C", Root()}, args...)...) }
	if git("cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skip("this clone lacks the commit " + commit)
	}
	return buildOnce(t, commit, "stockade", func(program string) error {
		source, archive := program+".source", program+".tar"
		if err := cmp.Or(os.MkdirAll(source, 0o700), run(git("archive", "-o", archive, commit)), run(exec.Command("tar", "-xf", archive, "-C", source))); err != nil {
			return err
		}
		return goBuild(source, "", "./cmd/stockade", program)
	})
}

var builds sync.Map // a program's path to func() error

// buildOnce has a program made, in the folder for this tree, by one process at a time.
func buildOnce(t testing.TB, tree, name string, build func(program string) error) string {
	t.Helper()
	sum := sha256.Sum256([]byte(tree))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("stockade-build-%d-%x", os.Getuid(), sum[:4]))
	program := filepath.Join(dir, name)
	once, _ := builds.LoadOrStore(program, sync.OnceValue(func() error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// Its name can be guessed, and we run what is in it.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			return fmt.Errorf("%s is not a folder of this user's: remove it", dir)
		}
		lock, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer lock.Close()
		if err := cmp.Or(os.Chmod(dir, 0o755), unix.Flock(int(lock.Fd()), unix.LOCK_EX)); err != nil {
			return err
		}
		return cmp.Or(build(program), os.Chmod(program, 0o755))
	}))
	must(t, once.(func() error)())
	return program
}

// goBuild leaves a program that is up to date as it is.
func goBuild(source, flags, importPath, program string) error {
	cmd := exec.Command("go", "build", "-o", program, importPath)
	cmd.Dir, cmd.Env = source, slices.Concat(startEnv, []string{"GOFLAGS=-buildvcs=false " + flags})
	return run(cmd)
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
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
