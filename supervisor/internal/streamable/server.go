// Package streamable is the Streamable HTTP transport of MCP, in front of
// connections that speak lines. It decides who may talk, and which connection
// and which stream a message belongs to. What a message may say is left to the
// filter at the far end of each connection.
package streamable

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"stockade/interpose"
	"stockade/profiles"
)

// Path is where the endpoint is.
const Path = "/mcp"

// Options are what the transport needs from its supervisor.
type Options struct {
	Settings profiles.Settings
	// With neither of these, everyone gets in, as Anonymous.
	Tokens   Tokens
	Resource *Resource
	Limits   Limits
	// Connect starts a server for a principal, and returns the host's side of
	// its filter. Close waits until that server has ended. An error's text
	// reaches the client.
	Connect func(Caller) (io.ReadWriteCloser, error)
	// Log receives each refusal of the transport's own. It must not block.
	Log func(principal string, event interpose.Event)
}

// A Caller is whom a server is started for.
type Caller struct {
	Principal string
	// MissingScopes is for the filter's option of that name.
	MissingScopes func(id json.RawMessage, names ...string) []string
}

// Limits bound what clients can make the transport hold.
type Limits struct {
	Connections int
	Subjects    int // principals from the issuer
	Requests    int // open at once, for each principal
	Sessions    int // for each principal
	Headers     int // bytes
	Body        int64

	Idle  time.Duration // until an unused session ends
	Slow  time.Duration // to send a request, or to take one message
	Drain time.Duration // for open requests to finish at shutdown
}

// DefaultLimits are far above what a host needs.
func DefaultLimits() Limits {
	return Limits{
		Connections: 512, Subjects: 64, Requests: 128, Sessions: 16, Headers: 64 << 10, Body: 64 << 20,
		Idle: 30 * time.Minute, Slow: 30 * time.Second, Drain: 10 * time.Second,
	}
}

type server struct {
	Options
	draining <-chan struct{}
	running  sync.WaitGroup // requests, and the links that they start

	mu         sync.Mutex
	principals map[string]*principal
}

// Serve answers on the listener until ctx ends. Then it lets open requests
// finish, and returns once every server that it started has ended.
func Serve(ctx context.Context, listener net.Listener, opts Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{Options: opts, draining: ctx.Done(), principals: map[string]*principal{}}
	web := &http.Server{
		Handler:        s,
		ReadTimeout:    s.Limits.Slow, // also between requests, but not while an answer streams
		MaxHeaderBytes: s.Limits.Headers,
		ErrorLog:       log.New(io.Discard, "", 0), // it would quote clients to the terminal
		ConnState:      s.count,
	}
	failed := make(chan error, 1)
	go func() {
		failed <- web.Serve(netutil.LimitListener(listener, s.Limits.Connections))
		stop()
	}()
	<-ctx.Done()

	drain, cancel := context.WithTimeout(context.Background(), s.Limits.Drain)
	defer cancel()
	if web.Shutdown(drain) != nil {
		web.Close()
	}
	err := <-failed
	s.mu.Lock()
	for _, p := range s.principals {
		p.end()
	}
	s.mu.Unlock()
	s.running.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// count has Serve wait for handlers, which http.Server.Close does not.
func (s *server) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed:
		s.running.Done()
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &request{Request: r, server: s, caller: Anonymous, reply: newReply(w, s.Limits.Slow)}
	defer x.reply.setDeadline() // for what net/http writes after us
	if failed := x.serve(); failed != nil && failed != errDone {
		x.refuse(failed)
	}
}
