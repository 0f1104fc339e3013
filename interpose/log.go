package interpose

import (
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// qualified is a tool's one name in policy, logs and reports.
func (f *filter) qualified(tool string) string { return f.Settings.Name + "__" + clip(tool) }

// clip keeps a name that someone else wrote from filling the log.
func clip(name string) string { return strings.ToValidUTF8(name[:min(len(name), 256)], "") }

func (f *filter) logRequest(r *request, verdict Verdict, reason, message string) {
	e := Event{Verdict: verdict, Reason: reason, Method: clip(r.Method), Arguments: r.arguments, Message: message}
	if r.target != nil && r.target.Kind == KindTool {
		e.Tool = f.qualified(r.target.Name)
	}
	f.Log(e)
}

// logNoise logs what a peer can repeat at will, so that a flood cannot use up
// the server's share of the log.
func (f *filter) logNoise(verdict Verdict, reason, method, message string) {
	limit := f.noise[reason]
	if limit == nil {
		limit = rate.NewLimiter(rate.Every(10*time.Second), 10)
		f.noise[reason] = limit
	}
	if limit.Allow() {
		f.Log(Event{Verdict: verdict, Reason: reason, Method: clip(method), Message: message})
	}
}

// noteOnce logs a fact about a host's link, for the report.
func (f *filter) noteOnce(reason, method, message string) {
	if !f.notedOnce[reason] && !f.inspecting {
		f.notedOnce[reason] = true
		f.Log(Event{Verdict: Noted, Reason: reason, Method: method, Message: message})
	}
}

// noteRevision waits for an answer, since a host may probe in one era and settle in the other.
func noteRevision(t *turn, _ *request, _ *result) error {
	if t.revision != "" {
		t.noteOnce("revision", "", t.revision)
	}
	return nil
}

func (f *filter) logDropped(method string, err error) {
	why := refusalOf(err)
	f.logNoise(Dropped, why.reason, method, why.message)
}
