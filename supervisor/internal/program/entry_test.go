package program

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAPlainLineHasAnEntry(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	const script = "/app/node_modules/demo/index.js"
	for name, content := range map[string]string{
		"/bin/node": "", script: "", "/app/node_modules/demo/package.json": `{"version":"1.2.3"}`, "/data/notes.txt": "", "/hook.js": "", "/bin/python3": "", "/bin/bun": "",
	} {
		if err := os.MkdirAll(filepath.Dir(home+name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(home+name, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for line, plain := range map[string]bool{
		"node|SCRIPT|data":                 true,
		"node|--enable-source-maps|SCRIPT": true,
		"bun|run|--no-deprecation|SCRIPT":  true,
		"node|-r|./hook.js|SCRIPT":         false,
		"node|--import=./hook.js|SCRIPT":   false,
		"node|-r|run|SCRIPT":               false,
		"sh|-eu|SCRIPT":                    true,
		"sh|-s|SCRIPT":                     false,
		"sh|-lu|SCRIPT":                    false,
		"python3|-u|-s|SCRIPT":             true,
		"python3|-X|-u|SCRIPT":             false,
		"env|A=b|node|SCRIPT":              false,
		"sh|-c|./hook.js; node SCRIPT":     false,
		"node|-e|1":                        false,
		"node":                             false,
	} {
		argv := strings.Split(strings.ReplaceAll(line, "SCRIPT", home+script), "|")
		p, err := Resolve(Request{Argv: argv, Dir: home, Home: home, Env: []string{"PATH=" + home + "/bin:/usr/bin:/bin"}})
		if err != nil || (p.Entry != "") != plain {
			t.Fatalf("%s: %+v, %v", line, p, err)
		}
		name, version := p.Claim()
		if files, _ := p.Files(); plain && (name != "demo" || version != "1.2.3" || !slices.Contains(files, home+"/app/node_modules") || slices.Contains(files, home+"/data")) {
			t.Errorf("%s is %s %s, in %v", line, name, version, files)
		}
	}
}

func TestALinkOutOfTheCodeIsOneOfTheProgramsFiles(t *testing.T) {
	m := newMachine(t, slices.Concat(pythonAt(uvPython), venvAt("work/.venv", uvPython), []string{
		"work/.venv/lib64 -> lib", "work/pyproject.toml", "work/s.py", "work/.hidden/json.py", "work/.back -> .",
		"work/alias.py -> s.py", "work/dotted.py -> ./s.py",
		"work/json.py -> .hidden/json.py", "work/gone.py -> missing.py", "work/round.py -> .back/s.py", "work/up.py -> .hidden/../s.py",
		"lone/s.py: import helper", "lone/helper.py -> .hidden/helper.py",
	})...)
	want := func(script string, links ...string) {
		t.Helper()
		files, exits := m.mustResolve("", ".venv/bin/python", script).Files()
		for i := range links {
			links[i] = m.abs(links[i])
		}
		covered := slices.DeleteFunc(files, func(file string) bool { _, err := os.Readlink(file); return err != nil })
		if slices.Sort(exits); !slices.Equal(exits, links) || !slices.Equal(covered, links) {
			t.Errorf("%s has the exits %q and the links %q, want %q", script, exits, covered, links)
		}
	}
	want("s.py", "~/work/gone.py", "~/work/json.py", "~/work/round.py", "~/work/up.py")
	m.make("work/.venv/lib64 -> .hidden")
	want("~/lone/s.py", "~/lone/helper.py", "~/work/.venv/lib64")
}
