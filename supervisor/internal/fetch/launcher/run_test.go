package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"stockade/supervisor/internal/program"
)

func parseRun(t *testing.T, dir, line string) *Line {
	t.Helper()
	l, err := Parse(program.Request{Argv: strings.Fields(line), Dir: dir, Home: "/home/u", Env: []string{"HOST=inherited", "DOCKER_HOST=unix:///srv/engine"}}, nil)
	if err != nil || l.Run == nil {
		t.Fatalf("%s: %+v, %v", line, l, err)
	}
	return l
}

func TestARunLineBecomesSettings(t *testing.T) {
	for line, want := range map[string]string{
		"docker run -i --rm --init --pull always -e A -eB=1 --env=C=2 a -e D":      "map[env:[A B=1 C=2]] [] [-e D]",
		"env A=1 B=2 podman container run -ite A a":                                "map[env:[A=1]] [] []",
		"docker run -m 1g --cpus=0.5 --pids-limit 9 --network host a":              "map[cpus:[0.5] memory:[1g] pids:[9]] [] []",
		"docker -l warn run -m 0 --pids-limit=-1 --cap-drop ALL a":                 "map[] [] []",
		"docker run -p 80:81 -p 0.0.0.0:82:82/tcp -p [::1]:83:83 a":                "map[publish:[80 82 83]] [] []",
		"docker run -v ./d:/d/ -v ~/f:/f:ro,z -v data:/v -v /anonymous a":          "map[read:[/home/u/f] write:[/w/d]] [{/d /w/d  false false true} {/f /home/u/f  false true true} {/v  data false false false} {/anonymous   true false false}] []",
		`docker run --mount type=bind,"src=/a,b",dst=/a,ro --mount src=v,dst=/v a`: "map[read:[/a,b]] [{/a /a,b  false true false} {/v  v false false false}] []",
		"docker run -v /anonymous --tmpfs /t:size=1m --read-only a":                "map[] [{/anonymous   true false false} {/t   false false false}] []",
		"docker run --platform linux/" + runtime.GOARCH + " a":                     "map[] [] []",
	} {
		l := parseRun(t, "/w", line)
		if got := fmt.Sprint(l.Run.Settings, l.Run.Binds, l.Args); got != want || l.Run.Refusal != nil {
			t.Errorf("%s\ngot  %s, %v\nwant %s", line, got, l.Run.Refusal, want)
		}
	}
}

func TestWhatASandboxCannotHonourIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/podman.sock", nil, 0o600); err != nil || os.Symlink("podman.sock", dir+"/link") != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"--privileged": "--privileged", "--pid host": "--pid", "--device /dev/fuse": "--device", "--cap-add=SYS_ADMIN": "--cap-add",
		"-id": "--detach", "--future-flag=1": "--future-flag", "--future-switch": "--future-switch",
		"--network mine": `"mine"`, "--security-opt seccomp=unconfined": "seccomp",
		"--platform plan9/386": "plan9", "--add-host a:10.0.0.1": "--add-host", "-v /a:/a:shared": "shared", "-v /dev/kvm:/k": "device",
		"-v /var/run/docker.sock:/s:ro": "socket", "--mount type=bind,src=/run/user/7,dst=/s": "socket", "-v ./link:/s": "socket",
		"-v /srv/engine:/s": "socket", "-v .:/s": "socket", "-v /srv:/s": "socket",
	} {
		if err := parseRun(t, dir, "docker run "+flags+" a").Run.Refusal; err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--backend none") {
			t.Errorf("%s: %v, want %s and the way out", flags, err, want)
		}
	}
	for _, line := range []string{
		"-H ssh://far run a", "run -p 80 a", "run -p 1-2:1-2 a", "run -p 53:53/udp a", "run -v a/b:/c a", "run -v ..x:c a", "run -w here a",
		"run --mount type=bind,dst=/a a", "run --env-file absent a", "run -e A",
	} {
		if parseRun(t, dir, "docker "+line).Run.Refusal == nil {
			t.Errorf("%s is not refused", line)
		}
	}
}

func TestAnEnginesEnvFileKeepsItsQuotes(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "e"), []byte("\ufeffA=\"$HOST\" # b\r\n\n  # C=1\n HOST\nUNSET\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if l := parseRun(t, dir, "docker run --env-file e a"); !slices.Equal(l.Loaded, []string{`A="$HOST" # b`, "HOST=inherited"}) || len(l.Run.Copying) != 1 {
		t.Errorf("%q, %v", l.Loaded, l.Run)
	}
}

func TestOnlyTheImageDecidesTheLock(t *testing.T) {
	key := func(line string) string { return parseRun(t, "/", line).Key() }
	if key("docker run a:1") != key("podman run --pull=always -e A a:1 b") || key("docker run a:1") == key("docker run a:2") {
		t.Error("the key does not go by the image")
	}
}

// The floor goes by the identity, so that must be the image that is pulled.
func TestALineCannotPassForAnotherImage(t *testing.T) {
	for _, line := range []string{
		"-i= other acme/a", "-i-name acme/a other", "a.test/acme/../other/a", "a.test/./other/a", "a.test/other//a", "a.test/other/a/",
	} {
		if l := parseRun(t, "/", "docker run "+line); l.Run.Refusal == nil {
			t.Errorf("%s pulls %s as %s", line, l.Specs[0].Text, l.Identity)
		}
	}
	for _, line := range []string{"-i=true -tu0 a", "-- a.test:5000/a_b/c.d-e:1.0", "[::1]:5000/a@sha256:00"} {
		if err := parseRun(t, "/", "docker run "+line).Run.Refusal; err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
