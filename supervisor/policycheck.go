package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/policy"
)

// A PolicyTrial says what to compile, and what to try it on.
type PolicyTrial struct {
	Paths  []string // files or folders of one author; none for what is installed
	Inputs []string // files of JSON inputs
	Log    bool     // the calls that the audit log records
}

// A PolicyReport is the outcome of a [PolicyTrial].
type PolicyReport struct {
	Files []string     `json:"files"`
	Cases []PolicyCase `json:"cases"`
	// Warnings are what may be meant, but has no effect.
	Warnings []string `json:"warnings,omitempty"`
}

// A PolicyCase is the decision on one input, or on all alike in the log.
type PolicyCase struct {
	From    string `json:"from"`
	Method  string `json:"method"`
	Subject string `json:"subject"`
	Times   int    `json:"times"`
	Verdict string `json:"verdict"` // allow, ask, deny or error
	interpose.Decision
	Error string `json:"error,omitempty"`
}

// CheckPolicy compiles Rego and replays inputs against it. It changes nothing.
func (s *Store) CheckPolicy(ctx context.Context, trial PolicyTrial) (PolicyReport, error) {
	report := PolicyReport{Files: []string{}, Cases: []PolicyCase{}}
	rego, err := checkFloors(trial.Paths, &report)
	if err != nil || len(rego) == 0 && len(trial.Paths) > 0 {
		return report, err
	}
	sources, err := s.regoOf(rego)
	if err != nil {
		return report, err
	}
	for _, source := range sources {
		report.Files = append(report.Files, slices.Sorted(maps.Keys(source))...)
	}
	if len(report.Files) == 0 && len(trial.Paths) > 0 && !slices.ContainsFunc(trial.Paths, isBundle) {
		return report, fmt.Errorf("there is nothing to check in %s: name the folder that holds policy.toml or the Rego", strings.Join(trial.Paths, ", "))
	}
	compiled, err := policy.Compile(sources...)
	if compiled == nil {
		return report, err
	}
	for _, path := range trial.Inputs {
		inputs, err := readInputs(path)
		if err != nil {
			return report, err
		}
		for i, in := range inputs {
			report.Cases = append(report.Cases, try(ctx, compiled, fmt.Sprintf("%s #%d", path, i+1), in))
		}
	}
	if trial.Log {
		err = s.replayLog(ctx, compiled, &report)
	}
	return report, err
}

// checkFloors reads each policy.toml and bundle among the paths, or with none the
// installed one, and returns where Rego may be.
func checkFloors(paths []string, report *PolicyReport) (rego []string, err error) {
	if len(paths) == 0 {
		if _, err := floor.Load(); err != nil {
			return nil, err
		}
		_, err := checkFolder(admin.Dir, report)
		return nil, err
	}
	for _, path := range paths {
		found := []string{path}
		if info, _ := os.Stat(path); info != nil && info.IsDir() {
			found, err = checkFolder(path, report)
		} else if strings.EqualFold(filepath.Ext(path), ".toml") {
			found, err = nil, checkFloorFile(path, report)
		}
		if rego = append(rego, found...); err != nil {
			return nil, err
		}
	}
	return rego, nil
}

func checkFolder(dir string, report *PolicyReport) (rego []string, err error) {
	if !isBundle(dir) {
		return []string{dir}, strayFiles(dir)
	}
	warnings, err := checkBundle(dir)
	report.Warnings = append(report.Warnings, warnings...)
	if hasFloor(dir) {
		err = errors.Join(err, checkFloorFile(filepath.Join(dir, "policy.toml"), report))
	} else {
		rego = []string{dir}
	}
	if folder := filepath.Join(dir, "policy.d"); files.Exists(folder) {
		rego = append(rego, folder)
	}
	return rego, err
}

func checkFloorFile(path string, report *PolicyReport) error {
	f, err := floor.Read(path)
	report.Files, report.Warnings = append(report.Files, path), append(report.Warnings, f.UnknownGroups()...)
	return err
}

func (s *Store) regoOf(paths []string) ([]policy.Source, error) {
	if len(paths) == 0 {
		return s.installedRego()
	}
	all := policy.Source{}
	for _, path := range paths {
		source, err := policy.Read(path, func(string) error { return nil })
		if err != nil {
			return nil, err
		}
		maps.Copy(all, source)
	}
	return []policy.Source{all}, nil
}

func try(ctx context.Context, p *policy.Policy, from string, in interpose.PolicyInput) PolicyCase {
	c := PolicyCase{From: from, Method: in.Method, Subject: cmp.Or(in.QualifiedName, in.Server), Times: 1, Verdict: "allow"}
	var err error
	switch c.Decision, err = p.Judge(ctx, in); {
	case err != nil:
		c.Verdict, c.Error = "error", err.Error()
	case c.Denied():
		c.Verdict = "deny"
	case len(c.Ask) > 0:
		c.Verdict = "ask"
	}
	return c
}

// blankInput has every member that a live input has.
func blankInput() interpose.PolicyInput {
	return interpose.PolicyInput{Params: []byte("{}"), Labels: []interpose.Label{}, Taint: interpose.Taint{Untrusted: []string{}, Sensitive: []string{}}}
}

// readInputs takes JSON objects, one after the other or in an array.
func readInputs(path string) (inputs []interpose.PolicyInput, err error) {
	text, err := files.ReadText(path, 64<<20)
	if err != nil {
		return nil, err
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	inArray := bytes.HasPrefix(bytes.TrimSpace(text), []byte("["))
	if inArray {
		_, _ = d.Token() // the bracket
	}
	for d.More() {
		in := blankInput()
		if err := d.Decode(&in); err != nil {
			return nil, fmt.Errorf("%s, input %d: %w", path, len(inputs)+1, err)
		}
		inputs = append(inputs, in)
	}
	if rest := string(bytes.TrimSpace(text[d.InputOffset():])); inArray && rest != "]" || !inArray && rest != "" {
		return nil, fmt.Errorf("%s, after input %d: give JSON objects one after the other, or in one array", path, len(inputs))
	}
	return inputs, nil
}

// replayLog tries each kind of request that was let through. The log has only
// digests of arguments, so rules about those, taint or counts cannot fire.
func (s *Store) replayLog(ctx context.Context, p *policy.Policy, report *PolicyReport) error {
	type kind struct{ principal, server, method, tool string }
	seen := map[kind]int{}
	return s.Log(ctx, LogQuery{}, func(r Record, _ []byte) error {
		k := kind{r.Principal, r.Server, r.Method, r.Tool}
		if at, ok := seen[k]; r.Event != string(interpose.Allowed) {
			return nil
		} else if ok {
			report.Cases[at].Times++
			return nil
		}
		in := blankInput()
		in.Method, in.Principal, in.Server, in.QualifiedName = r.Method, r.Principal, r.Server, r.Tool
		if in.Tool = strings.TrimPrefix(r.Tool, r.Server+"__"); in.Tool != "" {
			in.Params, _ = json.Marshal(map[string]string{"name": in.Tool})
		}
		n := s.next(r.Server, nil)
		in.Program, in.Package = n.last.Program, n.last.Facts.Package
		if n.invalid == nil {
			in.Scope, in.Labels = n.spec.Settings.Scope, interpose.Labels(n.spec.Settings, in.Tool)
		}
		seen[k], report.Cases = len(report.Cases), append(report.Cases, try(ctx, p, "log", in))
		return nil
	})
}
