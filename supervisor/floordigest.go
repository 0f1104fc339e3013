package supervisor

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"stockade/internal/files"
	"stockade/supervisor/internal/admin"
)

// FloorDigest identifies the administrator's files in a folder, by default /etc/stockade. It
// goes by their names and bytes alone, and is empty if there are none.
func FloorDigest(dir string) (string, error) {
	dir = cmp.Or(dir, admin.Dir)
	var sums []byte
	var add func(folder string) error
	add = func(folder string) error {
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		for _, e := range entries {
			name := filepath.Join(folder, e.Name())
			if strings.HasPrefix(e.Name(), ".") {
				continue
			}
			data, err := files.ReadRegular(os.OpenFile, filepath.Join(dir, name), 64<<20)
			if err == nil {
				sums = fmt.Appendf(sums, "%x %q\n", sha256.Sum256(data), name)
			} else if errors.Is(err, files.ErrNotRegular) && strings.Count(name, "/") < 2 { // as deep as keys/revoked
				err = add(name)
			}
			if err != nil {
				return err
			}
		}
		return err
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err := add("."); err != nil || sums == nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(sums)), nil
}
