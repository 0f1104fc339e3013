package realworld

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

// login is me:made-up-password, as htpasswd -B writes it.
const login = "me:$2y$04$abcdefghijklmnopqrstuuO1jF9ESPL.ukSEZLHaNkHI8/ztECE2C\n"

// An imageLab has Debian's docker-registry, with a login, and images that buildah and umoci build.
type imageLab struct {
	*harness.User
	t             *testing.T
	registry, dir string
}

func (l *imageLab) shell(script string) string {
	l.t.Helper()
	cmd := exec.Command("bash", "-euc", script)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), "HOME="+l.dir, "TOOLS="+harness.Tool(l.t, ""), "REGISTRY="+l.registry)
	out, err := cmd.CombinedOutput()
	if err != nil {
		l.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func newImageLab(t *testing.T) *imageLab {
	if os.Getenv("STOCKADE_TRY_REAL") == "" {
		t.Skip("run scripts/try-real")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	l := &imageLab{harness.NewUser(t), t, free.Addr().String(), t.TempDir()}
	l.WriteFile(l.dir+"/logins", login)
	registry := exec.Command(harness.Tool(t, "registry/usr/bin/docker-registry"), "serve", l.WriteFile(l.dir+"/registry.yml", fmt.Sprintf(
		"{version: 0.1, storage: {filesystem: {rootdirectory: %[1]s/blobs}}, http: {addr: %[2]q}, auth: {htpasswd: {realm: test, path: %[1]s/logins}}}", l.dir, l.registry)))
	must(t, registry.Start())
	t.Cleanup(func() { _, _ = registry.Process.Kill(), registry.Wait() })
	harness.Eventually(t, "the registry", func() bool {
		conn, err := net.Dial("tcp", l.registry)
		return err == nil && conn.Close() == nil
	})
	l.shell(`skopeo login --tls-verify=false --authfile auth.json -u me -p made-up-password $REGISTRY`)
	l.Env = append(l.Env, "XDG_RUNTIME_DIR="+l.Mkdir("run"))
	l.WriteFile(".config/stockade/config.toml", "collisions = 'host'\ntaint = 'log'")
	return l
}

// build has buildah make an image from a Containerfile, and skopeo push it.
func (l *imageLab) build(name, containerfile string) {
	l.WriteFile(l.dir+"/Containerfile", containerfile)
	l.shell(`buildah="buildah --root $PWD/storage --runroot $PWD/runroot --storage-driver vfs"
		$buildah build -q --isolation chroot --pull-never --layers -f Containerfile -t ` + name + ` context
		$buildah push -q ` + name + ` oci:layout:` + name + `
		skopeo copy -q --authfile auth.json --dest-tls-verify=false oci:layout:` + name + ` docker://$REGISTRY/` + name)
}

// run has no engine to fall back on.
func (l *imageLab) run(backend, flags, name string, args ...string) *harness.Host {
	line := append(strings.Fields(fmt.Sprintf("run --name %s-%s --backend %[2]s %s %s/docker run -i --rm", name, backend, flags, l.Home)), args...)
	return l.Start(line...).Open(harness.Legacy, `{}`)
}

// wantUmocisTree compares all but what docs/images.md says is left out.
func (l *imageLab) wantUmocisTree(name string) {
	l.t.Helper()
	l.shell(`umoci unpack --rootless --image layout:` + name + ` ` + name + `.bundle`)
	locks, _ := filepath.Glob(l.Home + "/.local/state/stockade/locks/" + name + "-native/*.json")
	id := harness.Message(l.ReadFile(locks[0])).Get("id").Str
	ours, theirs := describeTree(l.t, l.Home+"/.cache/stockade/trees/"+id+"/files"), describeTree(l.t, l.dir+"/"+name+".bundle/rootfs")
	for path, want := range theirs {
		if ours[path] != want {
			l.t.Errorf("%s of %s is %q, and umoci has %q", path, name, ours[path], want)
		}
	}
	if l.t.Logf("%s: %d entries", name, len(ours)); len(ours) != len(theirs) {
		l.t.Errorf("umoci has %d", len(theirs))
	}
}

func describeTree(t *testing.T, root string) map[string]string {
	all := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		mode, what := info.Mode()&^(fs.ModeSetuid|fs.ModeSetgid)|0o400, ""
		if info.IsDir() {
			mode |= 0o700
		} else if what, _ = os.Readlink(path); what == "" {
			content, err := os.ReadFile(path)
			if what = fmt.Sprintf("%x %d", sha256.Sum256(content), info.ModTime().Unix()); err != nil {
				return err
			}
		}
		all[path[len(root):]] = mode.String() + " " + what
		return nil
	}))
	return all
}

const pythonServer = `import json, os, pwd, sqlite3, ssl, sys
for line in sys.stdin:
    m = json.loads(line)
    if "id" not in m: continue
    if m["method"] == "tools/call":
        db = sqlite3.connect("state.db")
        text = f"{db.execute('select 6 * 7').fetchone()[0]} {pwd.getpwuid(os.getuid()).pw_name} {os.getcwd()}"
    result = {"initialize": lambda: {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "p", "version": "1"}},
              "tools/list": lambda: {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]},
              "tools/call": lambda: {"content": [{"type": "text", "text": text}]}}.get(m["method"])
    answer = {"result": result()} if result else {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
`

