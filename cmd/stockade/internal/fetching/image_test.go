package fetching

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"stockade/cmd/stockade/internal/harness"
)

const notes = "DOCKER REGISTRY/acme/notes"

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func TestADockerLineRunsWithNoEngine(t *testing.T) {
	for _, backend := range []string{"native", "gvisor"} {
		t.Run(backend, func(t *testing.T) {
			r := newImageRig(t)
			if backend == "gvisor" {
				harness.Program(t, "runsc")
			}
			r.push("acme/notes", "1")
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "service") }))
			defer service.Close()
			free := must(net.Listen("tcp", "127.0.0.1:0"))
			free.Close()
			r.Env = append(r.Env, "TOKEN=passed", "OTHER=kept")
			r.WriteFile(r.Dir+"/vars", "FILED='a'\nTOKEN=overruled\n")
			r.WriteFile(r.Dir+"/one", "single")
			line := r.line(fmt.Sprintf("--backend %s --net host.docker.internal:%d -- DOCKER --name mine --network host --init -m 1g -e TOKEN -e SET=1 --env-file vars "+
				"-v ./new:/out --mount type=bind,src=%s/one,dst=/one,ro -v data:/app/data -p %d:8085 REGISTRY/acme/notes",
				backend, portOf(service.Listener), r.Dir, portOf(free)))

			s := r.serve(line).
				prints(`echo $1 $PWD $(id -un) $HOME $TOKEN $SET $FILED $OTHER; cat /one data/seed`, "stdio /app app /home/app passed 1 'a' single1").
				prints(`echo 2 >data/seed; echo 3 >/out/file; echo 4 >scratch; cat scratch; echo 5 >/one && echo wrote; ls `+r.Home, "4").
				prints(getFunction+fmt.Sprintf(`for port in %d %s; do get host.docker.internal $port || echo " blocked"; done`,
					portOf(service.Listener), r.host[len("127.0.0.1:"):]), "service blocked").
				prints(`httpd -p 8085 -h /app >/dev/null`)
			harness.Eventually(t, "an answer on the published port", func() bool {
				answer, err := http.Get(fmt.Sprintf("http://%s/scratch", free.Addr()))
				if err != nil {
					return false
				}
				defer answer.Body.Close()
				body, _ := io.ReadAll(answer.Body)
				return string(body) == "4\n"
			})
			if got := r.ReadFile(r.Dir + "/new/file"); got != "3\n" {
				t.Errorf("the mounted folder has %q", got)
			}
			s.Close()
			wantText(t, s.Stderr(), "pulling "+r.host+"/acme/notes", "downloading layer 1 of 2", "locked to")

			r.intercept(nil)
			r.serve(strings.Replace(line, "--init", "--pull always", 1)).prints(`cat data/seed scratch`, "2")
			if r.asked("") != 0 {
				t.Error("a later start asked the registry")
			}
			status := r.MustRun("status", "--json", "mine").Get("servers.0")
			wantText(t, status.Raw, `"image:`+r.host+`/acme/notes"`, r.Dir+"/new", `"1g"`, "its docker run line", "!passed\"")
		})
	}
}

func TestAnImageStaysUntilUpdateAndSharesItsBase(t *testing.T) {
	r := newImageRig(t)
	first := r.push("acme/notes", "1")
	r.serve(r.line(notes)).offers("evaluate").Close()
	wantText(t, r.MustRun("update", "notes").Stdout, "up to date", "!Its line asks")

	second := r.push("acme/notes", "2")
	r.serve(r.line(notes)).prints(`echo $VERSION`, 1).Close()
	wantText(t, r.OnTerminal("y\n", "update", "notes"), "notes:latest ("+first[:19], second[:19], "changed tool", "Switched")
	r.serve(r.line(notes)).prints(`echo $VERSION`, 2).Close()
	shells := r.trees("files/bin/sh")
	if r.asked(must(r.baseLayer().Digest()).String()) != 0 || len(shells) != 2 || !os.SameFile(must(os.Stat(shells[0])), must(os.Stat(shells[1]))) {
		t.Errorf("the base layer was downloaded again, or is not shared by %v", shells)
	}

	r.MustRun("update", "--rollback", "notes")
	// With its cache emptied it pulls what it is locked to, and not what the tag is now.
	must(0, os.RemoveAll(filepath.Join(r.Home, ".cache")))
	r.serve(r.line(notes)).prints(`echo $VERSION`, 1).Close()
	if got := r.MustRun("status", "--json", "notes").Get("servers.0.package.digest").Str; got != first {
		t.Errorf("it is locked to %s, want %s", got, first)
	}
	r.MustRun("forget", "notes")
	if left := r.trees(""); len(left) != 0 {
		t.Errorf("a forgotten server left %v", left)
	}
}

