package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/registry"
	"stockade/supervisor/internal/fetch/trees"
)

func TestOnlyTheLineNamesAnotherHost(t *testing.T) {
	for text, want := range map[string]string{
		"git+https://me:pw@x.test:8443/a.git": "[x.test:8443]",
		"a @ https://x.test/a.whl":            "[x.test]",
		"httpx @ git+https://x.test/a":        "[x.test]",
		"mcp-http@https://x.test/a.tgz":       "[x.test]",
		"github:a/b#main":                     "[github.com codeload.github.com]",
		"a/b":                                 "[github.com codeload.github.com]",
		"/home/a/b":                           "[]",
		"a@npm:@b/c":                          "[]",
		"git+ssh://git@x.test/a":              "[]",
	} {
		if got := fmt.Sprint(hostsOf(launcher.Spec{Text: text})); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestCredentialsNeverFollowPackageCode(t *testing.T) {
	for _, a := range []access{public, scripts} {
		in := &installer{tree: &trees.Tree{}}
		_ = in.run(t.Context(), step{access: a, argv: []string{"/no/such/program"}})
		if err := in.run(t.Context(), step{access: private, argv: []string{"/no/such/program"}}); err == nil || !strings.Contains(err.Error(), "may not follow") {
			t.Errorf("after a step with access %d: %v", a, err)
		}
	}
}

func TestWhatEachStepIsGiven(t *testing.T) {
	in := &installer{tree: &trees.Tree{Files: "/tree"}, work: "/work", private: "/private", hosts: hostsOf(launcher.Spec{Text: "https://x.test/a"})}
	in.Home, in.Backend, in.Registry.Private.Files = "/home/a", "gvisor", map[string]string{".npmrc": "SECRET"}
	for a, want := range map[access]string{
		offline: "token=false net=[] write=[/tree /work] backend=",
		private: "token=true net=[x.test] write=[/tree /work /private] backend=",
		public:  "token=false net=[x.test] write=[/tree /work] backend=gvisor",
		scripts: "token=false net=[] write=[/tree /work] backend=gvisor",
	} {
		plan, err := in.plan(step{access: a, argv: []string{"/bin/true"}})
		got := fmt.Sprintf("token=%v net=%v write=%v backend=%s", strings.Contains(fmt.Sprint(plan.Env), "SECRET"), plan.Net, plan.Write, plan.Backend)
		if err != nil || got != want || strings.Contains(fmt.Sprint(plan.Args), "SECRET") {
			t.Errorf("access %d: %s, %v", a, got, err)
		}
	}
}

func TestATreeThatHoldsCredentialsIsRefused(t *testing.T) {
	const key, certificate, ca = "-----BEGIN PRIVATE KEY-----", "-----BEGIN CERTIFICATE-----", "a CA, and no PRIVATE KEY"
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"key": {Data: []byte(key)}, "cert": {Data: []byte(certificate)}, "ca": {Data: []byte(ca)}, "tree/a/file": {},
	}); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir + "/tree")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	in := &installer{files: root}
	in.Registry.Public = registry.Config{Files: map[string]string{"plain": "registry=x"}, Read: []string{dir + "/ca"}}
	in.Registry.Private = registry.Config{
		Files: map[string]string{".npmrc": "_auth=SECRET\n", "plain": "registry=x"}, Read: []string{dir + "/key", dir + "/cert", dir + "/ca"},
	}
	for text, refused := range map[string]bool{"_auth=SECRET\n": true, key: true, "_auth=ITS OWN": false, "registry=x": false, certificate: false, ca: false} {
		if err := root.WriteFile("a/file", []byte(text), 0o644); err != nil || (in.checkNoCredentials() != nil) != refused {
			t.Errorf("with %q, want refused=%v (%v)", text, refused, err)
		}
	}
}

func TestNoStepSeesTheUsersEditableInstalls(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.CopyFS(home, fstest.MapFS{
		"py/bin/python3": {Mode: 0o755}, "py/lib/python3/os.py": {}, "src/pyproject.toml": {}, "src/sitecustomize.py": {},
		"py/lib/python3/site-packages/own.pth": {Data: []byte(home + "/src")},
	}); err != nil {
		t.Fatal(err)
	}
	in := &installer{tree: &trees.Tree{Files: "/tree"}, work: "/work", private: "/private"}
	in.Home, in.Runtimes = home, []string{home + "/py/bin/python3"}
	plan, err := in.plan(step{access: private, argv: []string{"/bin/true"}})
	if shown := fmt.Sprint(plan.Program); err != nil || !strings.Contains(shown, home+"/py/lib") || strings.Contains(shown, home+"/src") {
		t.Errorf("it shows %s, %v", shown, err)
	}
}

func TestOutputIsMasked(t *testing.T) {
	var log strings.Builder
	in := &installer{Job: Job{Registry: registry.Settings{Secrets: []string{"SECRET"}}}}
	if in.relay(&log, strings.NewReader("401 for SECRET\n")); log.String() != "401 for ***\n" {
		t.Errorf("logged %q", log.String())
	}
}

func TestAPackagesVersionIsShortAndPlain(t *testing.T) {
	for version, want := range map[string]string{"1!2.0-RC.1+a": "1!2.0-RC.1+a", "1 \x1b[2J 1": "", strings.Repeat("1", 65): ""} {
		if got := validVersion(version); got != want {
			t.Errorf("%q gives %q", version, got)
		}
	}
}
