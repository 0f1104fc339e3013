package spec

import (
	"testing"

	"stockade/profiles"
)

func TestAProfilesOwnValuesHaveNoSayInWhatIsSensitive(t *testing.T) {
	for _, c := range []struct {
		own, setting, value string
		sensitive           bool
	}{
		{"MODE=plain", "memory", "1G", false},
		{"MODE=plain", "read", "/srv", true},
		{"MODE=plain", "env", "TOKEN", true},
		{"MODE=plain", "env", "TOKEN=secret", true},
		{"TOKEN", "read", "/srv", false},
	} {
		profile := Profile{Layer: profiles.Layer{Source: "profile a", Set: map[string][]string{"env": {c.own}}}}
		flags := profiles.Layer{Source: "flags", Set: map[string][]string{c.setting: {c.value}}}
		s, err := Resolve(Read(scratchAccount(t), "a", flags, nil), Facts{Profile: profile})
		if must(t, err); (len(s.Settings.Sensitive) > 0) != c.sensitive {
			t.Errorf("%+v: sensitive = %v", c, s.Settings.Sensitive)
		}
	}
}
