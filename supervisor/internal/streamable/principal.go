package streamable

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"stockade/interpose"
)

// A principal is one name in the token file. Every link belongs to one, and is
// found only through it: a session id alone leads nowhere.
type principal struct {
	name   string
	server *server
	slots  chan struct{} // holds a value for each open request

	mu       sync.Mutex
	shared   *link // for all modern requests
	sessions map[string]*link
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
	pipe, err := p.server.Connect(p.name)
	if err != nil {
		return nil, &problem{http.StatusServiceUnavailable, interpose.CodeRefused, "start_failed", err.Error()}
	}
	l := newLink(legacy)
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
