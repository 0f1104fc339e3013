package container

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"stockade/sandbox/internal/layout"
)

// An Overlay is an image's root, with the size of the scratch space that takes its writes.
type Overlay struct {
	Root *layout.Root
	Size int64
}

// AddImage adds the mounts of an image's root to a configuration. The launcher mounts the root itself.
func AddImage(config *configs.Config, root *layout.Root, memory int64) *Overlay {
	addMounts(config, root.Mounts(layout.ImagePath), memory)
	for _, path := range config.MaskPaths {
		config.MaskPaths = append(config.MaskPaths, layout.ImagePath+path)
	}
	if root.ReadOnly { // not before, as mount points may have to be made
		config.Mounts = append(config.Mounts, &configs.Mount{
			Source: config.Rootfs + layout.ImagePath, Destination: layout.ImagePath, Device: "bind",
			Flags: unix.MS_BIND | unix.MS_REC | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV,
		})
	}
	return &Overlay{root, memory}
}

// mount runs in the launcher. scratch is a folder to make.
func (o *Overlay) mount(scratch, at string) error {
	options := "mode=0700"
	if o.Size > 0 {
		options += fmt.Sprintf(",size=%d", o.Size)
	}
	upper, work := filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	if err := cmp.Or(os.Mkdir(scratch, 0o700), os.Mkdir(at, 0o755), unix.Mount("tmpfs", scratch, "tmpfs", 0, options)); err != nil {
		return err
	}
	if err := cmp.Or(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o700), o.Root.Fill(upper)); err != nil {
		return err
	}
	// By descriptor, since a path may hold the commas and colons that part options.
	options = "userxattr"
	for option, path := range map[string]string{"lowerdir": o.Root.Files, "upperdir": upper, "workdir": work} {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		options += fmt.Sprintf(",%s=/proc/self/fd/%d", option, dir.Fd())
	}
	return unix.Mount("overlay", at, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}
