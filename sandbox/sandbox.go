// Package sandbox turns a [Plan] into a confined process. It knows nothing of
// what that process speaks.
//
// [Start] runs the calling program again for each stage of a sandbox. Importing
// this package takes those processes over, before main and before most other
// packages are initialised.
//
// Sandboxes are independent: each has its own limits, and each ends when the
// calling process does, however that happens. Starting one makes the caller a
// child subreaper (see prctl(2)).
package sandbox

import (
	"context"
	"fmt"

	"stockade/sandbox/internal/layout"
	"stockade/sandbox/internal/pid1"
)

// Start runs the plan's program and returns once it is executing. ctx bounds
// the start alone. Every failure is an [*Error] and leaves nothing running.
func Start(ctx context.Context, plan Plan) (*Process, error) {
	p, err := start(ctx, &plan)
	if err != nil {
		return nil, classify(err)
	}
	return p, nil
}

// Writable returns the real path of every folder and file granted for writing
// under this [Plan.HistoryDir]. What lies in them may be a server's work.
func Writable(historyDir string) ([]string, error) { return layout.History(historyDir) }

func start(ctx context.Context, plan *Plan) (*Process, error) {
	var launch func(context.Context, *Plan, *Process) error
	switch plan.Backend {
	case Native, "":
		plan.Backend, launch = Native, launchNative
	case GVisor:
		launch = launchGVisor
	case None:
		launch = launchUnconfined
	default:
		return nil, &Error{
			Cause: CauseBackend,
			Err:   fmt.Errorf("there is no backend %q", plan.Backend),
			Fix:   "use --backend native",
		}
	}
	if plan.Trace && plan.Backend != Native {
		return nil, &Error{CauseBackend, fmt.Errorf("the backend %s cannot trace", plan.Backend), "use --backend native"}
	}
	proxy, err := plan.withholdSecrets()
	if err != nil {
		return nil, err
	}
	p, err := newProcess(plan.Backend)
	if err != nil {
		return nil, err
	}
	p.proxy = proxy
	if err := launch(ctx, plan, p); err != nil {
		p.abandon()
		return nil, err
	}
	if p.gateway != nil {
		p.gateway.OpenPublished()
	}
	p.watch()
	return p, nil
}

// Shed unmaps from the calling process the code that it is not using, as a
// sandbox's init does for itself. It is for a caller that is about to idle.
func Shed() { pid1.Shed() }
