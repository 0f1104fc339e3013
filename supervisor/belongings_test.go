package supervisor

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestEraseKeepsDataThatCameAfterTheQuestion(t *testing.T) {
	s, err := Open(t.TempDir(), io.Discard)
	if err == nil {
		err = os.MkdirAll(s.account.PrivateHome("notes"), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	shown, diary := s.Belongings(), filepath.Join(s.account.PrivateHome("notes"), "diary")
	if err := os.WriteFile(diary, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.Erase(shown); err != nil {
		t.Fatal(err)
	}
	if left := s.Belongings(); len(left) != 1 || left[0].Kind != ServerData {
		t.Errorf("what is left is %v", left)
	}
}
