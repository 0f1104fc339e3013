package streamable

import (
	"encoding/json"
	"net/http"
	"time"

	"stockade/interpose"
	"stockade/supervisor/internal/scopes"
)

// A grant is what one request's access token allows. It belongs to no link,
// since a principal's requests share those whichever token they have. A static
// token has a nil grant, which allows everything and lasts.
type grant struct {
	held    []string
	expires time.Time
	missing []string // what the filter last found it to lack; under the link's lock
}

// errExpired is no 401, at which a client would send again what may have run.
var errExpired = &problem{http.StatusOK, interpose.CodeRefused, "token_expired", "the token expired while this request was open, so it was cancelled; a call may have run"}

func (g *grant) expired() bool { return g != nil && !time.Now().Before(g.expires) }

func (g *grant) expiry() <-chan time.Time {
	if g == nil {
		return nil
	}
	return time.After(time.Until(g.expires))
}

// missingScopes implements [interpose.Options.MissingScopes] for a link. A
// request whose client has gone holds no scopes.
func (l *link) missingScopes(rules scopes.Rules, id json.RawMessage, names []string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.open[interpose.IDKey(id)]
	if e == nil {
		return rules.Missing(rules.Required, names...)
	}
	g := e.stream.grant
	g.missing = rules.Missing(g.held, names...)
	return g.missing
}

// checkToolScopes is not the guard: that is the filter, which knows all of a
// tool's names. This refuses the plain case before a server starts, and before
// a stream has begun and so spent the status.
func (x *request) checkToolScopes(messages []interpose.Message) *problem {
	for _, m := range messages {
		if x.grant != nil && m.Method() == "tools/call" {
			if missing := x.server.Resource.Scopes.Missing(x.grant.held, text(m.Get("name"))); len(missing) > 0 {
				return x.insufficient(missing)
			}
		}
	}
	return nil
}

// forbid gives the filter's refusal for want of a scope its status and
// challenge, and reports whether m was that. A server's word does not count.
func (x *request) forbid(l *link, m interpose.Message) bool {
	if x.grant == nil || x.reply.streaming || x.message.ID() == nil || m.Code() == 0 || text(m.Get("data", "reason")) != interpose.InsufficientScope {
		return false
	}
	l.mu.Lock()
	missing := x.grant.missing
	l.mu.Unlock()
	if len(missing) == 0 {
		return false
	}
	x.askFor(missing)
	_ = x.reply.finish(http.StatusForbidden, m) // the client has left
	return true
}
