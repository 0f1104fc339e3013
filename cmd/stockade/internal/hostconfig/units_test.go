package hostconfig

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestThePathUnitWatchesEachHost(t *testing.T) {
	unit, err := os.ReadFile("../../../../scripts/packaging/stockade-wrap.path")
	if err != nil {
		t.Fatal(err)
	}
	spell := strings.NewReplacer("~", "PathChanged=%h", "$CONFIG", "PathChanged=%h/.config")
	lines := strings.Split(string(unit), "\n")
	for _, h := range hosts() {
		if !slices.Contains(lines, spell.Replace(h.User[0])) {
			t.Errorf("add %s to stockade-wrap.path", spell.Replace(h.User[0]))
		}
	}
}
