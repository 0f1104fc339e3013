package managed

import (
	"encoding/json"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
)

// hosts are those that read an administrator's files on Linux. docs/compatibility.md says what each was checked against.
var hosts = []struct {
	id    string
	files func([]entry) []File
}{{"claude-code", claudeCode}, {"codex", codex}, {"gemini", gemini}, {"opencode", opencode}, {"vscode", vscode}}

// HostIDs lists the hosts that have managed files.
func HostIDs() (ids []string) {
	for _, h := range hosts {
		ids = append(ids, h.id)
	}
	return ids
}

// An entry is a server with its line for one host.
type entry struct {
	wrapping.Portable
	line []string
}

// A stdio is an entry as most hosts spell it.
type stdio struct {
	Type    string            `json:"type,omitempty" toml:"-"`
	Command string            `json:"command" toml:"command"`
	Args    []string          `json:"args" toml:"args"`
	Env     map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	Passed  []string          `json:"-" toml:"env_vars,omitempty"` // most hosts pass on their whole environment unasked
}

func (e entry) stdio() stdio {
	s := stdio{Type: "stdio", Command: e.line[0], Args: e.line[1:], Env: map[string]string{}}
	for _, v := range e.Variables {
		if v.Inherited {
			s.Passed = append(s.Passed, v.Name)
		} else {
			s.Env[v.Name] = v.Value
		}
	}
	return s
}

func byKey[T any](entries []entry, spell func(entry) T) map[string]T {
	table := map[string]T{}
	for _, e := range entries {
		table[e.Key] = spell(e)
	}
	return table
}

func file(path string, members ...member) File { return File{Path: path, members: members} }

func set(dotted string, value any) member { return member{strings.Split(dotted, "."), value} }

type allowed struct {
	Command []string `json:"serverCommand"`
}

func allowList(entries []entry) (list []allowed) {
	for _, e := range entries {
		list = append(list, allowed{e.line})
	}
	return list
}

func claudeCode(entries []entry) []File {
	return []File{
		file("etc/claude-code/managed-mcp.json", set("mcpServers", byKey(entries, entry.stdio))),
		// Without the second, a user's own allow-list would add to this one.
		file("etc/claude-code/managed-settings.json", set("allowedMcpServers", allowList(entries)), set("allowManagedMcpServersOnly", true)),
	}
}

func codex(entries []entry) []File {
	type matcher struct {
		Match string `toml:"match"`
		Value string `toml:"value"`
	}
	// The short form, with only a command, would allow stockade with any arguments.
	type requirement struct {
		Identity struct {
			Command struct {
				Executable string    `toml:"executable"`
				Args       []matcher `toml:"args,inline,multiline"`
			} `toml:"command"`
		} `toml:"identity"`
	}
	require := func(e entry) (r requirement) {
		command := &r.Identity.Command
		command.Executable = e.line[0]
		for _, arg := range e.line[1:] {
			command.Args = append(command.Args, matcher{"exact", arg})
		}
		return r
	}
	return []File{
		file("etc/codex/managed_config.toml", set("mcp_servers", byKey(entries, entry.stdio))),
		file("etc/codex/requirements.toml", set("mcp_servers", byKey(entries, require))),
	}
}

// gemini allows by name. That is enough, since this file's entry replaces a user's of the same name.
func gemini(entries []entry) []File {
	var names []string
	for _, e := range entries {
		names = append(names, e.Key)
	}
	spell := func(e entry) stdio {
		s := e.stdio()
		for _, name := range s.Passed { // it withholds those that look like secrets
			s.Env[name] = "${" + name + "}"
		}
		return s
	}
	return []File{file("etc/gemini-cli/settings.json", set("mcpServers", byKey(entries, spell)), set("mcp.allowed", names))}
}

// opencode has no allow-list.
func opencode(entries []entry) []File {
	type local struct {
		Type    string            `json:"type"`
		Command []string          `json:"command"`
		Env     map[string]string `json:"environment,omitempty"`
	}
	return []File{file("etc/opencode/opencode.json", set("mcp", byKey(entries, func(e entry) local { return local{"local", e.line, e.stdio().Env} })))}
}

// vscode reads no system-wide servers, so its users copy theirs from the second file.
func vscode(entries []entry) []File {
	list, _ := json.Marshal(allowList(entries)) // strings always encode
	return []File{
		file("etc/vscode/policy.json", set("ChatAllowedMcpServers", string(list))), // a policy's list is JSON in a string
		file("usr/share/stockade-managed/vscode/mcp.json", set("servers", byKey(entries, entry.stdio))),
	}
}
