package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
