package issuer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/lestrrat-go/jwx/v3/jwt"
)

const (
	// skew is how far the issuer's clock may be ahead of ours. Expiry gets none.
	skew       = time.Minute
	maxSubject = 255 // as in OpenID Connect
)

// algorithms all have public keys. With HMAC, whoever has the key set could sign.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"}

// A Token is what a verified access token says.
type Token struct {
	// Principal is ISSUER#SUBJECT. An issuer has no "#", so no two pairs give
	// the same; and it has a colon, which no user's or static token's name has.
	Principal string
	Scopes    []string
	Expires   time.Time
}

// Verify accepts an access token that the issuer has signed for the audience.
// Its errors quote nothing of the token.
func (i *Issuer) Verify(text, audience string) (Token, error) {
	message, err := jws.Parse([]byte(text), jws.WithCompact())
	if err != nil {
		return Token{}, errors.New("it is not a signed JWT")
	}
	header := message.Signatures()[0].ProtectedHeaders()
	claims, err := i.checkSignature([]byte(text), header)
	if err != nil {
		return Token{}, err
	}
	if err := i.checkClaims(claims, audience); err != nil {
		return Token{}, err
	}
	if err := checkKind(header, claims); err != nil {
		return Token{}, err
	}
	subject, _ := claims.Subject()
	if subject == "" || len(subject) > maxSubject || strings.ContainsFunc(subject, isUnfit) {
		return Token{}, fmt.Errorf("it needs a subject of 1 to %d printable bytes", maxSubject)
	}
	expires, _ := claims.Expiration()
	return Token{i.URL + "#" + subject, scopesOf(claims), expires}, nil
}

// isUnfit includes what decoding makes of bad UTF-8, by which two subjects would become one.
func isUnfit(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// checkSignature takes keys from the issuer alone, whatever jku, jwk or x5u the header has.
func (i *Issuer) checkSignature(text []byte, header jws.Headers) (jwt.Token, error) {
	algorithm, _ := header.Algorithm()
	if !slices.Contains(algorithms, algorithm.String()) {
		return nil, errors.New("it must be signed with RSA, ECDSA or Ed25519")
	}
	if header.Has(jws.CriticalKey) {
		return nil, errors.New("it has a critical extension")
	}
	id, _ := header.KeyID()
	known := i.keys.Load()
	if known.usable() {
		if claims := known.open(text, algorithm, id); claims != nil {
			return claims, nil
		}
	}
	newer, err := i.newerThan(known)
	if err != nil {
		return nil, err
	}
	if newer != known {
		if claims := newer.open(text, algorithm, id); claims != nil {
			return claims, nil
		}
	}
	return nil, errors.New("it is not a JWT that one of the issuer's keys has signed")
}

// open returns nil unless one of the keys has signed the token.
func (k *keys) open(text []byte, algorithm jwa.SignatureAlgorithm, id string) jwt.Token {
	for n := range k.set.Len() {
		key, _ := k.set.Key(n)
		if !fits(key, algorithm, id) {
			continue
		}
		if claims, err := jwt.Parse(text, jwt.WithKey(algorithm, key), jwt.WithValidate(false)); err == nil {
			return claims
		}
	}
	return nil
}

func fits(key jwk.Key, algorithm jwa.SignatureAlgorithm, id string) bool {
	ownID, _ := key.KeyID()
	use, _ := key.KeyUsage()
	own, bound := key.Algorithm()
	return (id == "" || id == ownID) && (use == "" || use == "sig") && (!bound || own.String() == algorithm.String())
}

func (i *Issuer) checkClaims(claims jwt.Token, audience string) error {
	err := jwt.Validate(claims, jwt.WithIssuer(i.URL), jwt.WithAudience(audience), jwt.WithAcceptableSkew(skew))
	switch expires, ends := claims.Expiration(); {
	case !ends:
		return errors.New("it has no expiry")
	case !time.Now().Before(expires):
		return errors.New("it has expired")
	case errors.Is(err, jwt.InvalidIssuerError()):
		return fmt.Errorf("its issuer is not %s", i.URL)
	case errors.Is(err, jwt.InvalidAudienceError()):
		return fmt.Errorf("its audience is not %s", audience)
	case err != nil:
		return errors.New("it is not valid yet; check this machine's clock")
	}
	return nil
}

// checkKind turns away the other JWTs that an issuer signs with the same keys.
// RFC 9068 gives access tokens a type, but many issuers say only "JWT". Theirs
// pass if they have scopes, which an ID token has not, and no mark of another kind.
func checkKind(header jws.Headers, claims jwt.Token) error {
	if claims.Has("cnf") {
		return errors.New("it is bound to a client's key, and only bearer tokens are taken")
	}
	kind, _ := header.Type()
	switch strings.TrimPrefix(strings.ToLower(kind), "application/") {
	case "at+jwt":
		return nil
	case "jwt", "":
		if (claims.Has("scope") || claims.Has("scp")) && !slices.ContainsFunc([]string{"nonce", "at_hash", "c_hash"}, claims.Has) &&
			absentOr(claims, "typ", "Bearer") && absentOr(claims, "token_use", "access") {
			return nil
		}
	}
	return errors.New("it is not an access token, which has the type at+jwt, or else scopes and nothing of an ID token's")
}

func absentOr(claims jwt.Token, name, want string) bool {
	var got string
	return !claims.Has(name) || claims.Get(name, &got) == nil && got == want
}

// scopesOf reads "scope", or else the "scp" of some issuers, as a string or a list.
func scopesOf(claims jwt.Token) (scopes []string) {
	var value any
	if claims.Get("scope", &value) != nil {
		_ = claims.Get("scp", &value) // with neither, it has no scopes
	}
	switch value := value.(type) {
	case string:
		return strings.Split(value, " ")
	case []any:
		for _, item := range value {
			if scope, ok := item.(string); ok {
				scopes = append(scopes, scope)
			}
		}
	}
	return scopes
}
