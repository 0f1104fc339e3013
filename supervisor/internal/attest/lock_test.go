package attest

import (
	"os"
	"strings"
	"testing"
)

// The fixture is signed with the key of the manual's vectors.
func TestAManifestWithALockKeepsVerifying(t *testing.T) {
	text, err := os.ReadFile("testdata/manifest-v2.json")
	must(t, err)
	ring := published(t).ring
	m, err := ParseManifest(text)
	must(t, err)
	if status, _ := ring.Check(m, m.Issued); status != Valid || m.Lock.Packages[0].Version != "1.0" || !strings.Contains(m.Lock.Files["requirements.txt"], "helper==1.0") {
		t.Errorf("it is %s, with %+v", status, m.Lock)
	}
	m, err = ParseManifest([]byte(strings.Replace(string(text), "helper==1.0", "helper==6.6", 1)))
	must(t, err)
	if status, _ := ring.Check(m, m.Issued); status != Bad {
		t.Errorf("with another lock it is %s", status)
	}
	if _, err := ParseManifest([]byte(strings.Replace(string(text), `"version": 2`, `"version": 1`, 1))); err == nil {
		t.Error("version 1 took a lock")
	}
}
