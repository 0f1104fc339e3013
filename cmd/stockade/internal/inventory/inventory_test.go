package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

const fixture = "testdata/version1.json"

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersion1OpensWholeAndIsDocumented(t *testing.T) {
	text := read(t, fixture)
	inv, err := parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	again, _ := json.Marshal(inv)
	var want, got any
	if json.Unmarshal([]byte(text), &want) != nil || json.Unmarshal(again, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it comes back as %s", again)
	}
	page := read(t, "../../../../docs/inventory.md")
	for _, member := range regexp.MustCompile(`json:"(\w+)`).FindAllStringSubmatch(read(t, "inventory.go")+read(t, "merge.go"), -1) {
		if !strings.Contains(page, "`"+member[1]+"`") {
			t.Errorf("docs/inventory.md does not name %s", member[1])
		}
	}
}

func TestWhoHasAPackage(t *testing.T) {
	for text, want := range map[string]string{
		"npm:@example/mail":             "mail",
		"@example/mail@1.0.16":          "mail",
		"@example/*":                    "mail",
		"@example/mail@1.0.17":          "",
		"left-pad":                      "mail (dependency)",
		"npm:left-pad@1.3.0":            "mail (dependency)",
		"pypi:left-pad":                 "",
		"left":                          "",
		"PyPI:MCP_Server.Git==2.0":      "git", // whose version is not known
		"mcp/fetch:latest":              "fetch",
		"image:docker.io/mcp/fetch":     "fetch",
		"mcp/fetch@sha256:cccc":         "fetch",
		"mcp/fetch@sha256:dddd":         "",
		"url:https://mcp.example.com/*": "web",
		"https://mcp.example.com/mcp":   "web",
	} {
		q, err := ParseQuery(text)
		if err != nil {
			t.Fatal(text, err)
		}
		f, got := Merge([]string{fixture}, Question{Packages: []Query{q}}), ""
		for _, row := range f.Matches {
			if got += row.Server; row.Dependency {
				got += " (dependency)"
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
		if text == "left" && (len(f.Unknown) != 2 || f.Unknown[0].Server != "git") {
			t.Errorf("those with no tree to search: %+v", f.Unknown)
		}
	}
	for _, text := range []string{"", "npm:", "a@^1.2", "a@>=1", "*a"} {
		if _, err := ParseQuery(text); err == nil {
			t.Errorf("%q would match nothing, in silence", text)
		}
	}
}

func TestMergeLosesNothingInSilence(t *testing.T) {
	dir, text := t.TempDir(), read(t, fixture)
	variant := func(name string, pairs ...string) string {
		return write(t, dir, name, strings.NewReplacer(pairs...).Replace(text))
	}
	paths := []string{
		variant("earlier", "2027-01-01T06", "2026-12-01T06", "aaaa", "0000"), fixture,
		write(t, dir, "saved", "\ufeff"+strings.NewReplacer("desk-1", "desk-2", "\n", "\r\n", `"whole"`, `"added_later": 1, "whole"`).Replace(text)),
		variant("stale", "desk-1", "desk-3", "aaaa", "0000", "2027-01-01T06", "2026-12-01T06"),
		variant("invalid", "desk-1", "desk-4", `"enforce"`, `"invalid"`),
		variant("partial", "2027-01-01T06", "2027-01-01T07", `"whole": true`, `"whole": false`),
		variant("newer", `"version": 1,`, `"version": 2,`), write(t, dir, "cut", text[:500]), write(t, dir, "empty", ""), dir + "/absent",
	}
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	f := Merge(paths, Question{Now: now})
	if f.Machines != 5 || len(f.Unprotected) != 10 || len(f.Superseded) != 1 || f.Superseded[0] != paths[0] || len(f.Old) != 1 ||
		len(f.Stale) != 2 || f.Stale[0].Machine != "desk-3" || f.Stale[1].Machine != "desk-4" {
		t.Errorf("%+v", f)
	}
	for _, want := range []string{"newer stockade", "cut short", "not from `stockade inventory`", "no such file", "only one account", "line 4", "more than 20s"} {
		if !strings.Contains(fmt.Sprint(f.Gaps), want) {
			t.Errorf("no %q in %v", want, f.Gaps)
		}
	}
	if f = Merge(paths, Question{Floor: "sha256:0000", Now: now}); len(f.Stale) != 4 {
		t.Errorf("with the right floor named: %+v", f.Stale)
	}
	if !Is(dir+"/cut") || !Is(dir+"/newer") || !Is(dir+"/saved") || Is(write(t, dir, "mcp.json", `{"mcpServers": {}}`)) {
		t.Error("inventories and configs are not told apart")
	}
}

func TestAChildSpeaksOnlyOfItsOwnServers(t *testing.T) {
	account := func(servers string) string { return `{"name": "root", "servers": [` + servers + `], "unreadable": []}` }
	answer := func(accounts string) []byte { return []byte(`{"accounts": [` + accounts + `]}`) }
	if h, err := holdingsIn(answer(account(`{"name": "a", "status": "protected"}`))); err != nil || len(h.Servers) != 1 {
		t.Errorf("%+v, %v", h, err)
	}
	for what, text := range map[string][]byte{
		"nothing":            nil,
		"no account":         answer(""),
		"no lists":           answer("{}"),
		"two accounts":       answer(account("") + "," + account("")),
		"too many servers":   answer(account(strings.Repeat("{},", maxRecords) + "{}")),
		"a time past saving": answer(account(`{"last_start": "2027-01-01T00:00:00+24:00"}`)),
		"a repeated member":  answer(account(`{"name": "a", "name": "b"}`)),
		"broken UTF-8":       answer(account("{\"name\": \"\xff\"}")),
		"one that swells":    answer(account(`{"name": "` + strings.Repeat("<", 2<<20) + `"}`)),
	} {
		if _, err := holdingsIn(text); err == nil {
			t.Errorf("%s was taken", what)
		}
	}
}

// BenchmarkMerge2000 has 3 accounts on each machine, 8 servers in each, and 150 dependencies in each of those.
func BenchmarkMerge2000(b *testing.B) {
	inv, err := parse([]byte(read(b, fixture)))
	if err != nil {
		b.Fatal(err)
	}
	account, server := inv.Accounts[0], inv.Accounts[0].Servers[0]
	for i := len(server.Dependencies); i < 150; i++ {
		server.Dependencies = append(server.Dependencies, fmt.Sprintf("npm:some-dependency-%d@1.%[1]d.0", i))
	}
	for len(account.Servers) < 8 {
		account.Servers = append(account.Servers, server)
	}
	for i := range 3 {
		account.Servers[i].Dependencies = server.Dependencies
	}
	inv.Accounts = []Account{account, account, account}
	text, _ := json.MarshalIndent(inv, "", "  ")
	dir, paths := b.TempDir(), make([]string, 2000)
	for i := range paths {
		name := fmt.Sprint("desk-", i)
		paths[i] = write(b, dir, name+".json", strings.Replace(string(text), "desk-1", name, 1))
	}
	q, _ := ParseQuery("left-pad")
	b.SetBytes(int64(len(text) * len(paths)))
	for b.Loop() {
		if f := Merge(paths, Question{Packages: []Query{q}}); len(f.Matches) != 2000*3*8 {
			b.Fatal(len(f.Matches))
		}
	}
}
