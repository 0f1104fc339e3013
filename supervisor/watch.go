package supervisor

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
)

const (
	maxRecent   = 64
	maxWarnings = 64
	// repeatNote is how often a host or path that keeps being tried is recorded again.
	repeatNote = time.Minute
	// A server can try new hosts for ever, so each write to the shared ledger
	// waits a step longer than the one before.
	saveStep, maxSavePause = 10 * time.Millisecond, 5 * time.Second
)

// A watch collects what the sandbox reports about one launch.
type watch struct {
	journal *journal
	ledger  *ledger.Server

	mu       sync.Mutex
	blocks   recent[ledger.Block]
	paths    recent[ledger.PathNote]
	pause    time.Duration
	timer    *time.Timer // set while a save is due
	warnings []string

	saving sync.Mutex
}

// recent holds the latest notes of one kind, oldest first.
type recent[T any] []recentNote[T]

type recentNote[T any] struct {
	note    T
	told    time.Time
	unsaved bool
}

// add puts a note in place of its like, and reports whether it is time to tell of it.
func (r *recent[T]) add(note T, like func(T) bool) (due bool) {
	n := recentNote[T]{note: note}
	if i := slices.IndexFunc(*r, func(old recentNote[T]) bool { return like(old.note) }); i >= 0 {
		n.told, n.unsaved = (*r)[i].told, (*r)[i].unsaved
		*r = slices.Delete(*r, i, i+1)
	}
	if due = time.Since(n.told) >= repeatNote; due {
		n.told, n.unsaved = time.Now(), true
	}
	*r = append((*r)[max(0, len(*r)+1-maxRecent):], n)
	return due
}

func (r recent[T]) takeUnsaved() (notes []T) {
	for i, n := range r {
		if n.unsaved {
			notes, r[i].unsaved = append(notes, n.note), false
		}
	}
	return notes
}

// blocked implements [sandbox.Plan.Blocked].
func (w *watch) blocked(b sandbox.Blocked) {
	block := ledger.Block{Host: b.Host, Reason: b.Reason, Last: time.Now().UTC(), Ignored: isTelemetry(b.Host)}
	if b.Port != 0 && b.Port != 443 {
		block.Host = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	if b.Grant.Host != "" {
		block.Net = b.Grant.String()
	}
	// A path can hold a secret that the server does have.
	if block.Request, block.Secrets = w.journal.scrub(b.Request), b.Secrets; block.Request == b.Request {
		block.Rule = b.Rule
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.blocks.add(block, block.Same)
	record := audit.Record{Event: audit.Blocked, Reason: b.Reason, Subject: subjectOfBlock(block)}
	if block.Rule != "" {
		record.Message = "--allow-request " + CommandLine(block.Rule) + " would allow it"
	}
	w.logNote(due, record)
}

// subjectOfBlock is a host, or a request as a rule spells it.
func subjectOfBlock(b ledger.Block) string {
	if method, path, _ := strings.Cut(b.Request, " "); method != "" {
		return method + " " + b.Host + path
	}
	return b.Host
}

// isTelemetry knows the hosts that a server does its job without, so that they ask for no attention.
func isTelemetry(host string) bool { return profiles.Globs(profiles.Telemetry.Entries()).Match(host) }

func (w *watch) notePaths(notes []sandbox.PathNote) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range notes {
		if note := storedNote(n); !n.Minor {
			w.logNote(w.paths.add(note, note.Same), audit.Record{Event: audit.Path, Reason: n.Reason, Subject: n.Path})
		}
	}
}

func storedNote(n sandbox.PathNote) ledger.PathNote {
	return ledger.PathNote{Path: n.Path, Reason: n.Reason, Needs: n.Needs, Write: n.Write, Why: n.Why, Last: time.Now().UTC()}
}

// logNote needs the watch's lock.
func (w *watch) logNote(due bool, record audit.Record) {
	if !due {
		w.journal.note(record)
		return
	}
	record.Message = strings.TrimPrefix(record.Message+"; see `stockade review "+w.journal.server+"`", "; ")
	w.journal.tell(record)
	if w.timer == nil {
		w.timer, w.pause = time.AfterFunc(w.pause, w.save), min(w.pause+saveStep, maxSavePause)
	}
}

func (w *watch) save() {
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	blocks, paths := w.blocks.takeUnsaved(), w.paths.takeUnsaved()
	w.mu.Unlock()
	if len(blocks)+len(paths) == 0 {
		return
	}
	if err := w.ledger.Note(blocks, paths); err != nil {
		w.journal.store.stderr.Say("`stockade review` will not show what was just blocked: " + err.Error())
	}
}

// blocksSince returns the connections that were refused since a time.
func (w *watch) blocksSince(since time.Time) (blocks []ledger.Block) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.blocks {
		if !r.note.Last.Before(since) {
			blocks = append(blocks, r.note)
		}
	}
	return blocks
}

// alerted implements [sandbox.Plan.Alert].
func (w *watch) alerted(a sandbox.Alert) {
	if a.Kind != sandbox.AlertRunLater {
		w.mu.Lock()
		defer w.mu.Unlock()
		if slices.Contains(w.warnings, a.Message) || len(w.warnings) >= maxWarnings {
			return // each copy of the server repeats it
		}
		w.warnings = append(w.warnings, a.Message)
	} else if err := w.ledger.Alert(Alert{Path: a.Path, Message: a.Message, Time: time.Now().UTC()}, removed); err != nil {
		w.journal.store.stderr.Say("`stockade status` will not show the next alert: " + err.Error())
	}
	w.journal.tell(audit.Record{Event: audit.Alert, Reason: a.Kind, Subject: a.Path, Message: a.Message})
}

// warn says what a start lacks, and keeps that for status.
func (w *watch) warn(reason, message string) {
	w.alerted(sandbox.Alert{Kind: reason, Message: message})
}

func (w *watch) warned() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.warnings)
}
