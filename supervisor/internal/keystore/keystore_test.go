package keystore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// on returns a new store whose keyring is on bus.
func on(t *testing.T, bus string) *Store {
	s := Secrets(t.TempDir())
	s.keyring = keyring{bus: bus, timeout: 20 * time.Second}
	return s
}

func noBus(t *testing.T) string { return "unix:path=" + filepath.Join(t.TempDir(), "none") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantSet(t *testing.T, s *Store, e Entry, value string, want Place) {
	t.Helper()
	if place, err := s.Set(e, value); err != nil || place != want {
		t.Fatalf("%s went to the %s: %v", e.Name, place, err)
	}
	wantValue(t, s, e.Name, value)
}

func wantValue(t *testing.T, s *Store, name, want string) {
	t.Helper()
	if got, err := s.Get(name); err != nil || got != want {
		t.Fatalf("%s is %q: %v", name, got, err)
	}
}

func write(t *testing.T, s *Store, content string) {
	t.Helper()
	must(t, os.MkdirAll(s.dir, 0o700))
	must(t, os.WriteFile(s.Path(), []byte(content), 0o644))
}

func withFixture(t *testing.T, s *Store) *Store {
	t.Helper()
	fixture, err := os.ReadFile("testdata/secrets-v1.json")
	must(t, err)
	write(t, s, string(fixture))
	return s
}

func TestWithoutAKeyringValuesLieInAPrivateFile(t *testing.T) {
	s := withFixture(t, on(t, noBus(t)))
	wantSet(t, s, Entry{Name: "A"}, "pässword \"1\"\n", File)
	if info, err := os.Stat(s.Path()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	must(t, s.Remove("A"))
	if _, err := s.Get("A"); !errors.Is(err, ErrNotFound) || !errors.Is(s.Remove("A"), ErrNotFound) {
		t.Errorf("after its removal: %v", err)
	}
	if _, err := s.Set(Entry{Name: "B", Place: Keyring}, "x"); !errors.Is(err, ErrNoKeyring) {
		t.Errorf("asked for the keyring: %v", err)
	}
}

func TestVersion1Opens(t *testing.T) {
	s := withFixture(t, on(t, noBus(t)))
	wantValue(t, s, "NOTES_KEY", "line one\nline two")
	if all, err := s.List(); err != nil || len(all) != 2 || all[0].Place != Keyring || all[1].Changed.Minute() != 31 || len(all[1].About) == 0 {
		t.Errorf("%+v, %v", all, err)
	}
}

func TestAValueInAMissingKeyringIsNotTakenForUnset(t *testing.T) {
	s := withFixture(t, on(t, noBus(t)))
	_, got := s.Get("GITHUB_TOKEN")
	if _, set := s.Set(Entry{Name: "GITHUB_TOKEN"}, "new"); !errors.Is(got, ErrNoKeyring) || !errors.Is(set, ErrNoKeyring) {
		t.Errorf("get: %v; set: %v", got, set)
	}
	if err := s.Remove("GITHUB_TOKEN"); err == nil || !strings.Contains(err.Error(), `"stockade secret GITHUB_TOKEN"`) {
		t.Errorf("remove does not say what stays: %v", err)
	}
	wantSet(t, s, Entry{Name: "GITHUB_TOKEN"}, "new", File)
}

func TestAFileThatCannotBeReadIsKeptAndNeverQuoted(t *testing.T) {
	for content, want := range map[string]string{`{"version": 2, "entries": 7}`: "newer", `{"version": 1, "entries": [{"changed": "hunter2"}]}`: "damaged", ``: "damaged"} {
		s := on(t, noBus(t))
		write(t, s, content)
		_, err := s.Set(Entry{Name: "A"}, "x")
		if kept, _ := os.ReadFile(s.Path()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || string(kept) != content {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestOnlyTextWithinTheLimitIsStored(t *testing.T) {
	s := on(t, noBus(t))
	wantSet(t, s, Entry{Name: "A"}, strings.Repeat("x", MaxValue), File)
	for _, value := range []string{strings.Repeat("x", MaxValue+1), "a\x00b", "\xff"} {
		if _, err := s.Set(Entry{Name: "A"}, value); err == nil {
			t.Errorf("stored %.9q", value)
		}
	}
}

func TestWritersLoseNothingOfEachOther(t *testing.T) {
	s := on(t, noBus(t))
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			if _, err := s.Set(Entry{Name: fmt.Sprint(i)}, "x"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if all, _ := s.List(); len(all) != 12 {
		t.Errorf("%d are left", len(all))
	}
}

func TestNoBusIsEverLaunched(t *testing.T) {
	for _, address := range []string{"", "autolaunch:"} {
		t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
		if bus := sessionKeyring().bus; bus != fmt.Sprintf("unix:path=/run/user/%d/bus", os.Geteuid()) {
			t.Errorf("%q gives %s", address, bus)
		}
	}
}
