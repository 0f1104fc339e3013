// Package floor is the administrator's policy.toml: which programs may start,
// and how far a user's settings may go. docs/floor.md describes the file.
//
// [Load] it, and ask [Floor.Admit] about the program. [Floor.For] that program
// gives the grants to lay under the user's settings, and [Scope.Apply] holds
// the result to the caps and locks. The zero Floor forbids nothing.
package floor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"stockade/internal/files"
	"stockade/supervisor/internal/admin"
)

// File is where the floor lies.
const File = admin.Dir + "/policy.toml"

// The rules that a policy has only one of.
const (
	Allow        = "allow"
	SelfApproval = "self_approval"
)

// A Floor is a policy that has been read and found sound.
type Floor struct {
	// Present is set if there is a policy.toml.
	Present bool
	// Audit asks for breaches to be logged, and not refused.
	Audit bool
	// Help is the team's own text for every refusal.
	Help string
	// ManifestsOnly is self_approval = false.
	ManifestsOnly bool

	allow, deny, grants []rule
	allowListed         bool // there is an allow key, even an empty one
	sources             Sources
	bounds              map[string]bound // by flag name
}

// A Breach is something that the floor does not permit.
type Breach struct {
	Rule    string // as in "cap.net", "lock.backend" or "deny 2"
	Setting string // a flag name; empty if it is about the program
	Source  string // of the setting's value
	Problem string // a clause that holds no secret and no text of a server's
	Help    string
	// Yields is set where nobody asked for it in so many words, as with a
	// default. It is then corrected, and is no cause to refuse a start.
	Yields bool
}

func (b Breach) Error() string { return Refusal{b}.sentence() }

// A Refusal is one or more breaches, as an error.
type Refusal []Breach

func (r Refusal) Error() string { return "refused under " + r.sentence() }

func (r Refusal) sentence() string {
	clauses := make([]string, len(r))
	for i, b := range r {
		clauses[i] = fmt.Sprintf("rule %s: %s", b.Rule, b.Problem)
	}
	return strings.TrimSpace(fmt.Sprintf("the administrator's policy (%s), %s. %s", File, strings.Join(clauses, "; "), r[0].Help))
}

// Breach words a refusal under one of the floor's rules.
func (f Floor) Breach(rule, problem string) Breach {
	return Breach{Rule: rule, Problem: problem, Help: f.Help}
}

// An InvalidError is a fault in the administrator's files, which stops every server.
type InvalidError struct{ error }

func (e InvalidError) Error() string {
	return "the administrator's policy cannot be used, and nothing runs without it: " + e.error.Error()
}

// Invalid marks an error as one in the administrator's files.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return InvalidError{err}
}

// Load reads the installed floor, as it binds this account. Only a file that is not there means none.
func Load() (Floor, error) {
	// The folder first: whoever can write to it could have removed the file.
	err := admin.Check(admin.Dir)
	if err == nil {
		err = cmp.Or(RefuseDropIns(admin.Dir), admin.Check(File))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Floor{}, nil
	} else if err != nil {
		return Floor{}, Invalid(err)
	}
	f, err := Read(File)
	return f.forThisAccount(), Invalid(err)
}

// RefuseDropIns catches TOML in the policy.d of top, which its author believes to be in force.
func RefuseDropIns(top string) error {
	dir := filepath.Join(top, "policy.d")
	entries, _ := os.ReadDir(dir) // whoever reads the Rego reports this
	for _, e := range entries {
		if name := strings.ToLower(e.Name()); name[0] != '.' && strings.HasSuffix(name, ".toml") {
			return fmt.Errorf("%s holds only Rego: move the rules of %s into policy.toml", dir, e.Name())
		}
	}
	return nil
}

// Read reads a policy wherever it lies, and whoever owns it.
func Read(path string) (Floor, error) {
	text, err := files.ReadText(path, 1<<20)
	if err != nil {
		return Floor{}, err
	}
	f, err := parse(text)
	if err != nil {
		return Floor{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}
