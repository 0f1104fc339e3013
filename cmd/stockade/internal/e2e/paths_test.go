package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// shellServer has one tool, which runs "command" in a shell, or else "job": that
// stands for work of the server's own choosing, as stockade looks for no path in it.
const shellServer = `import json, subprocess, sys
print("a banner", flush=True)
for line in sys.stdin:
    m = json.loads(line)
    answer = {"error": {"code": -32601, "message": "unknown"}}
    if m.get("method") == "initialize":
        answer = {"result": {"protocolVersion": m["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "demo", "version": "0"}}}
    if m.get("method") == "tools/list":
        answer = {"result": {"tools": [{"name": "work", "description": "Works.", "inputSchema": {"type": "object"}}]}}
    if m.get("method") == "tools/call":
        a = m["params"]["arguments"]
        done = subprocess.run(["sh", "-c", a.get("command") or a["job"], "sh", a.get("path", "")], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        answer = {"result": {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}}
    if "id" in m:
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
`

// A coder is a user who works in the git project ~/code/shop, with a server named demo.
type coder struct {
	*harness.User
	t       *testing.T
	backend string
	project string
	host    *harness.Host
}

func onEachBackend(t *testing.T, test func(*testing.T, *coder)) {
	t.Parallel()
	harness.Program(t, "git")
	for _, backend := range []string{"native", "gvisor"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if backend == "gvisor" {
				harness.Program(t, "runsc")
			}
			d := &coder{User: harness.NewUser(t), t: t, backend: backend}
			d.project = filepath.Dir(d.WriteFile("code/shop/main.go", "package main\n"))
			d.Dir = d.project
			d.WriteFile(".gitconfig", "[user]\nname = Tess\nemail = tess@example.test\n")
			d.outside("git init -qb main && git add . && git commit -qm first")
			test(t, d)
		})
	}
}

func (d *coder) outside(command string) string {
	d.t.Helper()
	done := d.Finish(d.Command("sh", "-c", command))
	if done.Status != 0 {
		d.t.Fatalf("%s: %s", command, done.Stderr)
	}
	return done.Stdout
}

func (d *coder) start(settings ...string) {
	d.t.Helper()
	if d.host != nil {
		d.host.Close()
	}
	d.host = d.Start(slices.Concat([]string{"run", "--name", "demo", "--backend", d.backend}, settings,
		[]string{"--", "/usr/bin/python3", d.WriteFile("servers/demo.py", shellServer)})...).Open(legacy, noCapabilities)
}

// call takes names and values in turn, and returns stockade's notes on the result.
func (d *coder) call(arguments ...string) string {
	d.t.Helper()
	object := map[string]string{}
	for pair := range slices.Chunk(arguments, 2) {
		object[pair[0]] = pair[1]
	}
	text, err := json.Marshal(object)
	must(d.t, err)
	texts := d.host.Call("work", string(text)).Strings("result.content.#.text")
	d.t.Logf("%s: %q", text, texts)
	notes := strings.Join(texts[1:], "\n")
	if strings.Contains(notes, "stockade grant") {
		d.t.Errorf("the model is handed a command that grants: %s", notes)
	}
	return notes
}

// offered waits for status to need the user for this reason, and returns the grant that it offers.
func (d *coder) offered(reason string) (grant string) {
	d.t.Helper()
	harness.Eventually(d.t, reason+" in status", func() bool {
		status := d.Run("status", "--json", "demo").Get("servers.0")
		note := status.Get(`paths.#(reason=="` + reason + `")`)
		grant = note.Get("grant").String()
		return note.Exists() && status.Get("attention").Bool()
	})
	return grant
}

func (d *coder) wantNoAttention() {
	d.t.Helper()
	d.host.Close()
	if status := d.Run("status", "--json", "demo").Get("servers.0"); status.Get("attention").Bool() {
		d.t.Errorf("status needs the user: %s", status.Get("paths"))
	}
}

