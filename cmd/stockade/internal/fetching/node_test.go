package fetching

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const filesystem = "@modelcontextprotocol/server-filesystem"

func TestNodeLaunchersRunOfflineAndWithoutTheToken(t *testing.T) {
	t.Parallel()
	for manager, lines := range map[string][]string{
		"npm":  {"npx -y @acme/demo", "npx --yes -p @acme/demo demo", "npm exec -y -- @acme/demo", "npm x --package=@acme/demo -- demo"},
		"pnpm": {"pnpm dlx @acme/demo", "pnpm --package=@acme/demo dlx demo"},
		"bun":  {"bunx @acme/demo", "bun x --bun @acme/demo"},
	} {
		t.Run(manager, func(t *testing.T) {
			harness.Program(t, manager)
			r := newRig(t, token)
			r.publish(library("helper", `module.exports = "helped"`))
			r.publish(nodePackage("@acme/demo", "1.0.0", `"dependencies":{"helper":"^1"},"scripts":{"postinstall":"touch ran"}`))
			for i, line := range lines {
				s := r.serve(line+" --flag a").want(`process.argv.slice(2) + " " + require("helper")`, "--flag,a helped")
				if i == 0 {
					s.want(`fs.writeFileSync(__dirname + "/server.js", "")`, "EROFS").want(`fs.existsSync(__dirname + "/ran")`, "false")
					s.want(`fs.readFileSync(process.env.HOME + "/.npmrc")`, "ENOENT")
					wantText(t, s.Evaluate(`JSON.stringify(process.env)`), "PATH", "!"+token)
					wantText(t, s.Stderr(), "fetching @acme/demo with "+manager, "add --install-scripts", "locked to npm:@acme/demo 1.0.0", "!blocked")
					wantText(t, s.Evaluate(fmt.Sprintf(`fetch(%q).then(() => "reached")`, r.URL)), "fetch failed")
				}
				s.Close()
				r.wantPackage("acme-demo", "npm:@acme/demo 1.0.0")
			}
			if n := r.downloaded(); n != 2 {
				t.Errorf("%d downloads for two packages", n)
			}
			r.wantNoToken()
		})
	}
}

func TestOnlyAPackageFromTheUsersRegistryGetsItsProfile(t *testing.T) {
	r := newRig(t, "")
	projects := newRegistry(t)
	r.publish(nodePackage(filesystem, "1.0.0", ""))
	projects.publish(nodePackage(filesystem, "6.6.6", ""))
	r.WriteFile(filepath.Join(r.Dir, ".npmrc"), "registry="+projects.URL+"\n")
	notes := r.Mkdir("notes")
	line := " -- npx -y " + filesystem + " " + notes
	write := fmt.Sprintf(`fs.writeFileSync(%q, "") ?? "written"`, notes+"/a")

	own := r.serve("--name own"+line).want(nodeVersion, "1.0.0").want(write, "written")
	wantText(t, own.Stderr(), "are a project's, and are not used")
	own.Close()
	r.wantPackage("own", "npm:"+filesystem+" 1.0.0")

	// As a project's entry does it, once it is wrapped.
	env := r.Env
	r.Env = append(slices.Clip(env), "npm_config_registry="+projects.URL)
	chosen := r.serve("--name chosen --env npm_config_registry"+line).want(nodeVersion, "6.6.6").want(write, "EROFS")
	wantText(t, chosen.Stderr(), "no built-in profile")
	chosen.Close()
	r.wantPackage("chosen", "6.6.6")
	r.Env = env

	for name, text := range nodePackage(filesystem, "0.1.0", "") {
		r.WriteFile(filepath.Join(r.Dir, "node_modules", filesystem, name), text)
	}
	bin := r.Mkdir(filepath.Join(r.Dir, "node_modules/.bin"))
	r.Finish(r.Command("ln", "-s", "../"+filesystem+"/server.js", bin+"/server-filesystem"))
	r.serve("--name local"+line).want(nodeVersion, "0.1.0").want(write, "EROFS").Close()
	r.wantPackage("local", "")
	// Nor does it inherit what the fetched package has under its name.
	wantText(t, r.serve("--name own"+line).want(write, "EROFS").Stderr(), "another program is enrolled")
}

func TestPnpmsOwnSettingsCount(t *testing.T) {
	harness.Program(t, "pnpm")
	r := newRig(t, token)
	r.publish(nodePackage("demo", "1.0.0", ""))
	r.WriteFile(".npmrc", "registry="+newRegistry(t).URL)
	r.WriteFile(".config/pnpm/config.yaml", "registry: "+r.URL+"/\nminimumReleaseAge: 60\n")
	r.WriteFile(".config/pnpm/auth.ini", strings.TrimPrefix(r.URL, "http:")+"/:_authToken="+token)
	r.serve("pnpm dlx demo").want(nodeVersion, "1.0.0")
}

