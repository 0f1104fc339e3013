package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"stockade/profiles"
)

// earlyRenewal keeps a token from expiring on its way.
const earlyRenewal = 30 * time.Second

func (g *guard) context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, g.poster())
}

// take puts an issuer's reply in the login.
func (l *login) take(t *oauth2.Token) error {
	if !httpguts.ValidHeaderFieldValue(t.AccessToken) || strings.EqualFold(t.TokenType, "DPoP") {
		return errors.New("the issuer's token is no bearer token")
	}
	l.Access, l.Refresh, l.RenewAt = t.AccessToken, t.RefreshToken, time.Time{}
	if !t.Expiry.IsZero() { // by the wall clock, which runs while a laptop sleeps
		l.RenewAt = t.Expiry.Add(-min(earlyRenewal, time.Until(t.Expiry)/10)).UTC()
	}
	if granted, _ := t.Extra("scope").(string); granted != "" {
		l.Scopes = union(strings.Fields(granted))
	}
	return nil
}

// refresh renews the tokens, or ends the login if the issuer has.
func (l *login) refresh(g *guard) error {
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Refresh}}
	if l.Resource != "" {
		form.Set("resource", l.Resource)
	}
	// The library's own refresh cannot send a resource. No caller may cancel this
	// one, as the issuer may have spent the old token.
	config := clientcredentials.Config{ClientID: l.Client.ID, ClientSecret: l.Client.Secret, TokenURL: l.TokenURL, AuthStyle: l.Client.style(), EndpointParams: form}
	t, err := config.Token(g.context(context.Background()))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && final(refused) {
		l.Access, l.Refresh, l.Ended = "", "", true
	} else if err != nil {
		return explain(err, l.Refresh, l.Access, l.Client.Secret)
	} else if err := l.take(t); err != nil {
		return err
	}
	l.Renewed = time.Now().UTC()
	return nil
}

// final tells an issuer's verdict from an outage, or from a portal that answers in its place.
func final(e *oauth2.RetrieveError) bool {
	passing := e.ErrorCode == "" || e.ErrorCode == "temporarily_unavailable" || e.ErrorCode == "server_error" || e.ErrorCode == "slow_down"
	return !passing && e.Response.StatusCode < 500 && e.Response.StatusCode != http.StatusTooManyRequests
}

// revoke follows RFC 7009.
func (l *login) revoke(ctx context.Context, network Network) error {
	if l.RevokeURL == "" {
		return errors.New("it offers no way to revoke a token")
	}
	return l.Client.post(ctx, network.guard(l.Reach, nil), l.RevokeURL, url.Values{"token": {cmp.Or(l.Refresh, l.Access)}}, nil)
}

// explain words a failed request for a token. The library's text can hold the
// whole reply, and an issuer may repeat the secrets that it was sent.
func explain(err error, sent ...string) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return errors.New(mask(plain(err).Error(), sent))
	}
	return refusal(refused.Response.StatusCode, mask(refused.ErrorCode, sent), mask(refused.ErrorDescription, sent))
}

func refusal(status int, code, description string) error {
	switch {
	case code == "":
		return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	case description == "":
		return fmt.Errorf("it says %.60q", code)
	}
	return fmt.Errorf("it says %.60q: %.300q", code, description)
}

func mask(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, profiles.Masked, url.QueryEscape(secret), profiles.Masked).Replace(text)
		}
	}
	return text
}
