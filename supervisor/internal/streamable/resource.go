package streamable

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stockade/interpose"
	"stockade/supervisor/internal/issuer"
	"stockade/supervisor/internal/scopes"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// A Resource makes the endpoint an OAuth resource server.
type Resource struct {
	Issuer   *issuer.Issuer
	Audience string
	Scopes   scopes.Rules
	// Authorized is told of each set of scopes that a principal comes with, and
	// must not block.
	Authorized func(principal string, held []string)
}

// isAt reports whether the audience is a URL on this host, as it is behind a proxy.
func (r *Resource) isAt(host string) (*url.URL, bool) {
	if r == nil {
		return nil, false
	}
	u, err := url.Parse(r.Audience)
	return u, err == nil && (u.Scheme == "https" || u.Scheme == "http") && host != "" && strings.EqualFold(u.Host, host)
}

// address returns the endpoint as the client knows it, which RFC 9728 has the
// metadata repeat exactly.
func (x *request) address() (origin, path string) {
	u, ok := x.server.Resource.isAt(x.Host)
	if !ok {
		return "http://" + x.Host, Path
	}
	if path = u.EscapedPath(); len(path) <= 1 {
		path = Path
	}
	return u.Scheme + "://" + u.Host, path
}

func (x *request) wantsMetadata() bool {
	_, path := x.address()
	return x.server.Resource != nil && x.Method == http.MethodGet && x.URL.EscapedPath() == metadataPath+path
}

// sendMetadata names every scope. A client asks for them all only if the
// challenge names none, and would otherwise never see the tools that need one.
func (x *request) sendMetadata() {
	r := x.server.Resource
	origin, path := x.address()
	body, _ := json.Marshal(struct { // strings always encode
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{origin + path, []string{r.Issuer.URL}, r.Scopes.All(), []string{"header"}})
	x.reply.header().Set("Connection", "close") // only a known principal keeps its connection
	_ = x.reply.json(http.StatusOK, body)       // the client has left
}

// identify finds out who calls. The token goes no further than this.
func (x *request) identify() *problem {
	r, token := x.server.Resource, bearer(x.Header)
	switch name := x.server.Tokens.name(token); {
	case name != "":
		x.caller = name
		return nil
	case r == nil && x.server.Tokens == nil:
		return nil
	case r == nil:
		x.reply.header().Set("WWW-Authenticate", `Bearer realm="stockade"`)
		return unauthorized("send the header Authorization: Bearer TOKEN, with a token from the token file")
	case token == "":
		x.challenge("", "", r.Scopes.Required)
		return unauthorized("send the header Authorization: Bearer TOKEN, with an access token from " + r.Issuer.URL)
	}
	verified, err := r.Issuer.Verify(token, r.Audience)
	if errors.Is(err, issuer.ErrUnavailable) { // a 401 would have the client drop a good token
		x.reply.header().Set("Retry-After", strconv.Itoa(int(issuer.RefetchEvery.Seconds())))
		return &problem{http.StatusServiceUnavailable, interpose.CodeRefused, "issuer_unavailable", err.Error()}
	}
	if err != nil {
		x.challenge("invalid_token", err.Error(), r.Scopes.Required)
		return unauthorized("the token was refused: " + err.Error())
	}
	x.caller, x.grant = verified.Principal, &grant{held: r.Scopes.Held(verified.Scopes), expires: verified.Expires}
	if missing := r.Scopes.Missing(x.grant.held); len(missing) > 0 {
		return x.insufficient(missing)
	}
	return nil
}

func unauthorized(why string) *problem {
	return &problem{http.StatusUnauthorized, interpose.CodeRefused, "unauthorized", why}
}

func (x *request) insufficient(missing []string) *problem {
	x.askFor(missing)
	return &problem{http.StatusForbidden, interpose.CodeRefused, interpose.InsufficientScope, "this needs a token that also has the scope " + strings.Join(missing, " ")}
}

// askFor includes the scopes held, as some clients ask for just what a challenge names.
func (x *request) askFor(missing []string) {
	x.challenge("insufficient_scope", "", slices.Concat(x.grant.held, missing))
}

// challenge follows RFC 6750, section 3. The fault is empty if no token came.
func (x *request) challenge(fault, why string, wanted []string) {
	origin, path := x.address()
	header := `Bearer realm="stockade"`
	for _, param := range [][2]string{
		{"error", fault}, {"scope", strings.Join(wanted, " ")}, {"resource_metadata", origin + metadataPath + path}, {"error_description", why},
	} {
		if param[1] != "" {
			header += fmt.Sprintf(", %s=%q", param[0], param[1])
		}
	}
	x.reply.header().Set("WWW-Authenticate", header)
}
