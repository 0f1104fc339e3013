package launches

import (
	"os"
	"slices"
	"strings"
)

// RunningNames lists the servers that have a live launch, forgotten or not.
func (d Dir) RunningNames() (names []string) {
	d.Running("")                         // for its sweep
	entries, _ := os.ReadDir(d.running()) // absent until the first start
	for _, e := range entries {
		if name, _, _ := strings.Cut(e.Name(), "."); name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
