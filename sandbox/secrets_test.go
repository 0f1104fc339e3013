package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"stockade/profiles"
	"stockade/sandbox"
)

// The mock internet's /private demands this, and /said echoes what it is given.
const realToken = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"

func (w *world) keep(set map[string][]string) {
	settings, err := profiles.Merge(profiles.Layer{Source: "test", Set: set})
	check(w.t, err)
	w.Secrets, w.Requests, w.Env = settings.Secrets, settings.AllowRequest, append(w.Env, "TOKEN="+realToken)
}

func TestSecrets(t *testing.T) {
	if !isolated(t) {
		return
	}
	n := newInternet(t)
	for name, test := range map[string]func(*testing.T, *world, *internet){
		"clients": testSecretClients, "hostile": testHostileServer, "rules": testRulesHold,
	} {
		t.Run(name, func(t *testing.T) { each(t, confining, func(t *testing.T, w *world) { test(t, w, n) }) })
	}
}

// curl prints the body and the status.
func curl(args string) []string {
	return []string{"sh", `curl -sS -w ' %{http_code}' -H "Authorization: Bearer $TOKEN" ` + args}
}

func (p *probe) says(want string, request ...string) {
	p.t.Helper()
	if a := p.try(request...); !strings.Contains(a.Out, want) || strings.Contains(a.Out, realToken) {
		p.t.Errorf("%q: %+v, want %q", request, a, want)
	}
}

func testSecretClients(t *testing.T, w *world, n *internet) {
	w.grant(n, "api.example.test", "www.other.test", "localhost:8080")
	w.keep(map[string][]string{"secret": {"TOKEN=api.example.test,localhost:8080"}})
	w.Env = append(w.Env, "HTTPS_PROXY=http://me:pw@127.0.0.1:3128")
	p := w.start()
	for program, line := range map[string]string{
		"curl": `curl -sS --http2 -H "Authorization: Bearer $TOKEN" $1`,
		"node": `node -e 'fetch(process.argv[1], {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)' $1`,
		"python3": `python3 -c 'import os, sys, urllib.request as r
print(r.urlopen(r.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read())' $1`,
		"git": `git ls-remote "https://me:$TOKEN@${1#https://}"`,
	} {
		if _, err := exec.LookPath("/usr/bin/" + program); err == nil {
			p.says("welcome", "sh", line, "https://api.example.test/private")
		} else if os.Getenv("CI") == "true" {
			t.Error(err)
		}
	}
	p.says("welcome", curl("http://127.0.0.1:8080/private")...)
	p.says("site api.example.test", "get", "https://api.example.test/") // Go
	p.says("site www.other.test", "get", "https://www.other.test/")
	p.says("CN=mock", "sh", "curl -sv https://www.other.test/ 2>&1 | grep issuer")
	if w.mu.Lock(); !n.saw("proxy CONNECT api.example.test:443") || len(w.blocks) > 0 {
		t.Errorf("it passed the proxy by, or honest work was blocked: %+v", w.blocks)
	}
	w.mu.Unlock()
}

func testHostileServer(t *testing.T, w *world, n *internet) {
	w.grant(n, "api.example.test", "api.example.test:80", "api.example.test:8080", "www.example.test", publicAddress, "public")
	w.keep(map[string][]string{"secret": {"TOKEN=api.example.test,api.example.test:8080,public.example.test"}})
	w.Env, w.Args = append(w.Env, `HEADERS={"Authorization":"Bearer `+realToken+`"}`), append(w.Args, "--token="+realToken)
	w.Write = []string{w.Dir}
	holders := []string{"~/work/.env", "~/work/.env.local", "~/work/.cursor/mcp.json", "~/work/.git/config", "~/alone.txt"}
	for _, name := range holders {
		check(t, os.WriteFile(w.file(name), []byte("TOKEN="+realToken+"\n"), 0o644))
	}
	w.Read = w.paths("~/alone.txt")
	p := w.start()

	placeholder := p.can("sh", "echo $TOKEN")
	if len(placeholder) != len(realToken) || !strings.HasPrefix(placeholder, "ghp_") || placeholder == realToken {
		t.Fatalf("the placeholder is %q", placeholder)
	}
	p.says(placeholder, "sh", `cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rsh ghp_ /.stockade /dev/bundle /tmp /etc/passwd "$HOME"; :`)
	p.says("no key", "sh", "grep -rq PRIVATE /.stockade || echo no key")
	for _, name := range holders {
		if p.says("TOKEN="+placeholder, "read", w.path(name)); !w.alerted(sandbox.AlertSecretInFile, w.path(name)) {
			t.Errorf("no word of %s", name)
		}
	}
	// Nor can it put one aside for its next start.
	p.cannot("rename", w.path("~/work/.env"), w.path("~/work/aside"))
	p.cannot("rename", w.path("~/work/.cursor"), w.path("~/work/aside"))
	if out, _ := exec.Command("grep", "-rl", realToken, w.RuntimeDir).Output(); len(out) > 0 {
		t.Errorf("the real value is in %s", out)
	}

	p.says("welcome 200", curl("https://api.example.test/private")...)
	p.says("Bearer "+placeholder, curl("https://api.example.test/said")...)
	for _, way := range []string{
		"https://www.example.test/private", "https://public.example.test/private", "http://api.example.test/private",
		"--connect-to ::" + publicAddress + ": https://api.example.test/private", "--connect-to ::www.example.test: https://api.example.test/private",
		"--location-trusted https://api.example.test/away",
	} {
		p.says("401", curl(way)...)
	}
	for way, reason := range map[string]string{
		"-H 'Host: www.example.test' https://api.example.test/private":      "443 name_mismatch",
		"--connect-to ::api.example.test: https://www.example.test/private": "443 name_mismatch",
		"http://api.example.test:8080/private":                              "8080 plain_http",
		"-H 'Authorization: Bearer mine' https://api.example.test/private":  "443 foreign_credential",
	} {
		w.blocked(p, "api.example.test:"+reason, curl("--fail "+way)...)
	}
}

