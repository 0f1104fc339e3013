package program

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stockade/internal/files"
)

const (
	nvm       = ".nvm/versions/node/v22.1.0"
	uvPython  = ".local/share/uv/python/cpython-3.12.1"
	pyenvShim = ".pyenv/shims/python: #!/usr/bin/env bash\nexport PYENV_ROOT=\"~/.pyenv\"\n"
)

func TestResolve(t *testing.T) {
	join := slices.Concat[[]string]
	type list = []string
	for name, c := range map[string]struct {
		files, argv, shown, hidden list
		path, runs, name, identity string
	}{
		"a project's build": {
			files: join(nodeAt(nvm), list{"my weather/package.json", "my weather/dist/package.json", "my weather/dist/index.js", "my weather/data.json", "my weather/.env", "my weather/node_modules/a/i.js"}),
			path:  "~/" + nvm + "/bin", argv: list{"node", "--max-old-space-size=99", "../my weather/dist/index"},
			shown:  list{nvm + "/bin/node", nvm + "/lib", "my weather/data.json", "my weather/node_modules/a"},
			hidden: list{"my weather/.env", nvm + "/etc/npmrc"},
			name:   "my-weather", identity: "file:~/my weather/dist/index.js",
		},
		"a runner's subcommand": {
			files: list{"bin/tsx: " + binary, "work/package.json", "work/src/index.ts", "work/src/lib.ts"},
			path:  "~/bin", argv: list{"tsx", "watch", "--exclude", "data", "src/index.ts"},
			shown: list{"work/src/lib.ts"}, name: "work", identity: "file:~/work/src/index.ts",
		},
		"a package's script": {
			files: list{"bin/npm: " + binary, "work/package.json", "work/index.js", "work/.npmrc"},
			path:  "~/bin", argv: list{"npm", "--silent", "run", "start"},
			shown: list{"work/package.json", "work/index.js"}, hidden: list{"work/.npmrc"},
		},
		"another folder's script": {
			files: list{"bin/pnpm: " + binary, "work/package.json", "srv/package.json"},
			path:  "~/bin", argv: list{"pnpm", "-C", "../srv", "start"}, shown: list{"srv/package.json"}, hidden: list{"work/package.json"},
		},
		"a manager that runs no script": {
			files: list{"bin/yarn: " + binary, "work/package.json"},
			path:  "~/bin", argv: list{"yarn", "dlx", "srv", "--", "start"}, hidden: list{"work/package.json"},
		},
		"a task of deno's": {
			files: list{"bin/deno: " + binary, "work/deno.json"}, path: "~/bin", argv: list{"deno", "task", "dev"}, shown: list{"work/deno.json"},
		},
		"a script of node --run": {
			files: join(nodeAt(nvm), list{"work/package.json"}), path: "~/" + nvm + "/bin", argv: list{"node", "--run", "start"}, shown: list{"work/package.json"},
		},
		"a global package by its full path": {
			files: join(nodeAt(nvm), list{nvm + "/lib/node_modules/srv/cli.js: #!/usr/bin/env node\n", nvm + "/bin/srv -> ../lib/node_modules/srv/cli.js", "other/bin/node: " + binary}),
			path:  "~/other/bin", argv: list{"~/" + nvm + "/bin/srv"}, shown: list{nvm + "/bin/node"}, hidden: list{"other/bin/node"},
		},
		"a language server": {
			files: list{"go/bin/gopls: " + binary, "go/pkg/mod/private/a.go", "sdk/bin/go: " + binary, "sdk/pkg/tool/compile", "sdk/go.env"},
			path:  "~/sdk/bin", argv: list{"~/go/bin/gopls", "mcp"}, shown: list{"sdk/bin/go", "sdk/pkg/tool", "sdk/go.env"}, hidden: list{"go/pkg/mod"},
		},
		"a dependency of a project": {
			files: join(nodeAt(nvm), list{"work/package.json", "work/secrets.json", "work/node_modules/dep/i.js", "work/node_modules/@a/b/dist/index.js"}),
			path:  "~/" + nvm + "/bin", argv: list{"node", "node_modules/@a/b/dist/index.js"},
			shown: list{"work/node_modules/dep"}, hidden: list{"work/secrets.json"},
			name: "a-b", identity: "node:@a/b in ~/work",
		},
		"a global package through env -S": {
			files: join(nodeAt(nvm), list{nvm + "/lib/node_modules/srv/cli.js: #!/usr/bin/env -S A='b c' node --no-warnings\n", nvm + "/bin/srv -> ../lib/node_modules/srv/cli.js"}),
			path:  "~/" + nvm + "/bin", argv: list{"srv"},
			shown: list{nvm + "/bin/node", nvm + "/lib/node_modules/srv"}, name: "srv", identity: "node:srv",
		},
		"a script in an IDE's folder": {
			files: join(nodeAt(nvm), list{".claude/package.json", ".claude/history.jsonl", ".claude/node_modules/a/i.js", ".claude/mcp/s.js"}),
			path:  "~/" + nvm + "/bin", argv: list{"node", "~/.claude/mcp/s.js"},
			shown: list{".claude/mcp/s.js", ".claude/node_modules/a"}, hidden: list{".claude/history.jsonl"},
		},
		"a workspace": {
			files: join(nodeAt(nvm), list{
				`mono/p/srv/package.json: {"dependencies":{"lib":"*"}}`, "mono/p/srv/index.js", "mono/p/lib/package.json", "mono/p/other/package.json",
				"mono/node_modules/lib -> ../p/lib", "mono/node_modules/other -> ../p/other",
			}),
			path: "~/" + nvm + "/bin", argv: list{"node", "~/mono/p/srv"},
			shown: list{"mono/p/lib/package.json", "mono/node_modules"}, hidden: list{"mono/p/other/package.json"}, name: "srv",
		},
		"a lone script in HOME": {
			files: join(pythonAt(uvPython), list{"notes.py: from helper import x\nimport Documents", "helper.py: import pkg", "pkg/a.py", "diary.py", "requirements.txt"}),
			argv:  list{"~/" + uvPython + "/bin/python", "-u", "~/notes.py"},
			shown: list{"notes.py", "helper.py", "pkg/a.py", uvPython + "/lib"}, hidden: list{"diary.py"}, name: "notes",
		},
		"a module in a venv with editable installs": {
			files: join(pythonAt(uvPython), venvAt("work/.venv", uvPython), list{
				"work/.env", "work/other.txt", "a/pyproject.toml", "a/src/a/x.py", "a/notes.txt", "b/setup.py", "b/pkg/x.py",
				"work/.venv/lib/python3.12/site-packages/a.pth: ~/a/src\r\n~/Documents\n",
				"work/.venv/lib/python3.12/site-packages/__editable___b_finder.py: import sys\nMAPPING: dict[str, str] = {'pkg': '~/b/pkg'}\n",
			}),
			argv:  list{".venv/bin/python", "-um", "mcp_time.server"},
			shown: list{"work/.venv/lib", "work/.venv/pyvenv.cfg", uvPython + "/lib", "a/src/a", "b/pkg"}, hidden: list{"work/.env", "work/other.txt", "a/notes.txt"},
			runs: "~/work/.venv/bin/python", name: "mcp-time-server", identity: "python:mcp_time.server in ~/work/.venv",
		},
		"a module in the working folder": {
			files: join(pythonAt(uvPython), list{"work/tool/__main__.py", "work/private.txt"}),
			path:  "~/" + uvPython + "/bin", argv: list{"python3", "-m", "tool"},
			shown: list{"work/tool"}, hidden: list{"work/private.txt"}, identity: "python:tool in ~/work",
		},
		"a copied venv with a space": {
			files: join(pythonAt(uvPython), venvAt("a b", uvPython), list{"a b/bin/python: " + binary, "a b/bin/srv: #!/bin/sh\n'''exec' \"~/a b/bin/python\"", ".local/bin/srv -> ~/a b/bin/srv"}),
			path:  "~/.local/bin", argv: list{"srv"},
			shown: list{"a b/lib", uvPython + "/lib"}, hidden: list{".local/bin"},
		},
		"user site packages": {
			files: join(pythonAt(uvPython), list{".local/lib/python3.12/site-packages/x.py", ".local/share/keyrings/k", ".local/bin/srv: #!~/" + uvPython + "/bin/python\n"}),
			argv:  list{"~/.local/bin/srv"}, shown: list{".local/lib/python3.12/site-packages"}, hidden: list{".local/share/keyrings"},
		},
		"conda": {
			files: join(pythonAt("conda"), list{"conda/conda-meta/history", "conda/.condarc", "conda/envs/x/bin/y", "conda/bin/srv: #!~/conda/bin/python\n"}),
			argv:  list{"~/conda/bin/srv"}, shown: list{"conda/lib"}, hidden: list{"conda/.condarc", "conda/envs"}, identity: "installed:srv",
		},
		"pyenv": {
			files: join(pythonAt(".pyenv/versions/3.12.9"), pythonAt(".pyenv/versions/3.12.10"), pythonAt(".pyenv/versions/3.13.0"),
				list{pyenvShim, ".pyenv/version: 3.13.0", "work/.python-version: \ufeff# ours\r\n3.12\r\n"}),
			path: "~/.pyenv/shims", argv: list{"python", "-m", "x"},
			runs: "~/.pyenv/versions/3.12.10/bin/python", hidden: list{".pyenv/versions/3.13.0", ".pyenv/shims"}, identity: "python:x",
		},
		"pyenv deferring to the system": {
			files: join(pythonAt("sys"), list{pyenvShim, ".pyenv/version: system"}),
			path:  "~/.pyenv/shims:~/sys/bin", argv: list{"python", "-m", "x"}, runs: "~/sys/bin/python",
		},
		"a shebang that names a shim": {
			files: join(pythonAt(".pyenv/versions/3.12.9"), list{pyenvShim, ".pyenv/version: 3.12.9", "work/s.py: #!~/.pyenv/shims/python\n"}),
			argv:  list{"./s.py"}, runs: "~/.pyenv/versions/3.12.9/bin/python",
		},
		"asdf": {
			files: join(nodeAt(".asdf/installs/nodejs/20.1.0"), nodeAt(".asdf/installs/nodejs/22.1.0"),
				list{".asdf/shims/node: #!/usr/bin/env bash\n# asdf-plugin: nodejs 22.1.0\n", ".tool-versions: ruby 3\nnodejs 20.1.0 # old", "work/s.js"}),
			path: "~/.asdf/shims", argv: list{"node", "s.js"}, runs: "~/.asdf/installs/nodejs/20.1.0/bin/node",
		},
		"mise": {
			files: join(nodeAt("mise/installs/node/20.1.0"), nodeAt("mise/installs/node/22.1.0"), list{
				".local/bin/mise: " + binary, "mise/shims/node -> ~/.local/bin/mise", "mise/installs/node/lts -> ./20.1.0",
				".config/mise/config.toml: [tools]\nnode = '22'", "work/mise.toml: [tools]\nnode = [{version = 'lts'}]", "work/s.js",
			}),
			path: "~/mise/shims", argv: list{"node", "s.js"}, runs: "~/mise/installs/node/lts/bin/node", shown: list{"mise/installs/node/20.1.0/lib"},
		},
		"volta": {
			files: join(nodeAt(".volta/tools/image/node/20.1.0"), nodeAt(".volta/tools/image/node/22.1.0"), list{
				".volta/bin/volta-shim: " + binary, ".volta/bin/node -> volta-shim",
				`.volta/tools/user/platform.json: {"node":{"runtime":"22.1.0"}}`, `work/package.json: {"volta":{"node":"20.1.0"}}`, "work/s.js",
			}),
			path: "~/.volta/bin", argv: list{"node", "s.js"}, runs: "~/.volta/tools/image/node/20.1.0/bin/node",
		},
		"a shell line": {
			files: join(nodeAt(nvm), list{"a b/package.json", "a b/dist/index.js", "a b/.env", "data/x"}),
			path:  "~/" + nvm + "/bin", argv: list{"sh", "-ec", `D="$HOME/a b"; cd "$D" && X=$(nothing) exec node dist/index.js "$1" | cat`, "sh", "~/data"},
			shown: list{"a b/dist", nvm + "/bin", "data/x"}, hidden: list{"a b/.env"}, name: "a-b", identity: "file:~/a b/dist/index.js",
		},
		"a wrapper script": {
			files: join(nodeAt(nvm), list{"w/run.sh: #!/bin/sh\ncat ~/Documents/tax.pdf\nexec node \"$(dirname \"$0\")/main.js\"", "w/main.js"}),
			path:  "~/" + nvm + "/bin", argv: list{"~/w/run.sh"}, shown: list{"w/main.js", nvm + "/bin"}, name: "w",
		},
		"env": {
			files: join(nodeAt(nvm), list{"work/s.js"}),
			argv:  list{"env", "-u", "X", "PATH=~/" + nvm + "/bin", "node", "s.js"}, shown: list{nvm + "/bin", "work/s.js"}, name: "s",
		},
		"arguments": {
			files: list{"bin/srv: " + binary, "bin/other", "a/x", "b/y", "work/c.toml"},
			argv:  list{"~/bin/srv", "~/a", "--db=~/b/y", "--config", "c.toml", "~", "..", "/", "/tmp", "absent"},
			shown: list{"a/x", "b/y", "work/c.toml"}, hidden: list{"bin/other"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, c.files...)
			p := m.mustResolve(c.path, c.argv...)
			v, err := p.View(Grants{})
			if err != nil {
				t.Fatal(err)
			}
			for _, path := range c.shown {
				if !m.shows(v, path) {
					t.Errorf("%s is missing from %q", path, v)
				}
			}
			for _, path := range append(c.hidden, "Documents/tax.pdf", ".ssh/id") {
				if m.shows(v, path) {
					t.Errorf("%s is shown by %q", path, v)
				}
			}
			for _, pair := range [][2]string{{p.Argv[0], c.runs}, {p.Name, c.name}, {p.Identity, c.identity}} {
				if want := m.abs(pair[1]); want != "" && pair[0] != want {
					t.Errorf("got %q, want %q", pair[0], want)
				}
			}
		})
	}
}