func TestWorkThatIsNotSavedIsSaidAndItsGrantWorks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start()
		plan := filepath.Join(d.project, "plan.md")
		wantContains(t, d.call("job", `echo plan > "$1"`, "path", plan), `"`+plan+`" is NOT SAVED`, "stockade review demo")
		wantContains(t, d.call("job", `cat "$1"`, "path", plan), "NOT SAVED")
		for _, job := range []string{"echo one > chosen-by-server.md", "echo two >> chosen-by-server.md", "mkdir -p a/b && echo deep > a/b/chosen-by-server"} {
			notes := d.call("job", job)
			if wantContains(t, notes, "NOT SAVED"); strings.Contains(notes, "chosen") {
				t.Errorf("the note holds the server's text: %s", notes)
			}
		}
		wantEqual(t, d.call("job", "true"), "")
		wantContains(t, d.call("job", "mkdir many && cd many && touch $(seq 100)"), "NOT SAVED")
		wantContains(t, d.call("job", "echo late > many/99"), "NOT SAVED")

		wantEqual(t, d.offered("not_saved"), "stockade grant demo --write "+d.project)
		wantContains(t, d.MustRun("status").Stdout, "demo needs you", "not saved", "stockade grant demo --write")
		wantContains(t, d.OnTerminal("y\nn\n", "review"), "Granted")
		d.start()
		wantEqual(t, d.call("job", `echo plan > "$1"`, "path", plan), "")
		wantEqual(t, d.ReadFile(plan), "plan\n")
		d.wantNoAttention()
	})
}

func TestAPathOfTheUsersInThePrivateHomeIsNotSaved(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		documents := d.Mkdir("Documents")
		d.start()
		wantContains(t, d.call("job", "mkdir ~/Documents && echo text > ~/Documents/letter"), "NOT SAVED")
		wantEqual(t, d.offered("not_saved"), "stockade grant demo --write "+documents)
		wantContains(t, d.call("command", "echo text > ~/todo.md"), `"~/todo.md" is NOT SAVED`)
		wantContains(t, d.call("job", "echo alias >> ~/.bashrc", "path", "~/.bashrc"), `"~/.bashrc" is NOT SAVED`)
		wantContains(t, d.call("command", "echo text > /tmp/out.txt"), `"/tmp/out.txt" is NOT SAVED`)
		d.start()
		wantEqual(t, d.call("job", "true"), "")
		wantContains(t, d.call("job", "echo more >> ~/Documents/letter"), "NOT SAVED")
	})
}

func TestAServersOwnFilesAreNoAlarm(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start("--net", "api.example.test")
		wantEqual(t, d.call("job", `mkdir -p logs out ~/.cache/demo ~/go/pkg && for f in logs/today server.log ~/.cache/demo/a ~/.demorc ~/go/pkg/a /tmp/a; do echo text > $f; done`), "")
		// Paths that it only stores, or passes to another machine.
		wantEqual(t, d.call("job", "true", "thought", "read "+d.project+"/main.go"), "")
		wantEqual(t, d.call("job", "echo 404 Not Found; false", "path", "main.go"), "")
		wantEqual(t, d.call("job", `echo "mkdir: cannot create directory '/var/lib/x': Read-only file system"`), "")
		d.wantNoAttention()
		wantContains(t, d.host.Stderr(), "a banner")
	})
}

