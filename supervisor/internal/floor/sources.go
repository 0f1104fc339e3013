package floor

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"stockade/internal/files"
	"stockade/profiles"
)

// Sources are the floor's [fetch] and [proxy]. What is empty is left to the user.
type Sources struct {
	// Registries are by ecosystem: a URL for npm and pypi, and for image a host and perhaps a path.
	Registries map[string]string
	MinAge     time.Duration

	proxy  string
	direct []string
}

// Sources returns none in audit mode.
func (f Floor) Sources() Sources {
	if f.Audit {
		return Sources{}
	}
	return f.sources
}

// ProxyVariables returns every variable that bears on the route, or nil if the floor does not fix that.
func (s Sources) ProxyVariables() (pairs []string) {
	if s.proxy == "" {
		return nil
	}
	direct := strings.Join(append([]string{"localhost"}, s.direct...), ",") // never empty, or the user's would count
	for _, v := range [][2]string{{"HTTPS_PROXY", s.proxy}, {"HTTP_PROXY", s.proxy}, {"ALL_PROXY", s.proxy}, {"NO_PROXY", direct}} {
		pairs = append(pairs, v[0]+"="+v[1], strings.ToLower(v[0])+"="+v[1])
	}
	return pairs
}

func (s *Sources) readFetch(value any) error {
	s.Registries = map[string]string{}
	registry := func(ecosystem string, check func(string) error) func(any) error {
		return func(value any) error {
			var text string
			err := into(&text, "a text")(value)
			s.Registries[ecosystem] = strings.TrimRight(text, "/")
			return cmp.Or(err, check(text))
		}
	}
	return readers{
		"npm": registry("npm", checkAddress), "pypi": registry("pypi", checkAddress), "image": registry("image", checkMirror), "min_age": s.readMinAge,
	}.read(value)
}

func (s *Sources) readMinAge(value any) error {
	text, _ := value.(string)
	for suffix, unit := range map[string]time.Duration{"h": time.Hour, "d": 24 * time.Hour} {
		if number, ok := strings.CutSuffix(strings.ToLower(text), suffix); ok {
			if n, err := strconv.ParseUint(number, 10, 16); err == nil {
				s.MinAge = time.Duration(n) * unit
				return nil
			}
		}
	}
	return errors.New(`write hours or days, such as "36h" or "7d"`)
}

func (s *Sources) readProxy(value any) error {
	err := readers{
		"url":    into(&s.proxy, "a text"),
		"except": func(v any) (err error) { s.direct, err = textsOf(v); return err },
	}.read(value)
	if invalid := checkAddress(s.proxy); err == nil && invalid != nil {
		return fmt.Errorf("url: %w", invalid)
	}
	return err
}

func checkAddress(text string) error {
	switch u, err := url.Parse(text); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || len(profiles.HostsIn(text)) != 1 || strings.ContainsAny(text, "?# \t\"'"):
		return errors.New("it must be a plain URL that begins with https:// or http://")
	case u.User != nil:
		return errors.New("it must hold no password, since every user can read this file")
	}
	return nil
}

func checkMirror(text string) error {
	if host, _, _ := strings.Cut(text, "/"); strings.Contains(text, "://") || !strings.ContainsAny(host, ".:") || checkAddress("https://"+text) != nil {
		return errors.New(`write it as an image's name begins, such as "registry.example.com" or "registry.example.com/hub"`)
	}
	return nil
}

// rule names one of the two tables if it is set.
func (s Sources) rule() string {
	switch {
	case len(s.Registries) > 0 || s.MinAge > 0:
		return "fetch"
	case s.proxy != "":
		return "proxy"
	}
	return ""
}

// DockerHub begins the full name of an image from there, for which the floor's registry stands in.
const DockerHub = "docker.io/"

// AdmitOrigins returns the breach in a line that itself says where its code comes
// from. The origins are URLs, or an image's full name.
func (f Floor) AdmitOrigins(ecosystem string, origins []string) []Breach {
	fixed := f.sources.Registries[ecosystem]
	for _, origin := range origins {
		permitted := fixed == "" || rule{url: fixed}.namesURL(origin)
		if ecosystem == "image" {
			permitted = fixed == "" || strings.HasPrefix(origin, DockerHub) || files.Within("/"+origin, "/"+fixed)
		}
		if !permitted {
			return []Breach{f.Breach("fetch."+ecosystem, "its line names another source than "+fixed)}
		}
	}
	return nil
}
