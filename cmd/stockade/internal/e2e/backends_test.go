package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// stderrOf runs a program that is no server to its end.
func stderrOf(t *testing.T, user *harness.User, arguments ...string) string {
	t.Helper()
	return user.Run(append([]string{"inspect"}, arguments...)...).Stderr
}

func TestARealServerUnderGVisor(t *testing.T) {
	t.Parallel()
	harness.Program(t, "runsc")
	user := harness.NewUser(t)
	notes, out := user.WriteFile("docs/notes", "granted"), filepath.Join(user.Dir, "out")
	host := user.Start(slices.Concat(
		[]string{"run", "--name", "files", "--collisions", "host", "--backend", "gvisor", "--read", filepath.Dir(notes), "--write", user.Dir, "--"},
		harness.NodeServer(t, "filesystem"), []string{user.Home, user.Dir})...).Open(legacy, noCapabilities)
	read := func(path string) message { return host.Call("read_text_file", fmt.Sprintf(`{"path":%q}`, path)) }
	write := func(path string) message {
		return host.Call("write_file", fmt.Sprintf(`{"path":%q,"content":"written"}`, path))
	}

	wantContains(t, read(notes).Text(), "granted")
	wantContains(t, read(user.WriteFile("diary", "private")).Text(), "ENOENT")
	wantOK(t, write(out))
	wantContains(t, write(notes).Text(), notes)
	if got := user.ReadFile(notes) + ", " + user.ReadFile(out); got != "granted, written" {
		t.Errorf("the files hold: %s", got)
	}
	wantContains(t, user.MustRun("status", "files").Stdout, "gvisor")
}

func TestNetworkGrantsUnderGVisor(t *testing.T) {
	t.Parallel()
	harness.Program(t, "runsc")
	serve := func() string {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") }))
		t.Cleanup(site.Close)
		address, _ := url.Parse(site.URL)
		return address.Port()
	}
	granted, other := serve(), serve()
	// Debian 12's runsc can fail a blocking read with EAGAIN, for which grep exits with 2.
	const get = `hello() { for _ in {1..100}; do grep -q hello <&3; status=$?; [ $status = 2 ] || break; sleep 0.1; done; return $status; }
for port; do (exec 3<>/dev/tcp/localhost/$port && printf 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3 && hello); echo "$port: $?" >&2; done`
	user := harness.NewUser(t)
	said := stderrOf(t, user, "--name", "web", "--backend", "gvisor", "--net", "localhost:"+granted, "--", "bash", "-c", get, "bash", granted, other)
	wantContains(t, said, granted+": 0", other+": 1")
}

// The tests of package program say what should be shown. These show that it is enough.
func TestRuntimesInALinkedHomeWithSpaces(t *testing.T) {
	t.Parallel()
	node, err := filepath.EvalSymlinks(harness.Program(t, "node"))
	must(t, err)
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		harness.Missing(t, "/usr/bin/python3")
	}
	user := harness.NewUser(t)
	user.WriteFile("diary", "private")
	user.WriteFile("my app/package.json", "{}")
	user.WriteFile("my app/node_modules/dep/index.js", `module.exports = "ran"`)
	user.WriteFile("my app/dist/index.js", `console.error(require("dep"), require("fs").existsSync(process.env.HOME + "/diary"), process.execPath)`)
	module := user.WriteFile("tool.py", `import os, sys; print("ran", str(os.path.exists(os.environ["HOME"] + "/diary")).lower(), sys.prefix, file=sys.stderr)`)
	home, nvm := filepath.Join(user.Dir, "linked home"), ".nvm/versions/node/v20.0.0/bin"
	const install = `cp "$1" "$2/node" && /usr/bin/python3 -m venv --without-pip ~/"my env" && mv "$3" ~/"my env"/lib/*/site-packages && ln -s ~ "$4"`
	if done := user.Finish(user.Command("sh", "-c", install, "sh", node, user.Mkdir(nvm), module, home)); done.Status != 0 {
		t.Fatal(done.Stderr)
	}
	user.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(home, nvm) + ":/usr/bin:/bin"}

	for used, command := range map[string][]string{
		nvm:      {"node", home + "/my app/dist/index.js"},
		"my env": {home + "/my env/bin/python", "-m", "tool"},
	} {
		for backend, seesHome := range map[string]string{"native": "false", "none": "true"} {
			said := stderrOf(t, user, append([]string{"--backend", backend, "--"}, command...)...)
			wantContains(t, said, "ran "+seesHome, used)
		}
	}
}
