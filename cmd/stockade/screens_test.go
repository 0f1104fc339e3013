package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// cursorWith gives Cursor an entry for each name, and all start this server.
func cursorWith(user *harness.User, server *harness.Puppet, names ...string) string {
	var entries []string
	for _, name := range names {
		entries = append(entries, fmt.Sprintf(`%q: {"command": %q, "args": [%q, "--log-dir", %[3]q]}`, name, server.Command()[0], server.Dir))
	}
	return user.WriteFile(".cursor/mcp.json", `{"mcpServers": {`+strings.Join(entries, ", ")+`}}`)
}

func TestStatusAndReportAgree(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	server := user.Puppet(puppet.Script{Tools: puppet.Tools("same", "changes", "denied")})
	cursorWith(user, server, "notes")
	user.MustRun("wrap", "--yes")
	wantText(t, user.MustRun("status").Stdout, " 3 ", "!withheld")

	server.Set(puppet.Script{Tools: append(puppet.Tools("same", "denied", "new"), puppet.Tool("changes", "Otherwise."))})
	user.MustRun("grant", "notes", "--deny-tool", "denied")
	user.Run("inspect", "notes")
	status := user.MustRun("status").Stdout
	opening, _, _ := strings.Cut(user.Run("report").Stdout, "\n---\n")
	wantText(t, status, "notes stopped yes", " 1 +3 withheld")
	wantText(t, opening, "1 of 1 server sandboxed", "**medium**: Changed since it was approved", "Do first:")
	gaps := user.MustRun("status", "--json").Get(`servers.0.sandbox.layers.#(enforced==false)#`).Array()
	for _, gap := range gaps {
		wantText(t, status, "yes*", gap.Get("name").Str, gap.Get("detail").Str)
		wantText(t, opening, "Sandboxes with no", gap.Get("name").Str, gap.Get("detail").Str)
	}
	if len(gaps) == 0 {
		wantText(t, status+opening, "!yes*", "!Sandboxes with no")
	}

	wantText(t, user.MustRun("uninstall", "--dry-run").Stdout, "!the data of")
	user.WriteFile(diary, "mine")
	left := user.MustRun("unwrap", "--yes").Stdout
	wantText(t, left, "stockade uninstall", "the data of notes", "backups of your IDEs' configs, with any tokens")
	wantText(t, user.MustRun("status").Stdout, "notes unwrapped", "!needs you", "!stockade review")
	if user.MustRun("status", "--json", "notes").Get("attention").Bool() {
		t.Error("an unwrapped server needs attention")
	}
	user.MustRun("wrap", "--yes", "--no-inspect")
	wantText(t, user.MustRun("status").Stdout, "notes needs you")
}

func TestTheReportOpensWithOneScreen(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	var entries []string
	for i := range 20 {
		entries = append(entries, fmt.Sprintf(`"a%d": {"command": "x"}, "b%[1]d": {"url": "http://example.com"}, "c%[1]d": {"command": "docker"}, "d%[1]d": {"enabled": true}, "e%[1]d": {"command": "x.exe"}`, i))
	}
	user.WriteFile(".cursor/mcp.json", `{"mcpServers": {`+strings.Join(entries, ", ")+`}}`)
	opening, _, _ := strings.Cut(user.Run("report").Stdout, "\n---\n")
	wantText(t, opening, "0 of 100 servers", "and 19 like it", "more kind", "!**low**")
	rows := 0
	for line := range strings.Lines(opening) {
		rows += 1 + len(line)/80
	}
	if rows > 24 {
		t.Errorf("%d rows:\n%s", rows, opening)
	}
}

func TestInspectShowsTheRulesThatAreNotChecked(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	server := user.Puppet(puppet.Script{Tools: []string{
		`{"name":"odd","inputSchema":{"type":"object","properties":{"word":{"type":"string","pattern":"^(?!x)"}}}}`, puppet.Tool("plain", "Plain."),
	}})
	out := user.MustRun(server.Under("inspect")...).Stdout
	if wantText(t, out, "not checked:", "word", "pattern"); strings.Count(out, "not checked") != 1 {
		t.Errorf("a plain tool has such rules too:\n%s", out)
	}
}

func TestAnEnterDuringAWaitAnswersNothing(t *testing.T) {
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer keys.Close()
	number, _ := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	_ = unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer tty.Close()
	done := ignoreKeys(tty)
	_, _ = keys.WriteString("\n")
	done()
	_, _ = keys.WriteString("none\n")
	if line, _ := bufio.NewReader(tty).ReadString('\n'); line != "none\n" {
		t.Errorf("the answer is %q", line)
	}
}
