// Package hostconfig knows where MCP hosts keep their servers, and reads those
// files into entries. [Discover] finds the user's files, [Open] reads one, and
// [File.Apply] gives its bytes after a [Change]. Nothing here writes a file or
// starts a process.
package hostconfig

// A Host is a program that starts MCP servers.
type Host struct {
	ID        string // the first part of its servers' scope
	Name      string
	Qualifies bool // it keeps equal tool names apart by their server's name
	InProject bool // it starts servers in the project's folder

	user      []string // patterns of its user-level files
	project   []string // patterns of its files in a project
	mark      string   // a dotted path that tells its file under any name
	variables syntax
	needsArgs bool // it rejects an entry that has no args
}

// hosts returns the table of hosts.
func hosts() []Host {
	// The data folders of VS Code and its builds, local and remote (WSL, SSH).
	code := func(files ...string) (paths []string) {
		for _, dir := range []string{"$CONFIG/Code", "$CONFIG/Code - *", "$CONFIG/VSCodium", "~/.vscode-server*/data"} {
			for _, file := range files {
				paths = append(paths, dir+"/User/"+file)
			}
		}
		return paths
	}
	const cline = "globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"
	return []Host{{
		ID: "claude-code", Name: "Claude Code", Qualifies: true, InProject: true,
		user: []string{"~/.claude.json", "$CLAUDE_CONFIG_DIR/.claude.json"}, project: []string{".mcp.json"},
		mark: "projects.*.mcpServers", variables: braced,
	}, {
		ID: "claude-desktop", Name: "Claude Desktop",
		user: []string{"$CONFIG/Claude/claude_desktop_config.json"},
	}, {
		ID: "cursor", Name: "Cursor", Qualifies: true,
		user: []string{"~/.cursor/mcp.json"}, project: []string{".cursor/mcp.json"}, variables: envColon | editor,
	}, {
		ID: "vscode", Name: "VS Code", Qualifies: true, InProject: true,
		user:    code("mcp.json", "profiles/*/mcp.json", "settings.json"),
		project: []string{".vscode/mcp.json"},
		mark:    "servers", variables: envColon | editor | tilde,
	}, {
		ID: "windsurf", Name: "Windsurf",
		user: []string{"~/.codeium/windsurf/mcp_config.json"}, variables: envColon,
	}, {
		ID: "zed", Name: "Zed", Qualifies: true, InProject: true,
		user: []string{"$CONFIG/zed/settings.json"}, project: []string{".zed/settings.json"},
		mark: "context_servers", needsArgs: true,
	}, {
		ID: "cline", Name: "Cline", Qualifies: true,
		user:      append(code(cline), "$CONFIG/Cursor/User/"+cline, "~/.cline/data/settings/cline_mcp_settings.json"),
		variables: envColon,
	}, {
		ID: "gemini", Name: "Gemini CLI", Qualifies: true, InProject: true,
		user: []string{"~/.gemini/settings.json"}, project: []string{".gemini/settings.json"},
		variables: braced | bare,
	}, {
		ID: "codex", Name: "Codex", Qualifies: true, InProject: true,
		user: []string{"~/.codex/config.toml", "$CODEX_HOME/config.toml"}, project: []string{".codex/config.toml"},
		mark: "mcp_servers",
	}, {
		ID: "opencode", Name: "opencode", Qualifies: true, InProject: true,
		user:    []string{"$CONFIG/opencode/opencode.json", "$CONFIG/opencode/opencode.jsonc", "$CONFIG/opencode/config.json"},
		project: []string{".opencode/opencode.json*", "opencode.json*"},
		mark:    "mcp.*.type", variables: curly,
	}, {
		ID: "junie", Name: "Junie",
		user: []string{"~/.junie/mcp/mcp.json"}, project: []string{".junie/mcp/mcp.json"},
	}, {
		// Its IDE extension qualifies names, but its CLI reads the same files and does not.
		ID: "continue", Name: "Continue", InProject: true,
		user:    []string{"~/.continue/config.yaml", "~/.continue/mcpServers/*.y*ml", "~/.continue/mcpServers/*.json"},
		project: []string{".continue/mcpServers/*"}, mark: "schema", variables: secrets,
	}, {
		ID: "goose", Name: "Goose", Qualifies: true,
		user: []string{"$CONFIG/goose/config.yaml"},
		mark: "extensions.*.cmd", needsArgs: true,
	}}
}

// tables returns the dotted paths at which some host keeps entries; "*" is a
// project's folder. Every file is read at all of them: to overlook a server is
// worse than to list one that its host ignores.
func tables() []string {
	return []string{"mcpServers", "projects.*.mcpServers", "servers", "mcp.servers", "context_servers", "mcp_servers", "mcp", "extensions"}
}
