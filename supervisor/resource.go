package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/issuer"
	"stockade/supervisor/internal/remote"
	"stockade/supervisor/internal/scopes"
	"stockade/supervisor/internal/spec"
	"stockade/supervisor/internal/streamable"
)

// ResourceOptions make [Store.Serve] an OAuth resource server.
type ResourceOptions struct {
	Issuer   string
	Audience string // by default, the endpoint's URL
	// As the flags spell them: SCOPE, GLOB=SCOPE and BROAD=NARROW.
	RequireScopes, ToolScopes, ImpliedScopes []string
}

// Check finds the mistakes that need no network.
func (o ResourceOptions) Check() error {
	_, err := o.resource()
	return err
}

// resource returns nil if there is no issuer.
func (o ResourceOptions) resource() (r *streamable.Resource, err error) {
	switch {
	case o.Issuer == "" && len(o.Audience)+len(o.RequireScopes)+len(o.ToolScopes)+len(o.ImpliedScopes) > 0:
		return nil, errors.New("an audience and scopes need --issuer: a token file has neither")
	case o.Issuer == "":
		return nil, nil
	case len(o.Audience) > 1024 || strings.ContainsFunc(o.Audience, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("--audience is one word of ASCII, such as https://tools.example.com/mcp")
	}
	r = &streamable.Resource{Audience: o.Audience}
	if r.Issuer, err = issuer.New(o.Issuer); err != nil {
		return nil, err
	}
	r.Scopes, err = scopes.Parse(o.RequireScopes, o.ToolScopes, o.ImpliedScopes)
	return r, err
}

// protect gets the issuer's keys, and follows them until ctx ends. An issuer
// that is down is no reason to stop: it may be starting too.
func (l *launch) protect(ctx context.Context, r *streamable.Resource) (err error) {
	// The issuer is not the server's, so nothing that is granted to that chooses the way.
	if r.Issuer.Network, err = remote.NewTransport(spec.VariablesOf(l.Environ, l.spec.Floor.Sources().ProxyVariables())); err != nil {
		return err
	}
	warn := func(err error) {
		l.store.stderr.Say(fmt.Sprintf("%s: the keys of %s cannot be fetched for now: %v", l.name, r.Issuer.URL, err))
	}
	if err := r.Issuer.Refresh(ctx); errors.Is(err, issuer.ErrMisnamed) {
		return fmt.Errorf("the issuer %s: %w", r.Issuer.URL, err)
	} else if err != nil {
		warn(err)
	}
	go r.Issuer.Follow(ctx, warn)
	r.Authorized = func(principal string, held []string) {
		l.journal.note(audit.Record{Event: audit.Authorized, Principal: principal, Subject: principal, Message: strings.Join(held, " "),
			Access: &audit.Access{Issuer: r.Issuer.URL, Audience: r.Audience, Held: held, Needs: r.Scopes}})
	}
	l.store.stderr.Say(fmt.Sprintf("%s: taking access tokens from %s for the audience %s", l.name, r.Issuer.URL, r.Audience))
	return nil
}
