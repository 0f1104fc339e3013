package install

import (
	"bytes"
	"io/fs"
	"os"
	"slices"

	"stockade/internal/files"
)

// checkNoCredentials fails if a "file:" dependency made the manager copy its own
// settings, or a client's key, into the tree, where the server would find them.
func (in *installer) checkNoCredentials() error {
	secrets := in.secretFiles()
	if len(secrets) == 0 {
		return nil
	}
	return fs.WalkDir(in.files.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(secrets, func(text string) bool { return info.Size() == int64(len(text)) && in.read(name) == text }) {
			return Failure("a dependency tried to copy the registry's credentials into the package, so it was discarded")
		}
		return nil
	})
}

// secretFiles returns the content of each file that only a private step sees.
func (in *installer) secretFiles() (secrets []string) {
	private, public := in.Registry.Private, in.Registry.Public
	for name, text := range private.Files {
		if text != public.Files[name] {
			secrets = append(secrets, text)
		}
	}
	for _, path := range private.Read {
		if slices.Contains(public.Read, path) {
			continue
		}
		// A certificate alone is no secret. What we cannot read, the manager could not copy.
		if text, _ := files.ReadRegular(os.OpenFile, path, maxManifest); bytes.Contains(text, []byte("PRIVATE KEY")) {
			secrets = append(secrets, string(text))
		}
	}
	return secrets
}
