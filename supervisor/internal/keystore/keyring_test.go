package keystore

import (
	"bufio"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

// daemon starts a program that ends with the test.
func daemon(t *testing.T, home, bus, stdin string, line ...string) *bufio.Reader {
	t.Helper()
	if _, err := exec.LookPath(line[0]); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%v: run scripts/tools keyring", err)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home, "DBUS_SESSION_BUS_ADDRESS=" + bus}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return bufio.NewReader(out)
}

// privateBus starts a bus that can start no service.
func privateBus(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	bus, config := "unix:path="+filepath.Join(dir, "bus"), filepath.Join(dir, "conf")
	must(t, os.WriteFile(config, []byte(`<busconfig><type>session</type><listen>`+bus+`</listen>
		<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o600))
	_, err := daemon(t, dir, bus, "", "dbus-daemon", "--config-file", config, "--nofork", "--print-address").ReadString('\n')
	must(t, err)
	return bus
}

// gnomeKeyring returns a store on a real keyring that is unlocked.
func gnomeKeyring(t *testing.T) *Store {
	t.Helper()
	t.Parallel()
	s := on(t, privateBus(t))
	daemon(t, t.TempDir(), s.keyring.bus, "password", "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := s.keyring.ready()
		if err == nil {
			return s
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestValuesLieInTheKeyringAndNotInTheFile(t *testing.T) {
	s := gnomeKeyring(t)
	other := on(t, s.keyring.bus)
	wantSet(t, s, Entry{Name: "A"}, "hunter1", Keyring)
	wantSet(t, s, Entry{Name: "A"}, "hunter2 é\n", Keyring)
	wantSet(t, other, Entry{Name: "A"}, "another HOME's", Keyring)
	wantValue(t, s, "A", "hunter2 é\n")
	if content, _ := os.ReadFile(s.Path()); strings.Contains(string(content), "hunter") {
		t.Errorf("the file has the value: %s", content)
	}
	x, err := s.read()
	must(t, err)
	wantGone := func(when string) {
		if _, err := s.keyring.get(s.item(x, "A")); !errors.Is(err, ErrNotFound) {
			t.Errorf("after %s: %v", when, err)
		}
	}
	wantSet(t, s, Entry{Name: "A", Place: File}, "moved", File)
	wantGone("a move")
	wantSet(t, s, Entry{Name: "A"}, "stays", File)
	wantSet(t, s, Entry{Name: "A", Place: Keyring}, "back", Keyring)
	must(t, s.Remove("A"))
	wantGone("its removal")

	// An item as version 1 marks it.
	old := withFixture(t, on(t, s.keyring.bus))
	must(t, s.keyring.set(item{"QJ4ZK2W7M3XN5PA6RT2BC7DE3F", "secret", "GITHUB_TOKEN"}, "kept"))
	must(t, s.keyring.with(func(c connection) error {
		var unlocked, locked []dbus.ObjectPath
		marks := map[string]string{"application": "stockade", "store": "QJ4ZK2W7M3XN5PA6RT2BC7DE3F", "kind": "secret", "name": "GITHUB_TOKEN"}
		if err := c.call(servicePath, api+"Service.SearchItems", marks).Store(&unlocked, &locked); err != nil || len(unlocked) == 1 {
			return err
		}
		return errors.New("items are marked differently")
	}))
	wantValue(t, old, "GITHUB_TOKEN", "kept")
}

func TestALockedKeyringIsAnErrorAndNeverTheFile(t *testing.T) {
	s := gnomeKeyring(t)
	wantSet(t, s, Entry{Name: "A"}, "x", Keyring)
	must(t, s.keyring.with(func(c connection) error {
		collection, _ := c.collection()
		return c.call(servicePath, api+"Service.Lock", []dbus.ObjectPath{collection}).Err
	}))
	_, get := s.Get("A")
	_, change := s.Set(Entry{Name: "A"}, "y")
	_, add := s.Set(Entry{Name: "B"}, "y")
	for i, err := range []error{get, change, add, s.Remove("A"), s.Ready("B", "")} {
		if !errors.Is(err, ErrLocked) {
			t.Errorf("%d: %v", i, err)
		}
	}
	if all, err := s.List(); err != nil || len(all) != 1 {
		t.Errorf("%v, %v", all, err)
	}
	wantSet(t, s, Entry{Name: "B", Place: File}, "asked for", File)
}

func TestABusWithoutTheServiceHasNoKeyring(t *testing.T) {
	t.Parallel()
	wantSet(t, on(t, privateBus(t)), Entry{Name: "A"}, "x", File)
}

func TestABusThatSaysNothingIsGivenUp(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "bus")
	mute, err := net.Listen("unix", socket)
	must(t, err)
	defer mute.Close()
	s := on(t, "unix:path="+socket)
	s.keyring.timeout = 50 * time.Millisecond
	if place, err := s.Set(Entry{Name: "A"}, "x"); err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("%s: %v", place, err)
	}
}
