package image

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
)

// keychain has Docker's logins, and then Podman's. The library's own reads
// Podman's only if Docker has no settings at all.
type keychain struct{}

func (keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if login, err := authn.DefaultKeychain.Resolve(target); err != nil || login != authn.Anonymous {
		return login, err
	}
	settings, _ := os.UserConfigDir() // HOME is set
	// Hosts often leave this variable out.
	runtime := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	keys := []string{target.String(), target.RegistryStr()}
	if target.RegistryStr() == "index.docker.io" {
		keys = append(keys, "docker.io")
	}
	for _, path := range []string{os.Getenv("REGISTRY_AUTH_FILE"), filepath.Join(runtime, "containers/auth.json"), filepath.Join(settings, "containers/auth.json")} {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		logins, err := config.LoadFromReader(file)
		if err != nil { // which could quote it
			return nil, fmt.Errorf("%s is not a file of logins", path)
		}
		for _, key := range keys {
			if login, ok := logins.AuthConfigs[key]; ok {
				return authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken}), nil
			}
		}
	}
	return authn.Anonymous, nil
}
