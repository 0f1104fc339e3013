package raw

import "testing"

func TestEditsKeepWhatTheyDoNotTouch(t *testing.T) {
	o := Value(`{ "\u0061" : [ 1.0, 2 ], "b":{"c":1E2}, "d":null }`).Object()
	o.Put(True, "b", "e", "f")
	o.Set("d", nil)
	if got, want := string(o.Value()), `{"\u0061":[ 1.0, 2 ],"b":{"c":1E2,"e":{"f":true}}}`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestCanonicalForms(t *testing.T) {
	v := Value(`{"b":[1.0, 1E2, 9007199254740993], "a":"\u0041\n"}`)
	if got, want := string(v.Canonical()), `{"a":"A\n","b":[1,100,9007199254740992]}`; got != want {
		t.Errorf("canonical: got %s, want %s", got, want)
	}
	if got, want := string(v.Exact()), `{"a":"A\n","b":[1.0,1E2,9007199254740993]}`; got != want {
		t.Errorf("exact: got %s, want %s", got, want)
	}
	if got, want := string(Value(`{"b":"\ud800", "a":1.0}`).Canonical()), `{"a":1,"b":"\ud800"}`; got != want {
		t.Errorf("broken surrogate: got %s, want %s", got, want)
	}
	if got, want := Empty.Digest(), "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"; got != want {
		t.Errorf("digest: got %s", got)
	}
}

func TestEditsKeepWhatTheyDoNotChange(t *testing.T) {
	without := func(gone string) func(Value) Value {
		return func(v Value) Value {
			if string(v) == gone {
				return nil
			}
			return v
		}
	}
	array, object := Value(`[ 1, [ 2 ], 3, 1 ]`), Value(`{ "\u0061": { "b": 1 }, "c": 1.0 }`)
	for _, c := range []struct {
		got  Value
		want string
	}{
		{array.Map(without("9")), string(array)},
		{array.Map(without("1")), `[[ 2 ],3]`},
		{array.Map(without("3")), `[1,[ 2 ],1]`},
		{array.Map(func(Value) Value { return nil }), `[]`},
		{object.Update(without("9"), "a", "b"), string(object)},
		{object.Update(without("1"), "a", "x"), string(object)},
		{object.Update(without("1"), "a", "b"), `{"\u0061":{},"c":1.0}`},
		{object.Without(func(name string) bool { return name == "b" }), string(object)},
		{object.Without(func(name string) bool { return name == "a" }), `{"c":1.0}`},
	} {
		if string(c.got) != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
