package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// An Admin is root, writing the /etc/stockade that one user's commands see.
// Each of those runs in a mount namespace, so the real /etc is never touched.
type Admin struct {
	Dir string // what they see as /etc/stockade

	root *User
}

// mountFloor lays $1 over /etc, which gives /etc/stockade a place to be mounted
// and the user an account, and then runs the rest as user $3.
const mountFloor = `mount -t overlay overlay -o "lowerdir=$1:/etc" /etc && mount --bind "$2" /etc/stockade &&
	id=$3 && shift 3 && exec setpriv --reuid "$id" --regid "$id" --clear-groups "$@"`

// Administered gives the user an empty /etc/stockade from now on, and an account
// whose home is Home. It skips the test unless that runs as root.
func (u *User) Administered() *Admin {
	u.t.Helper()
	root := NewRoot(u.t)
	a := &Admin{Dir: root.Mkdir("stockade"), root: root}
	etc := filepath.Dir(root.Mkdir("etc/stockade"))
	passwd := fmt.Sprintf("tester:x:%d:%[1]d::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\n", u.UID, u.Home)
	must(u.t, os.WriteFile(filepath.Join(etc, "passwd"), []byte(passwd), 0o644))
	u.enter = []string{"/usr/bin/unshare", "--mount", "/bin/sh", "-c", mountFloor, "sh", etc, a.Dir, strconv.Itoa(u.UID)}
	return a
}

// AdministeredLater is [User.Administered] on a machine that has no /etc/stockade
// until arrive is called, for the command that a host runs.
func (u *User) AdministeredLater() (a *Admin, arrive func(*Host)) {
	u.t.Helper()
	a = u.Administered()
	mount, id := u.enter[2:], strconv.Itoa(u.UID)
	u.enter = []string{"/usr/bin/unshare", "--mount", "setpriv", "--reuid", id, "--regid", id, "--clear-groups"}
	return a, func(h *Host) {
		u.t.Helper()
		must(u.t, run(exec.Command("nsenter", slices.Concat([]string{"--mount", "--target", strconv.Itoa(h.Process.Pid)}, mount, []string{"true"})...)))
	}
}

// WriteFile puts a file of root's in /etc/stockade, and returns its real path.
func (a *Admin) WriteFile(name, content string) string {
	a.root.t.Helper()
	return a.root.WriteFile(filepath.Join(a.Dir, name), content)
}

// Policy installs a policy.toml with these rules.
func (a *Admin) Policy(rules string) string {
	a.root.t.Helper()
	return a.WriteFile("policy.toml", "version = 1\n"+rules)
}
