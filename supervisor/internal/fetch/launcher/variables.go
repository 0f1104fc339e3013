package launcher

import (
	"slices"
	"strings"
)

// variableNames returns the names in a list of NAME and NAME=VALUE, sorted.
func variableNames(pairs []string) (names []string) {
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sources returns those of the named variables that choose a registry, with no password.
func sources(named []string, getenv func(string) string) (pairs []string) {
	for _, name := range named {
		if value := getenv(name); value != "" && choosesRegistry(name) {
			pairs = append(pairs, name+"="+withoutUser(value))
		}
	}
	slices.Sort(pairs)
	return pairs
}

func choosesRegistry(variable string) bool {
	return (isManagers(variable) || variable == "XDG_CONFIG_HOME") && !mentions(variable, credentialWords) &&
		mentions(variable, "REGISTRY INDEX LINKS USERCONFIG GLOBALCONFIG PREFIX CONFIG_FILE CONFIG_HOME NO_CONFIG")
}

// HoldsToken reports whether a variable gives a package manager its credentials.
// An entry sets those for the fetch, and not for the server.
func HoldsToken(variable, value string) bool {
	return isManagers(variable) && (mentions(variable, credentialWords) || withoutUser(value) != value)
}

const credentialWords = "PASSWORD USERNAME AUTH TOKEN"

func isManagers(variable string) bool {
	return slices.ContainsFunc([]string{"NPM_CONFIG_", "PNPM_CONFIG_", "BUN_CONFIG_", "UV_", "PIP_"}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(variable), prefix)
	})
}

func mentions(variable, words string) bool {
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.Contains(strings.ToUpper(variable), word) })
}

// withoutUser drops the user and password of each URL in text.
func withoutUser(text string) string {
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i][:strings.IndexAny(parts[i]+"/", "/ ")]
		parts[i] = parts[i][strings.LastIndex(authority, "@")+1:]
	}
	return strings.Join(parts, "://")
}
