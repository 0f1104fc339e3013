package streamable

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"stockade/interpose"
)

// A principal is one name in the token file, or one subject of the issuer.
// Every link belongs to one, and is found only through it: a session id alone
// leads nowhere.
type principal struct {
	name   string
	server *server
	issued bool

	// These are under the server's lock.
	requests int // that are open
	used     time.Time
	logged   map[string]time.Time // by set of scopes

	mu       sync.Mutex
	shared   *link // for all modern requests
	sessions map[string]*link
}

// enter counts a request as open, until leave.
func (s *server) enter(name string, g *grant) (*principal, *problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.principals[name]
	if p == nil {
		if g != nil && !s.makeRoom() {
			return nil, &problem{http.StatusTooManyRequests, interpose.CodeRefused, "too_many_principals", fmt.Sprintf("%d subjects have requests open already", s.Limits.Subjects)}
		}
		p = &principal{name: name, server: s, issued: g != nil, logged: map[string]time.Time{}, sessions: map[string]*link{}}
		s.principals[name] = p
	}
	if p.requests >= s.Limits.Requests {
		return nil, &problem{http.StatusTooManyRequests, interpose.CodeRefused, "too_many_requests", fmt.Sprintf("%d requests are open already", p.requests)}
	}
	p.requests++
	if g != nil {
		p.logScopes(g.held)
	}
	return p, nil
}

func (s *server) leave(p *principal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.requests, p.used = p.requests-1, time.Now()
}

// makeRoom bounds the sandboxes that an issuer's users can start, by ending
// those of the one who has been idle longest.
func (s *server) makeRoom() bool {
	var oldest *principal
	subjects := 0
	for _, p := range s.principals {
		if !p.issued {
			continue
		}
		if subjects++; p.requests == 0 && (oldest == nil || p.used.Before(oldest.used)) {
			oldest = p
		}
	}
	if subjects >= s.Limits.Subjects && oldest != nil {
		oldest.end()
		delete(s.principals, oldest.name)
		subjects--
	}
	return subjects < s.Limits.Subjects
}

// logScopes repeats itself hourly, so that any part of the log tells who could do what.
func (p *principal) logScopes(held []string) {
	maps.DeleteFunc(p.logged, func(_ string, at time.Time) bool { return time.Since(at) > time.Hour })
	if set := strings.Join(held, " "); p.logged[set].IsZero() {
		p.logged[set] = time.Now()
		p.server.Resource.Authorized(p.name, held)
	}
}

// modernLink starts the principal's server at first use, and again after it ends.
func (p *principal) modernLink() (*link, *problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared == nil || isClosed(p.shared.closed) {
		l, failed := p.connect(false)
		if failed != nil {
			return nil, failed
		}
		p.shared = l
	}
	return p.shared, nil
}

// newSession makes room by ending the session that has been idle longest: many
// clients leave without a DELETE, and one that comes back to a 404 starts anew.
func (p *principal) newSession() (string, *link, *problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.sessions, func(_ string, l *link) bool { return isClosed(l.closed) })
	if len(p.sessions) >= p.server.Limits.Sessions {
		var oldest *link
		var longest time.Duration
		for _, l := range p.sessions {
			if idle := l.idle(); idle > longest {
				oldest, longest = l, idle
			}
		}
		if oldest == nil {
			return "", nil, &problem{http.StatusTooManyRequests, interpose.CodeRefused, "too_many_sessions",
				fmt.Sprintf("%d sessions are in use; end one with DELETE", len(p.sessions))}
		}
		oldest.close()
	}
	l, failed := p.connect(true)
	if failed != nil {
		return "", nil, failed
	}
	id := rand.Text()
	p.sessions[id] = l
	go l.expire(p.server.Limits.Idle)
	return id, l, nil
}

func (p *principal) session(id string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.sessions[id]; l != nil && !isClosed(l.closed) {
		return l
	}
	return nil
}

func (p *principal) connect(legacy bool) (*link, *problem) {
	if isClosed(p.server.draining) {
		return nil, errStopping
	}
	l, caller := newLink(legacy), Caller{Principal: p.name}
	if p.issued {
		caller.MissingScopes = func(id json.RawMessage, names ...string) []string {
			return l.missingScopes(p.server.Resource.Scopes, id, names)
		}
	}
	pipe, err := p.server.Connect(caller)
	if err != nil {
		reason := "start_failed"
		if why, ok := errors.AsType[*interpose.StartError](err); ok && strings.HasPrefix(why.Reason, "floor_") {
			reason = why.Reason
		}
		return nil, &problem{http.StatusServiceUnavailable, interpose.CodeRefused, reason, err.Error()}
	}
	p.server.running.Go(func() { l.run(pipe) })
	return l, nil
}

func (p *principal) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared != nil {
		p.shared.close()
	}
	for _, l := range p.sessions {
		l.close()
	}
}
