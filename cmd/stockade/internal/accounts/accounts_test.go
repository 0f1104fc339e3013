package accounts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Init()
	m.Run()
}

func needRoot(t *testing.T) {
	if t.Parallel(); os.Getuid() != 0 {
		t.Skip("needs root")
	}
}

func TestAChildHasNothingOfRootsAndIsBounded(t *testing.T) {
	needRoot(t)
	inherited, err := syscall.Dup(2) // as a shell or a package manager leaves one
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	account := Account{Name: "no-such-account", UID: 61001, GID: 61002, Home: "/nonexistent"}
	for _, c := range []struct {
		script, want, fault string
		patience            time.Duration
	}{
		{script: `echo $(id -u) $(id -G) $(env | cut -d= -f1 | sort)`, want: "61001 61002 DBUS_SESSION_BUS_ADDRESS HOME PATH PWD\n"},
		{script: `test $(cut -d' ' -f6 /proc/$$/stat) = $$ && echo own session`, want: "own session\n"},
		{script: fmt.Sprintf(`test -h /proc/$$/fd/%d || echo closed`, inherited), want: "closed\n"},
		{script: `echo finding; exit 1`, want: "finding\n"},
		{script: `echo stockade: no home >&2; exit 1`, fault: "no home"},
		{script: `head -c 9000000 /dev/zero`, fault: "larger than 8 MiB"},
		{script: `head -c 100000 /dev/zero | tr '\0' x >&2; exit 2`, fault: "xxx"},
		{script: `kill -STOP $$`, fault: "took more than", patience: 50 * time.Millisecond},
	} {
		if c.patience == 0 {
			c.patience = time.Minute
		}
		out, err := account.run(t.Context(), c.patience, "/bin/sh", []string{"sh", "-c", c.script})
		if (err != nil) != (c.fault != "") || err == nil && string(out) != c.want || err != nil && (!strings.Contains(err.Error(), c.fault) || len(err.Error()) > maxStderr) {
			t.Errorf("%s: %.100q, %.600v", c.script, out, err)
		}
	}
}

func TestHomesShowAccountsThatAreNotListed(t *testing.T) {
	needRoot(t)
	top := t.TempDir()
	for _, d := range []struct {
		path string
		uid  int
	}{{"corp", 0}, {"corp/ada", 61001}, {"bob", 61002}, {"bob/inside", 61003}, {"listed", 61004}, {"corp/ada2", 61001}, {"shared", 0}, {"shared/any", 61005}} {
		path := filepath.Join(top, d.path)
		if os.Mkdir(path, 0o755) != nil || os.Chown(path, d.uid, 0) != nil {
			t.Fatal(path)
		}
	}
	if err := os.Chmod(top+"/shared", 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	if ids := unlistedOwners(top, []Account{{Home: top + "/listed"}}); !slices.Equal(ids, []string{"61001", "61002"}) {
		t.Error(ids)
	}
}
