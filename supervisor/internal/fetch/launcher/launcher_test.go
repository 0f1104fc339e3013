package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"stockade/supervisor/internal/program"
)

func request(dir string, argv ...string) program.Request {
	return program.Request{Argv: argv, Dir: dir, Home: "/home/nobody-here", Env: []string{"PATH=" + dir + "/global/bin"}}
}

// summary spells a parsed line as "TOOL [SPECS] COMMAND[ARGS] PACKAGE", or its error.
func summary(dir, line string) string {
	l, err := Parse(request(dir, strings.Fields(line)...), nil)
	switch {
	case err != nil:
		return err.Error()
	case l == nil:
		return "no launcher"
	case l.Container:
		return strings.TrimSpace("container " + l.Identity)
	}
	var specs []string
	for _, spec := range l.Specs {
		specs = append(specs, spec.Text)
	}
	text := fmt.Sprintf("%s %v %s%v %s", l.Tool, specs, l.Command, l.Args, l.Package)
	if l.Local != "" {
		text = fmt.Sprintf("local %s %s%v %s", l.Local, l.Command, l.Args, l.Package)
	}
	return strings.TrimSpace(strings.ReplaceAll(text, dir, "."))
}

// lines are model-written, after the launchers' own help texts.
var lines = map[string]string{
	"npx -y @a/b@latest --port 1":              "npm [@a/b@latest] [--port 1] npm:@a/b",
	"/opt/node/bin/npx --yes -- a -y":          "npm [a] [-y] npm:a",
	"npx -p a --package=b@^2 b x":              "npm [a b@^2] b[x] npm:b",
	"npm exec --yes a -- --port 1":             "npm [a] [--port 1] npm:a",
	"npm exec a --loglevel silent x -- y":      "npm [a] [x y] npm:a",
	"npm --silent x -- a -- b":                 "npm [a] [-- b] npm:a",
	"pnpm --silent dlx a b":                    "pnpm [a] [b] npm:a",
	"pnpx a":                                   "pnpm [a] [] npm:a",
	"bunx --bun a@1":                           "bun [a@1] [] npm:a",
	"bun x a":                                  "bun [a] [] npm:a",
	"env A=b npx a":                            "npm [a] [] npm:a",
	"npx tsx server.ts":                        "npm [tsx] [server.ts]",
	"npx a@npm:b":                              "npm [a@npm:b] []",
	"npx github:a/b":                           "npm [github:a/b] []",
	"npx a@https://example.test/a.tgz":         "npm [a@https://example.test/a.tgz] []",
	"npx a.tgz":                                "npm [./a.tgz] []",
	"npx --registry https://example.test a":    "npm [a] []",
	"npx --@a:registry=http://x.test @a/b":     "npm [@a/b] []",
	"env NPM_CONFIG_USERCONFIG=./npmrc npx a":  "npm [a] []",
	"env NPM_CONFIG_LOGLEVEL=silent npx a":     "npm [a] [] npm:a",
	"uvx Mcp_Server.Git -r .":                  "uv [Mcp_Server.Git] [-r .] pypi:mcp-server-git",
	"uvx a@1.2":                                "uv [a==1.2] [] pypi:a",
	"uvx -p 3.12 a[x]@latest":                  "uv [a[x]] [] pypi:a",
	"uvx --with b>=1,<2,c[x,y] --from a>1 cmd": "uv [a>1 b>=1,<2 c[x,y]] cmd[] pypi:a",
	"uvx -qqp3.12 -b b.txt a":                  "uv [a] []",
	"npx -yd --allow-scripts b a":              "npm [a] [] npm:a",
	"env npm_config_package=a npx cmd":         "npm [a] cmd[] npm:a",
	"npx -w app a":                             "npx: stockade cannot honour --workspace: " + installInstead,
	"env UV_KEYRING_PROVIDER=subprocess uvx a": "uvx: stockade cannot honour UV_KEYRING_PROVIDER: " + installInstead,
	"uv tool run a":                            "uv [a] [] pypi:a",
	"uvx --from git+https://x.test/a a":        "uv [git+https://x.test/a] a[]",
	"uvx --from a@https://x.test/a.whl a":      "uv [a@https://x.test/a.whl] a[]",
	"uvx --index https://x.test a":             "uv [a] []",
	"uvx --with a python@3.12 -m a":            "uv [a] python[-m a]",
	"uvx python-lsp":                           "uv [python-lsp] [] pypi:python-lsp",
	"uv run --with a -m a.b c":                 "uv [a] python[-m a.b c]",
	"pipx run --spec a==1 cmd":                 "pip [a==1] cmd[] pypi:a",
	"pipx run server.py x":                     "pip [] python[server.py x]",

	"docker run -i --rm -e A -v /a:/b x.test:5000/a/b:1 c": "container image:x.test:5000/a/b",
	"podman run -it --name=n a@sha256:00":                  "container image:a",
	"docker --context run container run -i -- a b":         "container image:a",
	"podman --remote run --tls-verify a b":                 "container image:a",
	"docker exec -i a npm run start":                       "container",
	"docker compose run a":                                 "container",

	"npm start": "no launcher", "pnpm exec a": "no launcher", "bun server.ts": "no launcher", "uv pip list": "no launcher", "node npx": "no launcher",

	"npx -y":             "npx: the line names nothing to run",
	"npx --package":      "npx: --package needs a value",
	"uvx server.py":      "uvx: it runs packages: start a script with `uv run`",
	"npx --no-install a": "npx: the package is not installed, and the line forbids fetching it: install it, or remove --no or --no-install",
	"npx --odd value a":  `npx: stockade does not know the flag "--odd": remove it, or install the package and give its executable as the command`,
}

