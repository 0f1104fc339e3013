package supervisor

import (
	"errors"
	"fmt"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/keystore"
)

// A StoredSecret is a value of `stockade secret`, without the value.
type StoredSecret = keystore.Entry

// A Place is where a stored value lies. With none named, it stays where it was,
// and a new one goes to the keyring if there is one.
type Place = keystore.Place

// The places.
const (
	InKeyring = keystore.Keyring
	InFile    = keystore.File
)

// MaxSecret is the size of the largest stored value, in bytes.
const MaxSecret = keystore.MaxValue

// CheckSecretName never quotes the name, which may be a value in the wrong place.
func CheckSecretName(name string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
	if name == "" || len(name) > 128 || strings.Trim(name, allowed) != "" {
		return errors.New("a secret's name is up to 128 letters, digits, dots, dashes and underscores; its value goes on stdin")
	}
	return nil
}

// SetSecret stores a value, and returns where it lies.
func (s *Store) SetSecret(name, value string, place Place) (Place, error) {
	if err := CheckSecretName(name); err != nil {
		return "", err
	}
	place, err := keystore.Secrets(s.account.State).Set(keystore.Entry{Name: name, Place: place}, value)
	if errors.Is(err, keystore.ErrLocked) {
		err = fmt.Errorf("%w, or choose a file with --store file", err)
	}
	return place, err
}

// StoredSecrets lists the stored values by name.
func (s *Store) StoredSecrets() ([]StoredSecret, error) {
	return keystore.Secrets(s.account.State).List()
}

// SecretsFile returns the file of the values that lie [InFile].
func (s *Store) SecretsFile() string { return keystore.Secrets(s.account.State).Path() }

// RemoveSecret deletes a stored value.
func (s *Store) RemoveSecret(name string) error {
	err := keystore.Secrets(s.account.State).Remove(name)
	if !errors.Is(err, keystore.ErrNotFound) {
		return err
	}
	all, _ := s.StoredSecrets() // Remove has just read them
	var names []string
	for _, e := range all {
		names = append(names, e.Name)
	}
	if near := profiles.Suggest(name, names); near != "" {
		return fmt.Errorf("no secret has that name; did you mean %s?", near)
	}
	return errors.New("no secret has that name; `stockade secret list` shows them")
}

// emptyKeyring removes our items, which deleting the state folder would orphan.
func (s *Store) emptyKeyring() error {
	for _, store := range []*keystore.Store{keystore.Secrets(s.account.State), keystore.Logins(s.account.State)} {
		entries, err := store.List()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := store.Remove(e.Name); err != nil {
				return fmt.Errorf("removing %s: %w", e.Name, err)
			}
		}
	}
	return nil
}
