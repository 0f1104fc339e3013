package pid1

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"
)

// A lost race cannot be staged on demand, so this hands the check what one would leave.
func TestAMountThatIsNotThePlannedOneIsRefused(t *testing.T) {
	var proc syscall.Stat_t
	link := filepath.Join(t.TempDir(), "link")
	if err := syscall.Stat("/proc", &proc); err != nil || os.Symlink("/proc", link) != nil {
		t.Fatal("cannot set up", err)
	}
	if err := (Mount{Path: "/proc", Dev: proc.Dev, Inode: proc.Ino}).check(); err != nil {
		t.Errorf("the planned mount: %v", err)
	}
	for name, m := range map[string]Mount{
		"another file":   {Path: "/proc", Dev: proc.Dev, Inode: proc.Ino + 1},
		"through a link": {Path: link, Dev: proc.Dev, Inode: proc.Ino},
		"no mount":       {Path: filepath.Dir(link)},
		"writable":       {Path: "/proc", ReadOnly: true},
	} {
		if m.check() == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestAPinThatWentAstrayIsRefused(t *testing.T) {
	grant, pin := &mountinfo.Info{Mountpoint: "/p", Root: "/p"}, &mountinfo.Info{Mountpoint: "/p/.git"}
	for name, table := range map[string][]*mountinfo.Info{
		"":                   {grant, pin, grant},
		"elsewhere":          {grant, {Mountpoint: "/q"}, grant},
		"in another folder":  {{Mountpoint: "/p", Root: "/q"}, pin, grant},
		"under nothing else": {pin, grant},
	} {
		err := Mount{Path: "/p", Pins: []string{"/p/.git"}}.checkPins(func() ([]*mountinfo.Info, error) { return table, nil })
		if (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}
