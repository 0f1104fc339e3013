package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"stockade/profiles"
	"stockade/sandbox"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/spec"
)

// A Check is one finding of [Store.Doctor].
type Check struct {
	Name   string `json:"name"`
	Status Health `json:"status"`
	Detail string `json:"detail,omitempty"`
	Cause  string `json:"cause,omitempty"` // a stable word, unless it is healthy
	Fix    string `json:"fix,omitempty"`   // can have several lines
}

// Health is how a [Check] came out.
type Health string

// The outcomes of a [Check].
const (
	Healthy Health = "ok"
	Weaker  Health = "warn" // servers run, with less protection
	Broken  Health = "fail"
)

// Doctor starts a real sandbox, reports on each of its layers, and then checks
// what is stored.
func (s *Store) Doctor(ctx context.Context) []Check {
	settings, check := s.checkSettings()
	return append(s.checkSandbox(ctx, settings), check, s.checkFloor(), s.checkSignatures(), s.checkLedger(), s.checkLog(), s.checkPackages())
}

// checkSettings also returns what applies to every server, or else the defaults.
func (s *Store) checkSettings() (profiles.Settings, Check) {
	common, err := spec.Resolve(spec.Read(s.account, "", profiles.Layer{}, nil), spec.Facts{})
	if Forbidden(err) { // which checkFloor reports
		err = nil
	}
	settings := common.Settings
	names, _ := s.Names() // checkLedger reports what fails here
	for _, name := range names {
		_, invalid := spec.ReadLayer(s.account.ServerFile(name))
		err = errors.Join(err, invalid)
	}
	if err != nil {
		settings, _ = profiles.Merge()
		return settings, Check{"settings", Broken, err.Error(), "settings_invalid", "Correct the file: a server that it applies to does not start until then."}
	}
	return settings, Check{Name: "settings", Status: Healthy, Detail: s.account.Config}
}

func (s *Store) checkSandbox(ctx context.Context, settings profiles.Settings) []Check {
	report, err := s.trySandbox(ctx, settings, "/bin/sh") // the one program that every distribution has
	if err != nil {
		return []Check{failedSandbox(err, thisMachine())}
	}
	checks := []Check{{Name: "sandbox", Status: Healthy, Detail: "the " + report.Backend + " backend ran a program"}}
	if report.Backend == sandbox.None {
		return []Check{{"sandbox", Weaker, "config.toml sets the backend to none, so servers are filtered but not confined", "backend_none",
			"Remove that line from " + s.account.ConfigFile() + "."}}
	}
	for _, layer := range report.Layers {
		check := Check{Name: layer.Name, Status: Healthy, Detail: layer.Detail}
		if !layer.Enforced {
			check.Status = Weaker
			check.Cause, check.Fix = thisMachine().fixFor(layer.Name)
		}
		checks = append(checks, check)
	}
	return checks
}

func (s *Store) trySandbox(ctx context.Context, settings profiles.Settings, shell string) (sandbox.Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second,
		errors.New("no sandbox started within 30 seconds: the machine is overloaded, or a mounted file system hangs"))
	defer cancel()
	// Its files need not lie in the system's folders: on NixOS they are in the store.
	found, err := program.Resolve(program.Request{Argv: []string{shell}, Dir: s.account.Home, Home: s.account.Home})
	if err != nil {
		return sandbox.Report{}, err
	}
	view, err := found.View(program.Grants{})
	if err != nil {
		return sandbox.Report{}, err
	}
	plan := sandbox.Plan{
		Backend: string(settings.Backend), Path: shell, Program: view.Reads, Args: []string{"sh", "-c", ":"}, Env: []string{"HOME=" + s.account.Home},
		Dir: s.account.Home, Home: s.account.Home, Own: s.account.Own(nil), RuntimeDir: s.account.Sandboxes(), Limits: spec.Limits(settings),
	}
	for _, link := range view.Links {
		plan.Links = append(plan.Links, sandbox.Link(link))
	}
	p, err := sandbox.Start(ctx, plan)
	if err != nil {
		return sandbox.Report{}, err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	if exit := p.Wait(); exit.Code != 0 {
		err = fmt.Errorf("the sandbox started, but a shell in it %s", exit)
	}
	return p.Report, errors.Join(err, p.Close())
}

func (s *Store) checkLedger() Check {
	check := Check{Name: "ledger", Status: Broken}
	switch err := s.ledger.Check(); {
	case err == nil:
		return Check{Name: check.Name, Status: Healthy, Detail: s.account.State}
	case errors.Is(err, ledger.ErrDamaged):
		check.Cause, check.Detail = "ledger_damaged", "it is lost or damaged"+strings.TrimPrefix(err.Error(), ledger.ErrDamaged.Error())
		check.Fix = "Rebuild it. What each server offers then waits for your review:\n  stockade doctor --repair"
	case errors.Is(err, ledger.ErrLocked):
		check.Cause, check.Detail = "ledger_locked", "another process does not let go of its lock"
		check.Fix = "Continue or end the stockade process whose state is T in:\n  ps -C stockade -o pid,state,args"
	case errors.Is(err, ledger.ErrNewer):
		check.Cause, check.Detail, check.Fix = "ledger_newer", "a newer stockade wrote it", "Upgrade this stockade."
	default:
		check.Cause, check.Detail, check.Fix = "ledger_unreadable", err.Error(), "Check the owner of, and the free space in, "+s.account.State+"."
	}
	return check
}

func (s *Store) checkLog() Check {
	v, err := s.audit.Verify()
	switch {
	case err != nil:
		return Check{"audit_log", Broken, err.Error(), "log_unreadable", "Check the owner of, and the free space in, " + s.account.State + "."}
	case !v.OK:
		return Check{"audit_log", Weaker, v.Faults[0], "log_altered", "List every fault with:\n  stockade log --verify"}
	}
	return Check{Name: "audit_log", Status: Healthy, Detail: fmt.Sprintf("its chain is whole (records: %d)", v.Records)}
}

// Repair discards altered packages, replaces a damaged ledger, and leaves a sound
// one alone. It returns the servers that have lost their pins: all that they offer
// will wait for a review.
func (s *Store) Repair() ([]string, error) {
	if err := s.repairPackages(); err != nil {
		return nil, err
	}
	damage := s.ledger.Check()
	names, err := s.ledger.Repair()
	if err != nil || damage == nil {
		return nil, err
	}
	return names, s.record("", audit.Record{Event: audit.Repaired, Reason: "person", Message: "sent to review: " + strings.Join(names, ", ")})
}
