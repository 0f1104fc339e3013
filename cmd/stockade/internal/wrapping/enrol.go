package wrapping

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"stockade/interpose"
	"stockade/sandbox"
	"stockade/supervisor"
)

// atOnce bounds the servers that are fetched and started together.
const atOnce = 3

// A Trial is what a server's first start showed.
type Trial struct {
	Tools    []string            `json:"tools"` // the names that its host will see
	Held     int                 `json:"held"`  // items that wait for a review
	Package  *supervisor.Package `json:"package,omitempty"`
	Settings supervisor.Settings `json:"settings"`
	Named    []string            `json:"argument_paths"`
	Sandbox  sandbox.Report      `json:"sandbox"`
}

// A Stage is how far a server's trial has come.
type Stage int

// The stages, in order.
const (
	Queued Stage = iota
	Fetching
	Starting
	Done
)

// A Watcher follows the trials. It is called from several goroutines.
type Watcher interface {
	Queued(names []string)
	Reached(index int, stage Stage)
	// Settled is called for each server in the queue's order, with its new notes.
	Settled(s *Server, notes []string)
}

// Enrol fetches and starts each server that is about to be wrapped, unless it has already. A server that
// does not work leaves the plan, and one whose tool names are taken gets a prefix.
func (s *Survey) Enrol(ctx context.Context, watch Watcher) error {
	records, err := s.machine.records()
	if err != nil {
		return err
	}
	standIn, err := os.MkdirTemp("", "stockade-stand-in-project-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(standIn)

	var served []offering
	for _, server := range slices.Concat(s.machine.Known().Servers, s.Servers) {
		if server.Wrapped() && server.setting("collisions") != "host" || server.Trial != nil && !server.Entry.File.Host.Qualifies {
			served = append(served, offering{server.Scope, records[server.Name].Tools})
		}
	}
	servers := slices.DeleteFunc(s.Planned(), func(server *Server) bool { return server.Status != Unwrapped || server.Disabled || server.tried })
	var names []string
	firsts := make([]chan outcome, len(servers))
	for i, server := range servers {
		names, firsts[i] = append(names, server.Name), make(chan outcome, 1)
	}
	watch.Queued(names)
	try := func(i int) outcome {
		defer watch.Reached(i, Done)
		return s.machine.try(ctx, servers[i].launch(standIn), standIn, func() { watch.Reached(i, Starting) })
	}
	go func() {
		slots := make(chan struct{}, atOnce)
		for i := range servers {
			slots <- struct{}{}
			watch.Reached(i, Fetching)
			go func() {
				firsts[i] <- try(i)
				<-slots
			}()
		}
	}()
	for i, server := range servers {
		result, notes := <-firsts[i], len(server.Notes)
		apart := server.Entry.File.Host.Qualifies
		// The newcomer gives way, so that the names a user has approved in the host stay.
		if taken := result.contested(server.Scope, served); taken != "" && !apart {
			server.add("prefix", server.Name)
			server.planWrap(s.machine.Self)
			server.note("the name %s is taken and its host does not keep names apart, so it also gets --prefix %s", taken, server.Name)
			result = try(i)
		}
		server.Need, server.tried = s.machine.need(server, result), true
		server.recordTrial(result)
		if server.Trial != nil && !apart {
			served = append(served, offering{server.Scope, server.Trial.Tools})
		}
		watch.Settled(server, server.Notes[notes:])
	}
	return ctx.Err()
}

// An offering is the tool names that one server shows to a scope.
type offering struct {
	scope string
	tools []string
}

// contested returns a tool's name that is taken. The filter knows only of the
// neighbours that a host has started, so those that were only wrapped count too.
func (r outcome) contested(scope string, served []offering) string {
	for _, offer := range r.Offers {
		neighbour := slices.ContainsFunc(served, func(o offering) bool {
			overlap := strings.HasPrefix(o.scope+"/", scope+"/") || strings.HasPrefix(scope+"/", o.scope+"/")
			return overlap && slices.ContainsFunc(o.tools, func(tool string) bool { return strings.EqualFold(tool, publicName(offer)) })
		})
		if offer.Withheld == "name_collision" || offer.Withheld == "name_builtin" || neighbour && isServed(offer) {
			return offer.Name
		}
	}
	return ""
}

func isServed(o interpose.Offer) bool { return o.Kind == interpose.KindTool && o.Withheld == "" }

func publicName(o interpose.Offer) string { return cmp.Or(o.Public, o.Name) }

// recordTrial records how a start went, and takes a server that failed out of the plan.
func (s *Server) recordTrial(result outcome) {
	if result.failure == "" {
		s.Secrets = result.Secrets
		s.Trial = &Trial{Tools: []string{}, Held: result.Waiting, Package: result.Package, Settings: result.Settings, Named: result.Arguments, Sandbox: result.Sandbox}
		for _, offer := range result.Offers {
			if isServed(offer) {
				s.Trial.Tools = append(s.Trial.Tools, publicName(offer))
			}
		}
		if result.Unsigned > 0 {
			s.note("%d of its descriptors have no valid signature, and are withheld", result.Unsigned)
		}
		return
	}
	s.Stderr = result.stderr
	switch {
	case result.forbidden: // left as it is, it would run with no rule at all
		s.Stderr = nil
		s.note("it is wrapped, and will not start: %s", result.failure)
		return
	case !s.Stdio:
		s.Stderr, s.Fix = nil, "Put that right, and wrap again."
		if result.guessed {
			s.Fix = "It needs a value that only its host knows, or a variable that this terminal does not set."
		}
	case result.guessed:
		s.note("it needs a project or a value that only its host knows, so it will be pinned at its first start there; without that: %s", result.failure)
		return
	case result.noSandbox:
		s.Fix = "`stockade doctor` says more."
	case result.silent:
		s.Fix = fmt.Sprintf("`stockade inspect %s --trace` waits longer, and shows what it lacks.", s.Name)
	case result.Name != "": // it started, so the error does not say what to do
		s.Fix = fmt.Sprintf("See what it lacks with `stockade inspect %s --trace`, grant that, and wrap again.", s.Name)
	default:
		s.Fix = "Put that right, and wrap again."
	}
	s.Fix += " To wrap it as it is, pass --no-inspect."
	s.skip(result.failure)
}
