package image

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/program"
)

func TestNamesAreSpelledInFull(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for reference, want := range map[string]string{
		"node":                        "docker.io/library/node latest",
		"index.docker.io/mcp/git:1":   "docker.io/mcp/git 1",
		"localhost:5000/a/b" + digest: "localhost:5000/a/b ",
		"ghcr.io/a/b:1" + digest:      "ghcr.io/a/b 1",
		"Upper/Case":                  " ",
		"mcp/git@sha256:00":           " ",
	} {
		if repository, tag, _ := Names(reference); repository+" "+tag != want {
			t.Errorf("%s is %q %q, want %q", reference, repository, tag, want)
		}
	}
}

func TestALineMeansWhatItDoesInDocker(t *testing.T) {
	root, err := applyAll(t, "etc/ real/ real/passwd=- etc/passwd->/real/passwd", limits)
	check(t, err)
	writeFile(t, root+"/real/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n")
	writeFile(t, root+"/etc/group", "staff:x:50:\n")
	full := trees.Image{Entrypoint: []string{"run", "-x"}, Cmd: []string{"stdio"}, WorkingDir: "app", User: "app", Env: []string{"PATH=/bin"}}
	for _, c := range []struct {
		image      trees.Image
		line, want string
	}{
		{full, "a", "[run -x stdio] /app 1000:1001 PATH=/bin HOME=/home/app"},
		{full, "-w /w -u 0 a http -e", "[run -x http -e] /w 0:0 PATH=/bin HOME=/root"},
		{full, "--entrypoint sh -u app:staff a", "[sh] /app 1000:50 PATH=/bin HOME=/home/app"},
		{full, "--entrypoint= -u 7:8 a id", "[id] /app 7:8 PATH=/bin HOME=/"},
		{trees.Image{Cmd: []string{"serve"}, Env: []string{"HOME=/h"}}, "a", "[serve] / 0:0 PATH=" + defaultPath + " HOME=/h"},
		{full, "--entrypoint= a", "has no command"},
		{full, "-u stranger a", "no such user"},
		{trees.Image{Cmd: []string{"serve"}, WorkingDir: "/proc" + strings.Repeat("/a", maxPath)}, "a", "a path may have"},
	} {
		line, err := launcher.Parse(program.Request{Argv: strings.Fields("docker run " + c.line)}, nil)
		check(t, err)
		p, err := ProcessOf(line, &trees.Tree{Files: root, Record: trees.Record{Image: &c.image}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%v %s %d:%d %s %s", p.Argv, p.Dir, p.UID, p.GID, p.Env[0], p.Env[1])
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %s, want %s", c.line, got, c.want)
		}
	}
}

type answerAll struct{}

func (answerAll) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"http://localhost:5000/": true, "http://127.0.0.1:5000/": true, "https://10.0.0.1/": true, "http://10.0.0.1/": false, "http://a.example.test/": false,
	} {
		answer, err := guard{answerAll{}, true}.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
		if err == nil {
			answer.Body.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}
