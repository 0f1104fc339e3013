package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// byBrowser is the authorization code flow, with PKCE.
func (f *flow) byBrowser(ctx context.Context) (token *oauth2.Token, err error) {
	if !slices.Contains(f.issuer.CodeChallengeMethodsSupported, "S256") && f.Settings.Issuer == "" {
		return nil, fmt.Errorf("%s does not say that it supports PKCE; if you know that it does, name it with --oauth-issuer", f.issuer.Issuer)
	}
	if err := f.admit(ctx, "login page", f.issuer.AuthorizationEndpoint); err != nil {
		return nil, err
	}
	back := listen(f.Settings.Callback)
	defer func() { back.close(err) }()
	if f.client, err = f.identify(ctx, back.address); err != nil {
		return nil, err
	}
	config, verifier := f.config(back.address), oauth2.GenerateVerifier()
	opts := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if slices.Contains(f.scopes, offlineAccess) { // which OpenID grants only so
		opts = append(opts, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	for name, values := range f.asking() {
		opts = append(opts, oauth2.SetAuthURLParam(name, values[0]))
	}
	f.Show(Prompt{URL: config.AuthCodeURL(back.state, opts...), Issuer: f.issuer.Issuer, Scopes: f.scopes})
	answer, err := back.await(ctx, f.Pasted, f.Warn)
	if err != nil {
		return nil, err
	}
	code, err := f.codeIn(answer)
	if err != nil {
		return nil, err
	}
	if token, err = config.Exchange(f.guard.context(ctx), code, f.bound(oauth2.VerifierOption(verifier))...); err != nil {
		return nil, fmt.Errorf("the issuer gave no token: %w", explain(err, code, verifier, f.client.Secret))
	}
	return token, nil
}

// codeIn believes nothing of an answer, not even its error, before it has checked who gave it (RFC 9207).
func (f *flow) codeIn(answer url.Values) (string, error) {
	switch from, named := answer["iss"]; {
	case named && !slices.Equal(from, []string{f.issuer.Issuer}):
		return "", fmt.Errorf("the answer is from %.200q, and not from the issuer %s, so its code was not used", strings.Join(from, " "), f.issuer.Issuer)
	case !named && f.issuer.AuthorizationResponseIssParameterSupported:
		return "", errors.New("the answer does not name its issuer, though that one says it always does, so its code was not used")
	case answer.Has("error"):
		return "", fmt.Errorf("the issuer refused: %w", refusal(0, cmp.Or(answer.Get("error"), "error"), answer.Get("error_description")))
	}
	return answer.Get("code"), nil
}
