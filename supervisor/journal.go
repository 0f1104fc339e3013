package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/spec"
)

// A server can cause events at will, and enough of them would push every other
// server's history out of a bounded log. So each of its supervisors may log
// floodBurst of them, and then one every floodEvery. Each kind of event has a
// reserve beside that, so that a flood of one kind hides no other.
const (
	floodBurst, floodEvery     = 10_000, time.Second
	reserveBurst, reserveEvery = 20, time.Minute
)

// A journal takes one server's events to the audit log, and those that a
// person should hear of to stderr.
type journal struct {
	store  *Store
	server string
	scrub  func(string) string
	// reported is set where the caller itself shows the sandbox, the verdicts on
	// tools, and how the server ended.
	reported   bool
	unanswered atomic.Bool // the server ended with a request open

	writing sync.RWMutex
	writer  *audit.Writer
	exports []profiles.Export

	mu         sync.Mutex
	share      *rate.Limiter
	reserves   map[[2]string]*rate.Limiter // by event and reason, which are words of ours
	suppressed int
}

func (s *Store) journal(server string, settings profiles.Settings, secrets func() []string) *journal {
	// Made at first use, when the server is booting already.
	replacer := sync.OnceValue(func() *strings.Replacer { return scrubber(secrets()) })
	scrub := func(text string) string { return replacer().Replace(text) }
	return &journal{
		store: s, server: server, writer: s.logWriter(settings.LogExport), exports: settings.LogExport, scrub: scrub,
		share: rate.NewLimiter(rate.Every(floodEvery), floodBurst), reserves: map[[2]string]*rate.Limiter{},
	}
}

func (s *Store) logWriter(to []profiles.Export) *audit.Writer {
	var exports []*audit.Export
	for _, e := range to {
		if e.Service == profiles.Journald {
			exports = append(exports, audit.Journald(e.Socket))
		} else {
			exports = append(exports, audit.Syslog(e.Socket))
		}
	}
	return s.audit.Writer(func(err error) { s.stderr.Say(err.Error()) }, exports...)
}

// exportTo changes where later records go. It must not run beside close.
func (j *journal) exportTo(to []profiles.Export) {
	if slices.Equal(to, j.exports) {
		return
	}
	j.writing.Lock()
	old := j.writer
	j.writer, j.exports = j.store.logWriter(to), to
	j.writing.Unlock()
	_ = old.Close() // it has warned
}

// scrubber masks each secret, also as a quoted string spells it.
func scrubber(secrets []string) *strings.Replacer {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if len(secret) >= 4 { // masking less would only show what it is
			quoted := strconv.Quote(secret)
			pairs = append(pairs, secret, profiles.Masked, quoted[1:len(quoted)-1], profiles.Masked)
		}
	}
	return strings.NewReplacer(pairs...)
}

func (j *journal) add(r audit.Record) audit.Record {
	r.Server, r.Principal = j.server, cmp.Or(r.Principal, j.store.principal)
	r.Clean(j.scrub)
	j.writing.RLock()
	defer j.writing.RUnlock()
	j.writer.Add(r)
	return r
}

// note logs what a server can cause at will, and reports whether there was room.
func (j *journal) note(r audit.Record) bool {
	admitted := j.admit(r)
	if admitted {
		j.add(r)
	}
	return admitted
}

// tell logs something that went wrong, and says so on stderr.
func (j *journal) tell(r audit.Record) {
	if !j.admit(r) {
		return
	}
	if r = j.add(r); r.Reason == "server_exited" {
		j.unanswered.Store(true)
	}
	if j.reported && (r.Event == audit.Stop || r.Reason == "server_exited" || r.Tool != "") {
		return
	}
	what := strings.TrimSpace(r.Event + " " + cmp.Or(r.Tool, r.Method, r.Subject))
	j.store.stderr.Say(strings.TrimSuffix(fmt.Sprintf("%s: %s (%s): %s", j.server, what, r.Reason, r.Message), ": "))
}

// verdict implements [interpose.Options.Log].
func (j *journal) verdict(e interpose.Event) { j.verdictFor(j.store.principal, e) }

func (j *journal) verdictFor(principal string, e interpose.Event) {
	r := audit.Record{Principal: principal, Event: string(e.Verdict), Reason: e.Reason, Method: e.Method, Tool: e.Tool, Arguments: e.Arguments, Message: e.Message}
	switch {
	case e.Verdict == interpose.Refused, e.Verdict == interpose.Held, e.Verdict == interpose.Alerted, e.Verdict == interpose.Dropped:
		j.tell(r)
	case e.Verdict == interpose.Allowed && !serverAsks(e.Method):
		j.add(r)
	default:
		j.note(r)
	}
}

// serverAsks reports whether a method is one that a server starts, as often as it likes.
func serverAsks(method string) bool {
	return method == "elicitation/create" || method == "sampling/createMessage" || method == "roots/list"
}

func (j *journal) admit(r audit.Record) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.share.Allow() && !j.reserveFor(r).Allow() {
		j.suppressed++
		return false
	}
	j.reportSuppressed()
	return true
}

func (j *journal) reserveFor(r audit.Record) *rate.Limiter {
	kind := [2]string{r.Event, r.Reason}
	if j.reserves[kind] == nil {
		burst := reserveBurst
		if r.Event == audit.Connected { // or a few decoys would hide where it really went
			burst = maxHosts
		}
		j.reserves[kind] = rate.NewLimiter(rate.Every(reserveEvery), burst)
	}
	return j.reserves[kind]
}

func (j *journal) reportSuppressed() {
	if j.suppressed > 0 {
		j.add(audit.Record{Event: audit.Lost, Reason: "flood", Message: fmt.Sprintf("%d events of this server came too fast to log", j.suppressed)})
		j.suppressed = 0
	}
}

// unenforced reports the layers that do not hold, one line for each cause.
func (j *journal) unenforced(report sandbox.Report) {
	for _, gap := range Gaps(report) {
		r := j.add(audit.Record{Event: audit.Unenforced, Subject: strings.Join(gap.Layers, ", "), Message: gap.Why})
		if !j.reported {
			j.store.stderr.Say(fmt.Sprintf("%s: not enforced: %s: %s", j.server, r.Subject, r.Message))
		}
	}
}

// A Gap is the layers of a sandbox that are unenforced for one reason.
type Gap struct {
	Layers []string
	Why    string
}

// Gaps groups what a report leaves unenforced.
func Gaps(report sandbox.Report) (gaps []Gap) {
	for _, layer := range report.Unenforced() {
		i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Why == layer.Detail })
		if i < 0 {
			i, gaps = len(gaps), append(gaps, Gap{Why: layer.Detail})
		}
		gaps[i].Layers = append(gaps[i].Layers, layer.Name)
	}
	return gaps
}

func (j *journal) close() {
	j.mu.Lock()
	j.reportSuppressed()
	j.mu.Unlock()
	_ = j.writer.Close() // the writer has warned
}

func noSecrets() []string { return nil }

// record logs what a person did, durably.
func (s *Store) record(server string, records ...audit.Record) error {
	// The exports are those of whichever files are sound.
	resolved, _ := spec.Resolve(spec.Read(s.account, server, profiles.Layer{}, nil), spec.Facts{})
	j := s.journal(server, resolved.Settings, noSecrets)
	defer s.stderr.Flush()
	defer j.close()
	for _, r := range records {
		j.add(r)
	}
	if err := j.writer.Sync(); err != nil {
		return fmt.Errorf("that is done, but not logged: %w", err)
	}
	return nil
}
