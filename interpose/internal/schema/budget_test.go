package schema

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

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

// signs returns all arrays of so many ones, each with either sign.
func signs(n int) string {
	items := []string{"[0]"}
	for range n {
		var longer []string
		for _, item := range items {
			longer = append(longer, "[1,"+item[1:], "[-1,"+item[1:])
		}
		items = longer
	}
	return "[" + strings.Join(items, ",") + "]"
}

// cpu returns the CPU time of a job that keeps to its thread.
func cpu(job func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	job()
	return threadTime() - before
}

func TestNoKeywordOutrunsTheBudget(t *testing.T) {
	t.Parallel()
	for source, value := range map[string]string{
		`{"uniqueItems":true}`:                              signs(12), // which the library hashes alike
		`{"items":{"enum":` + repeated("1e-300", 16) + `}}`: repeated("1e300", 200_000),
	} {
		s, err := Compile([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		if used := cpu(func() { _ = s.Check([]byte(value)) }); used > 2*patience {
			t.Errorf("%.40s took %v", source, used)
		}
	}
}

func TestItemsMustBeUniqueAsValues(t *testing.T) {
	s, _ := Compile([]byte(`{"uniqueItems":true}`))
	for value, unique := range map[string]bool{
		`[1,"1",[1],{"a":1},true,null]`: true, `[[[]],[[],[]]]`: true, `"aa"`: true,
		`["a","b","\u0061"]`: false, `[{"a":1,"b":2},{"b":2,"a":1}]`: false,
	} {
		if err := s.Check([]byte(value)); (err == nil) != unique || err != nil && !strings.Contains(err.Error(), "uniqueItems") {
			t.Errorf("%s: %v", value, err)
		}
	}
}

func TestADeepValueTakesNoMoreMemory(t *testing.T) {
	s, _ := Compile([]byte(`{"type":"array","items":{"$ref":"#"}}`))
	deep := []byte(strings.Repeat("[", 500) + repeated("1", 100_000) + strings.Repeat("]", 500))
	var err error
	if used := allocated(func() { err = s.Check(deep) }); !errors.Is(err, ErrCostly) || used > 64<<20 {
		t.Errorf("got %.80v, in %d MiB", err, used>>20)
	}
	if err := s.Check([]byte(strings.Repeat("[", 500) + strings.Repeat("]", 500))); err != nil {
		t.Errorf("a small one: %v", err)
	}
}

func TestOnlyTheLatestLargeSchemasStayInMemory(t *testing.T) {
	compiles := 0
	tool := func(source string) func() (*Schema, error) {
		return Lazily(func() (*Schema, error) {
			compiles++
			return Compile([]byte(source))
		})
	}
	tools := []func() (*Schema, error){tool(`{"pattern":"^[a-z]{1,1000}$"}`)}
	for range len(latestLarge) + 1 {
		tools = append(tools, tool(`{"pattern":"`+strings.Repeat("[a-z]{1000}", 20)+`"}`))
	}
	use := func(i int) int {
		before := compiles
		if s, err := tools[i](); s == nil {
			t.Fatal(err)
		}
		return compiles - before
	}
	for i := range tools {
		use(i)
	}
	runtime.GC()
	if small, latest, oldest := use(0), use(len(tools)-1), use(1); small != 0 || latest != 0 || oldest != 1 {
		t.Errorf("compiled again: the small one %d times, the latest %d and the oldest %d", small, latest, oldest)
	}
}
