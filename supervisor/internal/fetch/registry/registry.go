// Package registry gathers a package manager's settings from the user's and the
// administrator's files and variables, and never from a project's.
//
// The result is a copy to put in a sandbox, once with the credentials and once
// without. Proxies are taken out of both: the sandbox's gateway uses them.
package registry

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
)

// Config is what a package manager is given.
type Config struct {
	Files   map[string]string // by path under HOME
	Env     []string
	Options []string // from the command line
	Read    []string // certificates, keys and folders of wheels that the rest names
}

// Settings are one package manager's.
type Settings struct {
	Private Config // with credentials: no package code may run beside it
	Public  Config
	// Credentials reports whether the two differ in what they can fetch.
	Credentials bool
	Secrets     []string // to keep out of messages
	// Hosts are the registries that the settings name. The manager's built-in
	// one is not among them.
	Hosts []profiles.HostGrant
	// HasDefault reports that the settings replace npm's built-in registry.
	HasDefault bool
	Proxy      []string // HTTPS_PROXY and its kin
	// Unused lists a project's files that name other registries, for none of the line's packages.
	Unused []string
	// Source tells settings that could give different packages apart.
	Source string
}

// reader accumulates Settings.
type reader struct {
	Settings
	fixed   Fixed
	home    string
	env     map[string]string
	sources []string
	// registries are Node's, by npm's key. Those in forced outrank a project's.
	registries map[string]string
	forced     []string
	err        error
}

// Load reads the settings for a line. prefix is where its runtime is installed.
func Load(line *launcher.Line, prefix string, fixed Fixed) (Settings, error) {
	r := &reader{fixed: fixed, home: line.Request.Home, env: map[string]string{}, registries: map[string]string{}}
	r.Private.Files, r.Public.Files = map[string]string{}, map[string]string{}
	for _, pair := range line.Request.Env {
		name, value, _ := strings.Cut(pair, "=")
		r.env[name] = value
	}
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		r.proxy(name, cmp.Or(r.env[name], r.env[strings.ToLower(name)]))
	}
	r.variables(profiles.CertificateVariables()...)
	switch line.Tool {
	case launcher.UV:
		r.uv()
	case launcher.Pip:
		r.pip()
	default:
		r.node(line.Tool, prefix)
	}
	if fixed.Registry != "" {
		r.fixRegistry(line.Tool)
	}
	for _, o := range line.Options {
		r.Private.Options, r.Public.Options = append(r.Private.Options, o), append(r.Public.Options, r.scan(o))
		r.HasDefault = r.HasDefault || strings.HasPrefix(o, "--registry=")
		key, _ := setting(strings.TrimPrefix(o, "--"))
		r.forced = append(r.forced, key)
	}
	if r.fix(line.Tool); fixed.Registry == "" { // or the administrator answers for every name
		r.checkProject(line)
	} else {
		r.Hosts = profiles.HostsIn(fixed.Registry)
	}
	r.Source = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(r.sources, "\n"))))[:12]
	return r.Settings, r.err
}

var (
	urls = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://[^\s"']+`) })
	// userInfo runs to the last "@": passwords are often not escaped.
	userInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://([^\s"'/]*)@`) })
)

// scan notes the registries that text names, and returns it without their passwords.
func (r *reader) scan(text string) string {
	for _, match := range userInfo().FindAllStringSubmatch(text, -1) {
		user, password, _ := strings.Cut(match[1], ":")
		r.secret(cmp.Or(password, user))
	}
	text = userInfo().ReplaceAllString(text, "://")
	for _, url := range urls().FindAllString(text, -1) {
		r.sources = append(r.sources, url)
		for _, host := range profiles.HostsIn(url) {
			if !slices.Contains(r.Hosts, host) {
				r.Hosts = append(r.Hosts, host)
			}
		}
	}
	return text
}

func (r *reader) secret(value string) {
	if value != "" {
		r.Credentials, r.Secrets = true, append(r.Secrets, value)
	}
}

// proxy sets a proxy variable. A later setting wins.
func (r *reader) proxy(name, value string) {
	if value != "" && value != "null" && value != "false" {
		r.Proxy = append(r.Proxy, name+"="+value)
	}
}

// show makes a path that a setting names readable.
func (r *reader) show(path string) {
	if path = r.expand(strings.TrimPrefix(path, "file://")); filepath.IsAbs(path) {
		r.Private.Read, r.Public.Read = append(r.Private.Read, path), append(r.Public.Read, path)
	}
}

// showKey is show for a client's private key.
func (r *reader) showKey(path string) {
	if path = r.expand(path); filepath.IsAbs(path) {
		r.Credentials, r.Private.Read = true, append(r.Private.Read, path)
	}
}

func (r *reader) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(r.home, rest)
	}
	return path
}

// variables passes those of these names that are set. A name may end in "*".
func (r *reader) variables(patterns ...string) {
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		value := r.env[name]
		if value == "" || !slices.ContainsFunc(patterns, func(p string) bool { ok, _ := filepath.Match(p, name); return ok }) {
			continue
		}
		r.Private.Env = append(r.Private.Env, name+"="+value)
		switch last := name[strings.LastIndex(name, "_")+1:]; {
		case last == "PASSWORD" || last == "TOKEN":
			r.secret(value)
		case strings.HasSuffix(name, "CLIENT_CERT"):
			r.showKey(value)
		case last != "USERNAME":
			r.Public.Env = append(r.Public.Env, name+"="+r.scan(value))
			r.folders(name, value)
		}
	}
}

// folders shows the local paths in a setting that lists indexes, links or certificates.
func (r *reader) folders(key, value string) {
	key = strings.ToLower(key)
	if !strings.Contains(key, "links") && !strings.Contains(key, "index") && !strings.HasSuffix(key, "url") && !strings.HasSuffix(key, "_cert") && key != "cert" {
		return
	}
	for _, path := range strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(" ,[]\"'", c) }) {
		if !strings.HasPrefix(path, "http") {
			r.sources = append(r.sources, path)
			r.show(path)
		}
	}
}

func (r *reader) configHome() string { return cmp.Or(r.env["XDG_CONFIG_HOME"], r.home+"/.config") }

// readNamed is read for a file that a variable names.
func (r *reader) readNamed(path string) string {
	if path != "" && !filepath.IsAbs(r.expand(path)) {
		r.err = cmp.Or(r.err, errors.New("a variable names the package manager's settings by a relative path, which makes them a project's: give the full path"))
	}
	return r.read(path)
}

const maxFile = 1 << 20

// read returns a file's text, which is empty if there is none. One that cannot be
// read is an error: going on would fetch from another registry.
func (r *reader) read(path string) string {
	if path = r.expand(path); !filepath.IsAbs(path) {
		return "" // a relative path would be a project's
	}
	data, err := files.ReadText(path, maxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.err = cmp.Or(r.err, fmt.Errorf("reading the package manager's settings: %w", err))
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// setting splits a line of an INI or TOML file.
func setting(line string) (key, value string) {
	key, value, _ = strings.Cut(line, "=")
	return strings.TrimSpace(key), strings.Trim(strings.TrimSpace(value), `"'`)
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}

func (c Config) add(file, line string) { c.Files[file] += strings.TrimSuffix(line, "\n") + "\n" }
