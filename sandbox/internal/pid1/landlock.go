package pid1

import (
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

// Access is what Landlock allows at a mount.
type Access int

// The kinds of [Access].
const (
	Inherited Access = iota
	Read
	Write
	Device  // Write, and ioctl
	Connect // Write, and connecting to a socket made outside
)

// applyLandlock repeats the mounts' rules in a second mechanism, and adds what
// mounts cannot: a socket made outside refuses connections from inside.
func (c *Confinement) applyLandlock() error {
	if !c.Landlock {
		return nil
	}
	rules := []landlock.Rule{landlock.PathAccess(unix.LANDLOCK_ACCESS_FS_READ_DIR, "/"), landlock.RODirs("/etc")}
	for _, m := range c.Mounts {
		if m.Access == Inherited {
			continue
		}
		info, err := os.Stat(m.Path)
		if err != nil {
			return err
		}
		rules = append(rules, m.rule(info.IsDir()))
	}
	return landlock.V9.BestEffort().RestrictPaths(rules...)
}

func (m Mount) rule(dir bool) landlock.FSRule {
	rule := landlock.RWFiles(m.Path)
	switch {
	case m.Access == Read && dir:
		return landlock.RODirs(m.Path)
	case m.Access == Read:
		return landlock.ROFiles(m.Path)
	case m.Access == Connect:
		return rule.WithResolveUnix()
	case dir:
		rule = landlock.RWDirs(m.Path).WithRefer()
	}
	if m.Access == Device {
		return rule.WithIoctlDev()
	}
	return rule
}
