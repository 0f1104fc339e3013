package interpose

import (
	"slices"
	"strings"
	"testing"

	"stockade/interpose/internal/raw"
)

// explaining adds one note to whatever failed, and shows the test what it was told.
func explaining(told chan<- Finished) setup {
	return setup{options: func(o *Options) {
		o.Explain = func(f Finished) []string {
			if told <- f; f.Failed {
				return []string{"stockade: a note"}
			}
			return nil
		}
	}}
}

func TestExplainAddsNotes(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		told := make(chan Finished, 8)
		r := open(explaining(told))
		expect := func(arguments string, failed bool, texts ...string) {
			r.Helper()
			if f := <-told; string(f.Arguments) != arguments || f.Failed != failed || !slices.Equal(f.Texts, texts) || f.Since.IsZero() {
				r.Fatalf("Explain was told %s, %v, %.200q", f.Arguments, f.Failed, f.Texts)
			}
		}
		r.calls("echo")
		expect("", false, "hi")

		_, answer := r.through(`{"content":[{"type":"image"},{"type":"text","text":"EROFS"}],"isError":true}`, "tools/call",
			`"name":"echo","arguments":{"path":"/a","text":"`+strings.Repeat("x", 1<<17)+`"}`)
		expect(`{"path":"/a"}`, true, "EROFS")
		r.want(answer, `[{"type":"image"},{"type":"text","text":"EROFS"},{"type":"text","text":"stockade: a note"}]`, "result", "content")

		r.ask("tools/call", `"name":"echo"`)
		r.server.send(`{"jsonrpc":"2.0","id":` + string(r.server.next().Get("id")) + `,"error":{"code":1,"message":"no"}}`)
		r.want(r.host.next(), `"no\nstockade: a note"`, "error", "message")
		expect("", true, "no")
	})
}

func TestExplainGetsTheEndsOfALongText(t *testing.T) {
	for _, middle := range []string{"x", `\`, `"`, "é", "\x01"} {
		for pad := range 6 {
			text := "first" + strings.Repeat(middle, 1<<16) + strings.Repeat(" ", pad) + "last"
			got := textsOf(raw.Array(textBlock(text)))[0]
			if !strings.HasPrefix(got, "first"+middle) || !strings.HasSuffix(got, " last"[1-min(pad, 1):]) || len(got) > 17<<10 {
				t.Errorf("with %q: %d bytes, from %.20q to %q", middle, len(got), got, got[len(got)-20:])
			}
		}
	}
}

func TestStrayLinesAreHandedOn(t *testing.T) {
	t.Parallel()
	lines := make(chan string, 8)
	r := start(t, setup{options: func(o *Options) { o.Stray = func(line []byte) { lines <- string(line) } }}).modern("{}")
	r.server.send(`{"jsonrpc":"2.0","method":"notifications/message","params":1}`) // a message, though a faulty one
	for _, line := range []string{"Listening on stdio", "[1,2]", `{"level":"info","method":"GET"}`, "[INFO] ready"} {
		r.server.send(line + "\r")
		if got := <-lines; got != line {
			t.Fatalf("got %q, want %q", got, line)
		}
	}
	r.calls("echo")
}

func TestInspectListsUncheckedRules(t *testing.T) {
	t.Parallel()
	s := setup{ledger: newMemory(), fake: listing(echo +
		`,{"name":"odd","inputSchema":{"properties":{"a":{"pattern":"(?!x)"}}},"outputSchema":{"type":7}}`)}
	_, server := s.fake.start(t)
	inspection, err := Inspect(t.Context(), server, s.build(t, func(Event) {}), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"inputSchema/properties/a/pattern: it is not RE2", "outputSchema: its schema is not valid JSON Schema"}
	if offers := inspection.Offers; offers[0].Unchecked != nil || !slices.Equal(offers[1].Unchecked, want) {
		t.Fatalf("got %q and %q", offers[0].Unchecked, offers[1].Unchecked)
	}
}
