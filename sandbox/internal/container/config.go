package container

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"stockade/sandbox/internal/layout"
)

// AllowNesting loosens a configuration just enough for runsc, which mounts another /proc.
func AllowNesting(config *configs.Config) {
	config.MaskPaths = nil
}

// MapRoot is what it takes to map uid 0 into a new user namespace. The init does
// that and then drops it, or else runsc does.
var MapRoot = []string{"CAP_SETFCAP"}

// Config renders a layout for libcontainer. dir is the sandbox's scratch folder,
// and memory bounds each tmpfs. Root gets the same container as everyone else.
func Config(dir string, mounts []*layout.Mount, memory int64) (*configs.Config, error) {
	root := filepath.Join(dir, "root")
	if err := os.Mkdir(root, 0o755); err != nil {
		return nil, err
	}
	config := &configs.Config{
		Rootfs:     root,
		Readonlyfs: true,
		// Otherwise what the host mounts later would show inside, and be writable.
		RootPropagation: unix.MS_PRIVATE | unix.MS_REC,
		Hostname:        layout.Hostname,
		Namespaces: configs.Namespaces{
			{Type: configs.NEWUSER}, {Type: configs.NEWNS}, {Type: configs.NEWPID}, {Type: configs.NEWNET},
			{Type: configs.NEWIPC}, {Type: configs.NEWUTS}, {Type: configs.NEWCGROUP},
		},
		UIDMappings:     []configs.IDMap{{Size: 1}}, // to the launcher's root, who is our user
		GIDMappings:     []configs.IDMap{{Size: 1}},
		RootlessEUID:    true,
		RootlessCgroups: true,
		Capabilities:    &configs.Capabilities{Bounding: MapRoot, Permitted: MapRoot, Effective: MapRoot},
		NoNewPrivileges: true,
		NoNewKeyring:    true, // the filter denies every keyring call
		MaskPaths:       []string{"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list"},
	}
	addMounts(config, mounts, memory)
	return config, nil
}

func addMounts(config *configs.Config, mounts []*layout.Mount, memory int64) {
	for _, m := range mounts {
		config.Mounts = append(config.Mounts, render(m, memory))
		// A pin is empty, so it shows nothing even where a link has led it astray.
		for _, dir := range m.Pins {
			config.Mounts = append(config.Mounts, render(&layout.Mount{Path: dir, Kind: layout.Hidden, Writable: true}, 0))
		}
		if len(m.Pins) > 0 {
			config.Mounts = append(config.Mounts, render(m, memory))
		}
	}
}

func render(m *layout.Mount, memory int64) *configs.Mount {
	mount := &configs.Mount{Destination: m.Path, Flags: unix.MS_NOSUID | unix.MS_NODEV}
	if !m.Writable {
		mount.Flags |= unix.MS_RDONLY
	}
	switch {
	case m.Kind == layout.Proc:
		// Read-only, as under root our uid owns the kernel's settings.
		mount.Device, mount.Flags = "proc", mount.Flags|unix.MS_NOEXEC
	case m.Kind == layout.Terminals:
		mount.Device, mount.Flags, mount.Data = "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=256"
	case m.Kind == layout.Memory:
		// Each listing must set the time of access, which is how we learn of it.
		mount.Device, mount.Data, mount.Flags = "tmpfs", "mode=0755", mount.Flags|unix.MS_STRICTATIME
		if m.Path == "/tmp" || m.Path == "/dev/shm" {
			mount.Data = "mode=1777"
		}
		if memory > 0 {
			mount.Data += fmt.Sprintf(",size=%d", memory)
		}
	case m.Kind == layout.Hidden && m.IsDir():
		mount.Device, mount.Data = "tmpfs", "mode=0111"
	default:
		// Unlike the mount's flags, these reach its submounts.
		attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
		if !m.Writable {
			attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
		}
		if !m.IsDevice() {
			attr.Attr_set |= unix.MOUNT_ATTR_NODEV
		}
		mount.Device, mount.Flags, mount.RecAttr = "bind", unix.MS_BIND|unix.MS_REC, attr
		mount.Source = m.Source // for a hidden file, the launcher supplies one
		return mount
	}
	mount.Source = mount.Device
	return mount
}