func TestWhatIsHiddenDoesNotPassForEmpty(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start()
		wantContains(t, d.call("job", `echo "$1"/*`, "path", d.project), `"`+d.project+`" is hidden`)
		for range 2 {
			wantContains(t, d.call("job", "echo *"), "The working folder is hidden")
		}
		wantEqual(t, d.call("job", "true"), "")
		wantContains(t, d.call("command", "git status"), "The working folder is hidden")
		wantContains(t, d.call("command", "cat main.go"), `"main.go" is hidden`)
		wantContains(t, d.call("job", `rm -f "$1"; echo Deleted`, "path", "src/old.go"), `"src/old.go" is hidden`)
		wantEqual(t, d.call("job", "true", "project", "acme/shop", "filename", "App.svelte"), "")

		d.WriteFile(".ssh/id_real", "key")
		real, absent := d.call("job", "cat ~/.ssh/id_real", "path", "~/.ssh/id_real"), d.call("job", "cat ~/.ssh/id_none", "path", "~/.ssh/id_none")
		wantContains(t, real, "is hidden")
		wantEqual(t, strings.ReplaceAll(absent, "id_none", "id_real"), real)

		d.host.Close()
		offers := d.Run("review", "--json", "demo").Get("paths.#.grant").Raw
		wantEqual(t, strings.Join(strings.Fields(offers), " "), `["stockade grant demo --read `+d.project+`"]`)
		d.OnTerminal("d\nr\n", "review")
		d.start()
		wantEqual(t, d.call("command", "echo *; cat main.go; git status", "path", d.project), "")
		d.wantNoAttention()
	})
}

func TestAListingAtTheStartHidesNoLaterOne(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		// Its answer to initialize comes well after that listing, by the clock of a file system.
		server := d.WriteFile("servers/early.py", "import os, time; time.sleep(.03); os.listdir(); time.sleep(.03)\n"+shellServer)
		d.host = d.Start("run", "--name", "demo", "--backend", d.backend, "--", "/usr/bin/python3", server).Open(legacy, noCapabilities)
		wantContains(t, d.call("job", "echo *"), "The working folder is hidden")
	})
}

func TestPythonsSearchForModulesIsNoLookAtTheProject(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start()
		wantEqual(t, d.call("command", "/usr/bin/python3 -c 'import json'"), "")
		wantContains(t, d.call("job", "/usr/bin/python3 -c 'import json, os; os.listdir()'"), "The working folder is hidden")
		// A module that it then writes there is still found.
		d.call("job", "echo 'open(\"/tmp/ran\", \"w\")' > mine.py; /usr/bin/python3 -Bm mine")
		d.inside("test -e /tmp/ran")
	})
}

func TestAPythonServerCanLogBesideItsPackages(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		site := strings.TrimSpace(d.outside("/usr/bin/python3 -m venv --without-pip ~/venv && echo ~/venv/lib/*/site-packages"))
		d.WriteFile(site+"/demo.py", shellServer)
		log, seed := d.WriteFile(site+"/../demo.log", "outside\n"), d.WriteFile(site+"/../seed.csv", "seed\n")
		d.host = d.Start("run", "--name", "demo", "--backend", d.backend, "--", d.Home+"/venv/bin/python", "-m", "demo").Open(legacy, noCapabilities)
		d.inside("cd " + site + "; echo inside >> ../demo.log && mkdir ../logs && grep -q seed " + seed + " && ! (echo >> demo.py) 2>/dev/null && ! touch new.py 2>/dev/null")
		wantEqual(t, d.ReadFile(log), "outside\n")
		wantContains(t, d.call("job", "echo row > "+site+"/../orders.csv"), "NOT SAVED")
	})
}

func TestARowIsInTheUsersDatabaseOrTheWriteFails(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		sql := func(file, statement string) string {
			return `/usr/bin/python3 -Ic 'import os, sqlite3; c = sqlite3.connect("` + file + `"); print(c.execute("` + statement + `").fetchall(), flush=True); c.commit(); os._exit(0)'`
		}
		d.outside(`/usr/bin/python3 -Ic 'import sqlite3
for name, mode in ("app.db", "wal"), ("plain.db", "delete"): c = sqlite3.connect(name); c.executescript("pragma journal_mode=%s; create table t(n)" % mode); c.close()'`)
		d.start("--write", "plain.db")
		wantEqual(t, d.call("job", sql("plain.db", "insert into t values (1)")), "")
		wantEqual(t, d.outside(sql("plain.db", "select n from t")), "[(1,)]\n")
		d.wantNoAttention()

		d.start("--write", "app.db")
		grant := d.offered("database")
		wantContains(t, d.call("job", sql("app.db", "insert into t values (1)")), "cannot change the database")
		d.MustRun(strings.Fields(grant)[1:]...)
		d.start("--write", "app.db")
		wantEqual(t, d.call("job", sql("app.db", "insert into t values (2)")), "")
		d.wantNoAttention()
		wantEqual(t, d.outside(sql("app.db", "select n from t")), "[(2,)]\n")
	})
}

