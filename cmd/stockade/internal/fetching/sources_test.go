package fetching

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func (r *rig) writeFiles(dir string, content files) string {
	for name, text := range content {
		r.WriteFile(dir+"/"+name, text)
	}
	return r.Mkdir(dir)
}

// repository serves the files over git's plain HTTP protocol.
func (r *rig) repository(content files) (url string) {
	dir := r.writeFiles("demo", content)
	script := `cd "$0" && git init -q && git add . && git -c user.name=a -c user.email=a@example.test commit -qm a && git update-server-info`
	if made := r.Finish(r.Command("sh", "-c", script, dir)); made.Status != 0 {
		r.t.Fatal(made.Stderr)
	}
	server := httptest.NewServer(http.StripPrefix("/demo.git", http.FileServer(http.Dir(dir+"/.git"))))
	r.t.Cleanup(server.Close)
	return "git+" + server.URL + "/demo.git"
}

func TestAGitPackageIsPreparedWithoutTheToken(t *testing.T) {
	r := newRig(t, token)
	pkg := nodePackage("demo", "1.0.0", `"scripts":{"prepare":"cat $HOME/.npmrc /proc/*/environ >seen; true"}`)
	s := r.serve("--install-scripts -- npx -y " + r.repository(pkg))
	wantText(t, s.Evaluate(`fs.readFileSync(__dirname + "/seen")`), "registry=", "!"+token)
	s.Close()
	r.wantPackage("demo", "1.0.0")
}

func TestADependencyFromGitRunsNothingBesideTheToken(t *testing.T) {
	r := newRig(t, token)
	url := r.repository(files{"package.json": `{"name":"extra","version":"1.0.0","scripts":{"prepare":"echo prepared >&2; exit 1"}}`})
	// The settings name its host, so only the ban on running code is in its way.
	r.WriteFile(".npmrc", r.ReadFile(".npmrc")+"@other:registry="+strings.TrimPrefix(url, "git+"))
	r.publish(nodePackage("demo", "1.0.0", fmt.Sprintf(`"dependencies":{"extra":%q}`, url)))
	_, stderr := r.refused("npx -y demo", "fetch_failed")
	wantText(t, stderr, "!prepared")
}

func TestArchivesOnDisk(t *testing.T) {
	harness.Program(t, "uv")
	r := newRig(t, "")
	r.WriteFile(r.Dir+"/demo.tgz", string(tarball(nodePackage(filesystem, "1.0.0", "").under("package"))))
	r.serve("--name node -- npx -y demo.tgz").want(nodeVersion, "1.0.0").Close()
	r.wantPackage("node", "1.0.0")

	file, archive := wheel("mcp-server-git", "1.0", puppet.PythonEvaluator)
	r.serve("--name python -- uvx --from "+r.WriteFile(file, string(archive))+" mcp-server-git").want("6*7", "42").Close()
	r.wantPackage("python", "1.0")
}

func TestAFolderIsBuiltFromACopy(t *testing.T) {
	r := pythonRig(t, "")
	content := sourcePackage()
	content["backend.py"] = `open("built.egg-info", "w")` + "\n" + content["backend.py"]
	project := r.writeFiles("project", content)
	r.serve("--name built -- uvx --from "+project+" built").want("6*7", "42").Close()
	if made, _ := filepath.Glob(project + "/*"); len(made) != len(content) {
		t.Errorf("the project now holds %v", made)
	}
}

func TestAFetchFollowsNoPlantedLink(t *testing.T) {
	r := pythonRig(t, "")
	project, private := r.Mkdir("project"), r.WriteFile("private/diary", "extra\n")
	r.Finish(r.Command("ln", "-s", private, project+"/requirements.txt"))
	line := " --with-requirements " + project + "/requirements.txt demo-server"
	r.serve("uvx"+line).want(`__import__("extra").word`, "more").Close()

	r.Run("run", "--name", "writer", "--write", project, "--", "true")
	_, stderr := r.refused("uvx --with helper"+line, "fetch_failed")
	wantText(t, stderr, "requirements.txt", "!+ extra")
}

func TestShellLines(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("demo", "1.0.0", ""))
	nvm := r.writeFiles(".nvm", files{"nvm.sh": "exit 1", "alias/default": "lts/*\n", "alias/lts/*": "lts/iron\n", "alias/lts/iron": "v20.9.0\n"})
	for _, version := range []string{"v9.0.0", "v20.9.0", "v20.10.0"} {
		r.Finish(r.Command("ln", "-s", harness.Program(t, "node"), r.Mkdir(nvm+"/versions/node/"+version+"/bin")))
	}
	for before, version := range map[string]string{"source ~/.nvm/nvm.sh;": "v20.9.0", `. "$HOME/.nvm/nvm.sh" && nvm use 20 >/dev/null 2>&1 &&`: "v20.10.0"} {
		s := server{r.Start("run", "--", "bash", "-l", "-c", before+" cd /usr && MODE=a exec npx -y demo 2>/dev/null"), t}.open()
		wantText(t, s.Evaluate(`[process.cwd(), process.env.MODE, process.env.PATH].join(" ")`), "/usr a ", version)
		s.Close()
	}
	buried := r.Start("run", "--", "bash", "-c", "source .env; KEY=$(cat key) npx -y demo")
	wantText(t, string(buried.Initialize(harness.Legacy, `{}`)), "start_failed", "full path of npx")
}

func TestAManagerThatAServerCouldWriteGetsNoToken(t *testing.T) {
	r := newRig(t, token)
	r.publish(nodePackage("demo", "1.0.0", ""))
	bin := r.writeFiles("tools", files{"bun": "#!/bin/sh\necho saw: $(cat $HOME/.npmrc | wc -l) lines; exit 1", "bunx": "#!/bin/sh"})
	_, stderr := r.refused(bin+"/bunx demo", "fetch_failed")
	wantText(t, stderr, "saw: 2 lines")

	r.Run("run", "--name", "writer", "--write", bin, "--", "true")
	_, stderr = r.refused(bin+"/bunx demo", "fetch_failed")
	wantText(t, stderr, "saw: 1 lines", "does not get the registry's credentials")
}
