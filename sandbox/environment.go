package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"stockade/profiles"
)

func lookupEnv(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// proxyConfig prefers what the program would have been told to what we were.
func proxyConfig(env []string) httpproxy.Config {
	setting := func(name string) string {
		lower := strings.ToLower(name)
		return cmp.Or(lookupEnv(env, name), lookupEnv(env, lower), os.Getenv(name), os.Getenv(lower))
	}
	return httpproxy.Config{HTTPProxy: setting("HTTP_PROXY"), HTTPSProxy: setting("HTTPS_PROXY"), NoProxy: setting("NO_PROXY")}
}

// withoutProxy keeps the program from dialling a proxy that it cannot reach, and from its password.
func withoutProxy(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return name == "HTTP_PROXY" || name == "HTTPS_PROXY" || name == "ALL_PROXY"
	})
}

// certificatePaths returns the files and folders of CA certificates that env names.
func certificatePaths(env []string) (paths []string) {
	for _, name := range profiles.CertificateVariables() {
		paths = append(paths, filepath.SplitList(lookupEnv(env, name))...)
	}
	return paths
}
