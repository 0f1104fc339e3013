package profiles

import (
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// HostsIn returns the grants that a client needs to use this URL, such as
// localhost:5432 for postgres://me@localhost/shop. It returns none for other text.
func HostsIn(text string) []HostGrant {
	scheme, rest, ok := strings.Cut(strings.TrimPrefix(text, "jdbc:"), "://")
	scheme, driver, _ := strings.Cut(strings.ToLower(scheme), "+") // postgresql+asyncpg
	end := strings.IndexAny(rest+"/", "/?#")
	authority := rest[:end]
	// An SRV name is not the host. And where a password holds a slash, what looks
	// like the host is a piece of that password.
	if !ok || driver == "srv" || !strings.Contains(authority, "@") && strings.Contains(authority, ":") && strings.Contains(rest[end:], "@") {
		return nil
	}
	// Database URLs list several hosts and carry unescaped passwords, both of
	// which url.Parse refuses, so it sees one host at a time.
	var grants []HostGrant
	for host := range strings.SplitSeq(authority[strings.LastIndexByte(authority, '@')+1:], ",") {
		u, err := url.Parse(scheme + "://" + host)
		if err != nil || u.Scheme != scheme || strings.Contains(host, "*") {
			continue
		}
		port := u.Port()
		if port == "" {
			port = usualPort(scheme)
		}
		if g, err := parseHostGrant(net.JoinHostPort(u.Hostname(), port)); err == nil && g.Host != Public {
			grants = append(grants, g)
		}
	}
	return grants
}

func usualPort(scheme string) string {
	switch scheme {
	case "https", "wss":
		return "443"
	case "http", "ws":
		return "80"
	case "postgres", "postgresql":
		return "5432"
	case "mysql", "mariadb":
		return "3306"
	case "sqlserver", "mssql":
		return "1433"
	case "mongodb":
		return "27017"
	case "redis", "rediss":
		return "6379"
	case "bolt", "neo4j":
		return "7687"
	}
	return ""
}

// SecureURL reports whether u is https, or http that stays on this machine.
func SecureURL(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	addr, _ := netip.ParseAddr(host)
	return u.Scheme == "https" && host != "" || u.Scheme == "http" && (host == "localhost" || addr.IsLoopback())
}
