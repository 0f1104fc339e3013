package registry

import (
	"cmp"
	"strings"
)

// SystemDir is where, under HOME, the administrator's files are put. It is to be
// named in XDG_CONFIG_DIRS.
const SystemDir = ".system"

func (r *reader) uv() {
	if file := r.env["UV_CONFIG_FILE"]; file != "" {
		r.pythonFile(".config/uv/uv.toml", r.readNamed(file))
	} else if r.env["UV_NO_CONFIG"] == "" {
		r.pythonFile(SystemDir+"/uv/uv.toml", cmp.Or(r.read("/etc/xdg/uv/uv.toml"), r.read("/etc/uv/uv.toml")))
		r.pythonFile(".config/uv/uv.toml", r.read(r.configHome()+"/uv/uv.toml"))
	}
	r.variables("UV_INDEX*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS",
		"UV_EXCLUDE_NEWER", "UV_PRERELEASE", "UV_RESOLUTION", "UV_HTTP_TIMEOUT", "UV_PYTHON", "UV_PYTHON_PREFERENCE", "SSL_CLIENT_CERT")
	r.credentials(".netrc", cmp.Or(r.env["NETRC"], "~/.netrc"))
	r.credentials(".local/share/uv/credentials/credentials.toml", "~/.local/share/uv/credentials/credentials.toml")
}

func (r *reader) pip() {
	r.pythonFile(SystemDir+"/pip/pip.conf", cmp.Or(r.read("/etc/pip.conf"), r.read("/etc/xdg/pip/pip.conf")))
	r.pythonFile(".pip/pip.conf", r.read("~/.pip/pip.conf"))
	r.pythonFile(".config/pip/pip.conf", cmp.Or(r.readNamed(r.env["PIP_CONFIG_FILE"]), r.read(r.configHome()+"/pip/pip.conf")))
	r.variables("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_CERT", "PIP_CLIENT_CERT", "PIP_DEFAULT_TIMEOUT")
	r.proxy("HTTPS_PROXY", r.env["PIP_PROXY"])
	r.credentials(".netrc", cmp.Or(r.env["NETRC"], "~/.netrc"))
}

// pythonFile copies a uv.toml or pip.conf.
func (r *reader) pythonFile(name, text string) {
	for _, e := range pythonEntries(text) {
		switch key, value := e.key, strings.Trim(strings.TrimSpace(e.value), `"'`); {
		case key == "publish-url", key == "check-url", strings.HasSuffix(key, "-mirror"), key == "cache-dir", key == "keyring-provider":
		case key == "proxy":
			r.proxy("HTTP_PROXY", value)
			r.proxy("HTTPS_PROXY", value)
		case strings.HasSuffix(key, "-proxy"):
			r.proxy(strings.ToUpper(strings.ReplaceAll(key, "-", "_")), strings.NewReplacer(`"`, "", "[", "", "]", "", " ", "").Replace(value))
		case key == "client-cert":
			r.showKey(value)
			r.Private.add(name, e.text)
		default:
			r.folders(key, value)
			r.Private.add(name, e.text)
			r.Public.add(name, r.scan(e.bare))
		}
	}
}

// An entry is a heading, or a setting with all of its lines.
type entry struct {
	key, value string
	text, bare string // as written, and without comments
}

// pythonEntries knows "key = value", and pip's "key: value".
func pythonEntries(text string) (entries []entry) {
	for line := range strings.Lines(text) {
		if isComment(line) {
			continue
		}
		line = strings.TrimSuffix(line, "\n")
		value := strings.TrimSpace(withoutComment(line))
		at := strings.IndexFunc(value, func(c rune) bool { return strings.ContainsRune(`=:/{`, c) })
		if at > 0 && (value[at] == '=' || value[at] == ':' && !strings.HasPrefix(value[at:], "://")) {
			entries = append(entries, entry{key: strings.ReplaceAll(strings.TrimSpace(value[:at]), "_", "-")})
			value = value[at+1:]
		} else if len(entries) == 0 || strings.HasPrefix(value, "[") {
			entries = append(entries, entry{})
		}
		e := &entries[len(entries)-1]
		e.value, e.text, e.bare = e.value+" "+value, e.text+line+"\n", e.bare+withoutComment(line)+"\n"
	}
	return entries
}

func (r *reader) credentials(name, path string) {
	if text := r.read(path); strings.TrimSpace(text) != "" {
		r.Credentials, r.Private.Files[name] = true, text
	}
}
