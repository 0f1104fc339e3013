package fetching

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestAnUnbuiltAddOnNamesItsCure(t *testing.T) {
	r := newRig(t, "")
	r.publish(files{
		"package.json": `{"name":"native","version":"1.0.0","scripts":{"install":"touch native.node"}}`, "binding.gyp": "{}",
		"index.js": `require("fs").statSync(__dirname + "/native.node")`,
	})
	server := nodePackage("demo", "1.0.0", `"dependencies":{"native":"1"}`)
	server["server.js"] = strings.Replace(server["server.js"], "\n", "\nrequire(\"native\");\n", 1)
	r.publish(server)
	const cure = "stockade grant demo --install-scripts"
	wantText(t, r.Run(words("inspect", "npx -y demo")...).Stderr, "add-on of native", cure)
	wantText(t, r.Run("status").Stdout, cure)
	wantText(t, r.Run("inspect", "--trace", "demo").Stdout, "add-on of native", cure, "!Nothing")
	r.MustRun(strings.Fields(cure)[1:]...)
	r.MustRun("inspect", "demo")
}

func TestADeathIsNotBlamedOnAnAddOnThatShipsBuilt(t *testing.T) {
	r := newRig(t, "")
	server := nodePackage("demo", "1.0.0", `"scripts":{"install":"true"}`)
	server["server.js"], server["binding.gyp"], server["prebuilds/linux.node"] = "#!/usr/bin/env node\nprocess.exit(3)", "{}", ""
	r.publish(server)
	r.Run(words("inspect", "npx -y demo")...)
	wantText(t, r.Run("status").Stdout, "status 3", "!--install-scripts")
}

func TestAProposedProfileWaitsToBeAskedFor(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("repomix", "1.0.0", ""))
	read := `fs.readFileSync("notes")`
	r.WriteFile(r.Dir+"/notes", "mine")
	if got := r.MustRun(words("inspect", "--json -- npx -y repomix")...).Get("proposed_profile").String(); got != "repomix" {
		t.Errorf("it proposes %q", got)
	}
	r.serve("npx -y repomix").want(read, "ENOENT").Close()
	r.serve("--profile repomix -- npx -y repomix").want(read, "mine")
}

func TestALaunchersFullPathChoosesItsNode(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("demo", "1.0.0", ""))
	bin := r.Mkdir(".nvm/versions/node/v22.1.0/bin")
	for _, name := range []string{"node", "npm", "npx"} {
		if err := os.Symlink(harness.Program(t, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	r.serve(bin+"/npx -y demo").want(`require("child_process").execSync("command -v node").toString().trim()`, bin+"/node").Close()

	gone := strings.Replace(bin, "v22.1.0", "v18.0.0", 1) + "/npx"
	message, _ := r.refused(gone+" -y demo", "start_failed")
	wantText(t, message, gone, "does not exist")
}

func TestAPackagesScriptRunsWithNoGrant(t *testing.T) {
	r := newRig(t, "")
	r.WriteFile(r.Dir+"/package.json", `{"scripts":{"start":"node server.js"}}`)
	r.WriteFile(r.Dir+"/server.js", puppet.NodeEvaluator())
	r.WriteFile(r.Dir+"/.env", "x")
	r.serve("npm run start").want(`fs.existsSync(".env")`, "false")
}
