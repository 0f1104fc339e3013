package spec

import (
	"os"
	"strings"
	"testing"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/sandbox"
)

func keeping(t *testing.T, secret string, plan *sandbox.Plan) *resolver {
	r := &resolver{Inputs: Inputs{Account: scratchAccount(t)}}
	var err error
	r.Settings, err = profiles.Merge(profiles.Layer{Source: "test", Set: map[string][]string{"secret": {secret}}})
	must(t, err)
	r.Plan = plan
	return r
}

// A name with PROXY in it is kept out of the plan's variables, and reaches the server among the image's.
func TestASecretFromAnImagesEnvFileIsKept(t *testing.T) {
	r := keeping(t, "PROXY_TOKEN=api.example.com", &sandbox.Plan{Image: &sandbox.Image{Env: []string{"PROXY_TOKEN=real-value"}}})
	r.Granted = Variables{"PROXY_TOKEN": "real-value"}
	if must(t, r.keepSecrets()); len(r.Plan.Secrets) != 1 {
		t.Errorf("it gets the real value: %v", r.Warnings)
	}
}

func TestAnAuthorityThatTheServerCanWriteIsWarnedOf(t *testing.T) {
	dir := files.Real(t.TempDir())
	must(t, os.WriteFile(dir+"/ca.pem", nil, 0o600))
	for writable, want := range map[string]int{dir: 1, dir + "/out": 0} {
		r := keeping(t, "TOKEN=api.example.com", &sandbox.Plan{Env: []string{"TOKEN=real-value", "NODE_EXTRA_CA_CERTS=" + dir + "/ca.pem"}})
		r.Write = []string{writable}
		if must(t, r.keepSecrets()); len(r.Warnings) != want || want > 0 && !strings.Contains(r.Warnings[0].Message, "ca.pem") {
			t.Errorf("with %s writable: %v", writable, r.Warnings)
		}
	}
}
