// Package snapshot stores a server's handshakes and lists, a file for each, so
// that a host can have them while the server sleeps. It is a cache: whatever is
// missing, damaged or of another version costs one start of the server.
package snapshot

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"stockade/internal/files"
)

// A file is this header, the answer's keyed digest in hex, a newline and the answer.
const header = "stockade snapshot 1 "

const maxAnswer, maxFiles = 4 << 20, 256

// A Store is the snapshot of one program under one set of settings.
type Store struct {
	dir string
	key func() []byte // nil if the secret cannot be had
}

// New returns the store for these facts. They hold granted values, so names and
// digests are keyed with a secret. Both are asked for at the first use.
func New(dir string, secret func() ([]byte, error), facts func() []byte) *Store {
	return &Store{dir, sync.OnceValue(func() []byte {
		key, err := secret()
		if err != nil {
			return nil
		}
		return digest(digest(key, []byte(header)), facts())
	})}
}

func digest(key, text []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(text)
	return hex.AppendEncode(nil, mac.Sum(nil))
}

func (s *Store) path(request string) string {
	return filepath.Join(s.dir, string(digest(s.key(), []byte(request))))
}

func (s *Store) encode(request string, answer []byte) []byte {
	return slices.Concat([]byte(header), digest(digest(s.key(), []byte("answer to "+request)), answer), []byte("\n"), answer)
}

// Get returns the answer to a request, or nil.
func (s *Store) Get(request string) []byte {
	content, err := files.ReadRegular(files.NoFollow, s.path(request), 2*maxAnswer)
	if _, answer, _ := bytes.Cut(content, []byte("\n")); err == nil && s.key() != nil && hmac.Equal(content, s.encode(request, answer)) {
		return answer
	}
	return nil
}

// Put stores an answer, or with nil removes it. A torn write is damage like any other.
func (s *Store) Put(request string, answer []byte) {
	switch path := s.path(request); {
	case answer == nil || len(answer) > maxAnswer:
		_ = os.Remove(path)
	case s.key() == nil, bytes.Equal(s.Get(request), answer):
	case os.MkdirAll(s.dir, 0o700) == nil && os.WriteFile(path, s.encode(request, answer), 0o600) == nil:
		files.Prune(s.dir, maxFiles, math.MaxInt64) // the oldest are of earlier versions and settings
	}
}
