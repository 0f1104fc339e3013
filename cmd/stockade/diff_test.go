package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"stockade/supervisor"
)

func diffOf(was, now string) string {
	var out bytes.Buffer
	showDiff(&terminal{w: &out, columns: 80}, json.RawMessage(was), json.RawMessage(now))
	return out.String()
}

func TestDiffShowsWordsAndFields(t *testing.T) {
	got := diffOf(
		`{"description":"Adds two numbers.","inputSchema":{"required":["a"],"x":1},"type":["boolean","string"],"name":"add"}`,
		`{"description":"Adds three\u200b numbers.\n\n\n\nThen   more.","inputSchema":{"a.b":{},"required":["a","note"],"x":"1"},"type":"boolean","name":"add"}`)
	want := `  - description: "Adds [-two-] numbers."
  + description: "Adds {+three<U+200B>+} numbers. {+<4×newline> Then <3×space>
  +   more.+}"
  + inputSchema."a.b": {}
  - inputSchema.required: ["a"]
  + inputSchema.required: ["a", "note"]
  - inputSchema.x: 1
  + inputSchema.x: "1"
  - type: ["boolean", "string"]
  + type: "boolean"
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

// No descriptor drives the terminal, reaches its margin, or changes unseen.
func FuzzDiff(f *testing.F) {
	f.Add("a", "b", "b \x1b[2J\r\nApproved 1 item\u202e")
	f.Add("\x1b]0;x\x07", "", strings.Repeat("語", 200))
	f.Add("a", "b c", "b  c")
	f.Fuzz(func(t *testing.T, key, was, now string) {
		before, _ := json.Marshal(map[string]string{key: was})
		after, _ := json.Marshal(map[string]string{key: now})
		if was == now || !json.Valid(after) {
			return
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(diffOf(string(before), string(after)), "\n"), "\n") {
			if supervisor.Printable(line) != line || cells(styled(line)) > 80 || !strings.HasPrefix(line, "  ") {
				t.Errorf("line %q", line)
			}
		}
	})
}

func TestJSONOutputCannotDriveATerminal(t *testing.T) {
	const text = "\x1b\x7f\u009b\u202e\U000e0041<é>"
	var out bytes.Buffer
	var back string
	if err := (&terminal{w: &out}).json(text); err != nil || json.Unmarshal(out.Bytes(), &back) != nil || back != text {
		t.Fatalf("%q came back as %q", text, back)
	}
	wantText(t, out.String(), `"\u001b\u007f\u009b\u202e\udb40\udc41<é>"`)
}

func TestALongKeyIsShownOnce(t *testing.T) {
	key := strings.Repeat("k", 10_000)
	body := `{"` + key + `":[` + strings.Repeat(`{"a":1},`, 1000) + `{"last":"word"}]}`
	got := diffOf("", body)
	if len(got) > 2*len(body) {
		t.Errorf("%d bytes became %d", len(body), len(got))
	}
	wantText(t, got, `{"last":`, `"word"}]`)
}
