// Package report writes a threat model of one user's MCP set-up from host
// configs, the ledger and the audit log. It starts no server and changes
// nothing. [Build] computes a [Report], which docs/audit.md describes.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
	"stockade/supervisor"
)

// Input is what a report is computed from.
type Input struct {
	Store  *supervisor.Store
	Survey *wrapping.Survey
	Since  time.Time // of the log
	// Parse reads the arguments of a wrapped entry, after "run".
	Parse func(args []string) (flags map[string][]string, command []string, err error)
}

// A Report has its sections in the order in which they are shown.
type Report struct {
	Version   int       `json:"version"`
	Generated time.Time `json:"generated"`
	User      string    `json:"user"`
	Sources   Sources   `json:"sources"`

	Trust struct {
		Boundaries []Boundary `json:"boundaries"`
		Servers    []Server   `json:"servers"`
		Meetings   []Meeting  `json:"meetings"`
		Section
	} `json:"trust_boundaries"`
	Wire        Section `json:"wire_findings"`
	Descriptors Section `json:"descriptor_findings"`
	Routes      struct {
		Routes []Route `json:"routes"`
		Section
	} `json:"route_map"`
	Authorization struct {
		Rows []Authority `json:"rows"`
		Section
	} `json:"authorization_matrix"`
	MRTR          Section  `json:"mrtr_findings"`
	Compatibility Section  `json:"compatibility_findings"`
	Remediation   []Remedy `json:"remediation"`
	AttackPath    *Path    `json:"attack_path"`

	lacks []Text // for each gap in the sandboxes, how many have it and why
}

// Sources says how much there was to go by.
type Sources struct {
	Configs     []string  `json:"configs"`
	LogSince    time.Time `json:"log_since,omitzero"`
	LogRecords  int       `json:"log_records"`
	Floor       string    `json:"floor"` // none, audit, enforce or invalid
	LogVerified bool      `json:"log_verified"`
}

// A Section is findings, and how far the search for them reached.
type Section struct {
	Coverage Text      `json:"coverage"`
	Findings []Finding `json:"findings"`
}

// Severity ranks a finding.
type Severity string

// The severities.
const (
	High   Severity = "high"   // nothing of stockade's stands in the way, or an attack has been seen
	Medium Severity = "medium" // a guard is weakened, or holds something that needs a decision
	Low    Severity = "low"
)

func (s Severity) weight() int { return map[Severity]int{High: 9, Medium: 3, Low: 1}[s] }

// A Finding keeps what was read apart from what is supposed.
type Finding struct {
	Ref         string     `json:"ref"` // within this report
	ID          string     `json:"id"`  // a stable word
	Severity    Severity   `json:"severity"`
	Server      string     `json:"server,omitempty"`
	Title       Text       `json:"title"`
	Evidence    []Evidence `json:"evidence"`
	Assumptions []Text     `json:"assumptions"`
	Fix         *Fix       `json:"fix"`
}

// Evidence is something that was read, and where.
type Evidence struct {
	Source string `json:"source"` // config, settings, ledger, start or log
	Text   Text   `json:"text"`
}

// A Fix is what to do, who can, and what would show that it is done.
type Fix struct {
	Action   Text   `json:"action"`
	Owner    string `json:"owner"`
	ClosedBy Text   `json:"closed_by"`
}

// The owners of fixes.
const (
	byUser   = "user"
	byAdmin  = "administrator"
	byAuthor = "server author"
)

// A Server is one entry of a config, or one that stockade has run without.
type Server struct {
	Name    string              `json:"name"`
	File    string              `json:"file,omitempty"`
	Context string              `json:"context"` // the host and project whose model sees it
	Status  wrapping.Status     `json:"status"`
	Program string              `json:"program,omitempty"`
	Labels  []interpose.Label   `json:"labels"`
	Assumed bool                `json:"labels_assumed"`
	Secrets []supervisor.Secret `json:"secrets"`
	// HeldLabels are the further labels that it has once its held tools are approved.
	HeldLabels []interpose.Label `json:"held_labels"`
}

// Build computes a report. What it cannot read becomes a finding.
func Build(ctx context.Context, in Input) (*Report, error) {
	b := &builder{Input: in, Report: &Report{Version: 1, Generated: time.Now().UTC().Truncate(time.Second), User: in.Store.User()}}
	b.gather(ctx)
	if err := b.readLog(ctx); err != nil {
		return nil, err
	}
	for _, part := range []func(){b.boundaries, b.meetings, b.descriptors, b.routes, b.authorization, b.protocol} {
		part()
	}
	for i, section := range b.sections() {
		section.number(sectionTitles[i][0])
	}
	b.attackPath()
	b.remediation()
	return b.Report, nil
}

// sectionTitles are in the order of [Report.sections]. A finding's ref starts with its title's initial.
var sectionTitles = [...]Text{"Trust Boundaries", "Wire Findings", "Descriptor Findings", "Route Map", "Authorization Matrix", "MRTR Findings", "Compatibility Findings"}

func (r *Report) sections() []*Section {
	return []*Section{&r.Trust.Section, &r.Wire, &r.Descriptors, &r.Routes.Section, &r.Authorization.Section, &r.MRTR, &r.Compatibility}
}

// Count returns how many findings have a severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, s := range r.sections() {
		for _, f := range s.Findings {
			if f.Severity == severity {
				n++
			}
		}
	}
	return n
}

func (s *Section) add(f Finding) {
	f.Assumptions = append([]Text{}, f.Assumptions...)
	s.Findings = append(s.Findings, f)
}

func (s *Section) number(letter byte) {
	s.Findings = append([]Finding{}, s.Findings...)
	slices.SortStableFunc(s.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity.weight(), a.Severity.weight()), cmp.Compare(a.ID, b.ID))
	})
	for i := range s.Findings {
		s.Findings[i].Ref = fmt.Sprintf("%c%d", letter, i+1)
	}
}

func from(source, format string, args ...any) []Evidence {
	return []Evidence{{source, say(format, args...)}}
}
