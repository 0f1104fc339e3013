package fetching

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestTheFloorFixesTheRegistryAndTheAge(t *testing.T) {
	t.Parallel()
	for manager, line := range map[string]string{"npm": "npx -y @acme/demo", "pnpm": "pnpm dlx @acme/demo", "bun": "bunx @acme/demo", "uv": "uvx demo-server"} {
		t.Run(manager, func(t *testing.T) {
			harness.Program(t, manager)
			r, ours := pythonRig(t, ""), newRegistry(t)
			r.publish(nodePackage("@acme/demo", "0.1.0", ""))
			r.WriteFile(".npmrc", r.ReadFile(".npmrc")+"@acme:registry="+r.URL+"/\nmin-release-age=0\n")
			r.Env = append(r.Env, "NPM_CONFIG_REGISTRY="+r.URL, "UV_INDEX="+r.URL+"/simple")
			ours.Young = "1.1"
			for _, version := range []string{"1.0", "1.1"} {
				ours.publish(libraryAt("leaf", version+".0", plainLibrary))
				ours.add(wheel("helper", version, fmt.Sprintf("word = %q", version)))
			}
			ours.publish(nodePackage("@acme/demo", "1.0.0", `"dependencies":{"leaf":"^1"}`))
			ours.add(wheel("demo-server", "1.0", puppet.PythonEvaluator, "helper"))
			r.Administered().Policy(fmt.Sprintf("[fetch]\nnpm = %q\npypi = %q\nmin_age = '3d'", ours.URL, ours.URL+"/simple"))
			if host := r.serve(line); manager == "uv" {
				host.want(helped, "1.0")
			} else {
				host.want(`require("leaf")`, "1.0.0")
			}
			if n := r.downloaded(); n != 0 {
				t.Errorf("%d archives came from the user's own registry", n)
			}
		})
	}
}

func TestNoLineGetsRoundTheFloorsRegistry(t *testing.T) {
	r := quickRig(t)
	r.Young = "1.0"
	r.Administered().Policy(fmt.Sprintf("fetch = {npm = %q, min_age = '1d'}", r.URL))
	other := newRegistry(t).URL
	for _, line := range []string{
		"-- npx --registry " + other + " demo", "-- npx " + other + "/demo.tgz", "--env NPM_CONFIG_REGISTRY=" + other + " -- npx demo", "--backend none -- npx demo",
	} {
		message, _ := r.refused("--name demo "+line, "floor_refused")
		wantText(t, message, "rule fetch")
	}
	message, _ := r.refused("--name young -- npx --registry "+r.URL+" --before 2999-01-01 demo@1.0.0", "fetch_failed")
	wantText(t, message, "date from before")
}

// unreachable is a user's own route, which the floor's replaces.
var unreachable = []string{"HTTPS_PROXY=http://127.0.0.1:1", "https_proxy=http://127.0.0.1:1", "NO_PROXY=*", "no_proxy=*"}

func TestTheFloorsProxyCarriesFetchesAndServers(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("demo", "1.0.0", ""))
	proxy := r.Proxy(r.registry)
	r.WriteFile(".npmrc", "https-proxy=http://127.0.0.1:1\n")
	r.Env = slices.Concat(r.Env, unreachable, []string{"NODE_EXTRA_CA_CERTS=" + proxy.CA})
	r.Administered().Policy(fmt.Sprintf("fetch.npm = 'https://npm.corp.test'\nproxy.url = %q", proxy.URL))
	r.serve("--net api.corp.test -- npx -y demo").want(`fetch("https://api.corp.test/demo").then(r => r.status)`, "200")
	r.Run("inspect", "--url", "https://remote.corp.test/mcp")
	wantText(t, strings.Join(proxy.Tunnels(), " "), "npm.corp.test:443", "api.corp.test:443", "remote.corp.test:443")
}

func TestTheFloorFixesWhereImagesComeFromAndStopsThem(t *testing.T) {
	r := newImageRig(t)
	r.push("hub/acme/notes", "1")
	proxy := r.Proxy(r.handler)
	r.Env = slices.Concat(r.Env, unreachable, []string{"SSL_CERT_FILE=" + proxy.CA})
	admin := r.Administered()
	rules := fmt.Sprintf("fetch.image = 'images.corp.test/hub'\nproxy.url = %q\n", proxy.URL)
	admin.Policy(rules)
	message, _ := r.refused(r.line("--name other -- DOCKER REGISTRY/hub/acme/notes"), "floor_refused")
	wantText(t, message, "rule fetch.image")
	host := r.serve(r.line("DOCKER acme/notes")).prints("echo $VERSION", 1)

	admin.Policy(rules + "deny = [{package = 'image:acme/notes'}]")
	host.awaitRefusal("floor_refused")
	admin.Policy(rules)
	harness.Eventually(t, "it to come back", func() bool { return host.Request("tools/list", `{}`).OK() })
}

func TestAUsersOwnLockDoesNotGetRoundTheAge(t *testing.T) {
	signer := quickRig(t)
	signer.Young = "1.0"
	signer.MustRun("keygen", "mine")
	manifest := signer.MustRun(words("sign", "--lock --key mine.key -- npx -y demo@1.0.0")...).Stdout
	r := signer.another()
	r.WriteFile(".config/stockade/keys/mine.pub", signer.ReadFile(filepath.Join(signer.Dir, "mine.pub")))
	r.WriteFile(".config/stockade/manifests/demo.json", manifest)
	r.Administered().Policy("fetch.min_age = '1d'")
	message, _ := r.refused("--name demo -- npx -y demo@1.0.0", "fetch_failed")
	wantText(t, message, "date from before")
}

func TestSignSaysWhenItTakesAnEarlierLock(t *testing.T) {
	r := quickRig(t)
	r.MustRun("keygen", "team")
	sign := func() string { return r.MustRun(words("sign", "--key team.key -- "+quick)...).Stderr }
	if said := sign(); strings.Contains(said, "already locked") {
		t.Errorf("a tree that was just fetched is called old: %s", said)
	}
	r.publish(nodePackage("demo", "2.0.0", ""))
	wantText(t, sign(), "already locked to npm:demo 1.0.0", ", fetched 20", "`stockade update`")
	r.MustRun(words("update", "--yes -- "+quick)...)
	wantText(t, sign(), "of npm:demo 2.0.0")
}
