package floor

import (
	"errors"
	"testing"
)

func TestARuleWithAGroupBindsOnlyItsMembers(t *testing.T) {
	f := floorOf(t, `
		allow = [{package = "npm:a"}, {group = "research"}]
		deny = [{package = "npm:a", group = "contractors"}]
		grant = [{group = "research", settings = {net = ["lab.example"]}}]`)
	program := func(name string) Program { return Program{Package: name, Mentions: []Mention{{Package: name}}} }
	for member, want := range map[string]struct{ a, b, granted bool }{
		"staff":       {a: true},
		"research":    {a: true, b: true, granted: true},
		"contractors": {},
		"in doubt":    {},
	} {
		mine := f.forMembers(func(group string) (bool, error) {
			if member == "in doubt" {
				return false, errors.New("the directory is down")
			}
			return group == member, nil
		})
		a, b := mine.Admit(program("npm:a")) == nil, mine.Admit(program("npm:b")) == nil
		if granted := len(mine.For(program("npm:b"), Place{}).Grants) > 0; a != want.a || b != want.b || granted != want.granted {
			t.Errorf("%s: a %v, b %v, granted %v", member, a, b, granted)
		}
	}
}
