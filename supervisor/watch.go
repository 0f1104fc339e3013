package supervisor

import (
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
)

const (
	maxRecentBlocks = 64
	maxWarnings     = 64
	// repeatBlock is how often a host that keeps being tried is recorded again.
	repeatBlock = time.Minute
	// A server can try new hosts for ever, so each write to the shared ledger
	// waits a step longer than the one before.
	saveStep, maxSavePause = 10 * time.Millisecond, 5 * time.Second
)

// A watch collects what the sandbox reports about one launch.
type watch struct {
	mu       sync.Mutex
	recent   []recentBlock // oldest first
	pause    time.Duration
	timer    *time.Timer // set while a save is due
	warnings []string

	saving sync.Mutex
}

type recentBlock struct {
	ledger.Block
	told    time.Time
	unsaved bool
}

// blocked implements [sandbox.Plan.Blocked].
func (l *launch) blocked(b sandbox.Blocked) {
	block := recentBlock{Block: ledger.Block{Host: b.Host, Reason: b.Reason, Last: time.Now()}}
	if b.Port != 0 && b.Port != 443 {
		block.Host = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	if b.Grant.Host != "" {
		block.Net = b.Grant.String()
	}
	w := &l.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.recent, func(r recentBlock) bool { return r.Host == block.Host }); i >= 0 {
		block.told, block.unsaved = w.recent[i].told, w.recent[i].unsaved
		w.recent = slices.Delete(w.recent, i, i+1)
	}
	record := audit.Record{Event: audit.Blocked, Reason: b.Reason, Subject: block.Host}
	if time.Since(block.told) >= repeatBlock {
		block.told, block.unsaved = block.Last, true
		record.Message = "see `stockade review " + l.name + "`"
		l.journal.tell(record)
	} else {
		l.journal.note(record)
	}
	w.recent = append(w.recent[max(0, len(w.recent)+1-maxRecentBlocks):], block)
	if block.unsaved && w.timer == nil {
		w.timer, w.pause = time.AfterFunc(w.pause, l.saveBlocks), min(w.pause+saveStep, maxSavePause)
	}
}

func (l *launch) saveBlocks() {
	w := &l.watch
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	var fresh []ledger.Block
	for i, r := range w.recent {
		if r.unsaved {
			r.Last = r.Last.UTC()
			fresh, w.recent[i].unsaved = append(fresh, r.Block), false
		}
	}
	w.mu.Unlock()
	if len(fresh) == 0 {
		return
	}
	if err := l.ledger.Note(fresh, nil); err != nil {
		l.store.stderr.Say("`stockade review` will not show what was just blocked: " + err.Error())
	}
}

// alerted implements [sandbox.Plan.Alert].
func (l *launch) alerted(a sandbox.Alert) {
	if a.Kind != sandbox.AlertRunLater {
		l.watch.mu.Lock()
		defer l.watch.mu.Unlock()
		if slices.Contains(l.watch.warnings, a.Message) || len(l.watch.warnings) >= maxWarnings {
			return // each copy of the server repeats it
		}
		l.watch.warnings = append(l.watch.warnings, a.Message)
	} else if err := l.ledger.Alert(Alert{Path: a.Path, Message: a.Message, Time: time.Now().UTC()}, removed); err != nil {
		l.store.stderr.Say("`stockade status` will not show the next alert: " + err.Error())
	}
	l.journal.tell(audit.Record{Event: audit.Alert, Reason: a.Kind, Subject: a.Path, Message: a.Message})
}
