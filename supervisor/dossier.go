package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/launches"
	"stockade/supervisor/internal/ledger"
	"stockade/supervisor/internal/policy"
)

// An Approval is the version of a descriptor that was approved last.
type Approval = ledger.Approval

// A Dossier is all that the store knows of one server, read without starting it.
type Dossier struct {
	Status
	Hosted    bool              // a host has started it
	Awake     bool              // some supervisor has a process of it, whatever state the others are in
	Command   []string          // of its last start, with secrets masked
	Named     []string          // the paths that it can read because that names them
	Effective profiles.Settings // for its next start; the values of Env can be secrets
	Approved  []Approval
	Waiting   []Item            // with their bodies
	Refused   error             // by the floor, at its next start
	Rego      []string          // the files that judge it
	Rulings   map[string]Ruling // by the name of each approved tool, if there is Rego
	Err       error             // what could not be read; the rest is filled in
}

// A Ruling is what the installed Rego says of a tool before any taint or count.
type Ruling struct {
	Listed interpose.Decision
	Called interpose.Decision // with no arguments
}

// Dossier gathers what is known of a server, which may never have started. Flags
// are those that it will be started with, or nil for those of its last start.
func (s *Store) Dossier(ctx context.Context, name string, flags map[string][]string) Dossier {
	n := s.foreseen(name, flags)
	d := Dossier{
		Status: s.status(n), Hosted: n.last.Hosted, Command: n.last.Command, Named: n.last.Named,
		Effective: n.spec.Settings, Waiting: n.entry.Pending, Refused: n.spec.Refusal(),
	}
	d.Awake = slices.ContainsFunc(s.launches.Running(name), func(l launches.Launch) bool {
		return l.State != launches.Sleeping && l.State != launches.Failed
	})
	if n.unread == nil {
		d.Approved, n.unread = s.ledger.Approvals(name)
	}
	d.Err = errors.Join(n.invalid, n.unread, s.rule(ctx, &d, n.last))
	return d
}

// foreseen is [Store.next], with what the deny rules will say once the start has found its program.
func (s *Store) foreseen(name string, flags map[string][]string) next {
	n := s.next(name, flags)
	if denied := s.denial(n); denied != nil {
		n.spec.Breaches = denied
	}
	return n
}

// denial asks the deny rules about a program that has run, and the tree that it is locked to now.
// Its line alone shows neither a version nor a dependency.
func (s *Store) denial(n next) []floor.Breach {
	if !n.spec.Floor.Present || n.spec.Floor.Audit || n.last.Program == "" {
		return nil
	}
	var tree []floor.Mention
	for _, d := range s.dependenciesOf(n.inputs.Name, n.last, nil) {
		tree = append(tree, floor.Mention{Package: d.Name, Version: d.Version})
	}
	program := n.last.Facts
	if p := n.last.Package; p != nil && !slices.Contains(tree, floor.Mention{Package: p.Name, Version: p.Version}) && tree != nil {
		program = floor.Program{} // it was updated since
	}
	program.Dependencies = tree
	return n.spec.Floor.Denial(program)
}

func (s *Store) rule(ctx context.Context, d *Dossier, last launches.Launch) error {
	sources, err := s.installedRego()
	if err != nil {
		return err
	}
	if FloorMode() == "audit" {
		sources = sources[1:] // the administrator's only logs
	}
	for _, source := range sources {
		d.Rego = append(d.Rego, slices.Sorted(maps.Keys(source))...)
	}
	compiled, err := policy.Compile(sources...)
	if compiled == nil {
		return err
	}
	d.Rulings = map[string]Ruling{}
	for _, a := range d.Approved {
		if a.Kind != interpose.KindTool {
			continue
		}
		var r Ruling
		in := blankInput()
		in.Principal, in.Server, in.Scope = s.principal, d.Name, d.Effective.Scope
		in.Program, in.Package = last.Program, last.Facts.Package
		in.Tool, in.QualifiedName, in.Labels = a.Name, d.Name+"__"+a.Name, interpose.Labels(d.Effective, a.Name)
		in.Method, in.Params = "tools/list", a.Body
		if r.Listed, err = compiled.Judge(ctx, in); err != nil {
			return err
		}
		in.Method = "tools/call"
		in.Params, _ = json.Marshal(struct {
			Name      string   `json:"name"`
			Arguments struct{} `json:"arguments"`
		}{Name: a.Name}) // a string always encodes
		if r.Called, err = compiled.Judge(ctx, in); err != nil {
			return err
		}
		d.Rulings[a.Name] = r
	}
	return nil
}
