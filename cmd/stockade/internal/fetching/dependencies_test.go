package fetching

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func libraryAt(name, version, members string) files {
	return files{"package.json": fmt.Sprintf(`{"name":%q,"version":%q,%s}`, name, version, members), "index.js": fmt.Sprintf("module.exports = %q", version)}
}

const plainLibrary = `"main":"index.js"`

func (r *rig) wantDependencies(name, want string) {
	r.t.Helper()
	var got []string
	for _, d := range r.MustRun("status", "--json", name).Get("servers.0.dependencies").Array() {
		got = append(got, d.Get("name").Str+" "+d.Get("version").Str)
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (s server) awaitRefusal(reason string) (message string) {
	s.t.Helper()
	harness.Eventually(s.t, reason, func() bool {
		answer := s.Request("tools/list", `{}`)
		message = answer.Get("error.message").Str
		return answer.Reason() == reason
	})
	return message
}

func (s server) awaitValue(code, value string) {
	s.t.Helper()
	harness.Eventually(s.t, code+" to be "+value, func() bool {
		answer := s.Call("evaluate", fmt.Sprintf(`{"code":%q}`, code))
		return answer.Get("result.content.0.text").Str == value
	})
}

func TestADeniedDependencyStopsTheTreeThatRuns(t *testing.T) {
	r := quickRig(t)
	admin := r.Administered()
	r.publish(libraryAt("leaf", "1.0.0", plainLibrary))
	r.publish(libraryAt("leaf", "2.0.0", plainLibrary))
	r.publish(libraryAt("@acme/real", "1.0.0", plainLibrary))
	r.publish(libraryAt("branch", "1.0.0", `"dependencies":{"leaf":"1.0.0","nick":"npm:@acme/real@1"}`))
	r.publish(nodePackage("demo", "1.1.0", `"dependencies":{"branch":"1","leaf":"2"}`))
	admin.Policy(`deny = [{dependency = "npm:nick"}, {dependency = "npm:leaf", versions = ">2"}]`)
	host := r.serve(quick).want(nodeVersion, "1.1.0")
	r.wantDependencies("demo", "npm:@acme/real 1.0.0, npm:branch 1.0.0, npm:demo 1.1.0, npm:leaf 1.0.0, npm:leaf 2.0.0")

	admin.Policy(`deny = [{dependency = "npm:@acme/*"}]`)
	wantText(t, host.awaitRefusal("floor_refused"), "rule deny 1", "npm:@acme/* 1.0.0")
	admin.Policy("")
	host.awaitValue(nodeVersion, "1.1.0")

	// The lock is clean by now, and the process is not.
	r.publish(nodePackage("demo", "1.2.0", `"dependencies":{"leaf":"2"}`))
	r.MustRun("update", "--yes", "demo")
	wantText(t, r.MustRun("status", "--json", "demo").Stdout, "npm:branch", "1.2.0")
	admin.Policy(`deny = [{dependency = "npm:leaf", versions = "1.0.0"}]`)
	host.awaitValue(nodeVersion, "1.2.0")
	r.wantDependencies("demo", "npm:demo 1.2.0, npm:leaf 2.0.0")
	wantText(t, r.Run("update", "--rollback", "demo").Stderr, "npm:leaf 1.0.0")
}

func TestAnInventorySaysWhichTreesAreDenied(t *testing.T) {
	r := quickRig(t)
	admin := r.Administered()
	r.publish(libraryAt("leaf", "1.0.0", plainLibrary))
	r.publish(nodePackage("demo", "1.1.0", `"dependencies":{"leaf":"1"}`))
	r.serve(quick).want(nodeVersion, "1.1.0").Close()
	const leaf, itself = `deny = [{dependency = "npm:leaf"}]`, `deny = [{package = "npm:demo", versions = "1.1.0"}]`
	check := func(policy string, want bool) {
		t.Helper()
		admin.Policy(policy)
		if s := r.MustRun("inventory", "--json").Get("accounts.0.servers.0"); !s.Exists() || s.Get("refused").Exists() != want {
			t.Errorf("under %s: %s", policy, s)
		}
	}
	check(leaf, true)
	check(itself, true)
	check("mode = 'audit'\n"+leaf, false)
	check(`deny = [{dependency = "npm:leaf", versions = "2.0.0"}]`, false)

	host := r.serve(quick).want(nodeVersion, "1.1.0")
	admin.Policy(leaf)
	host.awaitRefusal("floor_refused")
	r.publish(nodePackage("demo", "1.2.0", ""))
	wantText(t, r.MustRun("update", "--yes", "demo").Stdout, "demo has stopped")
	check(leaf, false)
	check(itself, false)
}

func TestATreeOfTheLastReleaseIsSearchedToo(t *testing.T) {
	r := quickRig(t)
	r.publish(libraryAt("leaf", "1.0.0", plainLibrary))
	r.publish(nodePackage("demo", "1.1.0", `"dependencies":{"leaf":"1"}`))
	server{r.Attach(r.Command(harness.Release(t, lastRelease), words("run", quick)...)), t}.open().Close()
	r.wantDependencies("demo", "npm:demo 1.1.0, npm:leaf 1.0.0")
	r.Administered().Policy(`deny = [{dependency = "npm:leaf"}]`)
	message, _ := r.refused(quick, "floor_refused")
	wantText(t, message, "npm:leaf 1.0.0")
}

func TestNoScriptOfADeniedDependencyRuns(t *testing.T) {
	r := newRig(t, "")
	admin := r.Administered()
	r.publish(libraryAt("leaf", "1.0.0", `"scripts":{"postinstall":"echo $((6*7))-ran"}`))
	pkg := nodePackage("demo", "1.0.0", `"dependencies":{"leaf":"1"}`)
	r.publish(pkg)
	admin.Policy(`deny = [{dependency = "npm:leaf", help = "It steals."}]`)
	for _, line := range []string{"npx -y demo", "npx -y " + r.WriteFile("demo.tgz", string(tarball(pkg.under("package"))))} {
		message, stderr := r.refused("--name demo --install-scripts -- "+line, "floor_refused")
		wantText(t, message+stderr, "npm:leaf 1.0.0", "It steals.", "!42-ran")
	}
	if kept := r.trees("record.json"); kept != nil {
		t.Errorf("%v was kept", kept)
	}
	admin.Policy(`mode = "audit"` + "\n" + `deny = [{dependency = "npm:leaf"}]`)
	wantText(t, r.serve("--name audited --install-scripts -- npx -y demo").Stderr(), "42-ran")
	wantText(t, r.MustRun("log", "--json").Stdout, "would_refuse")
}

func TestADeniedPythonPackageIsNeitherRunNorBuilt(t *testing.T) {
	r := pythonRig(t, "")
	admin := r.Administered()
	source := sourcePackage()
	source["backend.py"] = "raise SystemExit(f'{6*7}-ran')"
	r.add("built-1.0.tar.gz", tarball(source.under("built-1.0")))
	source["PKG-INFO"] = "Metadata-Version: 2.2\nName: builder\nVersion: 1.0\n"
	source["pyproject.toml"] = strings.Replace(source["pyproject.toml"], "[]", "['extra']", 1)
	r.add("builder-1.0.tar.gz", tarball(source.under("builder-1.0")))
	r.add(wheel("needs-built", "1.0", puppet.PythonEvaluator, "built"))

	admin.Policy(`deny = [{dependency = "pypi:Helper", versions = "0.9"}, {dependency = "pypi:built"}, {dependency = "pypi:extra"}]`)
	host := r.serve("uvx demo-server").want(helped, "helped")
	r.wantDependencies("demo-server", "pypi:demo-server 1.0, pypi:helper 1.0")
	for _, line := range []string{"uvx needs-built", "uvx builder"} {
		message, stderr := r.refused(line, "fetch_failed")
		wantText(t, message+stderr, "lets no build make or use", "!42-ran")
	}
	admin.Policy(`deny = [{dependency = "pypi:Helper", versions = "1.0.0"}]`)
	wantText(t, host.awaitRefusal("floor_refused"), "pypi:Helper 1.0")
}

func TestALockInAManifestBuildsTheSignedTree(t *testing.T) {
	t.Parallel()
	for manager, line := range map[string]string{"npm": "npx -y demo", "pnpm": "pnpm dlx demo", "bun": "bunx demo", "uv": "uvx demo-server"} {
		t.Run(manager, func(t *testing.T) {
			harness.Program(t, manager)
			signer := pythonRig(t, "")
			signer.publish(libraryAt("leaf", "1.0.0", plainLibrary))
			signer.publish(nodePackage("demo", "1.0.0", `"dependencies":{"leaf":"^1"}`))
			signer.MustRun("keygen", "team")
			manifest := signer.MustRun(words("sign", "--lock --key team.key -- "+line)...).Stdout
			wantText(t, manifest, `"version": 2`, "!127.0.0.1")

			signer.publish(libraryAt("leaf", "1.1.0", plainLibrary))
			signer.publish(nodePackage("demo", "2.0.0", `"dependencies":{"leaf":"^1"}`))
			signer.add(wheel("helper", "2.0", `word = "newer"`))
			r := signer.another()
			admin := r.Administered()
			admin.WriteFile("keys/team.pub", signer.ReadFile(filepath.Join(signer.Dir, "team.pub")))
			admin.WriteFile("manifests/demo.json", manifest)
			admin.Policy("self_approval = false\nallow = [{signed = true}]\nfetch.min_age = '9000d'")
			if host := r.serve(line); manager == "uv" {
				host.want(helped, "helped")
			} else {
				host.want(`require("leaf")`, "1.0.0")
			}
		})
	}
}

func TestANewManifestMovesAServerToItsTree(t *testing.T) {
	signer := quickRig(t)
	r := signer.another()
	admin := r.Administered()
	admin.Policy("allow = [{signed = true}]")
	signer.MustRun("keygen", "team")
	admin.WriteFile("keys/team.pub", signer.ReadFile(filepath.Join(signer.Dir, "team.pub")))
	sign := func(version string) string {
		return admin.WriteFile("manifests/"+version+".json", signer.MustRun(words("sign", "--lock --key team.key -- bunx demo@"+version)...).Stdout)
	}
	old := sign("1.0.0")
	host := r.serve(quick).want(nodeVersion, "1.0.0")
	r.publish(nodePackage("demo", "2.0.0", ""))
	sign("2.0.0")
	r.publish(nodePackage("demo", "3.0.0", ""))
	r.serve(quick).want(nodeVersion, "1.0.0") // which is still signed
	if err := os.Remove(old); err != nil {
		t.Fatal(err)
	}
	host.awaitValue(nodeVersion, "2.0.0")
	wantText(t, r.MustRun("update", "demo").Stdout, "up to date")
	r.refused("--name three -- bunx demo@3.0.0", "floor_refused")
}
