package profiles

import (
	"slices"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	for line, want := range map[string]string{
		"postgres|postgresql://me:postgres1@db/shop":       "postgres|postgresql://me:***@db/shop",
		"postgresql://me:p@ss/w@db/shop":                   "postgresql://me:***@db/shop",
		"--api-key|hunter2|--port|80":                      "--api-key|***|--port|80",
		"--access-token=two words":                         "--access-token=***",
		"GITHUB_PAT=abc":                                   "GITHUB_PAT=***",
		"DB_PASSWORD=/hunter2":                             "DB_PASSWORD=***",
		"--header|Authorization: Bearer abc.def":           "--header|Authorization: *** ***",
		"https://example.com/mcp?apiKey=abc123&mode=fast":  "https://example.com/mcp?apiKey=***&mode=fast",
		`{"token":"abc123","mode":"fast"}`:                 `{"token":"***","mode":"fast"}`,
		"sh|-c|exec server --password hunter2 --fast":      "sh|-c|exec server --password *** --fast",
		"ghp_abcdefghijklmnop":                             "***",
		"4f9a0c1b2d3e4f5a6b7c8d9e|ID=4f9a0c1b2d3e4f5a6b7c": "***|ID=***",
	} {
		if got := strings.Join(Mask(strings.Split(line, "|")), "|"); got != want {
			t.Errorf("Mask(%s) = %s, want %s", line, got, want)
		}
	}
}

func TestMaskLeavesOrdinaryArguments(t *testing.T) {
	for _, args := range [][]string{
		{"npx", "-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/home/me/keys"},
		{"--key-file", "/home/me/key.pem", "--token-path=~/token"},
		{"postgresql://me@localhost:5432/shop", "--keyboard=us", "MONKEY=1", "PATH=/bin"},
		{"--token", "${TOKEN}", "--no-auth", "--fast"},
		{"mcp-server-sequential-thinking-2", "--caps=vision,pdf"},
	} {
		if got := Mask(args); !slices.Equal(got, args) {
			t.Errorf("Mask(%q) = %q", args, got)
		}
	}
}

func TestNoHintHidesAKnownWordOrPrefix(t *testing.T) {
	var args []string
	for word := range strings.FieldsSeq("TOKEN SECRET PASSWD PASSPHRASE PWD CREDENTIALS APIKEY AUTHORIZATION COOKIE KEY PASS PAT AUTH DSN SIG") {
		args = append(args, "MY_"+word+"=hunter2hunter2")
	}
	for prefix := range strings.FieldsSeq("sk- pk_ rk_ gho_ ghs_ github_pat_ glpat- xoxb- AKIA AIza eyJ") {
		args = append(args, prefix+"hunter2hunter2")
	}
	for _, arg := range Mask(append(args, "Basic hunter2hunter2", "https://hunter2hunter2hunter2@example.com")) {
		if strings.Contains(arg, "hunter2") {
			t.Errorf("%s is not masked", arg)
		}
	}
}