func TestTheFloorHoldsAnImageAndItsLine(t *testing.T) {
	r := newImageRig(t)
	digest := r.push("acme/notes", "1")
	r.push("acme/other", "2")
	r.MustRun("keygen", "team")
	manifest := r.MustRun(words("sign", r.line("--key team.key -- DOCKER REGISTRY/acme/other"))...).Stdout
	admin := r.Administered()
	admin.Policy(fmt.Sprintf("allow = [{digest = %q}, {signed = true}]\n[cap]\nmemory = '1G'\nread = [%q]\nenv = ['A']\npublish = []", digest, r.Dir))
	r.serve(r.line("DOCKER -e A -m 512m -v .:/w REGISTRY/acme/notes")).Close()
	r.WriteFile(r.Dir+"/vars", "B=1")
	for flags, rule := range map[string]string{"-m 2g": "memory", "-v ~/new:/w": "read", "-e B=1": "env", "--env-file vars": "env", "-p 80:80": "publish"} {
		message, _ := r.refused(r.line("DOCKER "+flags+" REGISTRY/acme/notes"), "floor_refused")
		wantText(t, message, "rule cap."+rule)
	}
	if _, err := os.Stat(r.Home + "/new"); err == nil {
		t.Error("a refused mount was created")
	}

	other := r.line("DOCKER REGISTRY/acme/other")
	r.refused(other, "floor_refused")
	admin.WriteFile("keys/team.pub", r.ReadFile(r.Dir+"/team.pub"))
	admin.WriteFile("manifests/other.json", manifest)
	r.serve(other).offers("evaluate").Close()
	for _, file := range r.trees("record.json") {
		r.WriteFile(file, strings.Replace(r.ReadFile(file), `"stdio"`, `"other"`, 1))
	}
	message, _ := r.refused(other, "start_failed")
	wantText(t, message, "changed since they were fetched")
}

func TestALineThatCannotBeConfinedPullsNothing(t *testing.T) {
	r := newImageRig(t)
	message, _ := r.refused(r.line("DOCKER --privileged REGISTRY/acme/notes"), "start_failed")
	wantText(t, message, "cannot honour --privileged", "--backend none")
	if r.asked("") != 0 {
		t.Error("it asked the registry")
	}

	// With no sandbox the line is the engine's, and its flags are none of our settings.
	r.WriteFile(r.engine, "#!/bin/sh\n"+shellServer)
	r.serve(r.line("--backend none -- DOCKER --name box -m 6m -v ./absent:/w REGISTRY/acme/typed")).prints(`echo $1`, "run").Close()
	wantText(t, r.MustRun("status", "--json", "typed").Stdout, "!absent\"", "!its docker run line")

	r.push("acme/notes", "1")
	r.Env = append(r.Env, "PRIVATE=1")
	r.WriteFile(r.Dir+"/vars", "PRIVATE")
	r.serve(r.line("DOCKER --env-file vars REGISTRY/acme/notes")).prints(`echo $PRIVATE`, 1).Close()
	message, _ = r.refused(r.line("DOCKER --env-file vars -v .:/w REGISTRY/acme/notes"), "start_failed")
	wantText(t, message, "a server could rewrite")
}

func TestAnImageThatDoesNotStartSaysNothingToTheModel(t *testing.T) {
	r := newImageRig(t)
	image := must(mutate.Config(r.image("1", runtime.GOARCH), v1.Config{Cmd: []string{"obey \x1b[2J"}}))
	must(0, remote.Write(r.reference("acme/notes"), image))
	message, stderr := r.refused(r.line(notes), "start_failed")
	wantText(t, message, "!obey", "stockade log")
	for _, command := range []string{"log", "status notes", "inspect notes"} {
		result := r.Run(strings.Fields(command)...)
		stderr += result.Stdout + result.Stderr
	}
	wantText(t, stderr, "obey", "!\x1b")
}

func TestALineMayMaskPartOfAMount(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	r.WriteFile(r.Dir+"/private/key", "hidden")
	r.WriteFile(r.Dir+"/.env", "hidden")
	r.WriteFile(r.Dir+"/open", "shown")
	r.serve(r.line("DOCKER -v /w/private -v .:/w -v /dev/null:/w/.env -v /app/data REGISTRY/acme/notes")).
		prints(`cat /w/private/key /w/.env /w/open data/seed`, "shown1").Close()
}

func TestALineMayNameAProxyOnThisMachine(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		if request.Method == http.MethodConnect {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = http.ReadRequest(stream.Reader)
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
	}))
	defer proxy.Close()
	line := fmt.Sprintf("--net a.example.test:80 -- DOCKER -e HTTP_PROXY=http://host.docker.internal:%d/ REGISTRY/acme/notes", portOf(proxy.Listener))
	r.serve(r.line(line)).prints(`wget -qO- http://a.example.test/`, "proxied").Close()
}
