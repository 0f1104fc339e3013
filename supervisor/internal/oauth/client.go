package oauth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"stockade/supervisor/internal/wellknown"
)

// How a client proves itself at the token endpoint.
const (
	byNothing = "none"
	byBasic   = "client_secret_basic"
	byPost    = "client_secret_post"
)

const deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"

// A client is who we are to one issuer.
type client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	Basic  bool   `json:"basic,omitempty"` // the secret goes in a header, and not in the form
}

// style is never left to the library, whose guess would send a code or a refresh token twice.
func (c client) style() oauth2.AuthStyle {
	if c.Basic {
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleInParams
}

// method returns the first of the methods that the issuer takes, or else the first.
func (i *issuer) method(preferred ...string) string {
	return preferred[max(0, slices.IndexFunc(preferred, func(m string) bool { return slices.Contains(i.TokenEndpointAuthMethodsSupported, m) }))]
}

// identify prefers a client that the user names, by its id or by its metadata
// document. Otherwise each login registers anew: an old registration may have
// lapsed, which only the browser would be told, and its port may be taken.
func (f *flow) identify(ctx context.Context, redirect string) (client, error) {
	id := f.Settings.ClientID
	unusable := strings.HasPrefix(id, "https://") && f.Secret == "" && !f.issuer.ClientIDMetadataDocumentSupported && f.issuer.RegistrationEndpoint != ""
	switch {
	case id != "" && !unusable:
		return client{id, f.Secret, f.Secret != "" && f.issuer.method(byBasic, byPost) == byBasic}, nil
	case f.issuer.RegistrationEndpoint == "":
		return client{}, fmt.Errorf("%s does not let clients register themselves: %s", f.issuer.Issuer, registerByHand)
	}
	c, err := f.register(ctx, redirect)
	switch {
	case err != nil && f.issuer.guessed:
		return c, errors.New("the server offers no OAuth login; if it takes a key, give that with --header")
	case err != nil:
		return c, fmt.Errorf("%s did not register stockade (%w); if it admits only listed clients, %s", f.issuer.Issuer, err, registerByHand)
	}
	return c, nil
}

const registerByHand = "register an app there, and give its id with --oauth-client-id"

// register follows RFC 7591. The SDK's call would quote a reply, secret and all, in its error.
func (f *flow) register(ctx context.Context, redirect string) (client, error) {
	registration := struct {
		oauthex.ClientRegistrationMetadata
		ResponseTypes []string `json:"response_types"` // empty is not the same as absent
	}{oauthex.ClientRegistrationMetadata{
		ClientName: "stockade", ApplicationType: "native", RedirectURIs: []string{redirect}, GrantTypes: []string{"authorization_code"},
		TokenEndpointAuthMethod: f.issuer.method(byNothing, byBasic, byPost),
	}, []string{"code"}}
	if f.Device {
		registration.RedirectURIs, registration.GrantTypes, registration.ResponseTypes = []string{}, []string{deviceGrant}, []string{}
	}
	if offered := f.issuer.GrantTypesSupported; len(offered) == 0 || slices.Contains(offered, "refresh_token") || slices.Contains(f.scopes, offlineAccess) {
		registration.GrantTypes = append(registration.GrantTypes, "refresh_token")
	}
	// Some issuers grant only registered scopes, and others refuse to register a resource's.
	if known := f.issuer.ScopesSupported; len(known) == 0 || len(without(f.scopes, known)) == 0 {
		registration.Scope = strings.Join(f.scopes, " ")
	}
	body, _ := json.Marshal(registration) // it has only strings
	var reply struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Method string `json:"token_endpoint_auth_method"`
	}
	if err := f.guard.post(ctx, f.issuer.RegistrationEndpoint, http.Header{"Content-Type": {"application/json"}}, string(body), &reply); err != nil {
		return client{}, explain(err)
	} else if reply.ID == "" {
		return client{}, errors.New("its answer has no client_id")
	}
	if reply.Method == "" {
		reply.Method = f.issuer.method(byBasic, byPost, byNothing)
	}
	if reply.Method == byNothing {
		reply.Secret = ""
	}
	return client{reply.ID, reply.Secret, reply.Secret != "" && reply.Method == byBasic}, nil
}

// post sends a form in the client's name, to an endpoint that the library has no sound call for.
func (c client) post(ctx context.Context, g *guard, address string, form url.Values, reply any) error {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if form.Set("client_id", c.ID); c.Basic {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ID)+":"+url.QueryEscape(c.Secret))))
	} else if c.Secret != "" {
		form.Set("client_secret", c.Secret)
	}
	if err := g.post(ctx, address, header, form.Encode(), reply); err != nil {
		return explain(err, c.Secret, form.Get("token"))
	}
	return nil
}

// post fills in what it can of reply, so judge that by what it lacks. Its errors are for [explain].
func (g *guard) post(ctx context.Context, address string, header http.Header, body string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Accept", "application/json")
	res, err := g.poster().Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(res.Body, wellknown.MaxSize))
	if res.StatusCode/100 != 2 {
		var why oauthex.ClientRegistrationError // all of OAuth's errors have this shape
		_ = decoder.Decode(&why)
		return &oauth2.RetrieveError{Response: res, ErrorCode: why.ErrorCode, ErrorDescription: why.ErrorDescription}
	} else if reply != nil {
		_ = decoder.Decode(reply)
	}
	return nil
}
