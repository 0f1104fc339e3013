package wrapping

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const oneServer = `{"mcpServers":{"a":{"command":"x"}}}`

func TestWriteKeepsTheOwner(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	m := newMachine(t, map[string]string{".cursor/mcp.json": oneServer})
	must(t, os.Chown(m.Home+"/.cursor/mcp.json", 1234, 5678))
	written := planned(t, m, nil).Write()
	info, err := os.Stat(m.Home + "/.cursor/mcp.json")
	must(t, err)
	if owner := info.Sys().(*syscall.Stat_t); len(written) != 1 || owner.Uid != 1234 || owner.Gid != 5678 {
		t.Errorf("wrote %v as %d:%d", written, owner.Uid, owner.Gid)
	}
}

func TestOnlyTheLastBackupsAreKept(t *testing.T) {
	m := newMachine(t, map[string]string{})
	first, err := m.backUp("/a.json", nil)
	must(t, err)
	dir := filepath.Dir(first)
	for day := 10; day < 30; day++ {
		must(t, os.WriteFile(fmt.Sprintf("%s/200101%d-000000.000.json", dir, day), nil, 0o600))
	}
	must(t, os.Remove(first))
	last, err := m.backUp("/a.json", nil)
	must(t, err)
	kept, _ := filepath.Glob(dir + "/*")
	if len(kept) != 10 || !strings.Contains(kept[0], "20010121") || kept[9] != last {
		t.Errorf("kept %q", kept)
	}
}

func TestARecordOfAnotherVersionIsNotGuessedAt(t *testing.T) {
	m := newMachine(t, map[string]string{".cursor/mcp.json": oneServer, ".local/state/stockade/wrapped/a.json": `{"version":2}`})
	if err := m.Survey().PlanWrap(nil); err == nil || !strings.Contains(err.Error(), "wrapped/a.json") {
		t.Errorf("got %v", err)
	}
}

func TestUnwrapOfACopyInAnotherFormat(t *testing.T) {
	m := newMachine(t, map[string]string{
		".cursor/mcp.json":                     `{"mcpServers":{"a":{"command":"/gone/stockade","args":["run","--name","a","--","x"]}}}`,
		".local/state/stockade/wrapped/a.json": `{"version":1,"file":"<HOME>/.codex/config.toml","entry":"a","spelling":{"words":["x"],"command":"'x'"}}`,
	})
	s := m.Survey()
	must(t, s.PlanUnwrap())
	s.Write()
	if now, _ := os.ReadFile(m.Home + "/.cursor/mcp.json"); string(now) != oneServer {
		t.Errorf("got %s, with the faults %v", now, s.Faults)
	}
}

func TestWriteKeepsLinkAndModeAndBacksUp(t *testing.T) {
	const config = `{"mcpServers":{"a":{"command":"x"}}}`
	m := newMachine(t, map[string]string{"dotfiles/mcp.json": config, ".cursor/other": ""})
	link, target := m.Home+"/.cursor/mcp.json", m.Home+"/dotfiles/mcp.json"
	must(t, os.Symlink("../dotfiles/mcp.json", link))
	must(t, os.Chmod(target, 0o464))
	written := planned(t, m, nil).Write()
	if len(written) != 1 || m.Survey(target).Servers[0].Status != Protected {
		t.Fatalf("wrote %v", written)
	}
	_, notLink := os.Readlink(link)
	info, _ := os.Stat(target)
	kept, _ := os.Stat(written[0].Backup)
	backup, _ := os.ReadFile(written[0].Backup)
	beside, _ := os.ReadDir(m.Home + "/dotfiles")
	if notLink != nil || info.Mode() != 0o464 || string(backup) != config || kept.Mode() != 0o600 || len(beside) != 1 {
		t.Errorf("link: %v, mode %v, backup %v %q, folder %v", notLink, info.Mode(), kept.Mode(), backup, beside)
	}
}

func TestWriteGivesUpIfTheHostWrote(t *testing.T) {
	m := newMachine(t, map[string]string{".claude.json": `{"n":1,"mcpServers":{"a":{"command":"x"}}}`})
	s := planned(t, m, nil)
	const theirs = `{"n":2,"mcpServers":{"a":{"command":"x"}}}`
	must(t, os.WriteFile(m.Home+"/.claude.json", []byte(theirs), 0o600))
	written := s.Write()
	now, _ := os.ReadFile(m.Home + "/.claude.json")
	if len(written) != 0 || len(s.Faults) != 1 || string(now) != theirs || s.Exposed() != 1 {
		t.Errorf("wrote %v, faults %v, file %s", written, s.Faults, now)
	}
}

func TestUnwrapReadsAVersion1Record(t *testing.T) {
	m := newMachine(t, map[string]string{
		".cursor/mcp.json": `{"mcpServers":{"a":{"command":"/gone/stockade","args":["run","--name","a","--","npx","x"]}}}`,
		".local/state/stockade/wrapped/a.json": `{"version":1,"file":"<HOME>/.cursor/mcp.json","entry":"a",` +
			`"spelling":{"words":["npx","x"],"command":"\"npx  x\"","args":": [ ]"},"tools":["echo"]}`,
	})
	s := m.Survey()
	must(t, s.PlanUnwrap())
	s.Write()
	if now, _ := os.ReadFile(m.Home + "/.cursor/mcp.json"); string(now) != `{"mcpServers":{"a":{"command":"npx  x","args": [ ]}}}` {
		t.Errorf("got %s", now)
	}
}
