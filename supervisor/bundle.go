package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/attest"
	"stockade/supervisor/internal/floor"
)

// bundleNames are those that are read in a bundle, which is a folder laid out as /etc/stockade is.
var bundleNames = []string{"policy.toml", "policy.d", "keys", "manifests"}

func isBundle(dir string) bool {
	return slices.ContainsFunc(bundleNames, func(name string) bool { return files.Exists(filepath.Join(dir, name)) })
}

func hasFloor(dir string) bool { return files.Exists(filepath.Join(dir, "policy.toml")) }

// checkBundle finds the mistakes that would leave a bundle's author believing in
// a rule or a signature that no machine honours. A revoked or expired manifest is
// only a warning, so that it cannot hold up the package that revokes or denies.
func checkBundle(dir string) (warnings []string, err error) {
	signed, err := attest.Load(attest.Root{Dir: dir})
	for _, m := range signed.Manifests {
		switch v := verifyManifest(signed.Keys, m); v.Status {
		case attest.Valid:
		case attest.Revoked, attest.Expired:
			warnings = append(warnings, fmt.Sprintf("%s is %s, so its server loses the tools in it", m.File, v.Status))
		case attest.Bad:
			err = errors.Join(err, fmt.Errorf("%s was changed after it was signed: sign the server again", m.File))
		case attest.UnknownKey:
			err = errors.Join(err, fmt.Errorf("%s is signed by a key that is not in %s: add its .pub file", m.File, filepath.Join(dir, "keys")))
		default:
			err = errors.Join(err, fmt.Errorf("%s is %s: %s", m.File, v.Status, v.Detail))
		}
	}
	return warnings, errors.Join(err, floor.RefuseDropIns(dir), strayFiles(dir))
}

// strayFiles returns what looks meant to be read and is not, and what must never ship.
func strayFiles(dir string) (faults error) {
	bundle, floored := isBundle(dir), hasFloor(dir)
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		switch {
		case err != nil || name == ".": // whoever needs the file reports that
		case entry.IsDir() && (!bundle || entry.Name() == ".git"):
			return fs.SkipDir
		case bundle && entry.Type().IsRegular() && holdsPrivateKey(path):
			faults = errors.Join(faults, fmt.Errorf("%s is a private key, and every user could sign with it: take it out, and revoke it if it has shipped", path))
		default:
			if meant := meantAs(name, floored); meant != "" {
				faults = errors.Join(faults, fmt.Errorf("%s is never read: did you mean %s?", path, meant))
			}
		}
		return nil
	})
	return faults
}

// meantAs returns the name under which a file would be read, if its own is a slip.
func meantAs(name string, floored bool) string {
	folder, base := filepath.Split(name)
	ext := strings.ToLower(filepath.Ext(base))
	wanted := map[string]string{"policy.d/": ".rego", "manifests/": ".json"}[folder]
	switch {
	case base[0] == '.' || slices.Contains(bundleNames, name) || strings.HasSuffix(base, "~"):
		return ""
	case folder == "" && ext == ".rego" && floored:
		return "policy.d/" + base
	case folder == "" && ext == ".rego", folder == "" && ext == ".md":
		return ""
	case folder == "" && (ext == ".toml" && floored || strings.EqualFold(base, "policy.toml.txt")):
		return "policy.toml"
	case folder == "":
		return nearly(base, bundleNames...)
	case wanted != "" && ext != wanted && nearly(ext, wanted) != "":
		return strings.TrimSuffix(name, filepath.Ext(name)) + wanted
	}
	return ""
}

// nearly is stricter than a suggestion, since it fails a check: policy.toml.bak is no slip.
func nearly(word string, known ...string) string {
	if near := profiles.Suggest(word, known); len(word) <= len(near)+1 && len(near) <= len(word)+1 {
		return near
	}
	return ""
}

var privateKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^-----BEGIN [A-Z ]*PRIVATE KEY-----`) })

func holdsPrivateKey(path string) bool {
	text, _ := files.ReadText(path, 1<<20) // no key is larger
	return privateKey().Match(text)
}
