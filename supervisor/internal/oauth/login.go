package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"stockade/profiles"
	"stockade/supervisor/internal/keystore"
	"stockade/supervisor/internal/remote"
)

const offlineAccess = "offline_access"

// A Request is what a login goes by.
type Request struct {
	Server   *remote.Endpoint
	Network  Network
	Settings profiles.OAuth
	Secret   string // of the client that the settings name
	Interaction
}

// An Interaction is the person's side of a login.
type Interaction struct {
	Device bool           // they enter a code on another device
	Place  keystore.Place // where the tokens go, if they have chosen
	Pasted io.Reader      // lines that may be the address at which their browser ended
	Show   func(Prompt)   // called once, and must not wait
	Warn   func(string)
}

// A Prompt is what the person must do.
type Prompt struct {
	URL    string
	Code   string // to enter there, in the device flow
	Issuer string
	Scopes []string
}

// A flow is one login under way. Nothing of it is stored before its end, so one
// that is killed leaves nothing, and two do not disturb each other.
type flow struct {
	Request
	guard    *guard
	issuer   *issuer
	resource string
	scopes   []string
	client   client
}

// Login has a person consent, and replaces the account's login. Its errors are
// for that person, and may quote the server.
func (a *Account) Login(ctx context.Context, r Request) error {
	if r.Server.Header.Get("Authorization") != "" {
		return errors.New("its line sends an Authorization header of its own: take that out to log in")
	}
	if err := a.store.Ready(a.name, r.Place); err != nil { // before anybody has consented in vain
		return err
	}
	old, _ := a.load() // one that cannot be read is replaced
	if old != nil && old.Endpoint != r.Server.String() {
		old = nil
	}
	f := &flow{Request: r, guard: r.Network.guard(thisMachine, r.Server)}
	l, err := f.run(ctx, a.challenge(r.Server.String()), old)
	if err != nil {
		return errors.New(mask(err.Error(), r.Server.Secrets()))
	}
	return a.exclusively(func() error {
		if err := a.save(l, r.Place); err != nil {
			return err
		}
		return a.dropChallenge()
	})
}

func (f *flow) run(ctx context.Context, noted challenge, old *login) (*login, error) {
	if err := f.discover(ctx, noted, old); err != nil {
		return nil, err
	}
	authorize := f.byBrowser
	if f.Device {
		authorize = f.byDevice
	}
	token, err := authorize(ctx)
	if err != nil {
		return nil, err
	}
	l := &login{
		Version: version, Asked: f.scopes, Resource: f.resource, Client: f.client,
		TokenURL: f.issuer.TokenEndpoint, RevokeURL: f.issuer.RevocationEndpoint, Reach: f.guard.limit(),
		Summary: Summary{
			Endpoint: f.Server.String(), Issuer: mask(f.issuer.Issuer, f.Server.Secrets()), Audience: mask(f.resource, f.Server.Secrets()),
			Scopes: f.scopes, Since: time.Now().UTC(),
		},
	}
	return l, l.take(token)
}

// discover finds the issuer, the resource and the scopes.
func (f *flow) discover(ctx context.Context, noted challenge, old *login) error {
	c, err := f.guard.probe(ctx)
	if err != nil {
		return err
	}
	c.Metadata = cmp.Or(c.Metadata, noted.Metadata)
	server, err := f.guard.resource(ctx, c)
	if err != nil {
		return err
	}
	// Or one server could have us fetch a token that is good at another.
	if named := f.Settings.Resource != "" && f.Settings.Resource != profiles.NoResource; !named && !covers(server.Resource, f.Server) {
		return fmt.Errorf("the server asks for a token for %.200q, which is not its own address; check its URL", server.Resource)
	}
	if err := f.findIssuer(ctx, server.AuthorizationServers); err != nil {
		return err
	}
	if old != nil && !sameIssuer(old.Issuer, mask(f.issuer.Issuer, f.Server.Secrets())) {
		if f.Secret != "" && f.Settings.Issuer == "" {
			return fmt.Errorf("the server now names the issuer %.200q, and your client's secret is for %s; if the new one should get it, name that with --oauth-issuer", f.issuer.Issuer, old.Issuer)
		}
		f.Warn(fmt.Sprintf("the server's issuer has changed; it was %s", old.Issuer))
		old = nil
	}
	if f.resource = cmp.Or(f.Settings.Resource, server.Resource); f.resource == profiles.NoResource {
		f.resource = ""
	}
	if f.scopes = union(f.Settings.Scopes); len(f.scopes) > 0 {
		return nil
	}
	var held []string
	if old != nil {
		held = old.Asked
	}
	if f.scopes = union(held, c.Scopes, noted.Scopes); len(f.scopes) == 0 {
		f.scopes = union(server.ScopesSupported)
	}
	// On its own it would displace the issuer's default scopes.
	if len(f.scopes) > 0 && slices.Contains(f.issuer.ScopesSupported, offlineAccess) {
		f.scopes = union(f.scopes, []string{offlineAccess})
	}
	return nil
}

func (f *flow) findIssuer(ctx context.Context, named []string) (err error) {
	name := origin(f.Server.URL)
	if f.Settings.Issuer != "" {
		named = []string{f.Settings.Issuer}
		f.guard.vouch()
	}
	if len(named) > 0 {
		name = named[0]
	}
	switch f.issuer, err = f.guard.issuer(ctx, name); {
	case err != nil:
		return err
	case f.issuer == nil && len(named) > 0:
		return fmt.Errorf("the issuer %.200q publishes no metadata", name)
	case f.issuer == nil:
		f.issuer = guessIssuer(name)
	}
	return f.admit(ctx, "token endpoint", f.issuer.TokenEndpoint)
}

// admit checks an address of the issuer's before a person is sent anywhere.
func (f *flow) admit(ctx context.Context, what, address string) error {
	u, err := url.Parse(address)
	if err != nil || address == "" || len(address) > maxURL {
		return fmt.Errorf("the issuer names no valid %s", what)
	}
	if err := f.guard.check(ctx, u); err != nil {
		return fmt.Errorf("the issuer's %s is %.200q: %w", what, address, err)
	}
	return nil
}

func (f *flow) config(redirect string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: f.client.ID, ClientSecret: f.client.Secret, RedirectURL: redirect,
		Endpoint: oauth2.Endpoint{AuthURL: f.issuer.AuthorizationEndpoint, TokenURL: f.issuer.TokenEndpoint, AuthStyle: f.client.style()},
	}
}

// bound adds the resource (RFC 8707) to a request's parameters.
func (f *flow) bound(opts ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	if f.resource == "" {
		return opts
	}
	return append(opts, oauth2.SetAuthURLParam("resource", f.resource))
}

// asking returns what either flow asks the issuer for, with the user's own parameters.
func (f *flow) asking() url.Values {
	form := url.Values{}
	if len(f.scopes) > 0 {
		form.Set("scope", strings.Join(f.scopes, " "))
	}
	if f.resource != "" {
		form.Set("resource", f.resource)
	}
	for _, param := range f.Settings.Params {
		name, value, _ := strings.Cut(param, "=")
		form.Set(name, value)
	}
	return form
}
