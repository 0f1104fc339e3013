// Package keystore keeps named secret values in the desktop's keyring or,
// without one, in a file that only the user can read.
//
// That file is also the index: it names every value and says where it lies. So
// listing never asks the keyring, and a value in a keyring that is out of reach
// is told from one that was never set.
package keystore

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"stockade/internal/files"
	"stockade/supervisor/internal/filelock"
)

// A Place is where a value lies.
type Place string

// The places.
const (
	Keyring Place = "keyring"
	File    Place = "file"
)

// MaxValue is the size of the largest value, in bytes.
const MaxValue = 64 << 10

const (
	version  = 1
	maxIndex = 32 << 20
	lockWait = 5 * time.Second
)

// ErrNotFound means that no value has the name.
var ErrNotFound = errors.New("nothing is stored under that name")

// An Entry is all that is known of a value but the value.
type Entry struct {
	Name    string    `json:"name"`
	Place   Place     `json:"place"`
	Changed time.Time `json:"changed"`
	// About is what the caller wants to list with it, and is no secret.
	About json.RawMessage `json:"about,omitempty"`
}

type index struct {
	Version int `json:"version"`
	// ID marks this store's items in the keyring, which several HOMEs can share.
	ID   string `json:"id"`
	Rows []row  `json:"entries"`
}

type row struct {
	Entry
	Value string `json:"value,omitempty"`
}

func (x *index) find(name string) int {
	return slices.IndexFunc(x.Rows, func(r row) bool { return r.Name == name })
}

// A Store is one set of names. Any number of processes may share it.
type Store struct {
	dir, kind string
	keyring   keyring
}

// Secrets returns the values of `stockade secret`, under stockade's state folder.
func Secrets(state string) *Store { return at(state, "secret") }

// Logins returns the tokens of `stockade login`.
func Logins(state string) *Store { return at(state, "login") }

func at(state, kind string) *Store {
	return &Store{dir: filepath.Join(state, "keystore"), kind: kind, keyring: sessionKeyring()}
}

// Path returns the file, which is replaced at every change of a value.
func (s *Store) Path() string { return filepath.Join(s.dir, s.kind+"s.json") }

// List returns the entries by name. It does not ask the keyring.
func (s *Store) List() ([]Entry, error) {
	x, err := s.read()
	entries := make([]Entry, len(x.Rows))
	for i, r := range x.Rows {
		entries[i] = r.Entry
	}
	return entries, err
}

// Get returns a value, or an error that is [ErrNotFound], [ErrLocked],
// [ErrNoKeyring] or another. It never prompts, and waits for seconds at most.
func (s *Store) Get(name string) (string, error) {
	x, err := s.read()
	if err != nil {
		return "", err
	}
	i := x.find(name)
	if i < 0 {
		return "", ErrNotFound
	}
	if x.Rows[i].Place == File {
		return x.Rows[i].Value, nil
	}
	return s.keyring.get(s.item(x, name))
}

// Set stores a value under e.Name, and returns where. With no e.Place, a value
// stays where it was, and a new one goes to the keyring if there is one. A
// keyring that is locked is an error, and never a reason to use the file.
func (s *Store) Set(e Entry, value string) (Place, error) {
	if len(value) > MaxValue {
		return "", fmt.Errorf("the value is larger than %d KiB", MaxValue>>10)
	} else if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
		return "", errors.New("the value is not text: encode it first, as with base64")
	}
	err := s.update(func(x *index) error {
		var old Place
		if i := x.find(e.Name); i >= 0 {
			old = x.Rows[i].Place
			x.Rows = slices.Delete(x.Rows, i, i+1)
		}
		if e.Place = cmp.Or(e.Place, old); e.Place != File {
			switch err := s.keyring.set(s.item(*x, e.Name), value); {
			case err == nil:
				e.Place, value = Keyring, ""
			case e.Place == "" && errors.Is(err, ErrNoKeyring):
				e.Place = File
			default:
				return err
			}
		} else if old == Keyring {
			_ = s.keyring.remove(s.item(*x, e.Name)) // people move to the file because this cannot be done
		}
		e.Changed = time.Now().UTC().Truncate(time.Second)
		x.Rows = append(x.Rows, row{e, value})
		return nil
	})
	return e.Place, err
}

// Ready returns the error that the keyring would give to [Store.Set] now.
func (s *Store) Ready(name string, place Place) error {
	x, err := s.read()
	if i := x.find(name); i >= 0 {
		place = cmp.Or(place, x.Rows[i].Place)
	}
	if err != nil || place == File {
		return err
	}
	if err = s.keyring.ready(); place == "" && errors.Is(err, ErrNoKeyring) {
		return nil
	}
	return err
}

// Remove deletes a value. A locked keyring changes nothing. One that is out of
// reach may be gone for good, so the entry goes, and the error says what stays.
func (s *Store) Remove(name string) error {
	var left error
	err := s.update(func(x *index) error {
		i := x.find(name)
		if i < 0 {
			return ErrNotFound
		}
		if it := s.item(*x, name); x.Rows[i].Place == Keyring {
			if err := s.keyring.remove(it); errors.Is(err, ErrNoKeyring) {
				left = fmt.Errorf("stockade has forgotten it, but no keyring answers in this session: delete the item %q there yourself", it.label())
			} else if err != nil {
				return err
			}
		}
		x.Rows = slices.Delete(x.Rows, i, i+1)
		return nil
	})
	return cmp.Or(err, left)
}

func (s *Store) item(x index, name string) item { return item{store: x.ID, kind: s.kind, name: name} }

func (s *Store) read() (index, error) {
	data, err := files.ReadRegular(os.OpenFile, s.Path(), maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return index{Version: version}, nil
	} else if err != nil {
		return index{}, err
	}
	var x index
	// The decoder's error could quote a value.
	if err := json.Unmarshal(data, &x); x.Version > version {
		return index{}, fmt.Errorf("%s was written by a newer stockade: upgrade this one", s.Path())
	} else if err != nil || x.Version != version {
		return index{}, fmt.Errorf("%s is damaged: restore it, or delete it and store its values again", s.Path())
	}
	return x, nil
}

func (s *Store) update(change func(*index) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock := filepath.Join(s.dir, s.kind+"s.lock")
	err := filelock.New(lock, lockWait).Exclusive(func(*os.File) error {
		x, err := s.read()
		if err != nil {
			return err
		}
		x.ID = cmp.Or(x.ID, rand.Text())
		if err := change(&x); err != nil {
			return err
		}
		slices.SortFunc(x.Rows, func(a, b row) int { return strings.Compare(a.Name, b.Name) })
		data, err := json.MarshalIndent(x, "", " ")
		if err != nil {
			return err
		} else if len(data) >= maxIndex {
			return fmt.Errorf("%s is full: remove what you no longer need", s.Path())
		}
		return replace(s.Path(), append(data, '\n'))
	})
	if errors.Is(err, filelock.ErrBusy) {
		return fmt.Errorf("%s: %w", lock, err)
	}
	return err
}

// replace keeps its temporary file beside the target, where no sandbox sees it,
// and does not inherit a mode that somebody has loosened.
func replace(path string, data []byte) error {
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}
