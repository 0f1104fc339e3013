package fetch

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/program"
)

func lineOf(t *testing.T, image string) *launcher.Line {
	line, err := launcher.Parse(program.Request{Argv: []string{"docker", "run", image}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestOnlyARegistryGivesAnImageItsProfile(t *testing.T) {
	for image, want := range map[string]bool{
		"mcp/git": true, "index.docker.io/mcp/git:1": true, "ghcr.io/github/github-mcp-server": true, "hashicorp/terraform-mcp-server:1.4.1": true,
		"github/github-mcp-server": false, "corp.test/mcp/git": false,
	} {
		pulled := Describe(lineOf(t, image), trees.Record{Image: &trees.Image{}})
		local := Describe(lineOf(t, image), trees.Record{Image: &trees.Image{Local: true}})
		if profiles.HasBuiltin(pulled.Name) != want || profiles.HasBuiltin(local.Name) {
			t.Errorf("%s is %q, or from an engine %q", image, pulled.Name, local.Name)
		}
	}
}

// Locks are found by the key, and manifests name the seal, so neither may change.
const firstImageRecord = `{"version":1,"id":"28935f83c7d7ea4bfc33-1","key":"28935f83c7d7ea4bfc33","source":"0","fetched":"2027-01-01T00:00:00Z","packages":null,
	"image":{"layers":["sha256:01"],"entrypoint":["/server"],"cmd":["stdio"],"env":["A=1"],"working_dir":"/app","user":"app"},
	"digest":"sha256:02","seal":"sha256:ea863a17c823c899b196b33be5a7d2cc34a7c81082ca0eaa502f2b7192bcb4c2"}`

func TestAStoredImageStillOpens(t *testing.T) {
	store := trees.Store{Cache: t.TempDir(), State: t.TempDir()}
	var record trees.Record
	if err := json.Unmarshal([]byte(firstImageRecord), &record); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(store.Dir(), record.ID)
	for path, text := range map[string]string{
		dir + "/record.json": firstImageRecord, dir + "/files/server": "code", store.State + "/locks/git/" + record.Key + ".json": firstImageRecord,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o700) != nil {
			t.Fatal("cannot write", path)
		}
	}
	locked, err := store.Locked("git", lineOf(t, "mcp/git:1").Key())
	if err == nil {
		err = store.Verify(locked)
	}
	if err != nil {
		t.Error(err)
	}
}
