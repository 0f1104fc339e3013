package profiles

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func TestEveryHostsOwnFilesAreHidden(t *testing.T) {
	hidden := slices.Concat(IDEFolders.Entries(), Secrets.Entries())
	for _, h := range IDEs() {
		for _, pattern := range slices.Concat(h.User, h.Plugins, h.Markets) {
			names := strings.Split(strings.Replace(pattern, "$CONFIG/", "~/.config/", 1), "/")
			if names[0] == "~" && !slices.ContainsFunc(hidden, func(secret string) bool {
				matches, _ := path.Match(path.Join(names[1:min(len(names), strings.Count(secret, "/")+2)]...), secret)
				return matches
			}) {
				t.Errorf("%s: a server that is granted HOME could read and rewrite %s", h.ID, pattern)
			}
		}
	}
}

func TestHostTablesUseKnownWords(t *testing.T) {
	known := strings.Fields("braced bare env editor curly secrets tilde qualifies in-project needs-args lists-projects overrides")
	for _, h := range IDEs() {
		for _, word := range slices.Concat(h.Expands, h.Traits) {
			if !slices.Contains(known, word) {
				t.Errorf("%s: %q", h.ID, word)
			}
		}
	}
	for _, entry := range RunLater.Entries() {
		if strings.ContainsAny(strings.ReplaceAll(entry, "/*/", "/"), "*?[~$,") {
			t.Errorf("the sandbox cannot match %q", entry)
		}
	}
}

func BenchmarkIDEs(b *testing.B) {
	for b.Loop() {
		IDEs()
	}
}
