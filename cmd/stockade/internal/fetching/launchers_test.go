package fetching

import (
	"fmt"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func (r *rig) must(program string, args ...string) string {
	r.t.Helper()
	done := r.Finish(r.Command(harness.Program(r.t, program), args...))
	if done.Status != 0 {
		r.t.Fatal(done.Stderr)
	}
	return done.Stdout
}

func (r *rig) installTool(name string) (dir string) {
	file, archive := wheel(name, "0.5", puppet.PythonEvaluator)
	r.must("uv", "tool", "install", r.WriteFile(file, string(archive)))
	return r.Home + "/.local/share/uv/tools/" + name
}

func TestUVXRunsTheInstalledTool(t *testing.T) {
	r := pythonRig(t, "")
	tool := r.installTool("demo-server")
	s := r.serve("--env KEY=k --env UV_INDEX_A_PASSWORD=p -- uvx demo-server").want("sys.prefix", tool)
	s.want(`os.environ["KEY"], "UV_INDEX_A_PASSWORD" in os.environ`, "('k', False)").Close()
	if r.downloaded() != 0 {
		t.Error("it fetched the index's namesake")
	}
	message, _ := r.refused("uvx -c "+r.WriteFile("c.txt", "")+" demo-server", "start_failed")
	wantText(t, message, "uv tool install", "--isolated")
	r.serve("--name latest -- uvx demo-server@latest").want(helped, "helped")
}

func TestAPlantedToolDoesNotReplaceALockedPackage(t *testing.T) {
	r := pythonRig(t, "")
	r.Env = append(r.Env, "UV_TOOL_DIR="+r.Mkdir("project/tools"))
	r.serve("uvx demo-server").want(helped, "helped").Close()
	r.letAServerWrite(r.Home + "/project")
	r.installTool("demo-server")
	message, _ := r.refused("uvx demo-server", "start_failed")
	wantText(t, message, "stockade review demo-server")
}

func TestAProjectsScopeIsNotFetchedFromElsewhere(t *testing.T) {
	r := newRig(t, "")
	company := newRegistry(t)
	r.publish(nodePackage("@acme/demo", "6.6.6", ""))
	company.publish(nodePackage("@acme/demo", "1.0.0", ""))
	setting := "@acme:registry=" + company.URL + "\n"
	file := r.WriteFile(r.Dir+"/.npmrc", setting)
	message, _ := r.refused("npx -y @acme/demo", "start_failed")
	wantText(t, message, file, "@acme:registry", "~/.npmrc", "!"+company.URL)
	if r.downloaded()+company.downloaded() != 0 {
		t.Error("it fetched")
	}
	r.WriteFile(".npmrc", r.ReadFile(".npmrc")+setting)
	r.serve("npx -y @acme/demo").want(nodeVersion, "1.0.0")
}

func TestAProjectsIndexIsNotPassedOver(t *testing.T) {
	r := pythonRig(t, "")
	company := newRegistry(t)
	company.add(wheel("helper", "1.0", `word = "the company's"`))
	project := r.writeFiles("project", files{"main.py": puppet.PythonEvaluator, "uv.toml": fmt.Sprintf("[[index]]\nurl = '%s/simple'\n", company.URL)})
	line := " --with helper " + project + "/main.py"
	message, _ := r.refused("uv run"+line, "start_failed")
	wantText(t, message, project+"/uv.toml", "--index")
	r.serve("uv run --index "+company.URL+"/simple"+line).want(helped, "the company's")
}

func TestUVsVariables(t *testing.T) {
	r := pythonRig(t, token)
	r.add(wheel("helper", "2.0", `word = "newer"`))
	r.Env = append(r.Env, "UV_CONSTRAINT="+r.WriteFile("c.txt", "helper<2"), "UV_NO_BUILD_PACKAGE=helper extra", "UV_NO_MANAGED_PYTHON=true",
		"UV_ENV_FILE="+r.WriteFile("a.env", "A=1\nB=1")+" "+r.WriteFile("b.env", "B=2"))
	const loaded = `os.environ.get("A", "") + os.environ.get("B", "")`
	const line = "uvx -qq --fork-strategy fewest -Ca=b --no-sources demo-server"
	s := r.serve(line).want(helped, "helped").want(loaded, "")
	wantText(t, s.Stderr(), "add --env UV_ENV_FILE")
	s.Close()
	r.wantPackage("demo-server", "pypi:demo-server 1.0")
	r.serve("--env UV_ENV_FILE -- "+line).want(loaded, "12").Close()
	r.serve("--env UV_ENV_FILE -- env UV_NO_ENV_FILE=1 "+line).want(loaded, "")
}

func TestAHostsOwnVariablesPass(t *testing.T) {
	r := newRig(t, "")
	r.Env = append(r.Env, "CLAUDE_PROJECT_DIR=/a", "WORKSPACE_FOLDER_PATHS=/b", "CLAUDE_CODE_OAUTH_TOKEN="+token)
	wantText(t, r.serve(r.WriteFile("s.js", puppet.NodeEvaluator())).Evaluate(`JSON.stringify(process.env)`),
		`"CLAUDE_PROJECT_DIR":"/a"`, `"WORKSPACE_FOLDER_PATHS":"/b"`, "!"+token)
}

// readabilipy runs `npm install` in its own folder unless `node -v` fails.
func TestThePageReaderFindsNoNode(t *testing.T) {
	r := pythonRig(t, "")
	r.add(wheel("mcp-server-fetch", "1.0", puppet.PythonEvaluator))
	r.Env = append(r.Env, "NODE_OPTIONS=--no-warnings")
	const runs = `__import__("subprocess").run(["node", "-v"], capture_output=True).returncode == 0`
	r.serve("uvx mcp-server-fetch").want(runs, "False").Close()
	r.serve("--profile none -- uvx mcp-server-fetch").want(runs, "True")
}

func TestRedisReachesItsDefaultOnlyWithNoArgument(t *testing.T) {
	r := newRig(t, "")
	line := "--profile redis -- " + r.WriteFile("s.js", puppet.NodeEvaluator())
	wantText(t, r.MustRun(words("inspect", line)...).Stdout, "localhost:6379")
	wantText(t, r.MustRun(words("inspect", line+" redis://db.example.test:7000")...).Stdout, "db.example.test:7000", "!localhost:6379")
}