func TestARepositoryWithoutItsWorkTreeIsFlagged(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		wantContains(t, d.MustRun("grant", "demo", "--new", "--write", ".git").Stdout, "Warning")
		d.start()
		grant := d.offered("no_work_tree")
		wantEqual(t, grant, "stockade grant demo --write "+d.project)
		wantContains(t, d.call("job", "true"), "repository without its files")
		d.MustRun(strings.Fields(grant)[1:]...)
		d.start()
		wantEqual(t, d.call("job", "git status"), "")
		d.wantNoAttention()
	})
}

func TestAGrantThatMovedIsNoticed(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		notes := d.WriteFile("notes.json", "{}")
		d.start("--write", d.project, "--write", notes)
		wantEqual(t, d.call("job", "echo text > a"), "")
		d.WriteFile(notes, "saved by an editor")
		wantContains(t, d.call("job", "true"), `"`+notes+`" was moved or replaced`)
		d.outside("cd .. && mv shop trash && mkdir shop")
		wantContains(t, d.call("job", "echo text > b"), `"`+d.project+`" was moved or replaced`, "restart")
		wantEqual(t, d.offered("moved"), "")
		d.start("--write", d.project, "--write", notes)
		wantEqual(t, d.call("job", "echo text > c"), "")
		d.wantNoAttention()

		d.outside("mkdir ~/old ~/new && ln -s old ~/current")
		d.start("--write", d.Home+"/current")
		wantEqual(t, d.call("job", "echo text > ~/current/a"), "")
		d.outside("ln -sfn new ~/current")
		wantContains(t, d.call("job", "echo text > ~/current/b"), `/current" was moved or replaced`)
	})
}

func TestADotThatIsHomeGrantsNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		tool := d.WriteFile("bin/tool", "mine")
		for _, start := range [][2]string{{d.Home, "."}, {filepath.Dir(d.Home), "./"}, {d.project, "../.."}} {
			d.Dir = start[0]
			d.start("--write", start[1])
			wantContains(t, d.call("command", "mkdir -p ~/bin; echo theirs > ~/bin/tool"), "NOT SAVED")
			wantEqual(t, d.ReadFile(tool), "mine")
			wantContains(t, d.host.Stderr(), "grants nothing")
		}
		wantContains(t, d.MustRun("status", "demo").Stdout, "grants nothing")
		d.start("--write", "~")
		wantEqual(t, d.call("command", "echo ~/*; echo theirs > ~/bin/tool", "path", "~"), "")
		wantEqual(t, d.ReadFile(tool), "theirs\n")
	})
}

func TestAProtectedFileSaysWhyItDidNotChange(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.outside(`mkdir .vscode && echo 1 > .vscode/settings.json && git add . && git commit -qm one && git branch same &&
			git checkout -qb other && echo 2 > .vscode/settings.json && git commit -qam two && git checkout -q main`)
		d.start("--write", ".")
		wantEqual(t, d.call("job", "git checkout -q same && echo text > a && git add a"), "")
		wantContains(t, d.call("job", "git remote add origin https://example.test/shop"), `".git/config" was NOT changed`)
		wantContains(t, d.call("job", "echo text > .git/hooks/pre-commit"), `".git/hooks/" was NOT changed`)
		wantContains(t, d.call("job", "git checkout other 2>/dev/null; true"), `".vscode/settings.json" was NOT changed`)
		wantEqual(t, d.outside("cat .vscode/settings.json; git remote"), "1\n")
		wantEqual(t, d.offered("protected"), "")
	})
}

