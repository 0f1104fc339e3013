package fetching

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
)

// A registry serves npm packages, and under /simple Python ones.
type registry struct {
	URL string
	// Token, if set, is demanded as a bearer token or as a password.
	Token string
	// FileHost, if set, is where it says that the archives lie.
	FileHost string
	// Young, if set, begins the versions that were published just now.
	Young string

	mu        sync.Mutex
	manifests map[string][]string // of each npm package, oldest first
	archives  map[string][]byte
	downloads map[string]int
	gate      chan struct{} // downloads wait until it is closed
}

func newRegistry(t *testing.T) *registry {
	r := &registry{manifests: map[string][]string{}, archives: map[string][]byte{}, downloads: map[string]int{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if _, file, usual := strings.Cut(req.URL.Path, "/-/"); usual { // where a lock with no addresses leads
		req.URL.Path = "/files/" + file
	}
	if file, ok := strings.CutPrefix(req.URL.Path, "/files/"); ok && r.admits(w, req) {
		r.download(w, req, file)
	} else if name, isPython := strings.CutPrefix(req.URL.Path, "/simple/"); !ok && r.admits(w, req) {
		r.mu.Lock()
		defer r.mu.Unlock()
		base := cmp.Or(r.FileHost, map[bool]string{true: "http://", false: "https://"}[req.TLS == nil]+req.Host) + "/files/"
		if isPython {
			r.listPython(w, strings.Trim(name, "/"), base)
		} else {
			r.listNode(w, req.URL.Path[1:], base)
		}
	}
}

func (r *registry) admits(w http.ResponseWriter, req *http.Request) bool {
	_, password, _ := req.BasicAuth()
	ok := r.Token == "" || password == r.Token || req.Header.Get("Authorization") == "Bearer "+r.Token
	if !ok {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}
	return ok
}

func (r *registry) download(w http.ResponseWriter, req *http.Request, file string) {
	r.mu.Lock()
	r.downloads[file]++
	gate, archive := r.gate, r.archives[file]
	r.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-req.Context().Done():
		}
	}
	_, _ = w.Write(archive)
}

// hold stalls every download until release is called.
func (r *registry) hold() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gate := make(chan struct{})
	r.gate = gate
	return func() { close(gate) }
}

// downloaded counts the requests for archives.
func (r *registry) downloaded() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, count := range r.downloads {
		n += count
	}
	return n
}

func (r *registry) published(version string) string {
	if r.Young != "" && strings.HasPrefix(version, r.Young) {
		return time.Now().Add(-time.Hour).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return "2020-01-01T00:00:00.000Z"
}

func tarballName(name, version string) string { return path.Base(name) + "-" + version + ".tgz" }

func (r *registry) listNode(w http.ResponseWriter, name, base string) {
	versions, times, latest := map[string]json.RawMessage{}, map[string]string{}, ""
	for _, manifest := range r.manifests[name] {
		latest = gjson.Get(manifest, "version").String()
		sum := sha512.Sum512(r.archives[tarballName(name, latest)])
		dist := fmt.Sprintf(`"dist":{"tarball":%q,"integrity":"sha512-%s"}`, base+tarballName(name, latest), base64.StdEncoding.EncodeToString(sum[:]))
		versions[latest], times[latest] = json.RawMessage(harness.With(manifest, dist)), r.published(latest)
	}
	if w.Header().Set("Content-Type", "application/json"); latest == "" {
		http.Error(w, `{"error":"not found"}`, http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": versions, "time": times, "dist-tags": map[string]string{"latest": latest}})
}

func (r *registry) listPython(w http.ResponseWriter, name, base string) {
	var page string
	for _, file := range slices.Sorted(maps.Keys(r.archives)) {
		if strings.HasPrefix(file, strings.ReplaceAll(name, "-", "_")+"-") && !strings.HasSuffix(file, ".tgz") {
			page += fmt.Sprintf(`<a href="%s#sha256=%x" data-upload-time=%q>%s</a>`,
				base+file, sha256.Sum256(r.archives[file]), r.published(strings.Split(file, "-")[1]), file)
		}
	}
	if w.Header().Set("Content-Type", "text/html"); page == "" {
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprintf(w, "<!DOCTYPE html><html><body>\n%s</body></html>", page)
}

// files are the content of a package, by path.
type files map[string]string

func (f files) under(dir string) fs.FS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[path.Join(dir, name)] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
	}
	return tree
}

// Writing to memory cannot fail.
func tarball(tree fs.FS) []byte {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	_ = fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, _ error) error {
		if content, err := fs.ReadFile(tree, name); err == nil && !d.IsDir() {
			_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
			_, _ = archive.Write(content)
		}
		return nil
	})
	_, _ = archive.Close(), compressed.Close()
	return data.Bytes()
}

func (r *registry) add(file string, archive []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.archives[file] = archive
}

// publish adds an npm package, which becomes the latest of its name.
func (r *registry) publish(content files) {
	manifest := content["package.json"]
	name := gjson.Get(manifest, "name").String()
	r.add(tarballName(name, gjson.Get(manifest, "version").String()), tarball(content.under("package")))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifests[name] = append(r.manifests[name], manifest)
}

// wheel builds one that holds a module. If that has a main, it is the executable.
func wheel(name, version, code string, requires ...string) (file string, archive []byte) {
	module := strings.ReplaceAll(name, "-", "_")
	info := module + "-" + version + ".dist-info/"
	content := files{
		module + ".py":    code,
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	}
	for _, requirement := range requires {
		content[info+"METADATA"] += "Requires-Dist: " + requirement + "\n"
	}
	if strings.Contains(code, "def main") {
		content[info+"entry_points.txt"] = fmt.Sprintf("[console_scripts]\n%s = %s:main\n", name, module)
	}
	content[info+"RECORD"] = strings.Join(slices.Sorted(maps.Keys(content)), ",,\n") + ",,\n"
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		file, _ := w.Create(name)
		_, _ = file.Write([]byte(content[name]))
	}
	_ = w.Close()
	return module + "-" + version + "-py3-none-any.whl", data.Bytes()
}
