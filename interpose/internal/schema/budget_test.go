package schema

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"stockade/interpose/internal/raw"
)

func repeated(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

// allocated returns the bytes that a job allocates. Its test must not be parallel.
func allocated(job func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	job()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestManyValuesAreRefusedBeforeTheyTakeMemory(t *testing.T) {
	s, err := Compile([]byte(`{"type":"array","items":{"type":"object"}}`))
	if err != nil {
		t.Fatal(err)
	}
	many := []byte(repeated("{}", 1<<20))
	var checked, fitted error
	used := allocated(func() {
		checked = s.Check(many)
		_, fitted = s.Fit(many, true)
	})
	if !errors.Is(checked, ErrTooMany) || !errors.Is(fitted, ErrTooMany) || used > uint64(len(many)) {
		t.Errorf("got %v and %v, in %d bytes", checked, fitted, used)
	}
	if fitted, err := s.Fit(raw.String(string(many)), true); err == nil {
		t.Errorf("a string was turned into %d bytes of values", len(fitted.Value))
	}
	if err := s.Check([]byte(repeated("{}", maxValues-1))); err != nil {
		t.Errorf("within the bound: %v", err)
	}
}

func TestAPatternIsBoundedBeforeItIsCompiled(t *testing.T) {
	var spread []string
	for i := range 300 {
		spread = append(spread, fmt.Sprintf(`{"pattern":"%d%s"}`, i, strings.Repeat("[a-z]{1000}", 10)))
	}
	for _, source := range []string{
		`{"pattern":"` + strings.Repeat("[a-z]{1000}", 3000) + `"}`,
		`{"pattern":"` + strings.Repeat("[a-z]{1000}", 1400) + `"}`,
		`{"pattern":"` + strings.Repeat(`\\pL`, 100_000) + `"}`,
		`{"anyOf":[` + strings.Join(spread, ",") + `]}`,
	} {
		var s *Schema
		var err error
		if used := allocated(func() { s, err = Compile([]byte(source)) }); err != nil || used > 64<<20 || len(s.Unchecked) == 0 {
			t.Errorf("%.40s: %v, in %d MiB", source, err, used>>20)
		}
	}
	s, err := Compile([]byte(`{"pattern":"^[a-z]{1,1000}$"}`))
	if err != nil || s.Check([]byte(`"abc"`)) != nil || s.Check([]byte(`"ABC"`)) == nil {
		t.Errorf("an honest pattern is not checked: %v", err)
	}
}

func TestAWideSchemaIsRefusedBeforeItIsCompiled(t *testing.T) {
	var err error
	source := []byte(`{"anyOf":` + repeated(`{"const":1}`, 40_000) + `}`)
	if used := allocated(func() { _, err = Compile(source) }); !errors.Is(err, ErrCostly) || used > 1<<20 {
		t.Errorf("got %v, in %d bytes", err, used)
	}
}

func TestFailuresThatMultiplyAreStopped(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		`{"items":{"anyOf":` + repeated(`{"type":"string"}`, 100) + `}}`,
		`{"allOf":` + repeated(`{"items":{"type":"string"}}`, 100) + `}`,
		`{"items":{"enum":` + repeated("2", 50_000) + `}}`,
	} {
		s, err := Compile([]byte(source))
		if err == nil {
			err = s.Check([]byte(repeated("1", 20_000)))
		}
		if !errors.Is(err, ErrCostly) {
			t.Errorf("%.40s: got %.80v", source, err)
		}
	}
}

func TestAnOverrunIsRemembered(t *testing.T) {
	small, large, larger := raw.Empty, raw.String(strings.Repeat("x", smallValue)), raw.String(strings.Repeat("x", 2*smallValue))
	for _, c := range []struct {
		costly, next raw.Value
		tried        bool
	}{{small, small, false}, {raw.Value(`{"a":1}`), small, false}, {large, larger, false}, {large, small, true}} {
		var b budget
		_ = b.work(c.costly, func() error { panic(ErrCostly) })
		if err := b.work(c.next, func() error { return nil }); (err == nil) != c.tried {
			t.Errorf("%d bytes after an overrun on %d: %v", len(c.next), len(c.costly), err)
		}
	}
}
