package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"stockade/internal/files"
	"stockade/supervisor/internal/streamable"
)

// ServeOptions say where [Store.Serve] listens, and who may call.
type ServeOptions struct {
	Options
	Listen string // a loopback address and a port
	// TokenFile has a name and a token on each line. It is required unless
	// there is an issuer, or NoAuth lets in every program on the machine.
	TokenFile string
	NoAuth    bool
	Resource  ResourceOptions
}

// Serve offers a server over Streamable HTTP until ctx ends, and says on
// stderr where. Each principal, and each legacy session, gets what [Store.Run]
// gives a host: a sandbox and a filter of its own.
func (s *Store) Serve(ctx context.Context, opts ServeOptions) (err error) {
	transport := streamable.Options{Limits: streamable.DefaultLimits()}
	if transport.Resource, err = opts.Resource.resource(); err != nil {
		return err
	}
	var hidden []string
	if !opts.NoAuth && (opts.TokenFile != "" || transport.Resource == nil) {
		path := files.Real(files.Abs(opts.TokenFile, s.account.Home, opts.Dir))
		if transport.Tokens, err = readTokens(path); err != nil {
			return fmt.Errorf("the token file %s: %w", opts.TokenFile, err)
		}
		hidden = []string{path}
	}
	listener, err := streamable.Listen(opts.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	// This launch starts nothing. It finds mistakes while a person is looking.
	front := s.newLaunch(opts.Options, true)
	defer front.close()
	if err := front.prepare(ctx); err != nil {
		return err
	}
	endpoint := "http://" + listener.Addr().String() + streamable.Path
	if r := transport.Resource; r != nil {
		r.Audience = cmp.Or(r.Audience, endpoint)
		if err := front.protect(ctx, r); err != nil {
			return err
		}
	}
	transport.Settings = front.spec.Settings
	transport.Log = front.journal.verdictFor
	transport.Connect = func(caller streamable.Caller) (io.ReadWriteCloser, error) {
		own := s.as(caller.Principal)
		own.caller = &caller
		return own.connect(opts.Options, hidden)
	}
	s.stderr.Say(front.name + ": serving at " + endpoint)
	if opts.NoAuth && transport.Resource == nil {
		s.stderr.Say(front.name + ": no token is asked for, so every user and program on this machine can call it")
	}
	if front.remote != nil {
		s.stderr.Say(front.name + ": it is remote, so every caller reaches it with your headers and your login")
	}
	go shrinkWhenIdle(ctx)
	return streamable.Serve(ctx, listener, transport)
}

func readTokens(path string) (streamable.Tokens, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.Mode().IsRegular() || info.Size() > 1<<20:
		return nil, errors.New("it must be a plain file of at most 1 MiB")
	case info.Mode().Perm()&0o077 != 0:
		return nil, errors.New("other users can open it; run chmod 600 on it")
	}
	text, err := files.ReadRegular(os.OpenFile, path, 1<<20)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return streamable.ParseTokens(string(text))
}

// as returns the same store for a principal, which has HOMEs of its own.
func (s *Store) as(principal string) *Store {
	same, folder := *s, principal
	if strings.Contains(principal, "#") { // a subject can be any text, and no token's name has "_"
		folder = fmt.Sprintf("subject_%x", sha256.Sum256([]byte(principal)))
	}
	same.principal, same.account.Homes = principal, filepath.Join(s.principalsDir(), folder)
	return &same
}

// missingScopes implements [interpose.Options.MissingScopes]. Only an access token can lack any.
func (s *Store) missingScopes(id json.RawMessage, names ...string) []string {
	if s.caller == nil || s.caller.MissingScopes == nil {
		return nil
	}
	return s.caller.MissingScopes(id, names...)
}

func (s *Store) principalsDir() string { return filepath.Join(s.account.State, "principals") }

func (s *Store) isServed() bool { return filepath.Dir(s.account.Homes) == s.principalsDir() }

// connect starts a server as Run does, and returns the host's ends of its pipes.
func (s *Store) connect(opts Options, hidden []string) (_ io.ReadWriteCloser, err error) {
	// Shutdown reaches the server as a host's EOF would, after the drain.
	ctx := context.Background()
	in, toFilter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &runner{store: s, opts: opts, hidden: hidden}
	if why := r.open(ctx); why != nil {
		in.Close()
		toFilter.Close()
		return nil, why
	}
	fromFilter, out := io.Pipe()
	c := connection{fromFilter, toFilter, make(chan struct{})}
	go func() {
		defer close(c.ended)
		defer in.Close()
		defer out.Close()
		input, release := polled(in)
		defer release()
		r.serve(ctx, hostPipe{input, out, r.hangUp}, watchHangUp(in, r.hangUp))
	}()
	return c, nil
}

type connection struct {
	io.Reader
	io.WriteCloser
	ended chan struct{}
}

func (c connection) Close() error {
	err := c.WriteCloser.Close()
	<-c.ended
	return err
}
