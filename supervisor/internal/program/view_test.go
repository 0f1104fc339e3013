package program

import (
	"errors"
	"slices"
	"syscall"
	"testing"
)

// writableProject is an honest project, whose server may write to all of it.
func writableProject(t *testing.T) (machine, Grants) {
	m := newMachine(t, slices.Concat(nodeAt(nvm), pythonAt(uvPython), venvAt("work/.venv", uvPython), []string{
		`work/package.json: {"dependencies":{"dep":"1"}}`, "work/node_modules/dep/package.json", "work/s.js: #!/usr/bin/env node\n", "work/data/x",
		"other/package.json", "other/pyproject.toml", "other/main.js: #!/usr/bin/env node\n", "other/tool: " + binary, "other/node_modules/x/i.js",
	})...)
	work := []string{m.abs("~/work")}
	return m, Grants{Visible: work, Hostile: work}
}

func TestPlantedFilesWidenNothing(t *testing.T) {
	type list = []string
	script, python := list{"./s.js", "data"}, list{".venv/bin/python", "-m", "x"}
	for name, c := range map[string]struct{ plant, argv list }{
		"script link":       {list{"work/s.js -> ~/other/main.js"}, script},
		"shebang":           {list{"work/s.js: #!~/other/tool\n"}, script},
		"shebang by env":    {list{"work/s.js: #!/usr/bin/env -S PATH=${HOME}/x -C ~/other ./tool\n"}, script},
		"argument link":     {list{"work/data -> ~/Documents"}, script},
		"node_modules link": {list{"work/node_modules -> ~/other/node_modules"}, script},
		"dependency link":   {list{"work/node_modules/dep -> ~/other"}, script},
		"pth file":          {list{"work/.venv/lib/python3.12/site-packages/x.pth: ~/other"}, python},
		"interpreter link":  {list{"work/.venv/bin/python -> ~/other/tool"}, python},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, grants := writableProject(t)
			before := m.mustResolve("~/"+nvm+"/bin", c.argv...)
			if _, err := before.View(grants); err != nil {
				t.Fatalf("the honest project is refused: %v", err)
			}
			m.make(c.plant...)
			p := m.mustResolve("~/"+nvm+"/bin", c.argv...)
			if p.Name != before.Name {
				t.Errorf("the server renamed itself from %s to %s", before.Name, p.Name)
			}
			for _, g := range []Grants{grants, {Hostile: append(grants.Hostile, m.home)}} { // also once the grant is gone
				if v, err := p.View(g); !errors.As(err, new(*PlantedError)) {
					t.Errorf("got %q, %v", v, err)
				}
			}
			grants.Visible = append(grants.Visible, m.abs("~/other"), m.abs("~/Documents"))
			if _, err := p.View(grants); err != nil {
				t.Errorf("the grant that the message asks for does not help: %v", err)
			}
		})
	}
}

func TestPlantedFilesAreIgnored(t *testing.T) {
	for name, plant := range map[string][]string{
		"a project entry":  {"work/docs -> ~/Documents"},
		"a venv's base":    {"work/.venv/pyvenv.cfg: home = ~/Documents"},
		"a venv's part":    {"work/.venv/share -> ~/Documents"},
		"a runtime's part": {"work/.venv/bin/python: " + binary, "work/.venv/conda-meta/history", "work/.venv/include -> ~/Documents"},
		"a granted folder": {"work/data -> ~/Documents"},
	} {
		m, grants := writableProject(t)
		m.make(plant...)
		grants.Visible = []string{m.abs("~/work/data")}
		v, err := m.mustResolve("", ".venv/bin/python", "s.js", "data").View(grants)
		if err != nil || m.shows(v, "Documents/tax.pdf") {
			t.Errorf("%s: got %q, %v", name, v, err)
		}
	}
}

func TestRemovedManifestDoesNotMoveTheRootUp(t *testing.T) {
	m := newMachine(t, append(nodeAt(nvm), "mono/package.json", "mono/secret.txt", "mono/srv/s.js")...)
	v, err := m.mustResolve("~/"+nvm+"/bin", "node", "~/mono/srv/s.js").View(Grants{Hostile: []string{m.abs("~/mono/srv")}})
	if m.shows(v, "mono/secret.txt") {
		t.Errorf("got %q, %v", v, err)
	}
}

func TestFIFOInPlaceOfAManifest(t *testing.T) {
	m := newMachine(t, append(nodeAt(nvm), "work/s.js")...)
	if err := syscall.Mkfifo(m.abs("~/work/package.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	v, err := m.mustResolve("~/"+nvm+"/bin", "node", "s.js").View(Grants{})
	if err != nil || m.shows(v, "work/package.json") {
		t.Errorf("got %q, %v", v, err)
	}
}

// A package that the user installed is believed further than a planted file, but not this far.
func TestAnInstalledPackageCannotNameAnyFolder(t *testing.T) {
	for name, c := range map[string]struct{ files, argv []string }{
		"a pth file": {
			slices.Concat(pythonAt(uvPython), venvAt("work/.venv", uvPython),
				[]string{"work/.venv/lib/python3.12/site-packages/x.pth: ~/Documents", "Documents/requirements.txt"}),
			[]string{".venv/bin/python"},
		},
		"a dependency's name": {
			append(nodeAt(nvm), `work/package.json: {"dependencies":{"../../Documents":"1"}}`, "work/node_modules/x", "work/s.js", "Documents/package.json"),
			[]string{"node", "s.js"},
		},
	} {
		m := newMachine(t, c.files...)
		if v, err := m.mustResolve("~/"+nvm+"/bin", c.argv...).View(Grants{}); err != nil || m.shows(v, "Documents/tax.pdf") {
			t.Errorf("%s: got %q, %v", name, v, err)
		}
	}
}

func TestARuntimeDoesNotReachOutOfItsPrefix(t *testing.T) {
	m := newMachine(t, ".local/bin/python3: "+binary, ".local/lib -> ~/Documents", "Documents/python3/os.py")
	if v, err := m.mustResolve("~/.local/bin", "python3").View(Grants{}); err != nil || m.shows(v, "Documents/python3") {
		t.Errorf("got %q, %v", v, err)
	}
}
