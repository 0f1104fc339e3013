// Package hostconfig finds the servers of MCP hosts by the tables in
// profiles/hosts.txt, and reads their files into entries. [Discover] finds the
// files, [Open] reads a named one, and [File.Apply] gives its bytes after a
// [Change]. Nothing here writes a file or starts a process.
package hostconfig

import (
	"slices"
	"sync"

	"stockade/profiles"
)

// A Host is a program that starts MCP servers. Its ID is the first part of their scope.
type Host struct {
	profiles.IDE
	Qualifies bool // it keeps equal tool names apart by their server's name
	InProject bool // it starts servers in the project's folder
	Overrides bool // the user's entry replaces a plugin's of the same name

	needsArgs     bool
	listsProjects bool
}

var hosts = sync.OnceValue(func() (all []Host) {
	for _, table := range profiles.IDEs() {
		has := func(trait string) bool { return slices.Contains(table.Traits, trait) }
		all = append(all, Host{table, has("qualifies"), has("in-project"), has("overrides"), has("needs-args"), has("lists-projects")})
	}
	return all
})

func unknownHost() Host {
	return Host{IDE: profiles.IDE{Name: "unknown host", Expands: []string{braced, envColon, editor, curly, secrets}}}
}

// Three of the dotted paths at which some host keeps entries.
const (
	perProject = "projects.*.mcpServers"  // "*" is the project's folder
	perProfile = "profiles.*.mcp_servers" // "*" is the profile's name
	powers     = "powers.mcpServers"      // Kiro writes these from its plugins
)

// tables returns all of those paths. Every config is read at each: to overlook
// a server is worse than to list one that its host ignores.
func tables() []string {
	return []string{"mcpServers", perProject, powers, "servers", "mcp.servers", "mcp-servers", "context_servers", "mcp_servers", perProfile, "mcp", "extensions"}
}

// HostByID returns the host with that ID in profiles/hosts.txt, which must have it.
func HostByID(id string) Host {
	return hosts()[slices.IndexFunc(hosts(), func(h Host) bool { return h.ID == id })]
}
