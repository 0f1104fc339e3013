package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"stockade/interpose"
)

// The reasons for which a request has no answer from the server.
const (
	unreachable = "remote_unreachable"
	redirected  = "remote_redirect"
	Denied      = "remote_denied"
	limited     = "remote_rate_limited"
	failed      = "remote_failed"
	cut         = "remote_cut"
	tooLarge    = "too_large"
)

const unknownEffect = " It is unknown whether this request took effect. It was not sent again."

// A Failure is why a request has no answer from the server. An error of
// [Options.Transport] may be one.
type Failure struct {
	Reason string
	// Predicate completes a sentence that begins "The server NAME". It reaches the
	// model, so it holds no secret and nothing that the server wrote.
	Predicate string
}

func (f *Failure) Error() string { return "the server " + f.Predicate }

// LoginRequired is the failure that `stockade login` cures.
func LoginRequired(name string) *Failure {
	return &Failure{interpose.ReasonLogin, "needs a login. Ask the user to run `stockade login " + name + "` in a terminal, and then try again."}
}

// Unreachable is the failure of a request that was not sent, for a cause.
func Unreachable(cause string) *Failure {
	return &Failure{unreachable, "could not be reached: " + cause + "."}
}

var (
	errExpired = &Failure{interpose.ReasonExpired, "has forgotten its session. The next request opens a new one."}
	// errLeftOpen ends a forgotten session in which a request still awaits its answer.
	errLeftOpen = new(*errExpired)
	errCut      = &Failure{cut, "closed the connection before it had answered." + unknownEffect}
	errTooLarge = &Failure{tooLarge, "sent a message that is larger than 64 MiB." + unknownEffect}
)

// failureOf words an error without quoting it: its text has the URL, and may have the server's own.
func failureOf(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	if cause := causeOf(err); cause != "" {
		return Unreachable(cause)
	}
	return errCut
}

// causeOf names what kept a request from being sent, if anything did.
func causeOf(err error) string {
	op, _ := errors.AsType[*net.OpError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case op != nil && op.Op == "proxyconnect":
		return "the proxy in HTTPS_PROXY cannot be used"
	case is[x509.UnknownAuthorityError](err):
		return "its certificate is from an unknown authority, whose file the user can name in SSL_CERT_FILE"
	case is[x509.HostnameError](err):
		return "its certificate is for another host"
	case is[*tls.CertificateVerificationError](err):
		return "its certificate has expired or is not valid"
	case errors.Is(err, http.ErrSchemeMismatch), is[tls.RecordHeaderError](err):
		return "it does not speak HTTPS"
	case op != nil && op.Op == "remote error", strings.HasSuffix(err.Error(), "TLS handshake timeout"):
		return "the TLS handshake failed"
	case is[*net.DNSError](err):
		return "its host name was not found"
	case op == nil || op.Op != "dial":
		return ""
	case errno != 0:
		return errno.Error()
	}
	return "no connection was made in time"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// status leaves out the server's own phrase.
func status(res *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(res.StatusCode, " ", http.StatusText(res.StatusCode)))
}

// refusedBy words a response that holds no answer.
func (c *Conn) refusedBy(res *http.Response) *Failure {
	answered := "answered " + status(res)
	switch code := res.StatusCode; {
	case code == http.StatusUnauthorized && len(c.Endpoint.credentials) == 0:
		return LoginRequired(c.Name)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return &Failure{Denied, answered + ". Ask the user to check the key or the account that it is used with."}
	case code == http.StatusTooManyRequests:
		return &Failure{limited, answered + ". Try again " + retryAfter(res) + "."}
	case code >= 500:
		return &Failure{failed, answered + "." + unknownEffect}
	case code >= 300:
		return &Failure{failed, answered + ". If it always does, ask the user to check its URL."}
	case mediaType(res) == "text/html":
		return &Failure{failed, "answered with an HTML page, such as a proxy's or a login page. Ask the user to check its URL." + unknownEffect}
	}
	return &Failure{failed, answered + ", but with no JSON-RPC answer to this request." + unknownEffect}
}

func retryAfter(res *http.Response) string {
	text := res.Header.Get("Retry-After")
	seconds, _ := strconv.Atoi(text)
	if at, err := http.ParseTime(text); err == nil {
		seconds = int(time.Until(at).Seconds()) + 1
	}
	if seconds <= 0 {
		return "later"
	}
	return fmt.Sprintf("in %d s", seconds)
}

func mediaType(res *http.Response) string {
	kind, _, _ := strings.Cut(res.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}
