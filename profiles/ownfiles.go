package profiles

import (
	"path"
	"slices"
	"strings"
	"sync"
)

var ownFiles = sync.OnceValue(OwnFiles.Entries)

// IsOwnFile reports whether [OwnFiles] has a name, which may stand directly in HOME.
func IsOwnFile(name string, inHome bool) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(ownFiles(), func(pattern string) bool {
		pattern, homeOnly := strings.CutPrefix(pattern, "~/")
		matches, _ := path.Match(pattern, name)
		return matches && (inHome || !homeOnly)
	})
}
