package oauth

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/keystore"
	"stockade/supervisor/internal/remote"
)

// A Transport adds an account's token to the requests for one server. Its own
// errors are [remote.Failure]s, which hold nothing that an issuer wrote.
type Transport struct {
	Account *Account
	Server  *remote.Endpoint
	Network Network
	Next    http.RoundTripper
	// FixedScopes says that a setting names the scopes, so no login will add one.
	FixedScopes bool
	// Warn takes what is for the log, and not for the model.
	Warn func(string)

	mu       sync.Mutex
	login    *login      // nil if there is none
	file     fs.FileInfo // the keystore's, when login was read
	failure  error       // of the last renewal
	failedAt time.Time

	tokens atomic.Pointer[[]string]
}

// RoundTrip implements [http.RoundTripper]. It sends a request again only after
// a 401, with which a server says that it has not acted.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") != "" || !t.Server.SameOrigin(req.URL) {
		return t.Next.RoundTrip(req)
	}
	began := time.Now()
	l, err := t.current()
	if err != nil {
		return nil, err
	}
	var unrenewed error
	renewed := l != nil && l.due()
	if renewed {
		l, unrenewed = t.renew(l, began) // the old token may still do
	}
	res, err := t.send(req, l)
	if err == nil && res.StatusCode == http.StatusUnauthorized && l != nil && !l.Ended && !renewed && req.GetBody != nil {
		refused := l
		if l, unrenewed = t.renew(refused, began); l != nil && !l.Ended && l.Access != refused.Access {
			_ = res.Body.Close()
			req = req.Clone(req.Context())
			req.Body, _ = req.GetBody() // it is in memory
			res, err = t.send(req, l)
		}
	}
	if err != nil || res.StatusCode != http.StatusUnauthorized && res.StatusCode != http.StatusForbidden {
		return res, err
	}
	return t.turnedAway(res, l, unrenewed)
}

func (t *Transport) send(req *http.Request, l *login) (*http.Response, error) {
	if l != nil && !l.Ended {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+l.Access)
	}
	return t.Next.RoundTrip(req)
}

// turnedAway words a 401 or a 403, and notes what the next login must ask for.
func (t *Transport) turnedAway(res *http.Response, l *login, unrenewed error) (*http.Response, error) {
	c := challengeOf(res)
	if res.StatusCode == http.StatusForbidden && !c.lacksScope {
		return res, nil
	}
	secrets := slices.Concat(t.Server.Secrets(), t.Tokens())
	if err := t.Account.note(t.Server.String(), c.withoutSecrets(secrets)); err != nil {
		t.Warn("what the server demands could not be noted for `stockade login`: " + err.Error())
	}
	if l == nil && c.Metadata == "" && !c.lacksScope {
		return res, nil // it may want a key instead
	}
	_ = res.Body.Close()
	ask := "`stockade login " + t.Account.name + "`"
	switch {
	case !c.lacksScope && unrenewed != nil:
		return nil, unrenewed
	case l == nil || l.Ended || !c.lacksScope && l.due():
		return nil, remote.LoginRequired(t.Account.name)
	case !c.lacksScope: // it may be revoked, or no login may ever give a token that the server takes
		if c.why != "" {
			t.Warn(fmt.Sprintf("the server has refused the login's token: %.300q", mask(c.why, secrets)))
		}
		refused := remote.LoginRequired(t.Account.name)
		refused.Predicate += " It has refused the last login's token. If that was new, another will not help: `stockade log` has any reason that it gave."
		return nil, refused
	case len(without(c.Scopes, l.Asked)) == 0: // so that nobody is sent round in a circle
		return nil, &remote.Failure{Reason: remote.Denied, Predicate: "wants a scope that its login asked for and did not get. Ask the user to check the account's rights."}
	case t.FixedScopes:
		return nil, &remote.Failure{Reason: remote.Denied, Predicate: "wants a scope beyond those that the user has set. `stockade status " + t.Account.name + "` names it."}
	}
	return nil, &remote.Failure{Reason: interpose.ReasonLogin, Predicate: "needs more access for this than its login gives. Ask the user to run " + ask + " in a terminal, and then try again."}
}

