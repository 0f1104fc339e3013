// Package scopes says which OAuth scopes a caller of serve needs.
package scopes

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"stockade/profiles"
)

// maxText keeps the rules within one challenge and one line of the log.
const maxText = 8 << 10

// Rules are the scopes that requests need. The zero value asks for none.
type Rules struct {
	Required []string `json:"required,omitempty"` // of every request
	Tools    []Tool   `json:"tools,omitempty"`

	implied map[string][]string
}

// A Tool is a scope that the tools which match a pattern need.
type Tool struct {
	Glob  string `json:"glob"`
	Scope string `json:"scope"`
}

// Parse reads the values of --require-scope, --tool-scope and --implied-scope.
func Parse(required, tools, implied []string) (Rules, error) {
	r := Rules{implied: map[string][]string{}}
	if len(strings.Join(slices.Concat(required, tools, implied), " ")) > maxText {
		return r, errors.New("the scopes and their patterns are longer than 8 KiB in all")
	}
	for _, scope := range required {
		if !profiles.ValidScope(scope) {
			return r, fmt.Errorf("--require-scope %q is not one scope; repeat the flag for each", scope)
		}
	}
	r.Required = set(required)
	for _, text := range tools {
		glob, scope, _ := strings.Cut(text, "=")
		if _, err := path.Match(glob, ""); err != nil || glob == "" || !profiles.ValidScope(scope) {
			return r, fmt.Errorf("--tool-scope %q is not a pattern and one scope, as in 'write_*=files:write'", text)
		}
		r.Tools = append(r.Tools, Tool{glob, scope})
	}
	for _, text := range implied {
		broad, narrow, _ := strings.Cut(text, "=")
		if !profiles.ValidScope(broad) || !profiles.ValidScope(narrow) {
			return r, fmt.Errorf("--implied-scope %q is not two scopes, as in files:admin=files:write", text)
		}
		r.implied[broad] = append(r.implied[broad], narrow)
	}
	return r, nil
}

// For returns what a tool needs: the required scopes, and that of every
// pattern which matches any of its names.
func (r Rules) For(names ...string) []string {
	needed := slices.Clone(r.Required)
	for _, t := range r.Tools {
		if (profiles.Globs{t.Glob}).Match(names...) {
			needed = append(needed, t.Scope)
		}
	}
	return set(needed)
}

// Missing returns what a tool needs beyond the scopes held.
func (r Rules) Missing(held []string, names ...string) []string {
	return slices.DeleteFunc(r.For(names...), func(scope string) bool { return slices.Contains(held, scope) })
}

// Held returns the scopes of these rules that a token's scopes are, or imply.
func (r Rules) Held(granted []string) (held []string) {
	reached := map[string]bool{}
	for queue := slices.Clone(granted); len(queue) > 0; queue = queue[1:] {
		if scope := queue[0]; !reached[scope] {
			reached[scope], queue = true, append(queue, r.implied[scope]...)
		}
	}
	return slices.DeleteFunc(r.All(), func(scope string) bool { return !reached[scope] })
}

// All returns every scope that some request needs.
func (r Rules) All() []string {
	all := slices.Clone(r.Required)
	for _, t := range r.Tools {
		all = append(all, t.Scope)
	}
	return set(all)
}

func set(scopes []string) []string { return slices.Compact(slices.Sorted(slices.Values(scopes))) }
