package wire

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
)

type filler byte

func (f filler) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(f)
	}
	return len(p), nil
}

func TestSizeLimit(t *testing.T) {
	const before, after = `{"result":{"text":"`, `"},"jsonrpc":"2.0","id":7}`
	line := func(size int) io.Reader {
		return io.MultiReader(strings.NewReader(before), io.LimitReader(filler('x'), int64(size-len(before)-len(after))), strings.NewReader(after+"\r\n"))
	}
	r := NewReader(io.MultiReader(line(MaxSize+100<<10), line(100)), Server)
	frames, _, _ := r.Next()
	if f := frames[0]; f.Fault != tooLarge || string(f.Remains.ID) != "7" || !f.Remains.Answer {
		t.Fatalf("an oversized answer gave %+v", f)
	}
	if frames, _, _ = r.Next(); frames[0].Message == nil {
		t.Fatalf("the next line gave %+v", frames[0].Fault)
	}
}

func TestFaults(t *testing.T) {
	nested := func(depth int) string {
		return `{"jsonrpc":"2.0","id":1,"result":{"a":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + `}}`
	}
	for line, want := range map[string]string{
		nested(MaxDepth):     "",
		nested(MaxDepth + 1): "too_deep",
		nested(20000):        "too_deep",
		`{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"Name":1,"name":2},"_meta":{"ID":1},"x":{"Text":1}}}`: "",
		`{"jsonrpc":"2.0","id":1,"result":{"inputRequests":{"Name":{"method":"x"}}}}`:                                 "",
		`{"jsonrpc":"2.0","id":1,"result":{"inputRequests":{"a":{"Method":"x"}}}}`:                                    "ambiguous_key",
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{},[],{"\u004eame":"x"}]}}`:                                       "ambiguous_key",
		`{"jsonrpc":"2.0","id":1,"result":{},"Result":{}}`:                                                            "ambiguous_key",
		`{"jsonrpc":"2.0","id":1,"error":{"data":{"Elicitations":[]}}}`:                                               "ambiguous_key",
		`{"jsonrpc":"2.0","id":1,"result":{"x":{"a":1,"\u0061":2}}}`:                                                  "duplicate_key",
		`{"jsonrpc":"2.0","id":1,"result":{"x":{"\ud800":1,"\ud801":2}}}`:                                             "duplicate_key",
		`{"jsonrpc":"2.0","id":1,"result":{}}` + "\r" + `{"jsonrpc":"2.0","id":2,"result":{}}`:                        "invalid_json",
		`{"jsonrpc":"2.0","id":1,"result":{"a":"` + "\r" + `"}}`:                                                      "invalid_json",
		`{"jsonrpc":"2.0","id":1,"result":[]}`:                                                                        "invalid_message",
		`{"jsonrpc":"2.0","id":1,"method":"a","result":{}}`:                                                           "invalid_message",
		`{"id":1,"result":{}}`: "invalid_message",
	} {
		frames, _ := Parse([]byte(line), Server)
		switch f := frames[0]; {
		case f.Fault == nil && want != "", f.Fault != nil && f.Fault.Reason != want:
			t.Errorf("%.90q: got %+v, want %q", line, f.Fault, want)
		case f.Fault != nil && string(f.Remains.ID) != "1":
			t.Errorf("%.90q: the id was lost: %q", line, f.Remains.ID)
		}
	}
}

func TestAFilledFormMayHaveAnyKeys(t *testing.T) {
	if frames, _ := Parse([]byte(`{"jsonrpc":"2.0","id":1,"result":{"content":{"Name":"Ann"}}}`), Host); frames[0].Fault != nil {
		t.Fatal(frames[0].Fault)
	}
}

func TestKeys(t *testing.T) {
	for id, want := range map[string]Key{`1`: "1", `1.0`: "1", `"1"`: `"1`, `"\u0031"`: `"1`, `""`: `"`, `9007199254740993`: "9007199254740993",
		`1.5`: "", `1e999`: "", `null`: "", `{}`: ""} {
		if got := KeyOf([]byte(id)); got != want {
			t.Errorf("KeyOf(%s) = %q, want %q", id, got, want)
		}
	}
}

// What we would forward is one line that we accept again unchanged, and whose
// envelope a parser that ignores case and takes the last key reads as we did.
func FuzzForwardedLinesAreUnambiguous(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1e999}}}`,
		"\ufeff{\"jsonrpc\":\"2.0\",\r\"id\":\"\xff\",\"result\":{\"content\":[]},\"error\":null}\r",
		`[{"jsonrpc":"2.0","method":"a"},{"id":2,"ID":3},7]`, `{"id":1,"result":{"a":"\"`, "banner",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		frames, _ := Parse(input, Server)
		for _, frame := range frames {
			m := frame.Message
			if m == nil {
				if id := frame.Remains.ID; id != nil && (!json.Valid(id) || bytes.ContainsAny(id, "\r\n")) {
					t.Fatalf("salvaged the id %q", id)
				}
				continue
			}
			line := m.Line()
			again, _ := Parse(line, Server)
			if bytes.ContainsAny(line[:len(line)-1], "\r\n") || again[0].Message == nil || !bytes.Equal(again[0].Message.Line(), line) {
				t.Fatalf("%q is not stable", line)
			}
			var loose struct {
				ID, Params, Result, Error json.RawMessage
				Method                    string
			}
			err := json.Unmarshal(line, &loose)
			if err != nil || loose.Method != m.Method || !reflect.DeepEqual([]byte(loose.ID), []byte(m.ID)) || (loose.Error != nil) != m.Failed {
				t.Fatalf("%q reads as %+v, %v", line, loose, err)
			}
		}
	})
}

func TestPaddingCountsInAFramesSize(t *testing.T) {
	line := `{"jsonrpc":"2.0","method":"a"}` + strings.Repeat(" ", 1000)
	if frames, _, _ := NewReader(strings.NewReader(line), Server).Next(); len(frames[0].Line) != len(line) {
		t.Fatalf("the size is %d", len(frames[0].Line))
	}
}

func TestAnEnvelopeKeepsItsUnknownMembers(t *testing.T) {
	frames, _ := Parse([]byte(`{"\u0078":1.0,"params":{},"result":null,"method":"a\"","y":null,"id":1.0,"jsonrpc":"2.0"}`), Host)
	if got, want := string(frames[0].Message.Line()), `{"jsonrpc":"2.0","id":1.0,"method":"a\"","\u0078":1.0,"y":null,"params":{}}`+"\n"; got != want {
		t.Fatalf("got %s", got)
	}
}

func TestBatchAndIDLimits(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	batch := func(n int) string { return "[" + strings.Repeat(ping+",", n-1) + ping + "]" }
	id := func(size int) string { return strings.Replace(ping, "1", `"`+strings.Repeat("x", size-2)+`"`, 1) }
	for line, passes := range map[string]bool{batch(MaxBatch): true, batch(MaxBatch + 1): false, "[]": false, id(maxID): true, id(maxID + 1): false} {
		if frames, _ := Parse([]byte(line), Host); (frames[0].Fault == nil) != passes {
			t.Errorf("%.60s (%d bytes): the fault is %+v", line, len(line), frames[0].Fault)
		}
	}
}
