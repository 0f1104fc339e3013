package trees

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"
)

// moved is the fixture after a move to a second tree, which is gone.
func moved(t *testing.T) (s Store, locked Record, previousFiles string) {
	s, previousFiles = fixture(t)
	must(t, errors.Join(os.RemoveAll(s.lockDir("demo")), os.CopyFS(s.lockDir("demo"), os.DirFS("testdata/v1-previous"))))
	locked, err := s.Locked("demo", fixtureKey)
	must(t, err)
	return s, locked, previousFiles
}

func TestAStoredPreviousTreeStillOpens(t *testing.T) {
	s, locked, _ := moved(t)
	must(t, s.Collect())
	previous, err := s.Previous("demo", locked)
	must(t, errors.Join(err, s.Verify(previous)))
	if locks := s.Locks(); len(locks) != 1 || locks[0].ID != locked.ID || previous.Packages[0].Version != "1.0.0" {
		t.Errorf("locks %+v, previous %+v", locks, previous)
	}
}

func TestAMoveThatIsKilledKeepsTheWayBack(t *testing.T) {
	s, second, _ := moved(t)
	longAgo, third := time.Now().Add(-time.Hour), second
	must(t, os.Chtimes(s.lockFile("demo", fixtureKey+"-1"), longAgo, longAgo))
	third.ID, third.Digest = fixtureKey+"-3", "sha256:3"
	for _, step := range []struct {
		file          string
		written       Record
		wantsPrevious string
	}{{second.ID, second, fixtureKey + "-1"}, {fixtureKey, third, second.ID}} {
		must(t, write(s.lockFile("demo", step.file), step.written))
		if previous, err := s.Previous("demo", step.written); err != nil || previous.ID != step.wantsPrevious {
			t.Errorf("after writing %s the previous is %s: %v", step.file, previous.ID, err)
		}
	}
}

func TestThePreviousTreeLastsAsLongAsItsLock(t *testing.T) {
	s, locked, files := moved(t)
	longAgo := time.Now().Add(-2 * stale)
	must(t, write(s.lockFile("demo", "other"), Record{Version: version, ID: "other-1", Key: "other"}))
	must(t, errors.Join(os.Chtimes(s.lockFile("demo", fixtureKey+"-1"), longAgo, longAgo), s.Collect()))
	if _, err := os.Stat(files); err != nil {
		t.Fatalf("while its line is in use: %v", err)
	}
	must(t, errors.Join(os.Chtimes(s.lockFile("demo", fixtureKey), longAgo, longAgo), s.Collect()))
	_, stat := os.Stat(files)
	if _, err := s.Previous("demo", locked); stat == nil || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("once its line is long unused: %v, %v", stat, err)
	}
}
