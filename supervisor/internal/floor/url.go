package floor

import (
	"errors"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// A site is a URL as rules compare it: a host, a port and a clean path.
type site struct {
	scheme string
	host   profiles.HostGrant
	path   string
}

func siteOf(address string) (s site, ok bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return s, false
	}
	host, wild := strings.CutPrefix(u.Host, "*.")
	grants := profiles.HostsIn(u.Scheme + "://" + host)
	if len(grants) != 1 {
		return s, false
	}
	if s = (site{u.Scheme, grants[0], path.Clean("/" + u.Path)}); wild {
		s.host.Host = "*." + s.host.Host
	}
	return s, true
}

func (s site) local() bool {
	return profiles.SecureURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(s.host.Host, "80")})
}

func checkURL(rule string) error {
	s, ok := siteOf(rule)
	if !ok || strings.ContainsAny(rule, "?#") || strings.Contains(s.path, "*") {
		return errors.New("url: write https://HOST or https://*.DOMAIN, and perhaps a path, which covers all that is under it")
	}
	return nil
}

// namesURL reports whether an address is surely one that the rule names.
func (r rule) namesURL(address string) bool {
	if r.url == "" {
		return true
	}
	want, _ := siteOf(r.url)
	got, ok := siteOf(address)
	return ok && want.scheme == got.scheme && want.host.Covers(got.host) && files.Within(got.path, want.path) &&
		(want.path == "/" || !ambiguous(address))
}

// ambiguous reports whether servers differ on where an address's path leads.
func ambiguous(address string) bool {
	u, _ := url.Parse(address) // siteOf has parsed it
	return strings.Contains(u.Path, "..") || strings.ContainsAny(u.Path, `\;%`)
}

// mayNameURL goes by neither scheme nor letter case, nor by a port that is only the
// scheme's. It takes an ambiguous path for any.
func (r rule) mayNameURL(address string) bool {
	return r.mayNameSite(address) || r.mayNameSite(lenient(address))
}

// lenient respells an argument that Go refuses as a URL, and that Node reads as browsers do.
func lenient(argument string) string {
	if strings.HasPrefix(argument, "-") {
		_, argument, _ = strings.Cut(argument, "=")
	}
	argument = strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(argument)
	scheme, rest, _ := strings.Cut(strings.TrimFunc(argument, func(r rune) bool { return r <= ' ' }), ":")
	rest = rest[:strings.IndexAny(rest+"?", "?#")]
	host, under, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
	host, _ = url.PathUnescape(host[strings.LastIndexByte(host, '@')+1:]) // which leaves no host if it fails
	if decoded, err := url.PathUnescape(under); err == nil {
		under = decoded
	}
	return (&url.URL{Scheme: scheme, Host: host, Path: "/" + under}).String()
}

func (r rule) mayNameSite(address string) bool {
	want, _ := siteOf(r.url)
	got, ok := siteOf(address)
	usual := want.host.Port == 80 || want.host.Port == 443
	return ok && (want.host.Names(got.host.Host) || want.local() && got.local()) && (usual || want.host.Port == got.host.Port) &&
		(files.Within(strings.ToLower(got.path), strings.ToLower(want.path)) || ambiguous(address))
}

// AllowsURL reports whether an allow rule names a remote server.
func (f Floor) AllowsURL(p Program) bool {
	return slices.ContainsFunc(f.allow, func(r rule) bool { return r.url != "" && r.matches(p) })
}
