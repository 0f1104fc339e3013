// Package oauth gets, keeps and renews the tokens for a remote server.
//
// [Account.Login] is for a person: it finds the issuer, and has them consent.
// A [Transport] is for a supervisor, and never asks anybody anything. It
// adds the stored token, renews it, and notes what the next login must ask for.
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"stockade/supervisor/internal/filelock"
	"stockade/supervisor/internal/keystore"
)

const (
	version = 1
	// requestTimeout bounds each request to an issuer, and so a turn at the lock.
	requestTimeout = 20 * time.Second
	lockWait       = requestTimeout + 10*time.Second
)

// ErrNoLogin means that the server has none.
var ErrNoLogin = errors.New("there is no login")

// An Account is the login under one server's name, which any number of processes share.
type Account struct {
	name  string
	dir   string // for its lock and its challenge
	store *keystore.Store
}

// For returns a server's account under stockade's state folder.
func For(state, name string) *Account {
	return &Account{name: name, dir: filepath.Join(state, "logins"), store: keystore.Logins(state)}
}

// A Summary is what may be shown of a login. docs/json.md describes each member.
type Summary struct {
	Endpoint string    `json:"endpoint"`
	Issuer   string    `json:"issuer"`
	Audience string    `json:"audience"`
	Scopes   []string  `json:"scopes"`
	Since    time.Time `json:"since"`
	Renewed  time.Time `json:"renewed,omitzero"`
	Ended    bool      `json:"ended"`

	Place   keystore.Place `json:"place,omitempty"`
	File    string         `json:"file,omitempty"`
	Missing []string       `json:"missing_scopes,omitempty"`
}

// A login is one value in the keystore. It keeps the issuer's addresses, so
// that nothing which the server says later decides where a token goes.
type login struct {
	Version int `json:"version"`
	Summary
	Asked    []string `json:"asked_scopes"`
	Resource string   `json:"resource,omitempty"`

	Client    client `json:"client"`
	TokenURL  string `json:"token_endpoint"`
	RevokeURL string `json:"revocation_endpoint,omitempty"`
	Reach     zone   `json:"reach"`

	Access  string    `json:"access_token"`
	Refresh string    `json:"refresh_token,omitempty"`
	RenewAt time.Time `json:"renew_at,omitzero"`
}

func (l *login) due() bool {
	return l.Refresh != "" && !l.RenewAt.IsZero() && time.Now().After(l.RenewAt)
}

// Summary does not ask the keyring. It fails with [ErrNoLogin] if there is none.
func (a *Account) Summary() (Summary, error) {
	entries, err := a.store.List()
	i := slices.IndexFunc(entries, func(e keystore.Entry) bool { return e.Name == a.name })
	if err != nil {
		return Summary{}, err
	} else if i < 0 {
		return Summary{}, ErrNoLogin
	}
	var s Summary
	if err := json.Unmarshal(entries[i].About, &s); err != nil {
		return Summary{}, a.unreadable()
	}
	if s.Place = entries[i].Place; s.Place == keystore.File {
		s.File = a.store.Path()
	}
	s.Missing = without(a.challenge(s.Endpoint).Scopes, s.Scopes)
	return s, nil
}

func (a *Account) unreadable() error {
	return fmt.Errorf("the stored login is damaged, or from a newer stockade: run `stockade login %s`", a.name)
}

func (a *Account) load() (*login, error) {
	value, err := a.store.Get(a.name)
	if errors.Is(err, keystore.ErrNotFound) {
		return nil, ErrNoLogin
	} else if err != nil {
		return nil, err
	}
	var l login
	if json.Unmarshal([]byte(value), &l) != nil || l.Version != version {
		return nil, a.unreadable()
	}
	return &l, nil
}

func (a *Account) save(l *login, place keystore.Place) error {
	about, _ := json.Marshal(l.Summary) // neither has a member that can fail
	value, _ := json.Marshal(l)
	_, err := a.store.Set(keystore.Entry{Name: a.name, Place: place, About: about}, string(value))
	return err
}

// exclusively runs all that changes a login. An issuer may end a login whose
// refresh token it sees twice, so read the login again inside.
func (a *Account) exclusively(fn func() error) error {
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return err
	}
	err := filelock.New(filepath.Join(a.dir, a.name+".lock"), lockWait).Exclusive(func(*os.File) error { return fn() })
	if errors.Is(err, filelock.ErrBusy) {
		return errors.New("another stockade process is renewing this login, and may be stopped")
	}
	return err
}

// Forget deletes the login, if there is one, without telling its issuer.
func (a *Account) Forget() error {
	if _, err := a.Summary(); errors.Is(err, ErrNoLogin) {
		return a.dropChallenge()
	}
	return a.exclusively(a.remove)
}

func (a *Account) remove() error {
	if err := a.store.Remove(a.name); err != nil && !errors.Is(err, keystore.ErrNotFound) {
		return err
	}
	return a.dropChallenge()
}

// Logout deletes the login, and then asks its issuer to revoke it. If that
// fails, unrevoked says why.
func (a *Account) Logout(ctx context.Context, network Network) (unrevoked, err error) {
	if _, err := a.Summary(); errors.Is(err, ErrNoLogin) {
		return nil, err
	}
	var l *login
	err = a.exclusively(func() error {
		l, unrevoked = a.load()
		return a.remove()
	})
	if err == nil && l != nil && !l.Ended {
		unrevoked = l.revoke(ctx, network)
	}
	return unrevoked, err
}
