package egress

import (
	"net"
	"net/url"

	"stockade/profiles"
	"stockade/sandbox/internal/intercept"
)

func (to destination) grant() profiles.HostGrant {
	return profiles.HostGrant{Host: to.host, Port: to.port}
}

// intercepts reports whether a connection goes to the proxy for secrets and rules.
// It goes by the name that was dialled, so no address leads to a swap.
func (c *Config) intercepts(to destination) bool {
	return c.Intercept != nil && c.Intercept.Handles(to.grant())
}

// hasRule reports whether a host must not be reached through a connection to another.
func (c *Config) hasRule(to destination) bool {
	return c.Intercept != nil && c.Intercept.Binds(to.grant())
}

func (g *Gateway) startIntercepting() {
	destinationOf := func(to profiles.HostGrant) destination { return destination{host: to.Host, port: to.Port} }
	// Its requests outlive their connections, and so the workers that Close waits for.
	tell := func(err error) {
		g.telling.RLock()
		defer g.telling.RUnlock()
		if g.ctx.Err() == nil {
			g.tell(err)
		}
	}
	g.Intercept.Start(g.ctx, intercept.Network{
		Dial: func(to profiles.HostGrant) (net.Conn, error) {
			upstream, err := g.dial(destinationOf(to))
			if err != nil {
				return nil, err
			}
			return upstream.Conn, nil
		},
		PlainProxy: func(to profiles.HostGrant) *url.URL {
			if to.Port != 80 {
				return nil
			}
			proxy, _ := g.Proxy.ProxyFunc()(&url.URL{Scheme: "http", Host: destinationOf(to).String()}) // dial reports the error
			if proxy == nil {
				return nil
			}
			return &url.URL{Scheme: "http", Host: proxy.Host, User: proxy.User} // dial sees to TLS with the proxy
		},
		Refused: func(r *intercept.Refusal) {
			tell(&Block{Host: r.To.Host, Port: r.To.Port, Reason: r.Reason, Request: r.Request, Rule: r.Rule, Secrets: r.Secrets})
		},
		Failed: tell,
	})
}
