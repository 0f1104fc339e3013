package fetching

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	saved "github.com/google/go-containerregistry/pkg/v1/tarball"

	"stockade/cmd/stockade/internal/harness"
)

func TestAPullUsesTheUsersLoginProxyAndCA(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if _, password, _ := request.BasicAuth(); password == token {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	proxy := r.Proxy(r.handler)
	r.Env = append(r.Env, "HTTPS_PROXY="+proxy.URL)
	line := r.line("DOCKER images.example.test/acme/notes")
	message, _ := r.refused(line, "fetch_failed")
	wantText(t, message, "certificate is not trusted")
	r.WriteFile(".config/containers/certs.d/images.example.test/ca.crt", r.ReadFile(proxy.CA))
	message, _ = r.refused(line, "fetch_failed")
	wantText(t, message, "docker login", "no local engine")

	login := fmt.Sprintf(`{"auths":{"images.example.test":{"auth":%q}}}`, base64.StdEncoding.EncodeToString([]byte("me:"+token)))
	r.WriteFile(".docker/config.json", "{}")
	r.WriteFile("run/containers/auth.json", login)
	r.serve(line).prints(`env | grep -c -e PROXY -e `+token, 0).Close()

	r.WriteFile("run/containers/auth.json", "{}")
	r.WriteFile(".docker/config.json", `{"credsStore":"test"}`)
	r.WriteFile("bin/docker-credential-test", fmt.Sprintf("#!/bin/sh\necho '{\"Username\":\"me\",\"Secret\":%q}'", token))
	wantText(t, r.MustRun(words("update", line)...).Stdout, "up to date")
	r.wantNoToken()

	// A server could have planted that helper.
	r.serve("--write " + r.Home + "/bin -- " + line).Close()
	wantText(t, r.Run(words("update", line)...).Stderr, "docker-credential-test", "not found")
}

func TestAnImageThatIsNotWhatItSaysLeavesNothing(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	base := r.baseLayer()
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, must(base.Digest()).String()) {
			return false
		}
		_, _ = w.Write(make([]byte, must(base.Size())))
		return true
	})
	message, _ := r.refused(r.line(notes), "fetch_failed")
	wantText(t, message, "does not match its digest")

	r.intercept(nil)
	must(0, remote.Write(r.reference("acme/foreign"), r.image("1", "s390x")))
	message, _ = r.refused(r.line("DOCKER REGISTRY/acme/foreign"), "fetch_failed")
	wantText(t, message, "not built for linux/"+runtime.GOARCH)
	if left := r.trees(""); len(left) != 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAFullDiskLeavesNoImage(t *testing.T) {
	r := newImageRig(t)
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	r.push("acme/notes", "1")
	// It holds the layer, but not the files as well.
	cache, size := r.Mkdir(".cache"), must(r.baseLayer().Size())
	must(0, syscall.Mount("tmpfs", cache, "tmpfs", 0, fmt.Sprintf("size=%d", size*3/2)))
	defer func() { _ = syscall.Unmount(cache, syscall.MNT_DETACH) }()
	message, _ := r.refused(r.line(notes), "fetch_failed")
	wantText(t, message, "cache is full")
	if left := r.trees(""); len(left) != 0 {
		t.Errorf("it left %v", left)
	}
	must(0, syscall.Mount("", cache, "", syscall.MS_REMOUNT, fmt.Sprintf("size=%d", size*3)))
	r.serve(r.line(notes)).prints(`echo $VERSION`, 1).Close()
}

func TestAPullOutlivesItsHostAndIsDoneOnce(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	blob, held := must(r.baseLayer().Digest()).String(), make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	r.intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, blob) {
			<-held
		}
		return false
	})
	impatient := r.launch(r.line(notes))
	harness.Eventually(t, "the download", func() bool { return r.asked(blob) == 1 })
	if pid := r.worker(); pid == 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Fatal("no process to kill")
	}
	harness.Eventually(t, "its replacement", func() bool { return r.asked(blob) == 2 })
	must(0, impatient.Process.Kill())
	a, b := r.launch(r.line("--name a -- "+notes)), r.launch(r.line("--name b -- "+notes))
	release()
	a.open().prints(`echo $VERSION`, 1)
	b.open().prints(`echo $VERSION`, 1)
	if trees := r.trees(""); len(trees) != 1 || r.asked(blob) != 2 {
		t.Errorf("%d downloads made %v", r.asked(blob), trees)
	}
}

func TestAnImageThatOnlyTheEngineHasIsReadFromIt(t *testing.T) {
	r := newImageRig(t)
	message, _ := r.refused(r.line(notes), "fetch_failed")
	wantText(t, message, "the registry has no such image", "no local engine")

	r.WriteFile(r.engine, "#!/bin/sh\n"+r.line(`[ "$1 $2 $3 $5" = "image save --output REGISTRY/acme/notes:latest" ] && cp ~/saved.tar "$4"`))
	message, _ = r.refused(r.line(notes), "fetch_failed")
	wantText(t, message, "the local engine did not give it")
	must(0, saved.WriteToFile(r.Home+"/saved.tar", r.reference("acme/notes"), r.image("local", runtime.GOARCH)))
	r.serve(r.line(notes)).prints(`echo $VERSION`, "local").Close()

	// A stranger who takes the name gets nothing by it, and the name proves nothing to the floor.
	r.push("acme/notes", "stranger")
	wantText(t, r.MustRun("update", "notes").Stdout, "up to date", "from the local engine")
	r.serve(r.line("--name never -- DOCKER --pull never REGISTRY/acme/notes")).prints(`echo $VERSION`, "local").Close()
	r.Administered().Policy(r.line(`allow = [{package = "image:REGISTRY/acme/*"}]`))
	r.refused(r.line(notes), "floor_refused")
	r.serve(r.line("--name pulled -- "+notes+":latest")).prints(`echo $VERSION`, "stranger")
}

func TestWrapTakesADockerLineAndGivesItBack(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	config := fmt.Sprintf(`{"mcpServers": {
		"a": {"command": %[1]q, "args": ["run", "-i", "--rm", "-e", "DB", "-v", "%[3]s:/w:ro", "-v", "kept:/app/data", "%[2]s/acme/notes"],
			"env": {"DB": "postgres://host.docker.internal/shop", "DOCKER_CLI_HINTS": "false"}},
		"b": {"command": %[1]q, "args": ["run", "-i", "--privileged", "%[2]s/acme/notes"]},
		"c": {"command": %[1]q, "args": ["exec", "-i", "box", "serve"]},
		"d": {"command": %[1]q, "args": ["compose", "run", "box"]}}}`, r.engine, r.host, r.Dir)
	r.WriteFile(".cursor/mcp.json", config)
	wantText(t, r.Run("wrap", "--yes").Stdout, "a (Cursor): 1 tool", "--net localhost:5432", "reads "+r.Dir, "volume kept", "!--env", "Wrapped 1 server",
		"b: not protected: docker run: stockade cannot honour --privileged", "c: not protected", "d: not protected")
	wantText(t, r.Run("wrap", "--yes").Stdout, "a: protected", "!has no `--env")
	wantText(t, r.MustRun("inspect", "a", "--trace", "--call", "evaluate", "--args", fmt.Sprintf(`{"code":%q}`,
		base64.StdEncoding.EncodeToString([]byte("wget -q http://"+r.host)))).Stdout, "stockade grant a --net localhost:")
	r.MustRun("unwrap", "--yes")
	if got := r.ReadFile(".cursor/mcp.json"); got != config {
		t.Errorf("unwrap gave back %s", got)
	}
}
