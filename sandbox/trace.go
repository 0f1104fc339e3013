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
	Grant string `json:"grant,omitempty"` // the smallest path to grant, for reading or writing as above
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