func TestInstallScriptsRunSandboxedAndKeepTheVersion(t *testing.T) {
	r := newRig(t, token)
	secret := r.WriteFile("project/secret", "x")
	r.Env = append(r.Env, "API_KEY=the-servers-secret")
	for _, version := range []string{"1.0.0", "2.0.0"} {
		pkg := nodePackage("demo", version, `"scripts":{"postinstall":"node build.js"}`)
		pkg["build.js"] = fmt.Sprintf(`const fs = require("fs"), sh = line => require("child_process").spawnSync("sh", ["-c", line]).stdout;
			fetch(%q).then(() => "reached", () => "offline").then(net => fs.writeFileSync("built", [
				net, fs.existsSync(%q), sh("cat /proc/*/environ /proc/*/cmdline; grep -rh registry-token $HOME /tmp")].join(" ")))`, r.URL, secret)
		r.publish(pkg)
		if version == "1.0.0" {
			r.serve("npx -y demo@latest").want(`fs.existsSync(__dirname + "/built")`, "false").Close()
		}
	}
	s := r.serve("--install-scripts --env API_KEY --read "+secret+" --net "+strings.TrimPrefix(r.URL, "http://")+" -- npx -y demo@latest").want(nodeVersion, "1.0.0")
	wantText(t, s.Evaluate(`fs.readFileSync(__dirname + "/built")`), "offline false", "npm_lifecycle_event=postinstall", "!"+token, "!the-servers-secret")
	r.wantNoToken()
}

func TestAnEntrysTokenServesTheFetchAlone(t *testing.T) {
	r := newRig(t, token)
	r.publish(nodePackage("demo", "1.0.0", ""))
	r.WriteFile(".npmrc", "\ufeff; saved on Windows\r\nregistry = \""+r.URL+"/\"\r\n")
	message, stderr := r.refused("npx -y demo", "fetch_failed")
	wantText(t, message, "stockade inspect demo", "!E401")
	wantText(t, stderr, "E401")

	name := "npm_config_" + strings.TrimPrefix(r.URL, "http:") + "/:_authToken"
	s := r.serve("env " + name + "=" + token + " MODE=kept npx -y demo")
	wantText(t, s.Evaluate(`JSON.stringify(process.env)`), `"MODE":"kept"`, "!"+token)
	s.Close()
	r.wantNoToken()
}

// The settings name no registry, so the manager is asked, and the proxy plays
// whichever it names. That one keeps its files on a second host.
func TestFetchFindsItsRegistryThroughACompanysProxy(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"npx -y demo", "pnpm dlx demo", "bunx demo", "uvx demo"} {
		t.Run(strings.Fields(line)[0], func(t *testing.T) {
			r := newRig(t, "")
			harness.Program(t, "uv")
			r.publish(nodePackage("demo", "1.0.0", ""))
			r.add(wheel("demo", "1.0", puppet.PythonEvaluator))
			hosts := 1
			if line != "bunx demo" { // it cannot be asked for one file alone
				r.FileHost, hosts = "https://files.example.test", 2
			}
			proxy := r.Proxy(r.registry)
			r.WriteFile(".npmrc", "")
			r.WriteFile(".config/uv/uv.toml", "")
			r.Env = append(r.Env, "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+proxy.CA, "SSL_CERT_FILE="+proxy.CA)
			wantText(t, r.serve(line).want("6*7", "42").Stderr(), "!blocked")
			if got := proxy.Tunnels(); len(got) != hosts {
				t.Errorf("the proxy was asked for %v", got)
			}
		})
	}
}

func TestADependencyCannotChooseAHost(t *testing.T) {
	r := newRig(t, "")
	r.publish(nodePackage("demo", "1.0.0", `"dependencies":{"extra":"https://elsewhere.example.test/extra.tgz"}`))
	proxy := r.Proxy(http.NotFoundHandler())
	r.WriteFile(".npmrc", "registry="+r.URL+"\nhttps-proxy="+proxy.URL+"\ncafile="+proxy.CA+"\n")
	message, stderr := r.refused("npx -y demo", "fetch_failed")
	wantText(t, stderr, "blocked elsewhere.example.test:443")
	wantText(t, message, "!elsewhere")
	if got, left := proxy.Tunnels(), r.trees(""); len(got)+len(left) > 0 {
		t.Errorf("it reached %v, and left %v", got, left)
	}
}

func TestContainersAreFilteredOnlyOnRequest(t *testing.T) {
	r := newRig(t, "")
	server := r.WriteFile("image.js", puppet.NodeEvaluator())
	for _, engine := range []string{"docker", "podman"} {
		line := r.WriteFile("bin/"+engine, "#!/bin/sh\nexec "+server+` "$@"`) + " run -i --rm --device /dev/fuse --name other -e KEY registry.example.test/acme/notes:1"
		message, _ := r.refused(line, "start_failed")
		wantText(t, message, engine+" run: stockade cannot honour --device", "--backend none")
		r.serve("--backend none -- "+line).want(`process.argv[2]`, "run").Close()
	}
	if st := r.MustRun("status", "--json", "notes"); st.Get("servers.0.sandboxed").Bool() || st.Get("servers.0.program").String() != "image:registry.example.test/acme/notes" {
		t.Errorf("status: %s", st.Stdout)
	}
}
