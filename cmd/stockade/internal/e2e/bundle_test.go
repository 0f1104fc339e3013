package e2e

import (
	"fmt"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/puppet"
)

func TestPolicyCheckCatchesEachMistakeInABundle(t *testing.T) {
	t.Parallel()
	r := newRig(t, withTools("add"))
	public := r.keygen("team")
	manifest, private := r.manifest("team"), r.user.ReadFile(filepath.Join(r.user.Dir, "team.key"))
	bundle := func(name string, changes map[string]string) string {
		all := map[string]string{"policy.toml": "version = 1", "keys/team.pub": public, "manifests/m.json": manifest,
			"policy.d/a.rego": "package stockade", "README.md": "Ours.", "policy.toml.bak": "version = 1"}
		for file, text := range changes {
			all[file] = text
		}
		for file, text := range all {
			if text != "" {
				r.user.WriteFile(name+"/"+file, text)
			}
		}
		return filepath.Join(r.user.Home, name)
	}
	r.user.MustRun("policy", "check", bundle("sound", nil))
	for want, changes := range map[string]map[string]string{
		"changed after it was signed":    {"manifests/m.json": strings.Replace(manifest, `"add"`, `"sub"`, 1)},
		"add its .pub file":              {"keys/team.pub": ""},
		"did you mean policy.toml":       {"policy.toml": "", "policy.tml": "version = 1"},
		"more.toml is never read":        {"more.toml": "version = 1"},
		"did you mean policy.d/b.rego":   {"b.rego": "package stockade"},
		"did you mean policy.d/c.rego":   {"policy.d/c.reg": "package stockade"},
		"did you mean manifests":         {"manifest/n.json": manifest},
		"team.key is a private key":      {"keys/team.key": private},
		"old/notes.txt is a private key": {"old/notes.txt": "Ours:\r\n" + private},
	} {
		r.wantFailure([]string{"policy", "check", bundle(fmt.Sprintf("%x", want), changes)}, want)
	}
	r.wantFailure([]string{"policy", "check", filepath.Dir(r.user.WriteFile("lone/policy.tml", "version = 1"))}, "did you mean policy.toml")
	two := r.user.Run("policy", "check", bundle("two", map[string]string{"keys/team.pub": "", "more.toml": "version = 1"}))
	wantContains(t, two.Stderr, "add its .pub file\nstockade: ")
	r.wantFailure([]string{"policy", "check", r.user.Mkdir("empty")}, "nothing to check")

	// The package that revokes a key must be able to ship.
	revoked := r.user.MustRun("policy", "check", bundle("revoked", map[string]string{"keys/team.pub": "", "keys/revoked/team.pub": public,
		"policy.toml": "version = 1\ndeny = [{group = \"no-such-group\"}]"}))
	wantContains(t, strings.Join(strings.Fields(revoked.Stdout), " "), "m.json is revoked", `no group "no-such-group"`)
}

func TestDoctorFailsWhereTheAdministratorsFilesDoNotDoTheirJob(t *testing.T) {
	r, admin := governed(t, "", withTools("add"))
	old, next := r.keygen("old"), r.keygen("next")
	admin.WriteFile("manifests/old.json", r.manifest("old"))
	admin.WriteFile("keys/old.pub", old)
	r.user.MustRun("doctor")

	admin.WriteFile("keys/revoked/old.pub", old)
	r.wantFailure([]string{"doctor", "--json"}, "manifest_invalid")
	admin.WriteFile("keys/next.pub", next)
	admin.WriteFile("manifests/next.json", r.manifest("next"))
	wantContains(t, r.user.MustRun("doctor", "--json").Stdout, "manifest_invalid") // the server has a valid one again

	admin.WriteFile("polcy.toml", "version = 1")
	r.wantFailure([]string{"doctor"}, "polcy.toml is never read")
}

func TestARuleGoesByTheAccountsGroups(t *testing.T) {
	r, admin := governed(t, `deny = [{group = "root"}, {group = "no-such-group"}]`, puppet.Script{})
	r.open(modern, noCapabilities).settle()
	id := strings.TrimSpace(r.user.Finish(r.user.Command("id", "-g")).Stdout)
	group, err := user.LookupGroupId(id)
	must(t, err)
	r.rule(admin, fmt.Sprintf(`deny = [{group = %q}]`, group.Name))
	wantContains(t, r.wantNoStart("floor_refused"), "deny 1")
}
