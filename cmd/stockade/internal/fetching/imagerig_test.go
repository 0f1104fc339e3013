package fetching

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	images "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"stockade/cmd/stockade/internal/harness"
)

// shellServer has one tool, which runs a command that is given in base64.
const shellServer = `
while read -r line; do
	case $line in *'"id":'*) ;; *) continue ;; esac
	id=${line#*'"id":'}; id=${id%%[,\}]*}
	case $line in
	*'"initialize"'*) r='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
	*'"tools/list"'*) r='"result":{"tools":[{"name":"evaluate","description":"Runs in '$VERSION'.","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*)
		code=${line#*'"code":"'}
		r='"result":{"content":[{"type":"text","text":"'$(echo $(eval "$(echo "${code%%'"'*}" | base64 -d)" 2>/dev/null </dev/null))'"}]}' ;;
	*) r='"error":{"code":-32601,"message":"no"}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id,$r'}'
done`

// An imageRig is a user, and an image registry on loopback. Its engine is never a real one.
type imageRig struct {
	*rig
	handler      http.Handler
	host, engine string

	mu       sync.Mutex
	requests []string
	// meddle, if set, may answer a request in the registry's place.
	meddle func(http.ResponseWriter, *http.Request) bool
}

func newImageRig(t *testing.T) *imageRig {
	t.Parallel()
	r := &imageRig{rig: &rig{User: harness.NewUser(t), t: t}}
	inner := images.New(images.Logger(log.New(io.Discard, "", 0)))
	r.handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request.Method+" "+request.URL.Path)
		meddle := r.meddle
		r.mu.Unlock()
		if meddle == nil || !meddle(w, request) {
			inner.ServeHTTP(w, request)
		}
	})
	registry := httptest.NewServer(r.handler)
	t.Cleanup(registry.Close)
	r.host, r.engine = registry.Listener.Addr().String(), r.Home+"/bin/docker"
	r.Env = append(r.Env, "XDG_RUNTIME_DIR="+r.Mkdir("run"))
	r.WriteFile(".config/stockade/config.toml", "collisions = 'host'\ntaint = 'log'")
	return r
}

func (r *imageRig) intercept(meddle func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meddle, r.requests = meddle, nil
}

// asked counts the requests since the last intercept that hold the text.
func (r *imageRig) asked(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool { return !strings.Contains(request, text) }))
}

// line spells a command, in which DOCKER is the engine's `run` and REGISTRY the registry.
func (r *imageRig) line(text string) string {
	return strings.NewReplacer("DOCKER", r.engine+" run -i --rm", "REGISTRY", r.host).Replace(text)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func layerOf(contents files) v1.Layer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		must(0, w.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(contents[path]))}))
		must(io.WriteString(w, contents[path]))
	}
	must(0, w.Close())
	return static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer)
}

// baseLayer has no C library: BusyBox is static.
func (r *imageRig) baseLayer() v1.Layer {
	return layerOf(files{
		"bin/sh":     string(must(os.ReadFile(harness.Program(r.t, "busybox")))),
		"etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n",
	})
}

func (r *imageRig) image(version, architecture string) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: v1.Config{
		Entrypoint: []string{"sh", "server.sh"}, Cmd: []string{"stdio"}, WorkingDir: "/app", User: "app",
		// The proxy is the image's word, which stockade must not take.
		Env: []string{"VERSION=" + version, "HTTP_PROXY=http://127.0.0.1:1", "HTTPS_PROXY=http://127.0.0.1:1"},
	}}))
	return must(mutate.AppendLayers(image, r.baseLayer(), layerOf(files{"app/server.sh": shellServer, "app/data/seed": version})))
}

// push publishes an index with this machine's image after another's, and returns its digest.
func (r *imageRig) push(repository, version string) string {
	index := v1.ImageIndex(empty.Index)
	for _, architecture := range []string{"s390x", runtime.GOARCH} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: r.image(version, architecture), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	must(0, remote.WriteIndex(r.reference(repository), index))
	r.intercept(nil)
	return must(index.Digest()).String()
}

func (r *imageRig) reference(repository string) name.Reference {
	return must(name.ParseReference(r.host + "/" + repository))
}

// prints checks what a shell command prints in the server, on one line.
func (s server) prints(command string, want ...any) server {
	s.t.Helper()
	got, _, _ := strings.Cut(s.Evaluate(base64.StdEncoding.EncodeToString([]byte(command))), "\n") // without our notes
	if got != strings.TrimSpace(fmt.Sprintln(want...)) {
		s.t.Errorf("%s prints %q, want %q", command, got, want)
	}
	return s
}

// getFunction defines the shell function "get HOST PORT", which prints the last line of an
// answer. It asks again for an empty one: Debian 12's runsc can fail a blocking read with EAGAIN.
const getFunction = `get() {
	for try in $(seq 20); do
		nc $1 $2 -e sh -c 'printf "GET / HTTP/1.0\r\nHost: $0\r\nAuthorization: Bearer $TOKEN\r\n\r\n"; tail -n1 >/tmp/got; :' $1 || return
		[ ! -s /tmp/got ] || break
	done
	cat /tmp/got
}; `
