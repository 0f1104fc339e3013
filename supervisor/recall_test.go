package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"stockade/supervisor/internal/floor"
)

func TestNewRulesReachAServerThatCanNoLongerBePlanned(t *testing.T) {
	s, file := scratchStore(t, t.TempDir()), filepath.Join(t.TempDir(), "policy.toml")
	under := func(rules string) *launch {
		l := s.newLaunch(Options{}, true) // with no program, it has no plan
		must(t, os.WriteFile(file, []byte("version = 1\n"+rules), 0o600))
		policy, err := floor.Read(file)
		l.inputs.Account, l.inputs.Policy, l.plan.Named = s.account, policy, []string{"/srv/data"}
		must(t, err, l.resolve())
		return l
	}
	for rules, want := range map[string]bool{
		"cap.read = ['/srv']": false, "cap.read = ['/opt']": true, "proxy.url = 'http://proxy.test'": true, "mode = 'audit'\ncap.read = []": false,
	} {
		if got := under("").settingsDiffer(under(rules)); got != want {
			t.Errorf("%q restarts it: %v", rules, got)
		}
	}
}

func TestNothingStartsFromARecalledLaunch(t *testing.T) {
	s := scratchStore(t, t.TempDir())
	r := runner{store: s, launch: s.newLaunch(Options{}, true), session: t.Context()}
	r.launch.ruleState.recalled.Store(true)
	if _, err := r.Start(t.Context()); err == nil {
		t.Error("it started")
	}
}
