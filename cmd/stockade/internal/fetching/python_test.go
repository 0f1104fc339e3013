package fetching

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func pythonRig(t *testing.T, token string) *rig {
	harness.Program(t, "uv")
	r := newRig(t, token)
	r.add(wheel("helper", "1.0", `word = "helped"`))
	r.add(wheel("extra", "1.0", `word = "more"`))
	r.add(wheel("demo-server", "1.0", puppet.PythonEvaluator, "helper"))
	return r
}

const helped = `__import__("helper").word`

func TestPythonLaunchersRunOfflineAndWithoutTheToken(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"uvx":  "uvx demo-server@latest",
		"from": "uv tool run --from Demo_Server==1.0 --with extra demo-server",
		"pipx": "pipx run demo-server",
	} {
		t.Run(name, func(t *testing.T) {
			r := pythonRig(t, token)
			s := r.serve(line+" --flag a").want(helped, "helped").want("sys.argv[1:]", "['--flag', 'a']")
			wantText(t, s.Evaluate(`open(__file__, "w")`), "Read-only")
			wantText(t, s.Evaluate(`os.environ, os.listdir(os.environ["HOME"])`), "PATH", "!.config", "!"+token)
			wantText(t, s.Evaluate(fmt.Sprintf(`__import__("urllib.request").request.urlopen(%q)`, r.URL)), "refused")
			if name == "from" {
				s.want(`__import__("extra").word`, "more")
			}
			s.Close()
			r.wantPackage("demo-server", "pypi:demo-server 1.0")
			r.wantNoToken()

			before := r.downloaded()
			r.add(wheel("demo-server", "2.0", "", "helper"))
			if r.serve(line).want(helped, "helped"); r.downloaded() != before {
				t.Error("a warm start fetched again")
			}
		})
	}
}

// sourcePackage has to be built, and keeps what its build could see.
func sourcePackage() files {
	file, archive := wheel("built", "1.0", puppet.PythonEvaluator)
	return files{
		"PKG-INFO":       "Metadata-Version: 2.2\nName: built\nVersion: 1.0\n",
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
		"backend.py": fmt.Sprintf(`import base64, subprocess, zipfile
def build_wheel(folder, *_, **__):
    open(folder + "/%[1]s", "wb").write(base64.b64decode(%[2]q))
    seen = subprocess.run("cat /proc/*/environ /proc/*/cmdline $HOME/.config/uv/uv.toml $HOME/.netrc", shell=True, capture_output=True).stdout
    with zipfile.ZipFile(folder + "/%[1]s", "a") as wheel:
        wheel.writestr("seen.py", "text = " + repr(seen))
    return %[1]q
`, file, base64.StdEncoding.EncodeToString(archive)),
	}
}

func TestSourceBuildsDoNotGetTheToken(t *testing.T) {
	r := pythonRig(t, "")
	r.add("built-1.0.tar.gz", tarball(sourcePackage().under("built-1.0")))
	r.WriteFile(".config/uv/uv.toml", fmt.Sprintf("index-url = %q\n", strings.Replace(r.URL, "://", "://me:"+token+"@", 1)+"/simple"))
	r.WriteFile(".netrc", "machine 127.0.0.1 login me password "+token)
	r.Env = append(r.Env, "UV_INDEX_OWN_PASSWORD="+token)

	s := r.serve("--env UV_INDEX_OWN_PASSWORD -- uvx built")
	wantText(t, s.Evaluate(`__import__("seen").text, os.environ`), "index-url", "!"+token)
	wantText(t, s.Stderr(), "without the index's credentials")
	r.wantNoToken()
}

func TestUVRun(t *testing.T) {
	r := pythonRig(t, token)
	project := r.Mkdir("my-project")
	r.WriteFile(project+"/src/weather.py", puppet.PythonEvaluator)
	r.WriteFile(project+"/pyproject.toml", "[project]\nname = 'weather'\nversion = '0.3'\nrequires-python = '>=3.8'\ndependencies = ['helper']\n[project.scripts]\nweather = 'weather:main'\n")
	r.Env = append(r.Env, "UV_TORCH_BACKEND=cpu") // which `uv export` has no flag for
	line := "uv --directory " + project + " run weather"
	s := r.serve(line).want(helped, "helped")
	wantText(t, s.Evaluate(`"version " + __import__("importlib.metadata").metadata.version("weather")`), "version 0.3")
	s.Close()
	if made, _ := filepath.Glob(project + "/*"); len(made) != 2 {
		t.Errorf("the project now holds %v", made)
	}

	script := r.WriteFile("scripts/tides.py", "# /// script\r\n# dependencies = [\r\n#   \"extra\",\r\n# ]\r\n# ///\r\n"+puppet.PythonEvaluator)
	r.serve("uv run "+script).want(`__import__("extra").word`, "more").Close()
	r.serve("uvx --with demo-server python -m demo_server").want(helped, "helped").Close()

	// An environment that the project has is used as it is.
	if made := r.Finish(r.Command(harness.Program(t, "uv"), "venv", "--offline", "--no-project", project+"/.venv")); made.Status != 0 {
		t.Fatal(made.Stderr)
	}
	before := r.downloaded()
	r.serve("--name synced -- uv run --project "+project+" "+project+"/src/weather.py").want("sys.prefix", project+"/.venv")
	if r.downloaded() != before {
		t.Error("it fetched beside the project's own environment")
	}
}

func TestUVRunKeepsToTheProjectsLock(t *testing.T) {
	r := pythonRig(t, "")
	own := newRegistry(t)
	own.add(wheel("helper", "1.0", `word = "the company's"`))
	locked := func(name, more string) (line string) {
		project := r.writeFiles(name, files{
			"main.py":        puppet.PythonEvaluator,
			"pyproject.toml": "[project]\nname = 'p'\nversion = '1'\nrequires-python = '>=3.8'\ndependencies = ['helper']\n" + more,
		})
		if made := r.Finish(r.Command(harness.Program(t, "uv"), "lock", "--project", project)); made.Status != 0 {
			t.Fatal(made.Stderr)
		}
		return "uv --directory " + project + " run main.py"
	}
	plain, company := locked("plain", ""), locked("company", fmt.Sprintf("[[tool.uv.index]]\nurl = '%s/simple'\n", own.URL))
	r.add(wheel("helper", "2.0", `word = "newer"`))
	r.serve(plain).want(helped, "helped")
	message, _ := r.refused(company, "fetch_failed")
	wantText(t, message, "run `uv sync` in it once")
}

// As conda's, pyenv's and uv's own are.
func TestAPythonOutsideTheSystemFolders(t *testing.T) {
	r := pythonRig(t, token)
	prefix := r.Mkdir("conda")
	const script = `p=$(readlink -f /usr/bin/python3); v=${p##*/}; cd "$0" && mkdir -p bin lib/$v && cp $p bin && ln -s $v bin/python3 && ln -s /usr/lib/$v/* lib/$v`
	if made := r.Finish(r.Command("sh", "-c", script, prefix)); made.Status != 0 {
		t.Fatal(made.Stderr)
	}
	s := r.serve("env PATH=" + prefix + "/bin:" + filepath.Dir(harness.Program(t, "uv")) + " uvx demo-server")
	wantText(t, s.want(helped, "helped").Evaluate("os.path.realpath(sys.executable)"), prefix)
}
