package image

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A mockRegistry is on loopback, and answers by the last name of a path.
type mockRegistry struct {
	host    string
	answers map[string]http.HandlerFunc
}

func newRegistry(t *testing.T) *mockRegistry {
	for _, name := range []string{"HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	r := &mockRegistry{answers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if answer := r.answers[path.Base(request.URL.Path)]; answer != nil {
			answer(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

// serve gives content for a tag or a digest, and says that it has that digest.
func (r *mockRegistry) serve(name string, kind types.MediaType, content string) {
	r.answers[name] = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", string(kind))
		w.Header().Set("Docker-Content-Digest", name)
		fmt.Fprint(w, content)
	}
}

func (r *mockRegistry) add(kind types.MediaType, content string) (digest string) {
	digest = sha256Of([]byte(content))
	r.serve(digest, kind, content)
	return digest
}

// manifest is that of an image with no layer, which runs the command.
func (r *mockRegistry) manifest(command string) string {
	config := fmt.Sprintf(`{"config":{"Cmd":[%q]}}`, command)
	return fmt.Sprintf(`{"config":{"digest":%q,"size":%d}}`, r.add(types.OCIConfigJSON, config), len(config))
}

func indexOf(kind types.MediaType, digest string) string {
	return fmt.Sprintf(`{"manifests":[{"mediaType":%q,"digest":%q,"platform":{"os":"linux","architecture":%q}}]}`, kind, digest, runtime.GOARCH)
}

// want checks the command of the image that is found, or else the error.
func (r *mockRegistry) want(t *testing.T, tagOrDigest, want string) {
	t.Helper()
	from, err := fromRegistry(t.Context(), Job{Reference: r.host + "/a" + tagOrDigest})
	got := fmt.Sprint(err)
	if err == nil {
		got = fmt.Sprint(from.config.Config.Cmd)
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s gave %.300s, want %s", tagOrDigest, got, want)
	}
}

func TestADigestStandsForOneImage(t *testing.T) {
	r := newRegistry(t)
	honest := r.manifest("honest")
	child := r.add(types.OCIManifestSchema1, honest)
	index := r.add(types.OCIImageIndex, indexOf(types.OCIManifestSchema1, child))
	r.want(t, "@"+index, "[honest]")

	// Of this type the library takes the registry's word for the digest.
	r.serve(child, types.DockerManifestSchema1Signed, r.manifest("swapped"))
	r.want(t, "@"+index, "came for")
	r.want(t, "@"+child, "came for")

	// What is both an index and a manifest is not the registry's to choose between.
	r.add(types.OCIManifestSchema1, honest)
	both := strings.TrimSuffix(r.manifest("swapped"), "}") + "," + indexOf(types.OCIManifestSchema1, child)[1:]
	for _, kind := range []types.MediaType{types.OCIImageIndex, types.OCIManifestSchema1} {
		r.want(t, "@"+r.add(kind, both), "[honest]")
	}

	r.serve(sha256Of([]byte(`{"config":{"Cmd":["honest"]}}`)), types.OCIConfigJSON, `{"config":{"Cmd":["forged"]}}`)
	r.want(t, "@"+index, "sha256")
}

func TestARegistryCannotKeepAPullGoing(t *testing.T) {
	r := newRegistry(t)
	r.serve("large", types.OCIManifestSchema1, r.manifest("large")+strings.Repeat(" ", int(limits.config)))
	r.want(t, ":large", "over 4 MiB")

	digest := r.add(types.OCIManifestSchema1, r.manifest("deep"))
	for kind, depth := types.OCIManifestSchema1, 1; depth < 10; kind, depth = types.OCIImageIndex, depth+1 {
		if digest = r.add(types.OCIImageIndex, indexOf(kind, digest)); depth == 2 {
			r.want(t, "@"+digest, "[deep]")
		}
	}
	r.want(t, "@"+digest, "nested")

	r.serve("0", types.OCIManifestSchema1, r.manifest("far"))
	for i := range 20 {
		r.answers[fmt.Sprint(i+1)] = http.RedirectHandler(fmt.Sprint(i), http.StatusFound).ServeHTTP
	}
	r.want(t, ":3", "[far]")
	r.want(t, ":20", "redirects")
}

func TestOnlyARegistryOnLoopbackLeadsToPlainHTTP(t *testing.T) {
	r := newRegistry(t)
	for registry, want := range map[string]bool{r.host: true, "localhost:5000": true, "images.example.test": false, "10.0.0.1": false} {
		client, err := transportTo(registry)
		check(t, err)
		answer, err := (&http.Client{Transport: client}).Get("http://" + r.host)
		if err == nil {
			answer.Body.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: %v", registry, err)
		}
	}
}

func TestALoginDoesNotFollowARedirect(t *testing.T) {
	elsewhere, r := newRegistry(t), newRegistry(t)
	writeFile(t, os.Getenv("DOCKER_CONFIG")+"/config.json", fmt.Sprintf(`{"auths":{%q:{"username":"me","password":"word"}}}`, r.host))
	manifest := r.manifest("moved")
	r.answers["latest"] = func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password == "word" {
			http.Redirect(w, request, "http://"+elsewhere.host+"/moved", http.StatusFound)
		}
	}
	elsewhere.answers["moved"] = func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") == "" {
			fmt.Fprint(w, manifest)
		}
	}
	r.want(t, ":latest", "[moved]")
}