func TestLinksOnTheWayAreKept(t *testing.T) {
	m := newMachine(t, "opt/srv-2/srv: "+binary, "opt/current -> srv-2", "bin/srv -> ../opt/current/srv")
	v, err := m.mustResolve("~/bin", "srv").View(Grants{})
	want := []files.Link{{Path: m.abs("~/bin/srv"), Target: "../opt/current/srv"}, {Path: m.abs("~/opt/current"), Target: "srv-2"}}
	if err != nil || !slices.Equal(v.Links, want) || !slices.Equal(v.Reads, []string{m.abs("~/opt/srv-2/srv")}) {
		t.Errorf("got %q, %v", v, err)
	}
}

func TestRunPathShowsLibrariesAndNotTheirFolder(t *testing.T) {
	m := newMachine(t, "a.c: int b(void); int a(void){return b();}", "b.c: int b(void){return 0;}", "m.c: int a(void); int main(){return a();}")
	cmd := exec.Command("sh", "-ec", `cc -shared -fPIC b.c -o Documents/libb.so
		cc -shared -fPIC a.c -o Documents/liba.so -LDocuments -lb '-Wl,-rpath,$ORIGIN'
		cc m.c -o work/srv -LDocuments -la '-Wl,-rpath,$ORIGIN/../Documents'`)
	cmd.Dir = m.home
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	v, err := m.mustResolve("", "./srv").View(Grants{})
	if want := m.all([]string{"~/Documents/liba.so", "~/Documents/libb.so", "~/work/srv"}); err != nil || !slices.Equal(v.Reads, want) {
		t.Errorf("got %q, %v; want %q", v.Reads, err, want)
	}
}

