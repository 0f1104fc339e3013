package profiles

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed hosts.txt
var hostsText string

// An IDE is the table of one program that starts MCP servers. Its fields are
// the rows that hosts.txt explains.
type IDE struct {
	ID, Name string

	Folders, User, System, Project, Runs []string
	Plugins, Installs, Inside            []string
	Markets, Switches, Disable           []string
	Mark, Expands, Traits                []string
}

// IDEs returns the table of each host that stockade knows.
func IDEs() []IDE {
	var all []IDE
	for line := range strings.Lines(hostsText) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch rest = strings.TrimSpace(rest); {
		case word == "" || word[0] == '#':
		case word[0] == '[':
			all = append(all, IDE{ID: strings.Trim(word, "[]"), Name: rest})
		default:
			row := all[len(all)-1].row(word)
			*row = append(*row, strings.Split(rest, ", ")...)
		}
	}
	return all
}

func (h *IDE) row(word string) *[]string {
	words := [...]string{"folders", "user", "system", "project", "runs", "plugins", "installs", "inside", "markets", "switches", "disable", "mark", "expands", "traits"}
	rows := [len(words)]*[]string{&h.Folders, &h.User, &h.System, &h.Project, &h.Runs, &h.Plugins, &h.Installs, &h.Inside, &h.Markets, &h.Switches, &h.Disable, &h.Mark, &h.Expands, &h.Traits}
	return rows[slices.Index(words[:], word)]
}

// ideEntries returns what the hosts add to two of the sandbox's tables, which
// each start reads several times.
var ideEntries = sync.OnceValues(func() (folders, runLater []string) {
	for _, h := range IDEs() {
		folders, runLater = append(folders, h.Folders...), append(runLater, h.Runs...)
		for _, config := range h.Project {
			folder, _, _ := strings.Cut(config, "*") // any file there may be one
			runLater = append(runLater, folder)
		}
	}
	slices.Sort(runLater)
	return folders, slices.Compact(runLater)
})