const muslServer = `#include <netdb.h>
#include <stdio.h>
#include <string.h>
int main(void) {
	for (char line[65536], id[64], *at; fgets(line, sizeof line, stdin); fflush(stdout)) {
		if (!(at = strstr(line, "\"id\":")) || sscanf(at + 5, "%63[^,}]", id) != 1) continue;
		printf("{\"jsonrpc\":\"2.0\",\"id\":%s,", id);
		if (strstr(line, "\"initialize\"")) puts("\"result\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{\"tools\":{}},\"serverInfo\":{\"name\":\"c\",\"version\":\"1\"}}}");
		else if (strstr(line, "tools/list")) puts("\"result\":{\"tools\":[{\"name\":\"work\",\"inputSchema\":{\"type\":\"object\"}}]}}");
		else if (strstr(line, "tools/call")) printf("\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"%s\"}]}}\n", gethostbyname("host.docker.internal") ? "resolved" : "no");
		else puts("\"error\":{\"code\":-32601,\"message\":\"no\"}}");
	}
}`

func TestImagesThatOtherToolsBuilt(t *testing.T) {
	l := newImageLab(t)
	l.WriteFile(l.dir+"/context/server.py", pythonServer)
	l.WriteFile(l.dir+"/server.c", muslServer)
	l.shell(`cp $TOOLS/debian-root/root.tar context; cp -r $TOOLS/servers/node_modules context; cp "$(node -p process.execPath)" context/node
		musl-gcc -o context/server server.c; cp -L /lib/ld-musl-*.so.1 context`)
	const debian = "FROM scratch\nADD root.tar /\nRUN rm -r /usr/share/doc /var/cache && echo app:x:1000:1000::/home/app:/bin/sh >>/etc/passwd\n"
	l.build("node", debian+`COPY node /usr/local/bin/
		COPY node_modules /app/node_modules
		WORKDIR /app/node_modules/@modelcontextprotocol
		ENTRYPOINT ["node"]
		CMD ["server-everything/dist/index.js"]`)
	l.build("python", debian+"COPY server.py /app/\nWORKDIR /app\nUSER app\nCMD python3 server.py")
	l.build("musl", "FROM scratch\nCOPY ld-musl-* /lib/\nCOPY server /\nENTRYPOINT [\"/server\"]")

	if said := l.Run("inspect", "--", l.Home+"/docker", "run", l.registry+"/musl").Stderr; !strings.Contains(said, "docker login") {
		t.Errorf("with no login: %s", said)
	}
	l.WriteFile(".docker/config.json", l.ReadFile(l.dir+"/auth.json"))
	want := func(answer harness.Message, text string) {
		t.Helper()
		if !strings.Contains(answer.Text(), text) {
			t.Errorf("want %q in %s", text, answer.Brief())
		}
	}
	for _, backend := range []string{"native", "gvisor"} {
		want(l.run(backend, "--", "node", l.registry+"/node").Call("get-sum", `{"a":2,"b":3}`), "is 5")
		want(l.run(backend, "--", "python", l.registry+"/python").Call("work", `{}`), "42 app /app")
		want(l.run(backend, "--", "musl", l.registry+"/musl").Call("work", `{}`), "resolved")

		files := l.run(backend, "--profile filesystem --", "files", "--mount", "type=bind,src="+l.Dir+",dst=/projects/w", l.registry+"/node", "server-filesystem/dist/index.js", "/projects")
		if files.Call("write_file", `{"path":"/projects/w/`+backend+`","content":"saved"}`); l.ReadFile(l.Dir+"/"+backend) != "saved" {
			t.Error("the file server's work is lost")
		}
		// As in its own image, the volume covers the program.
		memory := []string{"-v", "graph:/app/node_modules/@modelcontextprotocol/server-memory/dist", l.registry + "/node", "server-memory/dist/index.js"}
		first := l.run(backend, "--profile memory --", "memory", memory...)
		first.Call("create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":[]}]}`)
		first.Close()
		want(l.run(backend, "--profile memory --", "memory", memory...).Call("read_graph", `{}`), "Ada")
	}
	for _, name := range []string{"node", "python", "musl"} {
		l.wantUmocisTree(name)
	}
}

// asksSites is a server whose tool has each client fetch the secret's host, and another that only the image's bundle knows.
const asksSites = `import json, subprocess, sys
clients = {
    "node": ["node", "-e", "fetch(process.argv[1], {headers: {authorization: 'Bearer ' + process.env.TOKEN}}).then(r => r.text()).then(console.log)"],
    "python": ["python3", "-c", "import os, sys, urllib.request as r; print(r.urlopen(r.Request(sys.argv[1], headers={'Authorization': 'Bearer ' + os.environ['TOKEN']})).read().decode())"],
    "go": ["/get"],
}
for line in sys.stdin:
    m = json.loads(line)
    if "id" not in m: continue
    def call():
        done = subprocess.run(clients[m["params"]["name"]] + [m["params"]["arguments"]["url"]], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return {"content": [{"type": "text", "text": done.stdout + done.stderr}]}
    result = {"initialize": lambda: {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "p", "version": "1"}},
              "tools/list": lambda: {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in clients]}, "tools/call": call}.get(m["method"])
    answer = {"result": result()} if result else {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
`

const goClient = `package main
import ("io"; "net/http"; "os")
func main() {
	r, _ := http.NewRequest("GET", os.Args[1], nil)
	r.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	answer, err := http.DefaultClient.Do(r)
	if err != nil { panic(err) }
	io.Copy(os.Stdout, answer.Body)
}`

func TestImagesTrustTheAuthorityOfASecret(t *testing.T) {
	l := newImageLab(t)
	const token = "made-up-token-for-the-image"
	proxy := l.Proxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s real=%v", r.Host, r.Header.Get("Authorization") == "Bearer "+token)
	}))
	l.WriteFile(l.dir+"/context/server.py", asksSites)
	l.WriteFile(l.dir+"/context/ca.pem", l.ReadFile(proxy.CA))
	l.WriteFile(l.dir+"/get.go", goClient)
	l.shell(`cp $TOOLS/debian-root/root.tar context; cp "$(node -p process.execPath)" context/node; CGO_ENABLED=0 go build -o context/get get.go`)
	const bare = "FROM scratch\nADD root.tar /\nCOPY node /usr/local/bin/\nCOPY get server.py /\nRUN test ! -e /etc/ssl/certs/ca-certificates.crt\nCMD python3 /server.py\n"
	l.build("bare", bare)
	l.build("bundled", bare+"COPY ca.pem /etc/ssl/certs/ca-certificates.crt\nCOPY ca.pem /company.pem\nENV NODE_EXTRA_CA_CERTS=/company.pem")
	l.WriteFile(".docker/config.json", l.ReadFile(l.dir+"/auth.json"))
	l.Env = append(l.Env, "HTTPS_PROXY="+proxy.URL, "TOKEN="+token)
	want := func(host *harness.Host, site, text string) {
		t.Helper()
		for _, client := range []string{"node", "python", "go"} {
			if answer := host.Call(client, `{"url":"https://`+site+`/"}`); !strings.Contains(answer.Text(), text) {
				t.Errorf("%s at %s: %s", client, site, answer.Text())
			}
		}
	}
	for _, backend := range []string{"native", "gvisor"} {
		const settings = "--secret TOKEN=api.example.test --net other.example.test "
		for _, image := range []string{"bare", "bundled"} {
			want(l.run(backend, settings+"--env SSL_CERT_FILE="+proxy.CA+" --", image, "-e", "TOKEN", l.registry+"/"+image), "api.example.test", "real=true")
		}
		// The image's own authorities still count for its program, but have no say in who gets the secret.
		own := l.run(backend, settings+"--", "own", "-e", "TOKEN", l.registry+"/bundled")
		want(own, "other.example.test", "other.example.test real=false")
		if answer := own.Call("go", `{"url":"https://api.example.test/"}`); strings.Contains(answer.Text(), "real=") {
			t.Errorf("the image chose who gets the secret: %s", answer.Text())
		}
	}
}

func TestImageOfGitHubsServerAlone(t *testing.T) {
	l := newImageLab(t)
	program, err := exec.LookPath("github-mcp-server")
	if err != nil {
		t.Skip("put a static github-mcp-server on PATH")
	}
	l.shell(fmt.Sprintf("mkdir context; cp %q context", program))
	l.build("github", "FROM scratch\nWORKDIR /server\nCOPY github-mcp-server .\nENTRYPOINT [\"/server/github-mcp-server\"]\nCMD [\"stdio\"]")
	l.WriteFile(".docker/config.json", l.ReadFile(l.dir+"/auth.json"))
	const token = "made-up-token-for-the-image"
	// It plays the API, and dials nothing.
	proxy := l.Proxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v3/user" && strings.HasSuffix(r.Header.Get("Authorization"), token) {
			fmt.Fprint(w, `{"login":"octo-tester"}`)
		} else {
			http.NotFound(w, r)
		}
	}))
	l.Env = append(l.Env, "HTTPS_PROXY="+proxy.URL, "GITHUB_PERSONAL_ACCESS_TOKEN="+token, "GITHUB_HOST=https://github.example.test")
	for _, backend := range []string{"native", "gvisor"} {
		host := l.run(backend, "--profile github-official --", "github", "-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "-e", "GITHUB_HOST",
			"-v", proxy.CA+":/etc/ssl/certs/ca-certificates.crt:ro", l.registry+"/github")
		if answer := host.Call("get_me", `{}`); !strings.Contains(answer.Text(), "octo-tester") {
			t.Errorf("%s: %s", backend, answer.Brief())
		}
	}
	l.wantUmocisTree("github")
}
