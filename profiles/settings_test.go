package profiles

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func mergeFiles(t *testing.T, files ...string) Settings {
	t.Helper()
	var layers []Layer
	for i, file := range files {
		layer, err := Parse(string(rune('a'+i))+".toml", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		layers = append(layers, layer)
	}
	s, err := Merge(layers...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	s := mergeFiles(t)
	same(t, "limits", []int64{s.Memory, int64(s.CPUs), s.Pids, s.OpenFiles}, []int64{2 << 30, 2, 1024, 4096})
	same(t, "choices", []string{string(s.Home), string(s.Backend), string(s.FirstUse), string(s.AutoApprove), s.Scope, string(s.Collisions), string(s.Arguments)},
		[]string{"keep", "native", "trust", "none", "default", "reject", "coerce"})
	same(t, "state-ttl", s.StateTTL, 10*time.Minute)
	same(t, "revisions", len(s.Revisions), 5)
	same(t, "sampling", s.Sampling, false)
}

func TestLaterWinsListsAddAndRevokeSubtracts(t *testing.T) {
	s := mergeFiles(t,
		`memory = "1G"
		 read = ["/a", "/b/"]
		 net = ["Example.com:443", "db:5432"]
		 env = ["A=1", "B", "C=3"]
		 revisions = "2024-11-05"`,
		`memory = "512M"
		 read = "/c"
		 env = ["A=2"]
		 write = ["/w"]
		 revisions = [2025-11-25, "2026-07-28"]
		 [revoke]
		 read = ["/b"]
		 write = ["/w"]
		 net = ["example.com"]
		 env = ["C"]`)
	same(t, "memory", s.Memory, 512<<20)
	same(t, "read", s.Read, []string{"/a", "/c"})
	same(t, "write", s.Write, nil)
	same(t, "net", s.Net, []HostGrant{{"db", 5432}})
	same(t, "env", s.Env, []string{"B", "A=2"})
	same(t, "revisions", s.Revisions, []string{"2026-07-28", "2025-11-25"})
	same(t, "sources", s.Values("read"), []Value{{"/a", "a.toml"}, {"/c", "b.toml"}})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "first_use = \"review\"\nread = [\"/my files\"]\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, file := range map[string]string{
		"BOM":     "\ufeff" + clean,
		"UTF-16":  wide,
		"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
		"case":    "First_Use = 'Review'\nREAD = ['/my files/',] # mine",
		"as flag": "first-use = 'review'\nread = '/my files'",
	} {
		s := mergeFiles(t, file)
		same(t, name, append(s.Read, string(s.FirstUse)), []string{"/my files", "review"})
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for file, want := range map[string]string{
		`memroy = "1G"`:                     `no setting "memroy"; did you mean memory?`,
		`memory = 512`:                      "with a unit",
		`cpus = nan`:                        "number of cores",
		`home = ["keep"]`:                   "one value",
		`backend = "docker"`:                "not one of",
		`name = "x"`:                        "--name",
		"home = 'keep'\nHome = 'keep'":      "twice",
		"\n\nread = [":                      "line 3",
		"[env]\nA = 'hunter2'":              "not as a table",
		`env = ["a b=hunter2"]`:             "NAME=VALUE",
		`net = ["pg://u:hunter2@db"]`:       "not a URL",
		`sampling_endpoint = "http://a.b/"`: "https",
		`deny_tool = ["[a"]`:                "not a pattern",
		`revisions = ["2020-01-01"]`:        "2026-07-28",
		"[revoke]\nmemory = '1G'":           "cannot be revoked",
		strings.Repeat("#", maxFile+1):      "1 MiB",
	} {
		_, err := Parse("x.toml", []byte(file))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "x.toml: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want the file's name, %q and no secret", file, err, want)
		}
	}
}

func TestHostGrants(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.com.": "api.example.com", "*.example.com:8443": "*.example.com:8443", "bücher.example": "xn--bcher-kva.example",
		"Public": "public", "public:443": "public:443", "[::1]:80": "[::1]:80", "::1": "::1", "::ffff:10.0.0.1": "10.0.0.1", "my_db:5432": "my_db:5432",
		"": "", "*": "", "a.*.com": "", "0x7f.1": "", "2130706433": "", "a b": "", "a:0": "", "a:https": "", "a..b": "", "a\x80": "", "ŷ..": "", "fe80::1%eth0": "",
	} {
		g, err := parseHostGrant(text)
		if (err == nil) != (want != "") || g.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, g, err, want)
		}
	}
	wild := HostGrant{"*.example.com", 443}
	same(t, "wildcard", []bool{wild.Names("a.b.example.com"), wild.Names("example.com"), wild.Names("badexample.com")}, []bool{true, false, false})
	public := HostGrant{Host: Public}
	same(t, "public", []bool{public.Opens(80), public.Opens(443), public.Opens(22), public.Names(Public)}, []bool{true, true, false, false})
}

func TestOffers(t *testing.T) {
	s := mergeFiles(t, "allow_tool = ['get_*', 'delete*']\ndeny_tool = ['delete*']")
	for tool, want := range map[string]bool{"get_x": true, "get_/x": true, "put_x": false, "delete": false, "Delete/all": false} {
		same(t, tool, s.Offers(tool), want)
	}
}

func TestPastedCharactersAreNamed(t *testing.T) {
	for text, want := range map[string]string{"#\ncpus\u00a0= 1": "line 2: U+00A0", "scope = \u201ca\u201d": "line 1: U+201C", "cpus =": "line 1", "a = [\n": "line "} {
		if _, err := Parse("file", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