// current returns the login. It costs one stat unless the keystore has changed,
// and asks the keyring only if this login has.
func (t *Transport) current() (*login, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	file, _ := os.Stat(t.Account.store.Path()) // Summary says what is wrong
	if file != nil && t.file != nil && os.SameFile(file, t.file) && file.ModTime().Equal(t.file.ModTime()) && file.Size() == t.file.Size() {
		return t.login, nil
	}
	s, err := t.Account.Summary()
	switch {
	case errors.Is(err, ErrNoLogin), err == nil && s.Endpoint != t.Server.String():
		t.login, err = nil, nil
	case err == nil && (t.login == nil || !s.Since.Equal(t.login.Since) || !s.Renewed.Equal(t.login.Renewed)):
		err = t.reload()
	}
	if err != nil {
		return nil, t.unavailable(err)
	}
	t.file = file
	return t.login, nil
}

// reload takes the stored login only if it is for this very endpoint.
func (t *Transport) reload() error {
	l, err := t.Account.load()
	if err != nil && !errors.Is(err, ErrNoLogin) {
		return err
	}
	if t.login = nil; l != nil && l.Endpoint == t.Server.String() {
		t.keep(l)
	}
	return nil
}

func (t *Transport) keep(l *login) {
	const remembered = 3
	t.login = l
	if old := t.Tokens(); !l.Ended && !slices.Contains(old, l.Access) {
		t.tokens.Store(new(append([]string{l.Access}, old[:min(len(old), remembered-1)]...)))
	}
}

// Tokens returns those that the server was sent lately, and so could repeat.
func (t *Transport) Tokens() []string {
	if tokens := t.tokens.Load(); tokens != nil {
		return *tokens
	}
	return nil
}

// renew returns a newer login than old: another process's if there is one, and
// otherwise by a refresh. If it fails it returns old. Requests that have waited
// through a failure share it, or each would sit out a timeout in turn.
func (t *Transport) renew(old *login, waitingSince time.Time) (*login, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failedAt.After(waitingSince) {
		return old, t.failure
	}
	if t.failure = t.refresh(old); t.failure != nil {
		t.failedAt = time.Now()
		return old, t.failure
	}
	t.failedAt = time.Time{}
	return t.login, nil
}

func (t *Transport) refresh(old *login) error {
	var failed error
	err := t.Account.exclusively(func() error {
		if err := t.reload(); err != nil || t.login == nil || t.login.Refresh == "" || t.login.Access != old.Access && !t.login.due() {
			return err
		}
		l := *t.login
		if failed = l.refresh(t.Network.guard(l.Reach, t.Server)); failed != nil {
			return nil
		}
		t.keep(&l)
		if err := t.Account.save(&l, ""); err != nil {
			t.Warn("the renewed login could not be stored, and will not last: " + err.Error())
		}
		return nil
	})
	switch {
	case err != nil:
		return t.unavailable(err)
	case failed != nil:
		t.Warn("the login could not be renewed: " + mask(failed.Error(), t.Server.Secrets()))
		return &remote.Failure{Reason: interpose.ReasonLogin, Predicate: "could not renew its login, as its issuer did not answer properly. " +
			"Try again later. If that goes on, ask the user to run `stockade login " + t.Account.name + "` in a terminal."}
	}
	return nil
}

func (t *Transport) unavailable(err error) error {
	t.Warn("the login cannot be read: " + err.Error())
	predicate := "cannot read its login. Ask the user to run `stockade log` in a terminal to see why."
	if errors.Is(err, keystore.ErrLocked) {
		predicate = "has its login in the desktop's keyring, which is locked. Ask the user to unlock it, and then try again."
	} else if errors.Is(err, keystore.ErrNoKeyring) {
		predicate = "has its login in a keyring that this session cannot reach. Ask the user to run `stockade login " + t.Account.name + " --store file` in a terminal."
	}
	return &remote.Failure{Reason: interpose.ReasonLogin, Predicate: predicate}
}

// Close waits for a refresh that is under way, whose tokens would be lost with the process.
func (t *Transport) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.file = nil
}
