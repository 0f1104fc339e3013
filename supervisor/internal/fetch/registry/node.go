package registry

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"stockade/supervisor/internal/fetch/launcher"
)

// node merges npm's files and variables into one .npmrc, in which a later line wins.
func (r *reader) node(tool launcher.Tool, prefix string) {
	variables := r.npmVariables()
	user := r.readNamed(cmp.Or(variables["userconfig"], "~/.npmrc"))
	global := variables["globalconfig"]
	for line := range strings.Lines(user) {
		if key, value := setting(r.substitute(line)); key == "prefix" {
			prefix = value
		} else if key == "globalconfig" {
			global = cmp.Or(global, value)
		}
	}
	var text string
	if global != "" {
		text = r.readNamed(global)
	} else { // distributions move it to /etc
		text = r.read("/etc/npmrc") + "\n" + r.read(filepath.Join(cmp.Or(variables["prefix"], prefix), "etc/npmrc"))
	}
	if tool == launcher.PNPM {
		text += "\n" + r.read(r.configHome()+"/pnpm/rc")
		user += "\n" + r.read(r.configHome()+"/pnpm/auth.ini")
	}
	for line := range strings.Lines(text + "\n" + user) {
		if !isComment(line) {
			r.npmSetting(r.substitute(line))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(variables)) {
		r.npmSetting(key + "=" + variables[key])
		r.forced = append(r.forced, key)
	}
	if tool == launcher.PNPM {
		r.pnpm()
	}
	if tool == launcher.Bun {
		r.bunfig(cmp.Or(r.read(r.configHome()+"/.bunfig.toml"), r.read("~/.bunfig.toml")))
		r.variables("BUN_CONFIG_REGISTRY", "BUN_CONFIG_TOKEN")
	}
}

// npmVariables returns the npm_config_ variables by key. Under `npm run` npm has
// exported the project's settings in lower case, so those are left out there.
func (r *reader) npmVariables() map[string]string {
	variables := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		exported := r.env["npm_execpath"] != "" && strings.HasPrefix(name, "npm_config_")
		if !strings.HasPrefix(strings.ToLower(name), "npm_config_") || exported || r.env[name] == "" || strings.Contains(r.env[name], "\n") {
			continue
		}
		key := name[len("npm_config_"):]
		if len(key) > 1 && !strings.HasPrefix(key, "//") {
			key = strings.ToLower(key[:1] + strings.ReplaceAll(key[1:], "_", "-"))
		}
		variables[key] = r.env[name]
	}
	return variables
}

// substitute expands ${NAME}, so that no variable need enter the sandbox.
func (r *reader) substitute(line string) string {
	var out strings.Builder
	for {
		before, after, _ := strings.Cut(line, "${")
		name, rest, ok := strings.Cut(after, "}")
		if !ok {
			return out.String() + line
		}
		out.WriteString(before + strings.ReplaceAll(r.env[strings.TrimSuffix(name, "?")], "\n", ""))
		line = rest
	}
}

// npmSetting keeps what bears on where packages come from and which are chosen.
func (r *reader) npmSetting(line string) {
	key, value := setting(line)
	public := line
	switch last := strings.TrimSuffix(key[strings.LastIndex(key, ":")+1:], "[]"); last {
	case "https-proxy":
		r.proxy("HTTPS_PROXY", value)
		return
	case "proxy":
		r.proxy("HTTP_PROXY", value)
		if !slices.ContainsFunc(r.Proxy, func(v string) bool { return strings.HasPrefix(v, "HTTPS_") }) {
			r.proxy("HTTPS_PROXY", value)
		}
		return
	case "noproxy":
		r.proxy("NO_PROXY", value)
		return
	case "_authToken", "_authtoken", "_auth", "_password", "key":
		r.secret(value)
		public = ""
	case "username", "email", "always-auth", "cert":
		public = ""
	case "certfile", "keyfile":
		r.showKey(value)
		public = ""
	case "registry":
		r.sources, r.HasDefault = append(r.sources, key), r.HasDefault || key == "registry" && value != ""
		public, r.registries[key] = r.scan(line), value
	case "cafile":
		r.show(value)
	case "ca", "strict-ssl", "before", "min-release-age", "minimum-release-age", "legacy-peer-deps", "engine-strict",
		"replace-registry-host", "maxsockets", "fetch-timeout", "allow-git", "allow-remote":
	default:
		return
	}
	r.Private.add(".npmrc", line)
	if public != "" {
		r.Public.add(".npmrc", public)
	}
}

var bunSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(token|password|username)("?\s*=\s*)("[^"]*"|'[^']*')`)
})

// bunfig keeps the [install] tables: the others configure the runtime.
func (r *reader) bunfig(text string) {
	maps.Copy(r.registries, bunRegistries(text))
	install := false
	for line := range strings.Lines(text) {
		if header := strings.TrimSpace(line); strings.HasPrefix(header, "[") {
			install = strings.HasPrefix(header, "[install]") || strings.HasPrefix(header, "[install.scopes") || strings.HasPrefix(header, "[install.registry")
		}
		if !install || isComment(line) {
			continue
		}
		line = os.Expand(line, func(name string) string { return r.env[name] })
		if key, value := setting(line); key == "cafile" {
			r.show(value)
		} else if key == "registry" {
			r.HasDefault = true
		}
		for _, match := range bunSecret().FindAllStringSubmatch(line, -1) {
			r.secret(strings.Trim(match[3], `"'`))
		}
		r.Private.add(".bunfig.toml", line)
		r.Public.add(".bunfig.toml", r.scan(bunSecret().ReplaceAllString(withoutComment(line), `$1$2""`)))
	}
}

// withoutComment drops the end of a line, where people park old tokens.
func withoutComment(line string) string {
	line, _, _ = strings.Cut(line, " #")
	return line
}

const pnpmFile = ".config/pnpm/config.yaml"

// pnpm reads what version 11 moved out of .npmrc and npm's variables.
func (r *reader) pnpm() {
	path := r.configHome() + "/pnpm/config.yaml"
	maps.Copy(r.registries, pnpmRegistries(r.read(path)))
	var all map[string]yaml.Node
	if yaml.Unmarshal([]byte(r.read(path)), &all) != nil { // its message can quote a token
		r.err = cmp.Or(r.err, fmt.Errorf("%q is not valid YAML", path))
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		node := all[key]
		if aboutAge(key) && !r.fixed.Before.IsZero() {
			continue
		}
		switch key {
		case "httpsProxy", "httpProxy", "noProxy":
			r.proxy(strings.ToUpper(strings.TrimSuffix(key, "Proxy"))+"_PROXY", node.Value)
		case "cafile":
			r.npmSetting(key + "=" + node.Value)
		case "registry", "registries", "strictSsl", "minimumReleaseAge", "minimumReleaseAgeExclude", "trustPolicy", "trustPolicyExclude", "blockExoticSubdeps":
			var value any
			_ = node.Decode(&value)                             // drops the comments; pnpm reports a bad value
			data, _ := yaml.Marshal(map[string]any{key: value}) // it has just been decoded
			text := r.substitute(string(data))
			r.Private.add(pnpmFile, text)
			r.Public.add(pnpmFile, r.scan(text))
		}
	}
	r.variables("PNPM_CONFIG_REGISTRY", "pnpm_config_registry")
}
