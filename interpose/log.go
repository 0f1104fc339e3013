package interpose

import (
	"strings"
	"time"

	"golang.org/x/time/rate"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
)

// A logger words events, and keeps those that can repeat from flooding the log.
type logger struct {
	write    func(Event)
	server   string
	limits   map[string]*rate.Limiter // by reason
	noted    map[string]bool          // by reason; nil if no such facts are wanted
	verdicts map[string]string        // the reasons last logged, by digest
}

func newLogger(o *Options) logger {
	return logger{o.Log, o.Settings.Name, map[string]*rate.Limiter{}, map[string]bool{}, map[string]string{}}
}

// qualified is a tool's one name in logs and reports, and "" for anything else.
func (l *logger) qualified(e *catalog.Entry) string {
	if e == nil || e.Kind != KindTool {
		return ""
	}
	return l.server + "__" + clip(e.Name)
}

// clip keeps a name that someone else wrote from filling the log.
func clip(name string) string { return strings.ToValidUTF8(name[:min(len(name), 256)], "") }

func (l *logger) request(r *request, verdict Verdict, reason, message string) {
	l.write(Event{verdict, reason, clip(r.Method), l.qualified(r.call.target), r.call.arguments, message})
}

// note logs what a peer can repeat at will, so that a flood cannot use up the
// server's share of the log.
func (l *logger) note(verdict Verdict, reason, method, message string) {
	if l.limits[reason] == nil {
		l.limits[reason] = rate.NewLimiter(rate.Every(10*time.Second), 10)
	}
	if l.limits[reason].Allow() {
		l.write(Event{Verdict: verdict, Reason: reason, Method: clip(method), Message: message})
	}
}

// failure is note for a refusal, and does nothing for nil.
func (l *logger) failure(verdict Verdict, method string, err error) {
	if err != nil {
		l.note(verdict, refusalOf(err).Reason, method, refusalOf(err).Message)
	}
}

// once logs a fact about a host's link, for the report.
func (l *logger) once(reason, method, fact string) {
	if l.noted != nil && !l.noted[reason] {
		l.noted[reason] = true
		l.write(Event{Verdict: Noted, Reason: reason, Method: method, Message: fact})
	}
}

// withheld logs an entry when its verdict changes, not at every list.
func (l *logger) withheld(s *decide.State, e *catalog.Entry) {
	reason := s.Withheld(e)
	if reason == l.verdicts[e.Digest] || reason == decide.ToolDenied {
		return
	}
	if len(l.verdicts) > catalog.MaxEntries {
		clear(l.verdicts)
	}
	if l.verdicts[e.Digest] = reason; reason == "" {
		return
	}
	event := Event{Verdict: Held, Reason: reason, Tool: l.qualified(e), Message: s.Explain(e, reason).Message}
	if reason == e.Voucher(s.Trust).Fault {
		event.Verdict = Alerted
	}
	l.write(event)
}
