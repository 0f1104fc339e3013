package registry

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"stockade/supervisor/internal/fetch/launcher"
)

// Fixed is what the floor has decided in the user's place. Each may be empty.
type Fixed struct {
	Registry string
	Proxy    []string
	Before   time.Time // only versions that were published before it count
	MinAge   time.Duration
}

// fix lays the floor's proxy and minimum age over settings that have been read.
func (r *reader) fix(tool launcher.Tool) {
	if r.fixed.Proxy != nil {
		r.Proxy = r.fixed.Proxy
	}
	if !r.fixed.Before.IsZero() {
		r.sources = append(r.sources, "min_age="+r.fixed.MinAge.String())
		r.Private.fixAge(tool, r.fixed.Before)
		r.Public.fixAge(tool, r.fixed.Before)
	}
}

// fixRegistry keeps of the user's settings the credentials, and how to trust the host.
func (r *reader) fixRegistry(tool launcher.Tool) {
	url := r.fixed.Registry
	withPassword := url
	for _, text := range slices.Concat(slices.Collect(maps.Values(r.Private.Files)), r.Private.Env) {
		for _, theirs := range urls().FindAllString(text, -1) {
			if bare := userInfo().ReplaceAllString(theirs, "://"); bare != theirs && strings.TrimRight(bare, "/") == url {
				withPassword = theirs
			}
		}
	}
	r.Private.fixRegistry(tool, withPassword)
	r.Public.fixRegistry(tool, url)
	r.HasDefault, r.sources = true, []string{"only " + url}
}

func (c *Config) fixRegistry(tool launcher.Tool, url string) {
	c.Env = slices.DeleteFunc(c.Env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return mentions(name, "index", "registry", "links")
	})
	for name, text := range c.Files {
		switch path.Base(name) {
		case ".npmrc":
			c.Files[name] = without(text, func(key string) bool { return strings.HasSuffix(key, "registry") })
		case "uv.toml":
			c.Files[name] = keptEntries(text, "native-tls", "system-certs", "python-preference", "allow-insecure-host")
		case "pip.conf":
			c.Files[name] = "[global]\n" + keptEntries(text, "cert", "client-cert", "trusted-host", "timeout")
		case ".bunfig.toml", "config.yaml":
			delete(c.Files, name)
		}
	}
	if tool.Python() {
		c.Env = append(c.Env, "UV_DEFAULT_INDEX="+url, "PIP_INDEX_URL="+url)
	} else {
		c.add(".npmrc", "registry="+strings.TrimRight(url, "/")+"/")
	}
}

// keptEntries returns the first setting of each of these keys.
func keptEntries(text string, keys ...string) (kept string) {
	entries := pythonEntries(text)
	for _, key := range keys {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == key }); i >= 0 {
			kept += entries[i].text
		}
	}
	return kept
}

// fixAge replaces the user's own limits and their exceptions, but for an earlier date on the line.
func (c *Config) fixAge(tool launcher.Tool, before time.Time) {
	for name, text := range c.Files {
		c.Files[name] = without(text, aboutAge)
	}
	c.Env = slices.DeleteFunc(c.Env, func(pair string) bool { return strings.HasPrefix(pair, "UV_EXCLUDE_NEWER") })
	date, age := before.UTC().Format(time.RFC3339), time.Since(before)
	c.Options = slices.DeleteFunc(slices.Clone(c.Options), func(option string) bool {
		key, value := setting(strings.TrimPrefix(option, "--"))
		day, err := time.Parse(time.DateOnly, value[:min(len(value), len(time.DateOnly))])
		if aboutAge(key) && err == nil && day.AddDate(0, 0, 2).Before(before) { // in any time zone
			date = value
		}
		return aboutAge(key)
	})
	c.Options = append(c.Options, map[launcher.Tool][]string{
		launcher.NPM: {"--before=" + date},
		launcher.PNPM: {fmt.Sprintf("--config.minimum-release-age=%.0f", age.Minutes()),
			"--config.minimum-release-age-strict=true", "--config.minimum-release-age-ignore-missing-time=false"},
		launcher.Bun: {fmt.Sprintf("--minimum-release-age=%.0f", age.Seconds())},
		launcher.UV:  {"--exclude-newer=" + date},
		launcher.Pip: {"--uploaded-prior-to=" + date},
	}[tool]...)
}

func aboutAge(key string) bool {
	return key == "before" || mentions(key, "release-age", "releaseage", "exclude-newer")
}

func mentions(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(text), word) })
}

// without drops the lines of a file that have these keys.
func without(text string, dropped func(key string) bool) (kept string) {
	for line := range strings.Lines(text) {
		if key, _ := setting(line); !strings.Contains(line, "=") || !dropped(key) {
			kept += line
		}
	}
	return kept
}
