package snapshot

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

func storeIn(dir, secret, facts string) *Store {
	return New(dir, func() ([]byte, error) { return []byte(secret), nil }, func() []byte { return []byte(facts) })
}

func TestVersion1StaysReadable(t *testing.T) {
	if got := storeIn("testdata/v1", "secret", "facts").Get("tools/list"); string(got) != `{"jsonrpc":"2.0","id":0,"result":{"tools":[]}}`+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnAnswerIsOnlyForItsKeys(t *testing.T) {
	dir := t.TempDir()
	s := storeIn(dir, "secret", "facts")
	s.Put("a", []byte("answer"))
	if err := os.Link(s.path("a"), s.path("b")); err != nil || string(s.Get("a")) != "answer" {
		t.Fatal(err, s.Get("a"))
	}
	locked := New(dir, func() ([]byte, error) { return nil, errors.New("busy") }, nil)
	locked.Put("a", []byte("unkeyed"))
	for _, got := range [][]byte{s.Get("b"), storeIn(dir, "other", "facts").Get("a"), storeIn(dir, "secret", "other").Get("a"), locked.Get("a")} {
		if got != nil {
			t.Errorf("got %q", got)
		}
	}
}

func TestOldAnswersMakeRoom(t *testing.T) {
	s := storeIn(t.TempDir(), "secret", "facts")
	for i := range maxFiles + 10 {
		s.Put(fmt.Sprint(i), []byte("answer"))
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) != maxFiles {
		t.Errorf("it keeps %d", len(entries))
	}
}
