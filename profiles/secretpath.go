package profiles

import (
	"os"
	"path/filepath"
	"strings"
)

// NearSecret reports whether a path is in a well-known secret or is one, and
// whether it is above one, as HOME is. It follows links, and is for proposing
// grants: the sandbox makes its own checks.
func NearSecret(home, path string) (in, above bool) {
	real := func(path string) string {
		// Most secrets are absent, which one call shows.
		if _, err := os.Lstat(path); err == nil {
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				path = resolved
			}
		}
		return strings.TrimSuffix(path, "/") + "/"
	}
	home, path = real(home), real(path)
	for _, secret := range append(Secrets.Entries(), IDEFolders.Entries()...) {
		secret = real(Launch{Dir: home}.resolve(secret))
		in, above = in || strings.HasPrefix(path, secret), above || strings.HasPrefix(secret, path)
	}
	return in, above
}
