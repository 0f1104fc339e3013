package floor

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stockade/profiles"
)

func read(t *testing.T, text string) (Floor, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func floorOf(t *testing.T, rules string) Floor {
	t.Helper()
	f, err := read(t, "version = 1\n"+rules)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTheShippedPolicyIsInertAndItsExamplesLoad(t *testing.T) {
	shipped, err := os.ReadFile("../../../scripts/packaging/policy.toml")
	if err != nil {
		t.Fatal(err)
	}
	f, err := read(t, string(shipped))
	if err != nil || len(f.bounds) > 0 || f.Admit(Program{}) != nil || f.Audit || f.ManifestsOnly {
		t.Errorf("as shipped: %+v, %v", f, err)
	}
	examples := regexp.MustCompile(`(?m)^#([^ \n])`).ReplaceAllString(string(shipped), "$1")
	for name, text := range map[string]string{"plain": examples, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(examples, "\n", "\r\n")} {
		f, err = read(t, text)
		if err != nil || !f.Audit || !f.ManifestsOnly || len(f.allow) != 4 || len(f.deny) != 2 || len(f.grants) != 1 || len(f.bounds) != 16 {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
}

func TestAFaultyPolicyNamesItsFault(t *testing.T) {
	const v = "version = 1\n"
	for text, want := range map[string]string{
		"":                                       "must begin with version = 1",
		"version = 2":                            "newer stockade",
		v + "mode = ":                            "line 2",
		v + "mode = 'warn'":                      `"enforce" or "audit"`,
		v + "mode = 'audit'\nMode = 'enforce'":   "set twice",
		v + "self_aproval = false":               "did you mean self_approval?",
		v + "self_approval = 'no'":               "true or false",
		v + "[lock]\nself_approval = false":      "lock: self_approval: there is no such key",
		v + "[lock]\nbakend = 'native'":          "did you mean backend?",
		v + "[lock]\nbackend = 'vm'":             "not one of",
		v + "[lock]\nbackend = []":               "needs a value",
		v + "[lock]\nname = 'x'":                 "no such key",
		v + "[lock]\nprofile = './mine.toml'":    "must begin with /",
		v + "[cap]\nnet = []\n[lock]\nnet = []":  "keep one",
		v + "[cap]\nsampling = false":            "under [lock]",
		v + "[cap]\nread = ['src']":              "must begin with /",
		v + "[cap]\nread = ['/home/*/src']":      "no pattern",
		v + "[cap]\nenv = ['A=b']":               "names or patterns",
		v + "[cap]\nmemory = ['1G', '2G']":       "one value",
		v + "[allow]\npackage = 'npm:a'":         "double brackets",
		v + "[[allow]]":                          "names no program",
		v + "[[allow]]\nname = 'github'":         "no such key",
		v + "[[deny]]\npackage = 'left-pad'":     "npm:NAME",
		v + "[[deny]]\npackage = 'npm:@a/b@1.0'": "name alone",
		v + "[[deny]]\npackage = 'image:a/b:1'":  "name alone",
		v + "[[deny]]\ndigest = 'abc'":           "64 hex",
		v + "[[grant]]\npackage = 'npm:a'":       "grants nothing",

		v + "[[deny]]\npackage = 'npm:a'\nversions = ['^1.2']":                            "neither a version",
		v + "[[deny]]\npackage = 'npm:a'\nversions = ['1.x']":                             "neither a version",
		v + "[[deny]]\npackage = 'npm:a'\nversions = [1.10]":                              "in quotes",
		v + "[[grant]]\nsigned = true\nsettings.backend = 'none'":                         "only by package or path",
		v + "self_approval = false\n[lock]\nfirst_use = ['signed', 'trust']":              "contradicts",
		v + "[[grant]]\npath = '/opt/a'\nsettings = {net = ['https://u:pw@example.com']}": "write a host",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAdmit(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	f := floorOf(t, `
		allow = [{package = "npm:@corp/*"}, {package = "pypi:Git_Server", versions = [">=1.2, <2", "3.0rc1"]},
			{path = "/opt/mcp"}, {digest = "`+digest+`"}, {signed = true}]
		deny = [{package = "npm:@corp/old"}, {package = "npm:@corp/mail", versions = "<1.10"}, {path = "/opt/mcp/beta"}]`)
	pkg := func(name, version string) Program {
		return Program{Package: name, Version: version, Mentions: []Mention{{name, version}}}
	}
	unread := func(name string) Program { p := pkg(name, ""); p.Unread = true; return p }
	for want, programs := range map[string][]Program{
		"": {
			pkg("npm:@corp/a", "1.0.0"), pkg("pypi:git-server", "1.10.0"), pkg("pypi:git.server", "3.0rc1"), pkg("npm:@corp/mail", "1.10.0"),
			{Path: "/opt/mcp/a.js"}, {Digest: digest}, {Signed: true}, unread("npm:@corp/mail"), unread("npm:other"),
		},
		"allow": {
			pkg("npm:@corporate/a", "1.0.0"), pkg("pypi:git-server", "2.0.0"), pkg("pypi:git-server", "1.5.post1"), pkg("pypi:git-server", ""),
			{Mentions: []Mention{{"npm:@corp/a", "1.0.0"}}}, {Place: "/opt/mcp/a.js"}, {Path: "/opt/mcp2/a.js"}, {},
		},
		"deny 1": {pkg("npm:@corp/old", "1.0.0"), unread("npm:@corp/old"), {Signed: true, Mentions: []Mention{{"npm:a", ""}, {"npm:@Corp/Old", ""}}}},
		"deny 2": {pkg("npm:@corp/mail", "1.9.0"), pkg("npm:@corp/mail", ""), pkg("npm:@corp/mail", "odd")},
		"deny 3": {{Path: "/opt/mcp/beta/a", Place: "/opt/mcp/beta/a"}},
	} {
		for _, p := range programs {
			if got := append(f.Admit(p), Breach{})[0].Rule; got != want {
				t.Errorf("%#v: breaks %q, want %q", p, got, want)
			}
		}
	}
	if floorOf(t, "allow = []").Admit(Program{Signed: true}) == nil {
		t.Error("an empty allow list allows")
	}
	narrow := floorOf(t, `deny = [{package = "npm:a", digest = "`+digest+`"}]`)
	if !narrow.NeedsDigest(pkg("npm:a", "1")) || narrow.NeedsDigest(pkg("npm:b", "1")) {
		t.Error("a digest is wanted of the wrong programs")
	}
}

func TestImageRules(t *testing.T) {
	f := floorOf(t, `
		allow = [{package = "image:corp.test:5000/*"}, {package = "image:mcp/*"}, {package = "image:docker.io/own/a"}, {package = "image:pinned", versions = "1"}]
		deny = [{package = "image:mcp/old"}, {package = "image:docker.io/library/node"}, {package = "image:mcp/aged", versions = "<2"}]`)
	for want, images := range map[string]string{
		"":       "corp.test:5000/a corp.test:5000/mcp/old mcp/git docker.io/own/a",
		"allow":  "corp.test/a corp.test:5000.other.test/a other.test/mcp/old own/a pinned other.test/node",
		"deny 1": "mcp/old docker.io/mcp/old index.docker.io/mcp/old",
		"deny 2": "node library/node docker.io/node docker.io/library/node",
		"deny 3": "mcp/aged",
	} {
		for image := range strings.FieldsSeq(images) {
			p := Program{Package: "image:" + image, Mentions: []Mention{{Package: "image:" + image}}}
			if got := append(f.Admit(p), Breach{})[0].Rule; got != want {
				t.Errorf("%s breaks %q, want %q", image, got, want)
			}
		}
	}
}

func TestWhatABoundPermits(t *testing.T) {
	home := followed(t.TempDir())
	for link, target := range map[string]string{"src/out": "/etc", "docs": "/var"} {
		link = filepath.Join(home, link)
		if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
		_ = os.Lchown(link, 65534, 65534) // unless it is an ordinary user's already
	}
	at := Place{Account: home, Home: home, Dir: home + "/src"}
	for _, c := range []struct{ rules, setting, yes, no string }{
		{"cap.read = ['~/src', '~/docs']", "read", ". ~/src/a a/b", ".. ~/src2 ~/src/../x ~/src/out ~/src/out/new ~/docs /"},
		{"cap.read = ['~']", "read", "~ ~/a ~/a/.git", "~/.ssh ~/.config/x /"},
		{"cap.read = ['~', '~/.kube']", "read", "~/.kube/config", "~/.aws"},
		{"cap.read = ['~/src']", "write", "~/src", "~/a"},
		{"cap = {read = [], write = ['~/src']}", "read", "~/src/a", "~/a"},
		{"cap = {read = ['~'], write = []}", "write", "", "~/src"},
		{"cap.net = ['*.a.com', 'db:5432']", "net", "x.a.com *.x.a.com *.a.com DB:5432", "a.com xa.com x.a.com:80 *.com public db"},
		{"cap.net = ['public']", "net", "public a.com a.com:80", "a.com:22 localhost 10.0.0.1"},
		{"cap.env = ['*', '!AWS_*']", "env", "A B=c", "AWS_KEY AWS_KEY=x"},
		{"cap.env = ['!A']", "env", "", "A B"},
		{"lock.env = ['A', 'B=1']", "env", "A A=2 B=1", "B B=2 C"},
		{"cap.memory = '1G'", "memory", "1024M 8M", "1025M"},
		{"cap.cpus = 0.5", "cpus", "0.5", "1"},
		{"cap.pids = 2000", "pids", "2000", "2001"},
		{"cap.open_files = 100", "open-files", "99", "101"},
		{"cap.publish = [8080]", "publish", "8080", "80"},
		{"cap.net = []", "backend", "native gvisor", "none"},
		{"cap.net = []\nlock.backend = ['native', 'none']", "backend", "none", "gvisor"},
		{"lock.sampling = false", "backend", "none", ""},
		{"lock.memory = '1G'", "memory", "1024M", "512M"},
		{"lock.revisions = ['2026-07-28', '2025-11-25']", "revisions", "2025-11-25", "all 2025-11-25,2024-11-05"},
		{"lock.deny_tool = ['a']", "deny-tool", "b", ""},
		{"lock.allow_tool = ['a']", "allow-tool", "a", "b *"},
		{"lock.sampling_endpoint = []", "sampling-endpoint", "", "https://a.com"},
		{"cap.net = []\ngrant = [{signed = true, settings.net = ['a.com']}, {path = '/x', settings.net = ['b.com']}]", "net", "a.com", "b.com"},
		{"self_approval = false\ngrant = [{signed = true, settings.first_use = 'trust'}]", "first-use", "signed", "trust review"},
	} {
		scope := floorOf(t, c.rules).For(Program{Signed: true}, at)
		for _, value := range strings.Fields(c.yes + " " + c.no) {
			if b := scope.Forbids(c.setting, profiles.Value{Text: value}); (b == nil) != slices.Contains(strings.Fields(c.yes), value) {
				t.Errorf("under %q, %s %s gives %v", c.rules, c.setting, value, b)
			}
		}
	}
	moved := floorOf(t, "cap.read = ['~']").For(Program{}, Place{Account: home, Home: "/var", Dir: "/"})
	reads := func(path string) bool { return moved.Forbids("read", profiles.Value{Text: path}) == nil }
	if reads("~") || reads(home) || !reads(home+"/src") {
		t.Error("HOME moves the cap, or uncovers the dotted entries")
	}
}

func TestApply(t *testing.T) {
	const rules = `
		cap = {memory = "1G", net = ["a.com"], env = []}
		lock = {home = "ephemeral", deny_tool = ["rm"], log_export = ["syslog"]}`
	wanted, err := profiles.Merge(
		profiles.Layer{Source: "profile p", Set: map[string][]string{"net": {"a.com", "b.com"}}},
		profiles.Layer{Source: "flags", Set: map[string][]string{"env": {"KEY=hunter2"}}, Revoke: map[string][]string{"deny-tool": {"rm"}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, audit := range []bool{false, true} {
		f := floorOf(t, rules)
		f.Audit = audit
		got, breaches, err := f.For(Program{}, Place{}).Apply(wanted)
		var found []string
		for _, b := range breaches {
			if found = append(found, b.Rule); b.Yields == (b.Rule == "cap.env") || strings.Contains(b.Error(), "hunter2") {
				t.Errorf("%+v", b)
			}
		}
		if want := []string{"lock.home", "cap.net", "cap.env", "cap.memory"}; err != nil || !slices.Equal(found, want) {
			t.Errorf("breaches %v, %v, want %v", found, err, want)
		}
		held := got.Memory == 1<<30 && len(got.Net) == 1 && got.Env == nil && got.Home == profiles.HomeEphemeral && !got.Offers("rm")
		untouched := got.Memory == 2<<30 && len(got.Net) == 2 && got.Env != nil && got.Home == profiles.HomeKeep && got.Offers("rm")
		if held == audit || untouched != audit || got.Values("log-export")[0].Source != "floor lock.log_export" {
			t.Errorf("audit %v: %+v", audit, got)
		}
	}
}

func TestALockWidensNothing(t *testing.T) {
	home := followed(t.TempDir())
	if err := os.Symlink("/etc", home+"/docs"); err != nil {
		t.Fatal(err)
	}
	_ = os.Lchown(home+"/docs", 65534, 65534) // unless it is an ordinary user's already
	wanted, _ := profiles.Merge()
	got, _, err := floorOf(t, "lock = {read = ['~/docs', '~/src'], allow_tool = ['read_*']}").For(Program{}, Place{Account: home, Home: home}).Apply(wanted)
	if err != nil || !slices.Equal(got.Read, []string{home + "/src"}) {
		t.Errorf("through a link of the user's it reads %v, %v", got.Read, err)
	}
	if !got.Offers("read_file") || got.Offers("delete", "read_delete") {
		t.Error("a prefix widens a locked allow_tool, or it allows nothing")
	}
}
