package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// A Machine is several accounts and an /etc of their own. Each of their commands
// runs in a mount namespace, in which the real accounts and /home are gone.
type Machine struct {
	Root *User
	Etc  string // what they see laid over /etc

	passwd string
	next   int
}

// mountEtc lays $1 over /etc, and then runs the rest as user $2. An overlay does not follow
// changes below it, so the floor has a mount of its own.
const mountEtc = `mount -t overlay overlay -o "lowerdir=$1:/etc" /etc && mount --bind "$1/stockade" /etc/stockade && mount -t tmpfs tmpfs /home &&
	id=$2 && shift 2 && exec setpriv --reuid "$id" --regid "$id" --clear-groups "$@"`

// NewMachine returns a machine with only root. It skips the test unless that runs as root.
func NewMachine(t testing.TB) *Machine {
	t.Helper()
	m := &Machine{Root: NewRoot(t), next: 61001}
	m.Etc = filepath.Dir(m.Root.Mkdir(filepath.Join(m.Root.Dir, "etc/stockade")))
	m.WriteFile("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
	m.WriteFile("group", "root:x:0:\n")
	m.enrol("root", m.Root)
	return m
}

// WriteFile puts a file of root's in /etc, and returns its real path.
func (m *Machine) WriteFile(name, content string) string {
	m.Root.t.Helper()
	return m.Root.WriteFile(filepath.Join(m.Etc, name), content)
}

// User adds an account, whose home nobody else can enter.
func (m *Machine) User(name string) *User {
	m.Root.t.Helper()
	u := newUser(m.Root.t, m.next)
	m.next++
	must(u.t, os.Chmod(u.Home, 0o700))
	m.enrol(name, u)
	return u
}

// Passwd adds a line to /etc/passwd.
func (m *Machine) Passwd(line string) {
	m.passwd += line + "\n"
	m.WriteFile("passwd", m.passwd)
}

func (m *Machine) enrol(name string, u *User) {
	m.Passwd(fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh", name, u.UID, u.Home))
	u.enter = []string{"/usr/bin/unshare", "--mount", "/bin/sh", "-c", mountEtc, "sh", m.Etc, strconv.Itoa(u.UID)}
}
