package streamable

import (
	"testing"

	"stockade/supervisor/internal/scopes"
)

func TestSubjectsAreBounded(t *testing.T) {
	logged := 0
	s := &server{principals: map[string]*principal{}}
	s.Limits, s.Resource = Limits{Subjects: 2, Requests: 9}, &Resource{Authorized: func(string, []string) { logged++ }}
	enter := func(name string, g *grant) *principal {
		t.Helper()
		p, failed := s.enter(name, g)
		if failed != nil {
			t.Fatalf("%s: %s", name, failed.text)
		}
		return p
	}
	s.leave(enter("static", nil))
	ada, bob := enter("i#ada", &grant{}), enter("i#bob", &grant{})
	ada.shared, bob.shared = newLink(false), newLink(false)
	if _, failed := s.enter("i#eve", &grant{}); failed == nil || failed.reason != "too_many_principals" {
		t.Fatalf("a third busy subject got %v", failed)
	}
	s.leave(enter("i#ada", &grant{}))
	s.leave(bob)
	s.leave(ada)
	enter("i#eve", &grant{})
	if !isClosed(bob.shared.closed) || isClosed(ada.shared.closed) || s.principals["static"] == nil || logged != 3 {
		t.Errorf("want only bob ended and three records, got %v and %d", s.principals, logged)
	}
}

func TestARequestWhoseClientHasGoneHoldsNoScopes(t *testing.T) {
	rules, err := scopes.Parse(nil, []string{"write=w"}, nil)
	must(t, err)
	l := newLink(true)
	if len(l.missingScopes(rules, []byte("1"), []string{"write"})) != 1 || len(l.missingScopes(rules, []byte("1"), []string{"read"})) != 0 {
		t.Error("want only the tool with a scope refused")
	}
}
