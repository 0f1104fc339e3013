package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"stockade/internal/files"
)

// hideAliases covers HOME, its secrets and our own files where a grant shows them
// by another path, as WSL's /mnt/wslg/distro and ostree's /sysroot do.
func (b *builder) hideAliases() error {
	if !slices.ContainsFunc(b.Mounts(), func(m *Mount) bool { return m.Granted && m.IsDir() }) {
		return nil
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return fmt.Errorf("listing the mounts: %w", err)
	}
	for _, r := range slices.Concat([]files.Route{files.Resolve("/", b.home)}, b.own, b.secrets.ideFolders, b.secrets.keys) {
		if r.Err != nil {
			continue
		}
		for _, path := range aliases(r.Real, mounts) {
			if visible, _ := b.shows(path); !visible {
				continue
			}
			if alias := files.Resolve("/", path); alias.Err == nil && os.SameFile(alias.Info, r.Info) {
				if err := b.hide(alias); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// aliases returns the other paths at which the file system of a real path may show it.
func aliases(path string, mounts []*mountinfo.Info) (paths []string) {
	var own *mountinfo.Info
	for _, m := range mounts {
		if files.Within(path, m.Mountpoint) && (own == nil || len(m.Mountpoint) >= len(own.Mountpoint)) {
			own = m
		}
	}
	if own == nil {
		return nil
	}
	onDisk := filepath.Join(own.Root, strings.TrimPrefix(path, own.Mountpoint))
	for _, m := range mounts {
		if m.Major == own.Major && m.Minor == own.Minor && files.Within(onDisk, m.Root) {
			if alias := filepath.Join(m.Mountpoint, strings.TrimPrefix(onDisk, m.Root)); alias != path {
				paths = append(paths, alias)
			}
		}
	}
	return paths
}
