package supervisor

import (
	"os"
	"testing"

	"stockade/internal/files"
	"stockade/profiles"
)

// As on NixOS, where /bin/sh is a link into the store.
func TestDoctorFindsAShellOutsideTheSystemFolders(t *testing.T) {
	root := files.Real(t.TempDir())
	shell, err := os.ReadFile("/bin/sh")
	must(t, err, os.MkdirAll(root+"/store/bash/bin", 0o755), os.WriteFile(root+"/store/bash/bin/bash", shell, 0o755),
		os.Symlink("store/bash/bin/bash", root+"/sh"))
	settings, _ := profiles.Merge()
	_, err = scratchStore(t, t.TempDir()).trySandbox(t.Context(), settings, root+"/sh")
	must(t, err)
}
