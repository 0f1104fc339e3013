package profiles

import (
	"embed"
	"slices"
	"strings"
)

//go:embed sandbox/*.txt
var sandboxTables embed.FS

// A Table is one of the lists that every sandbox is built from. The file that
// it names, in profiles/sandbox, says what its entries mean. [IDEFolders], and
// most of [RunLater], come from the tables of the [IDEs].
type Table string

// The tables.
const (
	SystemPaths     Table = "system"
	Secrets         Table = "secrets"
	IDEFolders      Table = "ide-folders"
	RunLater        Table = "run-later"
	Toolchains      Table = "toolchains"
	Caches          Table = "caches"
	OwnFiles        Table = "own-files"
	TraceNoise      Table = "trace-noise"
	Telemetry       Table = "telemetry"
	TokenPrefixes   Table = "token-prefixes"
	AllowedSyscalls Table = "syscalls-allowed"
	DeniedSyscalls  Table = "syscalls-denied"
)

// Entries returns the table's entries, without comments. Paths stand one to a
// line, as they may hold spaces; system calls stand several to a line.
func (t Table) Entries() []string {
	var entries []string
	switch t {
	case IDEFolders:
		folders, _ := ideEntries()
		return slices.Clone(folders)
	case RunLater:
		_, ofHosts := ideEntries()
		entries = slices.Clone(ofHosts)
	}
	text, err := sandboxTables.ReadFile("sandbox/" + string(t) + ".txt")
	if err != nil {
		panic(err) // not one of the constants
	}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if t == AllowedSyscalls || t == DeniedSyscalls {
			entries = append(entries, strings.Fields(line)...)
		} else if line = strings.TrimSpace(line); line != "" {
			entries = append(entries, line)
		}
	}
	return entries
}