func TestStores(t *testing.T) {
	file := place{path: "/nix/store/abc-server-1.0/bin/server"}
	if got := storeParts(file.path); !slices.Equal(got, []string{"/nix/store"}) {
		t.Errorf("a Nix program needs %q", got)
	}
	if got := (&resolver{realHome: "/home/u"}).identify(file); got != "installed:server" {
		t.Errorf("the identity %q would not survive a rebuild", got)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	m := newMachine(t, "work/crlf: #!/bin/sh\r\n", "work/lost: #!/usr/bin/env nothing\n", "work/self: #!~/work/self\n", "work/plain", "work/loop -> loop",
		pyenvShim, "work/.python-version: ../../Documents", ".pyenv/versions/3/x")
	if err := os.Chmod(m.abs("~/work/plain"), 0o644); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"nothing": "not on the PATH", "./absent": "does not exist", "./crlf": "LF line ends", "./lost": "the interpreter of",
		"./self": "more than 16", "./plain": "chmod +x", "./loop": "too many levels", "~/Documents": "not a program",
		"python": "install it", "sh absent.sh": "does not exist", "sh -c (": "cannot be read", "env A=b": "no command",
	} {
		if _, err := m.resolve("~/.pyenv/shims", strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

func TestNamesDiffer(t *testing.T) {
	seen := map[string]string{}
	long := strings.Repeat("long-", 9)
	for _, path := range []string{
		"/a/dist/index.js", "/b/dist/index.js", "/a/server/dist/index.js", "/b/server/dist/index.js", "/index.js",
		"/node_modules/@a/mcp/cli.js", "/node_modules/@b/mcp/cli.js", "/" + long + "1.py", "/" + long + "2.py", "/天気.py", "/時間.py",
	} {
		name := NameOfPath(path, "/home/u")
		if !validName.MatchString(name) || seen[name] != "" {
			t.Errorf("%s is named %q, as is %q", path, name, seen[name])
		}
		seen[name] = path
	}
}

func FuzzScript(f *testing.F) {
	for _, seed := range []string{"#!/usr/bin/env -S sh -e", "#!/usr/bin/env -S -S", "#!", "#! /bin/sh x y\nnode", binary + "\x02\x01\x01", `cd ~; a=$b "$@" <(x)`} {
		f.Add(seed)
	}
	m := newMachine(f)
	script := filepath.Join(m.home, "work/script")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(script, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
		for _, argv := range [][]string{{script}, {"sh", "-c", content}} {
			if p, err := m.resolve("", argv...); err == nil && !validName.MatchString(p.Name) {
				t.Errorf("invalid name %q", p.Name)
			}
		}
	})
}

func BenchmarkResolve(b *testing.B) {
	m := newMachine(b, append(nodeAt(nvm), "work/node_modules/srv/dist/index.js")...)
	for b.Loop() {
		if _, err := m.mustResolve("~/"+nvm+"/bin", "node", "node_modules/srv/dist/index.js", "~/Documents").View(Grants{}); err != nil {
			b.Fatal(err)
		}
	}
}
