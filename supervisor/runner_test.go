package supervisor

import (
	"testing"
	"time"

	"stockade/profiles"
	"stockade/supervisor/internal/audit"
)

func TestALaterStartGetsNoNewShareOfTheLog(t *testing.T) {
	home := t.TempDir()
	lazy := profiles.Layer{Set: map[string][]string{"start": {"lazy"}}}
	r := &runner{store: scratchStore(t, home), opts: Options{Command: []string{"/bin/cat"}, Dir: home, Flags: lazy}, session: t.Context()}
	if why := r.open(t.Context()); why != nil {
		t.Fatal(why)
	}
	admitted := func() (n int) {
		for r.launch.journal.admit(audit.Record{Event: audit.Blocked}) {
			n++
		}
		return n
	}
	r.options()
	defer r.closeLaunches(0)
	first := admitted()
	r.opened = time.Time{}
	options, err := r.reload(t.Context())
	if must(t, err); options == nil || first < floodBurst || admitted() >= reserveBurst {
		t.Errorf("after %d events, a new start may log as many again", first)
	}
}