func TestParse(t *testing.T) {
	dir := t.TempDir()
	for line, want := range lines {
		if got := summary(dir, line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestWhatIsInstalledWins(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"package.json":                   "\ufeff" + `{"bin":{"own":"main.js","out":"../main.js"}}`,
		"node_modules/@a/b/package.json": `{"name":"@a/b","version":"1.4.0","bin":"b.js"}`,
		"node_modules/.bin/tool":         "",
		"global/bin/other":               "-> ../lib/node_modules/@a/c/c.js",
		"global/bin/same":                "-> ../lib/node_modules/same/s.js",
		"global/bin/linked":              "-> ../lib/node_modules/linked/l.js",
		"global/lib/node_modules/linked": "-> ../../../src",
		"py/pyproject.toml":              "",
		"py/.venv/pyvenv.cfg":            "",
		"py/env/pyvenv.cfg":              "",
	} {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		if target, ok := strings.CutPrefix(text, "-> "); ok && err == nil {
			err = os.Symlink(target, file)
		} else if err == nil {
			err = os.WriteFile(file, []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	const local = "local ./node_modules/.bin "
	for line, want := range map[string]string{
		"npx @a/b x": local + "b[x]", "npx --no @a/b@1": local + "b[]", "npx @a/b@^1.2.0": local + "b[]", "bunx @a/b@1.4.0": local + "b[]",
		"npx -p @a/b cmd": local + "cmd[]", "npx tool": local + "tool[]", "npx own x": local + "node[./main.js x]",
		"npx other": "local ./global/bin other[]", "npx linked": "local ./global/bin linked[]",
		"uv --directory py run cmd":                                "local ./py/.venv/bin cmd[]",
		"env UV_PROJECT_ENVIRONMENT=env uv --directory py run cmd": "local ./py/env/bin cmd[]",

		"npx same": "npm [same] [] npm:same", "npx out": "npm [out] [] npm:out", "pnpm dlx @a/b": "pnpm [@a/b] [] npm:@a/b",
		"npx @a/b@latest": "npm [@a/b@latest] [] npm:@a/b", "npx @a/b@~1.2.0": "npm [@a/b@~1.2.0] [] npm:@a/b", "npx @a/b@2": "npm [@a/b@2] [] npm:@a/b",
	} {
		if got := summary(dir, line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

// A host starts a global entry in whatever project is open, where a server may have written.
func TestAScriptElsewhereTakesNothingFromTheWorkingFolder(t *testing.T) {
	top := t.TempDir()
	if err := os.CopyFS(top, fstest.MapFS{
		"open/pyproject.toml": {}, "open/.venv/pyvenv.cfg": {}, "open/node_modules/.bin/tsx": {}, "open/s.py": {}, "own/s.py": {},
	}); err != nil {
		t.Fatal(err)
	}
	for line, takes := range map[string]bool{
		"uv run ~/own/s.py": false, "uv run --with mcp mcp run ~/own/s.py": false, "npx tsx ~/own/s.ts": false,
		"uv run ~/open/s.py": true, "uv run ../own/s.py": true, "uv run --project . ~/own/s.py": true, "uv run cmd ~/own/s.py": true,
		"uv --directory . run ~/own/s.py": true, "npx tsx ~/open/s.ts": true, "npx --prefix . tsx ~/own/s.ts": true,
	} {
		l, err := Parse(request(top+"/open", strings.Fields(strings.ReplaceAll(line, "~", top))...), nil)
		if err != nil || takes != (l.Local != "" || l.Source != "" || l.Project != nil) {
			t.Errorf("%s: %+v, %v", line, l, err)
		}
	}
}

func parse(t *testing.T, line string) *Line {
	t.Helper()
	l, err := Parse(request("/nowhere", strings.Fields(line)...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// Locks are stored under these keys.
func TestKeysDoNotMove(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y demo@latest --any argument":                   "5375eaf498674890b301",
		"uvx --with b --index https://x.test/simple a":        "43152b23b9ddfbbb7b61",
		"uvx --with b --index https://me:pw@x.test/simple a":  "43152b23b9ddfbbb7b61",
		"uvx --with b --index https://me:p@w@x.test/simple a": "43152b23b9ddfbbb7b61",
	} {
		if l := parse(t, line); l.Key() != want || strings.Contains(l.Identity, "me:") {
			t.Errorf("%s is %q, with the key %s", line, l.Identity, l.Key())
		}
	}
}

func TestIdentityGoesByWhatRunsAndNotByVersion(t *testing.T) {
	seen := map[string]string{}
	for _, same := range [][]string{
		{"npx a", "npx -y a@2 x", "pnpm dlx a@latest", "npx -p a a"},
		{"npx -p a other"}, {"npx -p a -p b a"}, {"npx --registry=http://x.test a"}, {"npx a@npm:b"},
		{"uvx a", "pipx run A==1"}, {"uvx --with b a"}, {"npx tsx one.ts"}, {"npx tsx two.ts"},
	} {
		for _, line := range same {
			identity := parse(t, line).Identity
			if first, ok := seen[identity]; ok != (line != same[0]) || ok && first != same[0] {
				t.Errorf("%s is %q, as is %q", line, identity, first)
			}
			seen[identity] = same[0]
		}
	}
}

func TestHoldsToken(t *testing.T) {
	for pair, want := range map[string]bool{
		"npm_config_//x.test/:_authToken=t": true, "BUN_CONFIG_TOKEN=t": true, "UV_INDEX_A_PASSWORD=t": true,
		"PIP_EXTRA_INDEX_URL=https://a.test https://me:t@b.test": true,
		"UV_INDEX_URL=https://x.test/a@b":                        false, "GITHUB_TOKEN=t": false, "DATABASE_URL=postgres://me:t@db": false,
	} {
		if name, value, _ := strings.Cut(pair, "="); HoldsToken(name, value) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestAnEnvFileCannotSwell(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".env")
	for text, want := range map[string]string{
		"\ufeffH=a\r\nPATH=/x\r\nall_proxy=x\r\nSSL_CERT_FILE=/x\r\nURL=\"$H:${H}\"\r\nW='$H'\r\n": "[H=a URL=a:a W=$H]",
		"A=x\n" + strings.Repeat("A=$A$A\n", 24):                                                   "too large",
		strings.Repeat("A=x #$A$A #\n", 24):                                                        "too large",
		`A="x" ` + strings.Repeat(`A="$A$A" `, 24):                                                 "too large",
	} {
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		l, err := Parse(request("/nowhere", "uvx", "--env-file", file, "a"), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(l.Loaded)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.30q: %.200s", text, got)
		}
	}
}

// A server may have written a project's files, which are read outside the sandbox.
func TestAProjectChoosesNoHostAndNoPath(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"pyproject.toml": {Data: []byte("project.requires-python = '>=3.9'")}, ".python-version": {Data: []byte("/tmp/python")},
		"url.py":    {Data: []byte("# /// script\n# dependencies = ['a @ https://x.test/a.whl']\n# ///")},
		"index.py":  {Data: []byte("# /// script\n# [[tool.uv.index]]\n# url = 'https://x.test'\n# ///")},
		"elsewhere": {Data: []byte("SECRET=1")}, ".env": {Data: []byte("elsewhere"), Mode: os.ModeSymlink},
	}); err != nil {
		t.Fatal(err)
	}
	if l, err := Parse(request(dir, "uv", "run", "cmd"), nil); err != nil || l.Python != ">=3.9" {
		t.Errorf("%+v, %v", l, err)
	}
	for line, want := range map[string]string{"uv run index.py": "with --index", "uv run url.py": "depends on a URL", "uvx --env-file .env a": "is a link"} {
		if got := summary(dir, line); !strings.Contains(got, want) {
			t.Errorf("%s: %s", line, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	// A space ends an argument, and a tab only a word of a shell line.
	for _, line := range []string{"uv run ", "sh -c cd\t/a&&A=b\texec\tnpx\t$A", "bash -lc x|uvx\ta", "env -S npx\t-p\ta\tb"} {
		f.Add(line)
	}
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, " ")
		if strings.Contains(line, "..") || strings.Contains(line, "/dev") || strings.Contains(line, "/proc") {
			return // keeps it from the files of the machine that fuzzes
		}
		l, err := Parse(request("/nowhere", argv...), nil)
		if Buried(request("/nowhere", argv...)); !slices.Equal(argv, strings.Split(line, " ")) {
			t.Fatal("it changed the command line")
		}
		if again, _ := Parse(request("/nowhere", argv...), nil); !reflect.DeepEqual(l, again) {
			t.Fatalf("%+v, and then %+v", l, again)
		}
		if err != nil || l == nil || l.Container {
			return
		}
		if l.Command == "" && len(l.Specs) == 0 {
			t.Errorf("nothing to run: %+v", l)
		}
		// A name earns a profile and the registry's token, so it must be the registry's to resolve.
		for _, spec := range l.Specs {
			rest := strings.TrimPrefix(spec.Text, spec.Name)
			if spec.Name != "" && (strings.HasPrefix(spec.Text, "-") || strings.Contains(rest, "/") || !l.Tool.Python() && strings.Contains(rest, ":")) {
				t.Errorf("%q passes for %q", spec.Text, spec.Name)
			}
		}
		_, name, named := strings.Cut(l.Package, ":")
		if named && (l.Local != "" || l.Sources != nil || !slices.ContainsFunc(l.Specs, func(s Spec) bool { return s.Name == name })) {
			t.Errorf("it passes for %s: %+v", l.Package, l)
		}
	})
}

func TestMeets(t *testing.T) {
	for specifiers, want := range map[string]verdict{
		"": met, "==1.2": met, "==1.2.0.0": met, "==1.*": met, ">=1,<2": met, "~=1.1": met, "!=1.3": met, "<1.10": met,
		"==1": unmet, "~=1.1.0": unmet, ">1.2": unmet, "!=1.*": unmet, ">=1rc1,<1": unmet, ">=1rc1": unsure, "===1.2": unsure,
	} {
		if got := meets("1.2.0", specifiers); got != want {
			t.Errorf("%q: %d, want %d", specifiers, got, want)
		}
	}
}