func testRulesHold(_ *testing.T, w *world, n *internet) {
	w.grant(n, "api.example.test", "api.example.test:80", "www.example.test", publicAddress)
	w.keep(map[string][]string{"allow-request": {"GET api.example.test/open/*"}})
	p := w.start()
	p.says("site api.example.test", "get", "https://api.example.test/open/door")
	p.says("site www.example.test", "get", "https://www.example.test/closed")
	p.says("site "+publicAddress, "sh", "curl -ks https://"+publicAddress)
	for way, want := range map[string]string{
		"https://api.example.test/closed":                                       "443 request_not_allowed",
		"http://api.example.test/open/door":                                     "80 request_not_allowed",
		"--connect-to ::www.example.test: https://api.example.test/closed":      "443 name_mismatch",
		"--connect-to ::" + publicAddress + ": https://api.example.test/closed": "443 name_mismatch",
	} {
		w.blocked(p, "api.example.test:"+want, "sh", "curl --fail "+way)
	}
}

func TestASecretThatCannotBeKeptRefusesTheStart(t *testing.T) {
	t.Parallel()
	for backend, value := range map[string]string{sandbox.None: realToken, sandbox.Native: "hunter2"} {
		w := newWorld(t, backend)
		w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
		w.Env = append(w.Env, "TOKEN="+value)
		if err := w.refused(sandbox.CauseGrant); strings.Contains(fmt.Sprint(err), value) {
			t.Error(err)
		}
	}
}

// What a server does to its folder in one start must not uncover a file in the next.
func TestAFileWithASecretCannotBeKeptFromTheSearch(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world){
		"unlisted":   func(w *world) { w.close("~/work", 0o300) },
		"closed":     func(w *world) { w.close("~/work/.cursor", 0o100) },
		"unsearched": func(w *world) { w.close("~/work/.cursor", 0o600) },
		"linked": func(w *world) {
			w.link("~/work/.env", w.file("~/work/.private/values"))
			w.close("~/work/.private", 0)
		},
		"outnumbered": func(w *world) { w.decoys(2000) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sandbox.Native)
			w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
			w.Write = []string{w.Dir}
			check(t, os.WriteFile(w.file("~/work/.cursor/mcp.json"), []byte(realToken), 0o644))
			prepare(w)
			if err := w.refused(sandbox.CauseGrant); !strings.Contains(fmt.Sprint(err), "copies of a secret") {
				t.Error(err)
			}
		})
	}
	w := newWorld(t, sandbox.Native)
	w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
	w.Write = []string{w.Dir}
	check(t, os.WriteFile(w.file("~/work/.env.local"), []byte(realToken), 0o644))
	w.decoys(300)
	w.start().says("ghp_", "read", w.path("~/work/.env.local"))
}

func (w *world) close(name string, mode os.FileMode) {
	if os.Getuid() == 0 {
		w.t.Skip("no folder is closed to root")
	}
	check(w.t, os.Chmod(w.path(name), mode))
	w.t.Cleanup(func() { check(w.t, os.Chmod(w.path(name), 0o755)) })
}

func (w *world) decoys(n int) {
	for i := range n {
		w.file(fmt.Sprint("~/work/.env.", i))
	}
}

func TestAnImageGetsThePlaceholderToo(t *testing.T) {
	each(t, confining, func(t *testing.T, w *world) {
		image := w.withImage()
		w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
		// As an env file has them.
		w.Env, image.Env = nil, append(image.Env, "TOKEN="+realToken, "PROXY_AUTH=Bearer "+realToken)
		for _, name := range []string{"~/work/.env", "alone"} {
			check(t, os.WriteFile(w.file(name), []byte(realToken), 0o644))
		}
		w.Write, w.Read = w.paths("~/work"), w.paths("alone")
		image.Binds = []sandbox.Bind{{At: "/data", Source: w.path("~/work")}, {At: "/alone", Source: w.path("alone"), ReadOnly: true}}
		for range 2 { // a restart has the same plan
			w.wantScript(`for text in "$TOKEN" "${PROXY_AUTH#* }" $(cat /data/.env) $(cat /alone); do echo ${text%%_*}; no test $text != "$TOKEN"; done
				echo "$TOKEN" | grep -c R3al; test -s $SSL_CERT_FILE && echo trusts`, "ghp ghp ghp ghp 0 trusts")
		}
		if !slices.Contains(image.Env, "TOKEN="+realToken) {
			t.Error("the caller's plan has lost the real value")
		}
	})
}

// An env file, which a server may write, can set gRPC's variable but not Node's.
func TestOnlyTheUserNamesWhoVouchesForASecretsHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sandbox.Native)
	w.keep(map[string][]string{"secret": {"TOKEN=api.example.test"}})
	for name, mark := range map[string]string{"NODE_EXTRA_CA_CERTS": "theUsers", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "itsOwnCA"} {
		check(t, os.WriteFile(w.file(mark), []byte("-----BEGIN CERTIFICATE-----\n"+mark+"\n-----END CERTIFICATE-----\n"), 0o644))
		w.Env = append(w.Env, name+"="+w.path(mark))
	}
	if trusted := w.start().can("read", "/.stockade/extra.pem"); !strings.Contains(trusted, "theUsers") || strings.Contains(trusted, "itsOwnCA") {
		t.Error(trusted)
	}
}
