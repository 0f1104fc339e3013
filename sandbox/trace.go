package sandbox

import (
	"sync"

	"stockade/sandbox/internal/handover"
	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/trace"
)

// A Denial is a file that a traced program wanted, and would have had outside.
type Denial struct {
	Path  string `json:"path"` // chosen by the server
	Write bool   `json:"write"`
	Grant string `json:"grant,omitempty"` // what a person would grant, for reading or writing as above
	Why   string `json:"why,omitempty"`   // if there is no Grant: one of the Why constants
}

// Why a [Denial] proposes no grant.
const (
	WhySecret   = layout.WhySecret
	WhyOwn      = layout.WhyOwn      // stockade's files, fetched packages among them
	WhyRunLater = layout.WhyRunLater // it would run outside the sandbox
	WhyTooWide  = layout.WhyTooWide  // it would take all of HOME, /tmp or the like
	WhySystem   = layout.WhySystem
	WhyCache    = layout.WhyCache // a toolchain's, of which the server keeps its own
)

// Denials returns what [Plan.Trace] has found so far, sorted by path.
func (p *Process) Denials() []Denial {
	var denials []Denial
	if p.trace != nil {
		for _, denial := range p.trace.Denials() {
			denials = append(denials, Denial(denial))
		}
	}
	return denials
}

// Traced is what [Plan.Trace] has found besides denials. The program chose each text.
type Traced struct {
	Project string   // that it was started in, if any
	Ran     []string // the names of the programs that it ran
	Missed  []string // the names of those that it looked for in the system's folders, in vain
	AddOns  []string // the paths at which it looked in vain for a native add-on of Node's

	trace *trace.Trace
}

// Traced needs [Plan.Trace].
func (p *Process) Traced() Traced {
	programs := p.trace.Programs()
	return Traced{p.trace.Project(), programs.Ran, programs.Missed, programs.AddOns, p.trace}
}

// Reading returns the denial that reading an existing path would meet, if any.
func (t Traced) Reading(path string) (denial Denial, denied bool) {
	d, denied := t.trace.Reading(path)
	return Denial(d), denied
}

// startTrace goes before the init loads its filter, which then stalls until we answer.
func startTrace(files *layout.Layout, p *Process) {
	p.trace = trace.New(files)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if listener, err := handover.Receive(p.handover); err == nil { // or the start fails
			p.trace.Watch(listener[0])
		}
	})
	p.cleanups = append(p.cleanups, func() error {
		watcher.Wait()
		return nil
	})
}
