package fetching

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

func TestASecretStaysOutOfAnImage(t *testing.T) {
	const value = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"
	for _, backend := range []string{"native", "gvisor"} {
		t.Run(backend, func(t *testing.T) {
			r := newImageRig(t)
			if backend == "gvisor" {
				harness.Program(t, "runsc")
			}
			r.push("acme/notes", "1")
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+value)
			}))
			defer service.Close()
			r.WriteFile(r.Dir+"/vars.env", "TOKEN="+value+"\n")
			port := portOf(service.Listener)
			r.serve(r.line(fmt.Sprintf("--backend %s --secret TOKEN=localhost:%d -- DOCKER --env-file vars.env -v .:/w REGISTRY/acme/notes", backend, port))).
				prints(getFunction+fmt.Sprintf(`get localhost %d; get host.docker.internal %[1]d`, port), "truetrue").
				prints(`cat /w/vars.env /proc/[0-9]*/environ | grep -c R3al; grep -c "$TOKEN" /w/vars.env`, "0 1").
				prints(`head -qn1 $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS | uniq`, "-----BEGIN CERTIFICATE-----").
				Close()
		})
	}
}

func TestTheLogNamesTheVariablesOfADockerLine(t *testing.T) {
	r := newImageRig(t)
	r.push("acme/notes", "1")
	r.Env = append(r.Env, "NOTES_TOKEN=passed-value")
	// The second is a token where its name belongs, as after `-e $TOKEN`.
	r.serve(r.line("-- DOCKER -e NOTES_TOKEN -e pasted_in_by_mistake REGISTRY/acme/notes")).Close()
	wantText(t, r.MustRun("log").Stdout, "env=NOTES_TOKEN", "!passed-value", "!pasted_in_by_mistake")
}