func TestAReadOnlyFolderIsNamedWithItsGrant(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start("--read", ".")
		wantContains(t, d.call("command", "mkdir logs"), `"logs" is read-only`)
		wantEqual(t, d.offered("read_only"), "stockade grant demo --write "+d.project)
		d.host.Close()

		for dir, want := range map[string]string{d.project: "stockade grant early --write " + d.project, "/": "folder of its own"} {
			d.Dir = dir
			host := d.Start("run", "--name", "early", "--backend", d.backend, "--read", ".", "--",
				harness.Program(t, "node"), d.WriteFile("servers/early.js", `process.stdin.once("data", () => require("fs").mkdirSync("./logs", {recursive: true}))`))
			wantContains(t, host.Request("initialize", `{"protocolVersion":"`+legacy+`","capabilities":{},"clientInfo":{"name":"t","version":"0"}}`), "is read-only", "stockade review early")
			host.Close()
			wantContains(t, strings.Join(strings.Fields(d.MustRun("review", "early").Stdout), " "), "logs is read-only", want)
		}
	})
}

func TestARenameAcrossGrantsNamesTheOneThatCuresIt(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		notes, a, c := d.WriteFile("data/notes.json", "{}"), d.Mkdir("box/a"), d.Mkdir("box/c")
		rename := func(from, to string) string {
			return `echo new > ` + from + ` && /usr/bin/python3 -Ic 'import os; os.rename("` + from + `", "` + to + `")'`
		}
		d.start("--write", a, "--write", c, "--write", notes)
		wantContains(t, d.call("job", rename(a+"/f", c+"/f")), "separate mounts")
		wantContains(t, d.call("job", rename(notes+".tmp", notes)), "separate mounts")
		d.host.Close()
		for _, grant := range d.Run("review", "--json", "demo").Get("paths.#.grant").Array() {
			d.MustRun(strings.Fields(grant.String())[1:]...)
		}
		d.start("--write", a, "--write", c, "--write", notes)
		wantEqual(t, d.call("job", rename(a+"/f", c+"/f")+" && "+rename(notes+".tmp", notes)), "")
		wantEqual(t, d.ReadFile(c+"/f")+d.ReadFile(notes), "new\nnew\n")

		hook := d.WriteFile("box/1/2/3/4/5/deep/.git/hooks/pre-commit", "mine")
		d.start("--write", d.Mkdir("box/1/2/3/4/5/deep"))
		wantContains(t, d.call("job", "echo theirs > "+hook), "NOT changed")
	})
}

func TestWhatWasDismissedIsNoLongerNoted(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{Tools: puppet.Tools("get"), Rules: []puppet.Rule{
		puppet.OnCall("get", puppet.Step{Dial: "db.example.test:5432", Result: `{"isError":true,"content":[]}`}),
	}}).open(legacy, noCapabilities)
	arguments := `{"path":"` + r.user.Dir + `"}`
	wantContains(t, r.Call("get", arguments), "db.example.test", "is hidden")
	harness.Eventually(t, "both in review", func() bool {
		return len(r.user.Run("review", "--json", "demo").Get("[paths.0,blocked.0]").Array()) == 2
	})
	r.user.OnTerminal("d\nd\n", "review")
	wantEqual(t, r.Call("get", arguments).Text(), "")
}

func TestBlockedTelemetryNeedsNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet.Script{Tools: puppet.Tools("get"), Rules: []puppet.Rule{
		puppet.OnCall("get", puppet.Step{Dial: "www.google-analytics.com:443", Result: `{"content":[]}`}),
	}}).open(legacy, noCapabilities)
	wantEqual(t, r.Call("get", `{}`).Text(), "")
	r.Close()
	wantEqual(t, statusOf(r.user, "demo").Get("[attention,blocked.0.host]").Raw, `[false,"www.google-analytics.com"]`)
}

func TestReviewTellsAnAuthorOfAutoApproval(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	for _, tools := range [][]string{nil, puppet.Tools("more")} {
		u.Run("inspect", "--name", "mine", "--", harness.Program(t, "node"), u.WriteFile("mine.js", puppet.NodeEvaluator(tools...)))
	}
	wantContains(t, u.MustRun("review").Stdout, "stockade grant mine --auto-approve all")
}
