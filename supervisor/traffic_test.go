package supervisor

import (
	"fmt"
	"testing"

	"stockade/profiles"
	"stockade/supervisor/internal/audit"
)

func TestAFloodHidesNoConnection(t *testing.T) {
	j := scratchStore(t, t.TempDir()).journal("a", profiles.Settings{}, noSecrets)
	defer j.close()
	for j.admit(audit.Record{Event: audit.Blocked}) {
	}
	const hosts = 10 * reserveBurst
	traffic := newTraffic(j)
	for i := range hosts {
		traffic.connected(fmt.Sprintf("%d.example.test", i), nil)
	}
	if len(traffic.logged) != hosts {
		t.Errorf("%d of %d hosts were logged", len(traffic.logged), hosts)
	}
}
