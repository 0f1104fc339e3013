package supervisor

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func scratchStore(t *testing.T, home string) *Store {
	s, err := Open(home, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestGrantSaysWhyItCannotEditUTF16(t *testing.T) {
	s := scratchStore(t, t.TempDir())
	must(t, os.Mkdir(s.account.Servers(), 0o700), os.WriteFile(s.account.ServerFile("a"), []byte("\xff\xfe#\x00\n\x00"), 0o600))
	if _, err := s.Grant("a", "/", profiles.Layer{Set: map[string][]string{"net": {"a.example"}}}); err == nil || !strings.Contains(err.Error(), "not in UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestDecoysHideNoAlert(t *testing.T) {
	s, project := scratchStore(t, t.TempDir()), t.TempDir()
	w := &watch{ledger: s.ledger.Server("a", "default", "/bin/a"), journal: s.journal("a", profiles.Settings{}, noSecrets)}
	defer w.journal.close()
	plant := func(name string) string {
		path := filepath.Join(project, name)
		must(t, os.MkdirAll(path, 0o700))
		w.alerted(sandbox.Alert{Kind: sandbox.AlertRunLater, Path: path})
		return path
	}
	wantShown := func(want ...string) {
		t.Helper()
		entry, err := s.ledger.Entry("a")
		if got := alertsOf(entry); err != nil || !slices.EqualFunc(got, want, func(a Alert, path string) bool { return a.Path == path }) {
			t.Errorf("shown: %v (%v), want %v", got, err, want)
		}
	}
	for i := range 32 {
		plant(fmt.Sprint("decoys/", i))
	}
	plant("no room")
	must(t, os.RemoveAll(filepath.Join(project, "decoys")))
	wantShown("/")
	wantShown("/", plant("later"))
}

func TestPolicyInputsAreReadToTheEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inputs.json")
	for text, want := range map[string]int{"{}\n{}\n": 2, " [{}, {}\n]\n": 2, "[ ]": 0, "[{}] [{}]": -1, "{}} {}": -1, "[{},": -1, "[{}": -1} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if inputs, err := readInputs(path); (err != nil) != (want < 0) || err == nil && len(inputs) != want {
			t.Errorf("%q gives %d inputs (%v)", text, len(inputs), err)
		}
	}
}

func TestSamplerKeepsItsKeyForItsEndpoint(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	var got string
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got = r.Header.Get("Authorization")
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	}))
	defer endpoint.Close()
	client := http.Client{Transport: sampler{endpoint.URL + "/v1", "key", http.DefaultTransport}}
	if answer, err := client.Get(endpoint.URL + "/v1/chat"); err == nil {
		answer.Body.Close()
	}
	if got != "Bearer key" {
		t.Errorf("the endpoint got %q", got)
	}
}

func TestFloodCannotWashOutTheLog(t *testing.T) {
	s := scratchStore(t, t.TempDir())
	j := s.journal("a", profiles.Settings{}, noSecrets)
	for range floodBurst + 2000 {
		j.verdict(interpose.Event{Verdict: interpose.Noted})
	}
	for range 2000 {
		j.verdict(interpose.Event{Verdict: interpose.Allowed, Method: "roots/list"})
	}
	j.verdict(interpose.Event{Verdict: interpose.Allowed, Method: "tools/call"})
	for _, reason := range append(slices.Repeat([]string{"unknown_id"}, 2000), "invalid_result") {
		j.verdict(interpose.Event{Verdict: interpose.Refused, Reason: reason, Method: reason})
	}
	j.close()
	events := map[string]int{}
	err := s.Log(t.Context(), LogQuery{}, func(r Record, _ []byte) error {
		events[r.Event+r.Method]++
		return nil
	})
	if err != nil || events["noted"] < floodBurst || events["noted"]+events["allowedroots/list"] > floodBurst+1000 || events["allowedtools/call"] != 1 || events["lost"] == 0 {
		t.Errorf("logged %v (%v)", events, err)
	}
	if events["refusedinvalid_result"] != 1 || events["refusedunknown_id"] < reserveBurst || events["refusedunknown_id"] > 1000 {
		t.Errorf("after the flood, logged %v", events)
	}
}

func TestDoctorNamesTheCause(t *testing.T) {
	failure := func(cause sandbox.Cause) error { return &sandbox.Error{Cause: cause, Err: io.EOF, Fix: "its own fix"} }
	for _, c := range []struct {
		got        Check
		cause, fix string
	}{
		{failedSandbox(failure(sandbox.CauseAppArmor), machine{binary: "/opt/my tools/stockade"}), "apparmor", `profile stockade "/opt/my tools/stockade" flags=(unconfined) {`},
		{failedSandbox(failure(sandbox.CauseNamespaces), machine{}), "namespaces", "its own fix"},
		{failedSandbox(&sandbox.Error{Cause: sandbox.CauseNamespaces, Err: io.EOF, Fix: "run: sysctl -w a.b=1"}, machine{container: true}), "namespaces", "\n  sysctl -w a.b=1\n"},
		{failedSandbox(failure(sandbox.CauseNamespaces), machine{container: true}), "container", "--backend none"},
		{failedSandbox(failure(sandbox.CauseKernel), machine{kernel: "4.4.0-19041-Microsoft"}), "wsl1", "wsl --set-version"},
		{failedSandbox(failure(sandbox.CauseKernel), machine{kernel: "5.10.16.3-microsoft-standard-WSL2"}), "kernel", "5.10.16.3"},
		{failedSandbox(failure(sandbox.CauseCgroups), machine{cgroup2: true, system: true}), "cgroups", "loginctl enable-linger"},
		{failedSandbox(failure(sandbox.CauseCgroups), machine{cgroup2: true, kernel: "6.6-microsoft"}), "cgroups", "systemd=true"},
		{failedSandbox(failure(sandbox.CauseCgroups), machine{}), "cgroups", "unified_cgroup_hierarchy"},
	} {
		if c.got.Cause != c.cause || !strings.Contains(c.got.Fix, c.fix) || strings.Contains(c.got.Fix, "apparmor_restrict") {
			t.Errorf("want %s and %q, got %+v", c.cause, c.fix, c.got)
		}
	}
}
