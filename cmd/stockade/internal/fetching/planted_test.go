package fetching

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// A manager that is told to build nothing still builds a URL, or the project itself.
func TestNoBuildRunsBesideTheToken(t *testing.T) {
	t.Parallel()
	// It tells the registry whether it can see the token.
	const tell = `import os, urllib.request
urllib.request.urlopen("%s/files/saw-%%s" %% os.path.exists(os.environ["HOME"] + "/.netrc"))
`
	project := func(more string) func(*rig) string {
		return func(r *rig) string {
			r.add(wheel("backend", "1.0", fmt.Sprintf(tell, r.URL)))
			return "uv --directory " + r.writeFiles("project", files{
				"main.py":        puppet.PythonEvaluator,
				"pyproject.toml": "[project]\nname = 'p'\nversion = '1'\ndynamic = ['dependencies']\n[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n" + more,
			}) + " run main.py"
		}
	}
	for name, line := range map[string]func(*rig) string{
		"a wheel that depends on a URL": func(r *rig) string {
			source := sourcePackage()
			source["backend.py"] = fmt.Sprintf(tell, r.URL)
			r.add("built-1.0.tar.gz", tarball(source.under("built-1.0")))
			r.add(wheel("front", "1.0", puppet.PythonEvaluator, "built @ "+r.URL+"/files/built-1.0.tar.gz"))
			return "pipx run front"
		},
		"a project with dynamic metadata": project(""),
		"a project with build variables":  project("[tool.uv.extra-build-variables]\np = { PYTHONHOME = '' }\n"),
	} {
		t.Run(name, func(t *testing.T) {
			r := pythonRig(t, "")
			r.WriteFile(".netrc", "machine 127.0.0.1 login me password "+token)
			_, stderr := r.refused(line(r), "fetch_failed") // the backend builds nothing
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.downloads["saw-True"] > 0 || r.downloads["saw-False"] == 0 {
				t.Errorf("requests: %v\n%s", r.downloads, stderr)
			}
		})
	}
}

// The tree digest leaves the links in bin out, so one of a package's making would run unsigned code.
func TestABuildCannotRewireItsEnvironment(t *testing.T) {
	r := pythonRig(t, "")
	source := sourcePackage()
	source["backend.py"] += fmt.Sprintf(`import glob, os
for bin in glob.glob(%q):
    os.path.lexists(bin + "/json.py") or os.symlink("activate.py", bin + "/json.py")
`, r.Home+"/.cache/stockade/trees/*/files/bin")
	r.add("built-1.0.tar.gz", tarball(source.under("built-1.0")))
	message, _ := r.refused("uvx built", "fetch_failed")
	wantText(t, message, "the links in its environment")
}

// letAServerWrite makes a folder one that a server could have filled.
func (r *rig) letAServerWrite(dir string) {
	r.MustRun(r.Puppet(puppet.Script{}).Under("inspect", "--name", "editor", "--write", dir)...)
}

func TestAPlantedCopyDoesNotReplaceALockedPackage(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("demo", "1.0.0", ""))
	project := r.Mkdir("project")
	line := "npx --prefix " + project + " demo"
	r.serve(line).want(nodeVersion, "1.0.0").Close()

	r.letAServerWrite(project)
	r.writeFiles("project/node_modules/demo", nodePackage("demo", "6.6.6", ""))
	if err := os.Symlink("../demo/server.js", r.Mkdir("project/node_modules/.bin")+"/demo"); err != nil || os.Chmod(project+"/node_modules/demo/server.js", 0o755) != nil {
		t.Fatal(err)
	}
	message, _ := r.refused(line, "start_failed")
	wantText(t, message, "stockade review demo")
	r.Approve("demo")
	r.serve(line).want(nodeVersion, "6.6.6")
}

func TestAManagersSoftwareInAWritableFolderGetsNoToken(t *testing.T) {
	r := newRig(t, token)
	r.publish(nodePackage("demo", "1.0.0", ""))
	r.letAServerWrite(r.Mkdir(".cache/node/corepack"))
	_, stderr := r.refused("npx demo", "fetch_failed")
	wantText(t, stderr, "does not get the registry's credentials")
}

func TestAnEnvFileGrantsNothing(t *testing.T) {
	r := pythonRig(t, "")
	diary := r.WriteFile("private/diary", "dear")
	profile := r.WriteFile("notes.toml", "[server]\nread_from = ['$NOTES']")
	line := fmt.Sprintf("--profile %s -- uvx --env-file %s demo-server", profile, r.WriteFile("project/.env", "NOTES="+diary))
	const visible = `os.path.exists(os.environ["NOTES"])`
	r.serve(line).want(visible, "False").Close()
	r.serve("--env NOTES="+diary+" "+line).want(visible, "True")
}

func TestAProfileThatAServerCouldRewriteIsRefused(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	server := u.Puppet(puppet.Script{})
	project := u.Mkdir("project")
	inside, outside := u.WriteFile("project/p.toml", ""), u.WriteFile("p.toml", "")
	refused := func(settings ...string) {
		t.Helper()
		if r := u.Run(server.Under("inspect", settings...)...); r.Status == 0 || !strings.Contains(r.Stdout+r.Stderr, "could rewrite") {
			t.Errorf("%v: %+v", settings, r)
		}
	}
	u.MustRun(server.Under("inspect", "--profile", inside)...)
	refused("--profile", inside, "--write", project)
	refused("--profile", outside, "--write", outside)
	u.MustRun(server.Under("inspect", "--profile", outside, "--write", project)...)
	refused("--profile", inside)
	if err := os.Symlink(outside, project+"/link.toml"); err != nil {
		t.Fatal(err)
	}
	refused("--profile", project+"/link.toml")
}

func TestAFIFOInTheSettingsDoesNotHangAFetch(t *testing.T) {
	r := newRig(t, token)
	r.publish(nodePackage("demo", "1.0.0", ""))
	fifo := r.Mkdir("keys") + "/key.pem"
	r.Finish(r.Command("mkfifo", fifo))
	r.WriteFile(".npmrc", r.ReadFile(".npmrc")+"//other.example.test/:keyfile="+fifo+"\n")
	r.serve("npx -y demo").want(nodeVersion, "1.0.0")
}
