package main

import (
	"fmt"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestStatusSaysWhatIsNotProtected(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	status := func() string { return user.MustRun("status").Stdout }
	user.WriteFile(".cursor/mcp.json", `{"mcpServers": {"a": {"command": "true"}, "far": {"url": "https://example.com"}}}`)
	wantText(t, status(), "Not protected: 1 local server", "not wrapped a (Cursor) stockade wrap", "remote far (Cursor)", "!Nothing needs you")

	project := user.WriteFile("my shop/.mcp.json", `{"mcpServers": {"b": {"command": "true"}}}`)
	user.MustRun("wrap", "--yes", "--no-inspect")
	user.MustRun("wrap", "--yes", "--no-inspect", project)
	wantText(t, status(), "a not started", "b not started", "remote far", "Nothing needs you", "!stockade wrap")

	user.MustRun("unwrap", "--yes", project)
	wantText(t, status(), "not wrapped b (Claude Code) stockade wrap '"+project+"'")

	user.WriteFile(project, `{"mcpServers": {"box": {"command": "docker"}}}`)
	wantText(t, status(), "container box", "!stockade wrap", "!Nothing needs you")

	user.WriteFile(project, "{")
	wantText(t, status(), "Cannot read ~/my shop/.mcp.json: line", "!Nothing needs you")
	wantText(t, user.MustRun("status", "--json").Get("unreadable_configs.0.file").Str, project)
	wantText(t, user.MustRun("doctor", "--json").Get(`checks.#(name=="configs").cause`).Str, "config_unreadable")
}

// needy is a server that starts only with its token, its URL and a file in HOME.
const needy = `#!/bin/sh
[ "$API_TOKEN$1" = sesame-4711postgres://me:hunter22@localhost/db ] || { echo "Error: no token" >&2; exit 1; }
cat "$HOME/licence" >/dev/null || exit 1
while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}' ;;
	*'"id"'*) echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"no"}}' ;;
	esac
done
`

func TestWrapsAdviceLeadsToAWorkingServer(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	licence := user.WriteFile("licence", "")
	user.WriteFile(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"db": {"command": %q, "args": ["postgres://me:hunter22@localhost/db"],
		"env": {"API_TOKEN": "sesame-4711"}}}}`, user.WriteFile("srv/needy", needy)))
	screen := onTerminal(t, user, "y\n", "wrap")
	wantText(t, screen, "not wrapped", "licence", "`stockade inspect db --trace`", "!sesame", "!hunter22")

	// Only the entry has the secrets that it needs to get as far as the file.
	grant := user.Run("inspect", "db", "--trace", "--json").Get("trace.grant").Str
	wantText(t, grant, "stockade grant db --read "+licence)
	user.MustRun(strings.Fields(grant)[1:]...)
	wantText(t, user.MustRun("wrap", "--yes").Stdout, "db (Cursor): 0 tools", "reads ~/licence", "network localhost:5432", "Wrapped 1 server")
	user.MustRun("inspect", "db")
}

func TestAMistypedToolGetsASuggestion(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	server := user.Puppet(puppet.Script{Tools: puppet.Tools("getIssue")})
	wantText(t, user.Run(append([]string{"inspect", "--call", "get_issue"}, server.Run()[1:]...)...).Stdout, "Did you mean getIssue?")
}

func TestAStandInRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	user.WriteFile(".cursor/mcp.json", `{"mcpServers": {"ours": {"command": "${workspaceFolder}/serve"}}}`)
	wantText(t, user.MustRun("wrap", "--yes").Stdout, "not pinned yet", "(the open project)/serve", "Wrapped 1 server")
	wantText(t, user.MustRun("status").Stdout, "ours not started", "Nothing needs you")
}

func TestAnEntryThatCannotBeEditedFailsAlsoWhenItIsAlone(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	for verb, command := range map[string]string{"wrap": "cd /srv && serve", "unwrap": "stockade run -- serve"} {
		file := user.WriteFile(verb+".json", fmt.Sprintf(`{"mcpServers": {"a": {"command": %q}}}`, command))
		if got := user.Run(verb, "--yes", "--json", file); got.Status != 1 || got.Get("ok").Bool() {
			t.Errorf("%s: %+v", verb, got)
		}
		user.MustRun(verb, "--dry-run", file)
	}
}
