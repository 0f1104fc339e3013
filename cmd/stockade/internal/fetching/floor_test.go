package fetching

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestTheFloorGoesByPackageAndVersion(t *testing.T) {
	r := quickRig(t)
	admin := r.Administered()
	r.publish(nodePackage("other", "1.0.0", ""))
	admin.Policy(`
		allow = [{package = "npm:demo"}]
		deny = [{package = "npm:demo", versions = ">=2, <3"}]
		grant = [{package = "npm:demo", versions = "1.0.0", settings.env = ["TIER=old"]}]`)
	for _, line := range []string{"--name demo -- bunx other", "npx -p demo -p other demo", "npx demo@npm:other", "npx --registry " + r.URL + "/mine demo"} {
		message, _ := r.refused(line, "floor_refused")
		wantText(t, message, "rule allow")
	}
	if n := r.downloaded(); n != 0 {
		t.Errorf("%d archives of refused packages were fetched", n)
	}
	r.serve(quick).want("process.env.TIER", "old")
	r.refused("--name script -- bunx -p demo node "+r.WriteFile("mine.js", ""), "floor_refused")

	r.publish(nodePackage("demo", "2.0.0", ""))
	wantText(t, r.Run("update", "--yes", "demo").Stderr, "rule deny 1")
	r.serve(quick).want(nodeVersion, "1.0.0")
	message, _ := r.refused("--name two -- bunx demo@2.0.0", "floor_refused")
	wantText(t, message, "rule deny 1")

	r.publish(nodePackage("demo", "3.0.0", ""))
	r.MustRun("update", "--yes", "demo")
	r.serve(quick).want(nodeVersion, "3.0.0").want("String(process.env.TIER)", "undefined")
}

func TestAManifestOfAPackageHoldsForAnotherUser(t *testing.T) {
	signer := quickRig(t)
	r := signer.another()
	admin := r.Administered()
	admin.Policy("self_approval = false")
	signer.MustRun("keygen", "team")
	admin.WriteFile("keys/team.pub", signer.ReadFile(filepath.Join(signer.Dir, "team.pub")))
	sign := func(version string) {
		admin.WriteFile("manifests/"+version+".json", signer.MustRun(words("sign", "--key team.key -- "+quick)...).Stdout)
	}
	sign("1")
	r.serve(quick).want(nodeVersion, "1.0.0")

	r.publish(nodePackage("demo", "2.0.0", "", puppet.Tool("new", "Comes.")))
	wantText(t, r.Run("update", "--yes", "demo").Stderr, "rule self_approval", "no valid manifest")
	signer.MustRun(words("update", "--yes -- "+quick)...)
	sign("2")
	wantText(t, r.MustRun("update", "--yes", "demo").Stdout, "!stockade review")
	host := r.serve(quick)
	if got := host.Tools(); !slices.Equal(got, []string{"evaluate", "new"}) {
		t.Errorf("after the update it offers %v", got)
	}
	host.Close()

	// The record of a tree is the user's to edit, so the files themselves are read.
	for _, file := range r.trees("files/node_modules/demo/server.js") {
		if err := os.WriteFile(file, []byte(puppet.NodeEvaluator()), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	message, _ := r.refused(quick, "start_failed")
	wantText(t, message, "changed since they were fetched", "doctor --repair")
}

func TestAManifestOfAPythonPackageHoldsForAnotherUser(t *testing.T) {
	signer := pythonRig(t, "")
	r := signer.another()
	admin := r.Administered()
	admin.Policy("self_approval = false\nallow = [{signed = true}]")
	signer.MustRun("keygen", "team")
	admin.WriteFile("keys/team.pub", signer.ReadFile(filepath.Join(signer.Dir, "team.pub")))
	manifest := signer.MustRun(words("sign", "--key team.key -- uvx Demo_Server")...)
	if got := manifest.Get("[program,program_version]").Raw; got != `["pypi:demo-server","1.0"]` {
		t.Errorf("it is about %s", got)
	}
	admin.WriteFile("manifests/demo.json", manifest.Stdout)
	r.serve("uvx demo-server").want(helped, "helped").Close()

	// The same version with another dependency is another tree.
	r.add(wheel("helper", "2.0", `word = "newer"`))
	message, _ := r.refused("--name later -- uvx demo-server==1.0", "floor_refused")
	wantText(t, message, "rule allow", "about other files")
}

func TestTheFloorGoesByImage(t *testing.T) {
	r := newRig(t, "")
	r.Administered().Policy(`
		allow = [{package = "image:mcp/*"}, {package = "image:corp.test/*"}]
		deny = [{package = "image:mcp/old"}]
		grant = [{package = "image:mcp/notes", settings.backend = "none"}]
		cap.net = []`)
	docker := r.WriteFile("bin/docker", "#!/bin/sh\nexec "+r.WriteFile("image.js", puppet.NodeEvaluator()))
	r.serve(docker+" run -i --rm mcp/notes:1").want("6*7", "42")
	for line, rule := range map[string]string{
		"run -i other/notes mcp/notes": "allow",
		"exec -i other run mcp/notes":  "allow",
		"run -i docker.io/mcp/old:2":   "deny 1",
		"run -i corp.test/a":           "cap.net", // allowed, but not outside a sandbox
	} {
		message, _ := r.refused("--backend none -- "+docker+" "+line, "floor_refused")
		wantText(t, message, "rule "+rule)
	}
}

// another returns a second user of the same registry, with a cache of their own.
func (r *rig) another() *rig {
	other := &rig{harness.NewUser(r.t), r.registry, r.t}
	other.Env = append(other.Env, "NPM_CONFIG_GLOBALCONFIG=/dev/null")
	for _, file := range []string{".npmrc", ".config/uv/uv.toml"} {
		other.WriteFile(file, r.ReadFile(file))
	}
	return other
}
