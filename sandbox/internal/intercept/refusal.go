package intercept

import (
	"encoding/json"
	"net/http"
	"strings"

	"stockade/profiles"
)

// The reasons for a [Refusal].
const (
	NotAllowed        = "request_not_allowed"
	ForeignCredential = "foreign_credential"
	PlainHTTP         = "plain_http"
	FormUnreadable    = "form_unreadable"
	NameMismatch      = "name_mismatch"
	TooMany           = "too_many_connections"
	// These two are refusals by others, of which a placeholder is the likely cause.
	CertificateRefused = "certificate_refused"
	SecretUnused       = "secret_unused"
)

// A Refusal is a request that did not get through; sandbox.Blocked explains the fields.
type Refusal struct {
	To                     profiles.HostGrant
	Reason                 string
	Request, Rule, Secrets string
}

func (r *Refusal) Error() string { return r.Reason }

func (s *site) refusal(reason string) *Refusal {
	var names []string
	for _, secret := range s.secrets {
		names = append(names, secret.Name)
	}
	return &Refusal{To: s.to, Reason: reason, Secrets: strings.Join(names, " ")}
}

// An UpstreamError is a host that cannot be trusted, or whose answer cannot be masked. It holds no secret.
type UpstreamError struct{ Message string }

func (e *UpstreamError) Error() string { return e.Message }

// answer has the shape in which most clients look for an API's error.
func answer(w http.ResponseWriter, status int, reason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": reason, "message": "stockade: " + message}) // the program may have gone
}
