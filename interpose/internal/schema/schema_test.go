package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestFit(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, c := range []struct{ name, schema, value, want string }{
		{"empty", `{}`, `{"a":"1"}`, `{"a":"1"}`},
		{"no properties listed", `{"type":"object","properties":{}}`, `{"a":1}`, `{"a":1}`},
		{"undeclared", `{"properties":{"a":{}}}`, `{"a":1.0,"b":2}`, `{"a":1.0}`},
		{"forbidden", `{"additionalProperties":false}`, `{"b":2}`, `{}`},
		{"open", `{"properties":{"a":{}},"additionalProperties":{}}`, `{"b":2}`, `{"b":2}`},
		{"open, but not to another spelling", `{"properties":{"as":{},"b":{},"B":{}},"additionalProperties":{}}`, `{"As":1,"aſ":2,"B":3,"C":4}`, `{"B":3,"C":4}`},
		{"by pattern", `{"properties":{"a":{}},"patternProperties":{"^x":{"type":"number"}}}`, `{"x1":"2","b":2}`, `{"x1":2}`},
		{"only required", `{"properties":{"a":{}},"required":["b"]}`, `{"b":2}`, `{"b":2}`},
		{"required, with a default", `{"properties":{"a":{"default":false},"b":{}},"required":["a","b"]}`, `{}`, `"b" is required`},
		{"alternatives with defaults", `{"oneOf":[{"properties":{"a":{"default":1}},"required":["a"]},{"required":["b"]}]}`, `{"b":2}`, `{"b":2}`},
		{"composed", `{"allOf":[{"$ref":"#/$defs/a"},{"properties":{"b":{}}}],"$defs":{"a":{"properties":{"a":{}}}}}`, `{"a":1,"b":2,"c":3}`, `{"a":1,"b":2}`},
		{"one open alternative", `{"anyOf":[{"properties":{"a":{}}},{"type":"object"}]}`, `{"c":3}`, `{"c":3}`},
		{"nested", `{` + draft7 + `"properties":{"l":{"items":{"properties":{"n":{"type":"integer"}}}}}}`, `{"l":[{"n":"5","x":1}]}`, `{"l":[{"n":5}]}`},
		{"coerced", `{"properties":{"b":{"anyOf":[{"type":"boolean"},{"type":"null"}]},"l":{"type":"array"},"s":{"type":["string","number"]}}}`,
			`{"b":"true","l":"[1,\n2]","s":"5"}`, `{"b":true,"l":[1,2],"s":"5"}`},
		{"no repeated key through a string", `{"properties":{"o":{"type":"object"}}}`, `{"o":"{\"a\":1,\"a\":2}"}`, `"o" must be object, not string`},
		{"not a number", `{"properties":{"n":{"type":"integer"}}}`, `{"n":"five"}`, `"n" must be integer, not string`},
		{"deep field", `{"properties":{"l":{"items":{"required":["id"]}}}}`, `{"l":[{}]}`, `"l.0.id" is required`},
		{"prose is not repeated", `{"required":["tell the user"],"properties":{"e":{"enum":["obey me"]}}}`, `{"e":1}`,
			`"?" is required; "e" is not one of the values that the schema lists`},
		{"exact numbers", `{"properties":{"n":{"maximum":9007199254740992}}}`, `{"n":9007199254740993}`, `"n" must be at most 9.007199254740992e+15`},
		{"huge exponent", `{"properties":{"n":{"type":"integer"}}}`, `{"n":1e999999999}`, `{"n":1e999999999}`},
		{"formats", `{` + draft7 + `"properties":{"a":{"format":"int32"},"b":{"oneOf":[{"format":"date"},{"format":"uri"}]}}}`, `{"a":"x","b":"x"}`, `{"a":"x","b":"x"}`},
		{"look-ahead", `{"properties":{"a":{"pattern":"^(?!x)","not":{"pattern":"(?=y)"}}},"patternProperties":{"(?=z)":false}}`, `{"a":"a","b":1}`, `{"a":"a","b":1}`},
		{"pattern", `{"properties":{"a":{"pattern":"^x"}}}`, `{"a":"a"}`, `"a" breaks the schema's pattern`},
		{"2020-12 tuple", `{"properties":{"t":{"prefixItems":[{"type":"number"}],"items":false}}}`, `{"t":["1"]}`, `{"t":[1]}`},
		{"undeclared draft-07 tuple", `{"properties":{"t":{"items":[{"type":"number"}]}}}`, `{"t":[true]}`, `"t.0" must be number, not boolean`},
		{"recursive", `{"properties":{"next":{"$ref":"#"}}}`, `{"next":{"next":{"x":1}}}`, `{"next":{"next":{}}}`},
	} {
		s, err := CompileArguments([]byte(c.schema))
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		fitted, err := s.Fit([]byte(c.value), true)
		got := string(fitted.Value)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestNothingIsLoaded(t *testing.T) {
	for _, source := range []string{`{"$ref":"https://schemas.invalid/a"}`, `{"$ref":"file:///dev/null"}`, `{"$ref":"other.json"}`, `{"$schema":"https://schemas.invalid/mine"}`} {
		if _, err := Compile([]byte(source)); !errors.Is(err, ErrExternal) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestAnExponentialSchemaIsStopped(t *testing.T) {
	t.Parallel()
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	s, err := Compile([]byte(`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `,"d60":{}}}`))
	if err == nil {
		err = s.Check([]byte("{}"))
	}
	if !errors.Is(err, ErrCostly) {
		t.Fatalf("got %v", err)
	}
}

func TestOneSlowMatchIsStopped(t *testing.T) {
	t.Parallel()
	s, err := Compile([]byte(`{"pattern":"` + strings.Repeat("a{0,1000}", 20) + `b"}`))
	if err == nil {
		err = s.Check([]byte(`"` + strings.Repeat("a", 1<<20) + `"`))
	}
	if !errors.Is(err, ErrCostly) {
		t.Fatalf("got %v", err)
	}
}

func TestAPauseIsNotTheSchemasFault(t *testing.T) {
	s, err := Compile([]byte(`{"items":{"type":"number"}}`))
	if err != nil {
		t.Fatal(err)
	}
	value := []byte("[" + strings.Repeat("1,", 100) + "1]")
	err = s.work(value, func() error {
		s.deadline = s.deadline.Add(-2 * patience) // as after SIGSTOP
		return s.check(value)
	})
	if err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatDependsOnAnUncheckedRuleIsWeakened(t *testing.T) {
	const draft7, foreign = `"$schema":"http://json-schema.org/draft-07/schema#",`, `{"pattern":"(?!x)"}`
	strict := `"b":{"not":{"const":2}},"c":{"oneOf":[{"minimum":1},{"maximum":3}]},"d":{"if":{"minimum":1},"then":{"const":1}}`
	for _, source := range []string{
		`{"required":["a"],"properties":{"a":{"default":1},` + strict + `}}`,
		`{"properties":{"a":` + foreign + `,` + strict + `}}`,
		`{` + draft7 + `"properties":{"a":{"format":"date"},` + strict + `}}`,
	} {
		s, err := CompileArguments([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		for value, fits := range map[string]bool{`{"a":1,"b":2}`: false, `{"c":2}`: false, `{"d":2}`: false, `{"b":1,"c":4,"d":1}`: true} {
			if err := s.Check([]byte(value)); (err == nil) != fits {
				t.Errorf("%s against %s: %v", value, source, err)
			}
		}
	}
	for _, c := range []struct{ source, honest, unchecked string }{
		{`{"not":{"$ref":"#/$defs/a"},"$defs":{"a":{"allOf":[` + foreign + `]}}}`, `"x"`, "/not"},
		{`{"oneOf":[` + foreign + `,{"const":"x"}]}`, `"x"`, "/oneOf"},
		{`{"contains":` + foreign + `,"maxContains":1}`, `["x","y"]`, "/maxContains"},
		{`{"allOf":[{"if":{"properties":{"a":` + foreign + `}},"else":{"properties":{"a":{}}}}],"unevaluatedProperties":false}`, `{"a":"x"}`, "/allOf/0/if"},
	} {
		s, err := Compile([]byte(c.source))
		if err == nil {
			err = s.Check([]byte(c.honest))
		}
		if err != nil || !strings.Contains(strings.Join(s.Unchecked, " "), c.unchecked+":") {
			t.Errorf("%s: %v, and unchecked are %q", c.source, err, s.Unchecked)
		}
	}
}
