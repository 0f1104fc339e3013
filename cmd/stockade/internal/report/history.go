package report

import (
	"context"
	"slices"
	"strings"
	"time"

	"stockade/interpose"
	"stockade/supervisor"
)

// A history is what the log says of one server, in bounded memory.
type history struct {
	started   time.Time // for a host, most recently
	startSeq  uint64
	startPID  int    // of its supervisor, which may have logged before: while the server slept, or until it crashed
	principal string // of that start

	calls      map[string]int               // by tool
	principals map[string]map[string]int    // the same, for each
	admitted   map[string]supervisor.Record // by principal: the latest "authorized", with all scopes ever held
	events     map[string]*tally            // by reason, or by method for an input request that passed
}

type tally struct {
	times int
	last  supervisor.Record
}

func (b *builder) historyOf(name string) *history {
	if b.history[name] == nil {
		b.history[name] = &history{calls: map[string]int{}, principals: map[string]map[string]int{}, admitted: map[string]supervisor.Record{}, events: map[string]*tally{}}
	}
	return b.history[name]
}

func (b *builder) readLog(ctx context.Context) error {
	b.history, b.Sources.LogSince = map[string]*history{}, b.Since.UTC().Truncate(time.Second)
	err := b.Store.Log(ctx, supervisor.LogQuery{Since: b.Since}, func(r supervisor.Record, _ []byte) error {
		b.Sources.LogRecords++
		if r.Event == "forgotten" { // what follows is another server's
			delete(b.history, r.Server)
		}
		b.historyOf(r.Server).add(r)
		return nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var v supervisor.Verification
	if err == nil {
		v, err = b.Store.VerifyLog()
	}
	b.Sources.LogVerified = v.OK
	if err != nil {
		v.Faults = []string{err.Error()}
	}
	if !v.OK {
		b.Trust.add(Finding{ID: "log_broken", Severity: High, Title: "The audit log is not as it was written",
			Evidence:    from("log", "%s", v.Faults),
			Assumptions: []Text{"A power failure can cause this, and so can a program outside a sandbox. All evidence from the log is in doubt."},
			Fix:         &Fix{"Compare the log with an exported copy, and find out what changed it.", byAdmin, "`stockade log --verify` exits with 0."}})
	}
	return nil
}

func (h *history) callsOf(principal string) map[string]int {
	if h.principals[principal] == nil {
		h.principals[principal] = map[string]int{}
	}
	return h.principals[principal]
}

func (h *history) add(r supervisor.Record) {
	key := r.Reason
	switch {
	case r.Event == "start" && r.Reason != "inspect":
		h.started, h.startSeq, h.startPID, h.principal = r.Time, r.Seq, r.PID, r.Principal
		h.callsOf(r.Principal) // so that one who called nothing is listed too
		return
	case r.Event == "authorized" && r.Access != nil:
		if last := h.admitted[r.Principal].Access; last != nil {
			r.Access.Held = slices.Compact(slices.Sorted(slices.Values(append(r.Access.Held, last.Held...))))
		}
		h.admitted[r.Principal] = r
		h.callsOf(r.Principal)
		return
	case r.Event == string(interpose.Allowed) && r.Tool != "":
		h.calls[r.Tool]++
		h.callsOf(r.Principal)[r.Tool]++
		return
	case r.Event == string(interpose.Allowed):
		key = r.Method
	case r.Event == "would_refuse":
		key = r.Event
	case strings.HasPrefix(r.Reason, "signature_"):
		key = "signature"
	case r.Reason == "revision" && r.Message < "2026": // revisions are dates, and the modern era began then
		key = "legacy_revision"
	}
	if h.events[key] == nil {
		h.events[key] = new(tally)
	}
	h.events[key].times++
	h.events[key].last = r
}

// sinceStart reports whether a reason has been logged since a host last started the server.
func (h *history) sinceStart(reason string) bool {
	t := h.events[reason]
	return t != nil && (t.last.Seq > h.startSeq || t.last.PID == h.startPID)
}

// seen is the log's evidence for each of some reasons.
func (b *builder) seen(s *server, reasons ...string) (evidence []Evidence) {
	for _, reason := range reasons {
		t := b.historyOf(s.Name).events[reason]
		if t == nil || s.known == nil {
			continue
		}
		text := say("%s %s, last at %s (record %d)", reason, count(t.times, "time"), t.last.Time, int(t.last.Seq))
		if t.last.Tool != "" {
			text += say(" for %s", t.last.Tool)
		}
		if t.last.Message != "" {
			text += say(": %s", t.last.Message)
		}
		evidence = append(evidence, Evidence{"log", text})
	}
	return evidence
}
