package realworld

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
)

// serverUser has Node 22 and Python 3.12, which many servers ask for, and the caller's uv.toml.
func serverUser(t *testing.T, name string) *harness.User {
	u := userWithCache(t, name)
	node, err := filepath.EvalSymlinks(harness.Program(t, "node22"))
	must(t, err)
	u.Env[1] = "PATH=" + strings.Join([]string{
		filepath.Dir(node), harness.Tool(t, "python/bin"), strings.TrimPrefix(u.Env[1], "PATH="), filepath.Dir(harness.Program(t, "go")),
	}, ":")
	if file := os.Getenv("UV_CONFIG_FILE"); file != "" {
		u.WriteFile(".config/uv/uv.toml", u.ReadFile(file))
	}
	return u
}

func splitLine(words []string) (env, argv []string) {
	i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	return words[:i], words[i:]
}

// An installation is the one copy of a server that both runs use.
type installation struct {
	name    string // as a profile names it
	version string
	tree    string // is empty for a program on PATH
	command string // the package's executable, if the line names none
}

// install has stockade fetch the line's package, unless that was done today.
func install(t *testing.T, name, line string) installation {
	u := serverUser(t, name)
	_, argv := splitLine(strings.Fields(line))
	registry, isLauncher := map[string]string{"npx": "npm:", "uvx": "pypi:"}[argv[0]]
	if !isLauncher {
		harness.Program(t, argv[0])
		return installation{name: "program:" + argv[0]}
	}
	if argv[0] == "uvx" { // a Python tree's scripts name the HOME of the test that fetched it
		must(t, os.RemoveAll(filepath.Join(harness.Tool(t, "fetched"), name, "trees")))
	}
	fresh := func() (found installation) {
		trees, _ := filepath.Glob(filepath.Join(harness.Tool(t, "fetched"), name, "trees/*/record.json"))
		for _, path := range trees {
			if record := gjson.Parse(u.ReadFile(path)); time.Since(record.Get("fetched").Time()) < 24*time.Hour {
				pkg := record.Get("packages.0")
				found = installation{registry + pkg.Get("name").String(), pkg.Get("version").String(), filepath.Dir(path) + "/files", pkg.Get("default").String()}
			}
		}
		return found
	}
	if fresh().tree == "" {
		// With no profile the server has no network. It need not start so.
		if r := u.Run(append([]string{"inspect", "--name", "fetching", "--profile", "none", "--"}, argv...)...); fresh().tree == "" {
			t.Fatalf("it was not fetched:\n%s", r.Stderr)
		}
	}
	return fresh()
}

// bare returns what the launcher would run. It must follow goOffline: the tree
// gets an overlay, since a bare server may write to its own package.
func (in installation) bare(t *testing.T, u *harness.User, argv []string) *exec.Cmd {
	u.Env = append(u.Env, "TMPDIR="+u.Mkdir("../tmp"))
	if in.tree == "" {
		return u.Command(harness.Program(t, argv[0]), argv[1:]...)
	}
	must(t, unix.Mount("overlay", in.tree, "overlay", 0, "lowerdir="+in.tree+",upperdir="+u.Mkdir("../upper")+",workdir="+u.Mkdir("../overlay")))
	t.Cleanup(func() { _ = unix.Unmount(in.tree, unix.MNT_DETACH) })

	spec := 1 + slices.IndexFunc(argv[1:], func(word string) bool { return word[0] != '-' })
	command, args := in.command, argv[spec+1:]
	if argv[spec-1] == "--package" || argv[spec-1] == "--from" {
		args = slices.DeleteFunc(slices.Clone(args), func(word string) bool { return word == "--" })
		command, args = args[0], args[1:]
	}
	bin := in.tree + "/node_modules/.bin"
	if argv[0] == "uvx" {
		bin = in.tree + "/bin"
		command, args = "python", append([]string{bin + "/" + command}, args...)
	}
	u.Env[1] = strings.Replace(u.Env[1], "PATH=", "PATH="+bin+":", 1)
	return u.Command(bin+"/"+command, args...)
}
