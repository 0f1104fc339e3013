package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/keystore"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/oauth"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/spec"
)

// A Login is what may be shown of a remote server's tokens.
type Login = oauth.Summary

// An Interaction is the person's side of [Store.Login].
type Interaction = oauth.Interaction

// A LoginPrompt is what that person must do.
type LoginPrompt = oauth.Prompt

func (s *Store) loginOf(name string) *oauth.Account { return oauth.For(s.account.State, name) }

// Login has a person log in to a remote server, and returns its name. Supervisors
// that are running take the login up.
func (s *Store) Login(ctx context.Context, opts Options, person Interaction) (string, Login, error) {
	l := s.newLaunch(opts, false)
	if err := l.identify(false); err != nil {
		return "", Login{}, err
	} else if l.target == nil || l.target.Remote == nil && !isBridge(l.target) {
		return "", Login{}, fmt.Errorf("%s runs on this machine, and only a remote server has a login; for a token that it reads, see `stockade secret --help`", l.name)
	}
	defer l.close()
	if err := l.prepareLogin(ctx); err != nil {
		return "", Login{}, err
	}
	secret, err := l.clientSecret()
	if err != nil {
		return "", Login{}, err
	}
	base, err := l.transport()
	if err != nil {
		return "", Login{}, err
	}
	account := s.loginOf(l.name)
	err = account.Login(ctx, oauth.Request{Server: l.spec.Remote, Network: oauth.Through(base), Settings: l.spec.Settings.OAuth, Secret: secret, Interaction: person})
	if errors.Is(err, keystore.ErrLocked) {
		err = fmt.Errorf("%w, or choose a file with --store file", err)
	}
	if err != nil {
		return "", Login{}, err
	}
	login, err := account.Summary()
	if err != nil {
		return "", Login{}, err
	}
	if last, started := s.launches.Last(l.name); !started {
		l.remember(remoteServer{}.report(), "", launches.Life{}, nil) // so that status and logout know the name
	} else if last.NeedsLogin {
		last.Problem, last.NeedsLogin = "", false
		_ = s.launches.Record(last, nil) // or status asks for the login until the next start
	}
	record := audit.Record{Event: audit.Login, Subject: login.Issuer, Message: "scopes: " + cmp.Or(strings.Join(login.Scopes, " "), "none")}
	return l.name, login, s.loginChanged(l.name, record)
}

// prepareLogin is prepare, but takes a bridge for its remote server although that has no login yet.
func (l *launch) prepareLogin(ctx context.Context) error {
	always := func(context.Context, remote.Bridge, *remote.Endpoint) bool { return true }
	if err := l.prepareWith(ctx, func(ctx context.Context) error { return l.obtainOrStandIn(ctx, always) }); err != nil || l.spec.Remote != nil {
		return err
	}
	return fmt.Errorf("%s has flags or settings with which mcp-remote itself must run, so a login here would not be used: give its entry --url in place of the command", l.name)
}

// clientSecret does not name the variable, which may be the secret itself by mistake.
func (l *launch) clientSecret() (string, error) {
	settings := l.spec.Settings.OAuth
	if settings.SecretEnv == "" {
		return "", nil
	} else if settings.ClientID == "" {
		return "", errors.New("--oauth-secret-env needs --oauth-client-id")
	}
	if value := cmp.Or(l.spec.Granted[settings.SecretEnv], l.inputs.Host[settings.SecretEnv]); value != "" {
		return value, nil
	}
	value, err := keystore.Secrets(l.store.account.State).Get(settings.SecretEnv)
	if errors.Is(err, keystore.ErrNotFound) {
		return "", errors.New("--oauth-secret-env names neither a variable that is set nor a stored secret: add one with `stockade secret set NAME`")
	}
	return value, err
}

// Logout deletes a server's login, and asks its issuer to revoke the tokens. If
// the issuer does not, unrevoked says why. Its line, opts, may name a proxy or a CA.
func (s *Store) Logout(ctx context.Context, name string, opts Options) (unrevoked, err error) {
	if !profiles.ValidName(name) {
		return nil, s.mustKnow(name)
	}
	// A login can be deleted whatever state the floor and the settings are in.
	rules, _ := floor.Load()
	own, _ := spec.Resolve(spec.Read(s.account, name, opts.Flags, opts.Environ), spec.Facts{Dir: opts.Dir})
	base, err := remote.NewTransport(spec.VariablesOf(opts.Environ, own.Granted.List(), rules.Sources().ProxyVariables()))
	if err != nil {
		return nil, err
	}
	unrevoked, err = s.loginOf(name).Logout(ctx, oauth.Through(base))
	if errors.Is(err, oauth.ErrNoLogin) {
		return nil, cmp.Or(s.mustKnow(name), fmt.Errorf("%s has no login", name))
	} else if err != nil {
		return nil, err
	}
	return unrevoked, s.loginChanged(name, audit.Record{Event: audit.Logout})
}

// loginChanged ends the sessions and drops the stored lists, which were another account's.
func (s *Store) loginChanged(name string, record audit.Record) error {
	err := errors.Join(os.RemoveAll(s.snapshotDir(name)), s.record(name, record))
	if len(s.launches.Running(name)) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_, _ = s.Restart(ctx, name) // one that misses this still reads the login at its next request
	}
	return err
}

// withLogin returns the transport that adds the server's token, if it has one.
func (l *launch) withLogin(e *remote.Endpoint, base, issuer *http.Transport) *oauth.Transport {
	return &oauth.Transport{
		Account: l.store.loginOf(l.name), Server: e, Network: oauth.Through(issuer), Next: remote.Once(base),
		FixedScopes: len(l.spec.Settings.OAuth.Scopes) > 0,
		Warn:        func(text string) { l.journal.tell(audit.Record{Event: audit.Login, Reason: "failed", Message: text}) },
	}
}

// shownLogin returns the login under a name, if it is for that name's program.
func (s *Store) shownLogin(name, program string) (*Login, error) {
	login, err := s.loginOf(name).Summary()
	if errors.Is(err, oauth.ErrNoLogin) || program != bridgePackage && (!strings.HasPrefix(program, "url:") || err == nil && program != "url:"+login.Endpoint) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &login, nil
}
