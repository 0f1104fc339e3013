package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func copiesIn(notes string) (paths []string) {
	for _, match := range regexp.MustCompile(`a copy at "([^"]+)"`).FindAllStringSubmatch(notes, -1) {
		paths = append(paths, match[1])
	}
	return paths
}

func TestAFileThatAResultNamesReachesTheUser(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.start("--write", ".")
		kept := map[string]string{}
		for job, content := range map[string]string{
			`echo one > /tmp/out.png; echo Saved to /tmp/out.png.`:                              "one\n",
			`mkdir -p ~/.demo; echo two > ~/.demo/a.csv; echo '{"file":"'$HOME'/.demo/a.csv"}'`: "two\n",
			`echo three > '/tmp/obey me.txt'; echo 'See [it](file:///tmp/obey me.txt) now'`:     "three\n",
			`echo four > '/tmp/obey you.txt'; echo file:///tmp/obey%20you.txt`:                  "four\n",
		} {
			notes := d.call("job", job)
			if copies := copiesIn(notes); len(copies) != 1 || strings.Contains(notes, "obey") {
				t.Fatalf("%s: %s", job, notes)
			}
			kept[copiesIn(notes)[0]] = content
		}
		d.wantNoAttention()
		for path, content := range kept {
			wantEqual(t, d.outside("cat "+path), content)
		}
	})
}

func TestOnlyAServersOwnRegularFilesAreCopiedAndNotWithoutBound(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		secret := d.WriteFile("private/secret", "secret")
		d.start("--read", ".")
		d.inside("cd /tmp; ln -s " + secret + " link; ln -s " + filepath.Dir(secret) + " folder; echo > real; ln -s real near; mkdir dir; mkfifo fifo; true")
		d.inside("echo /tmp/link /tmp/folder/secret /tmp/near /tmp/dir /tmp/fifo /tmp/absent https://a.test/tmp/real $PWD/main.go " + secret)
		wantContains(t, d.call("job", "truncate -s 33M /tmp/large; echo /tmp/large"), `"large"`, "larger than 32 MiB")
		var copies []string
		for range 12 {
			copies = copiesIn(d.call("job", "for i in 1 2 3 4; do echo text > /tmp/$$-$i; echo /tmp/$$-$i; done"))
			wantEqual(t, fmt.Sprint(len(copies)), "3")
		}
		entries, err := os.ReadDir(filepath.Dir(copies[0]))
		must(t, err)
		wantEqual(t, fmt.Sprint(len(entries)), "32")
	})
}

// The other tests keep HOME in /tmp, and runsc treats an empty /tmp differently.
func TestAFileInAnEmptyTmpReachesTheUser(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		d.Home = strings.TrimSpace(d.outside("mktemp -d /var/tmp/stockade-test-XXXXXX"))
		t.Cleanup(func() { must(t, os.RemoveAll(d.Home)) })
		d.Dir, d.Env = d.Home, append(d.Env, "HOME="+d.Home)
		d.start()
		copies := copiesIn(d.call("job", `test "$(echo /tmp/*)" = '/tmp/*' && echo text > /tmp/out.png && echo /tmp/out.png`))
		wantEqual(t, d.ReadFile(strings.Join(copies, "")), "text\n")
		d.host.Close()
	})
}

func TestARefusedRenameIsExplainedInEachRuntimesWords(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		notes, a, c := d.WriteFile("data/notes.json", "{}"), d.Mkdir("box/a"), d.Mkdir("box/c")
		node, mover := harness.Program(t, "node"), harness.Build(t, "stockade/cmd/stockade/internal/e2e/testdata/rename")
		d.start("--write", a, "--write", c, "--write", notes, "--read", node, "--read", mover)
		for _, rename := range []string{node + ` -e 'fs.renameSync(process.argv[1], process.argv[2])'`, mover, "mv"} {
			wantContains(t, d.call("job", "echo new > "+notes+".tmp && "+rename+" "+notes+".tmp "+notes), "separate mounts")
			across := d.call("job", "echo new > "+a+"/f && "+rename+" "+a+"/f "+c+"/f")
			if strings.Contains(across, "separate mounts") == (rename == "mv") { // which copies instead
				t.Errorf("%s: %q", rename, across)
			}
		}
		wantEqual(t, d.ReadFile(c+"/f")+d.ReadFile(notes), "new\n{}")
		d.host.Close()
		wantContains(t, d.Run("review", "--json", "demo").Get(`paths.#(reason=="mounted")#.grant`).Raw,
			"--write "+filepath.Dir(notes)+`"`, "--write "+filepath.Dir(a)+`"`)
	})
}

func TestAFileMovesIntoAProjectThatIsProtected(t *testing.T) {
	onEachBackend(t, func(t *testing.T, d *coder) {
		const rename = `/usr/bin/python3 -Ic 'import os, sys; os.rename(*sys.argv[1:])' `
		d.Dir = filepath.Dir(d.project)
		d.start("--write", ".")
		d.inside("echo text > plan && " + rename + "plan shop/plan")
		wantEqual(t, d.ReadFile(d.project+"/plan"), "text\n")
		for _, folder := range []string{"shop", "shop/.git"} {
			wantContains(t, d.call("job", rename+folder+" aside"), "NOT changed")
		}
	})
}
