package interpose

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
)

// sharedFiles returns the test data that lies beside the checkout, by name.
func sharedFiles(t *testing.T, pattern string) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("..", "..", "shared", pattern))
	if len(paths) == 0 && os.Getenv("CI") == "true" {
		t.Fatalf("../shared/%s is missing", pattern)
	} else if len(paths) == 0 {
		t.Skipf("../shared/%s is missing", pattern)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = data
	}
	return files
}

func TestRealListsPassAsTheyAre(t *testing.T) {
	t.Parallel()
	for name, file := range sharedFiles(t, "descriptors/*.json") {
		t.Run(name, func(t *testing.T) {
			compact := jsontext.Value(file)
			if err := compact.Compact(); err != nil {
				t.Fatal(err)
			}
			inside := func(list raw.Value) string { return string(list[1 : len(list)-1]) }
			record := raw.Value(compact)
			f := listing(inside(record.Get("tools")))
			f.prompts, f.instructions = inside(record.Get("prompts")), record.Get("initialize", "instructions").Text()
			r := start(t, setup{fake: f, settings: `own = ["read_file", "write_file", "edit_file"]`})
			r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), string(raw.String(f.instructions)), "result", "instructions")
			r.want(r.own("tools/list"), string(record.Get("tools")), "result", "tools")
			r.want(r.own("prompts/list"), string(record.Get("prompts")), "result", "prompts")
			for _, tool := range record.Get("tools").Items() {
				if _, err := catalog.NewEntry(KindTool, "", tool).InputSchema(); err != nil {
					t.Errorf("%s: %v", tool.Get("name"), err)
				}
			}
		})
	}
}

// ourChanges lists what the filter does to honest traffic on purpose. The
// replay leaves these keys out on both sides, and their own tests cover them.
var ourChanges = map[string]bool{"listChanged": true, "cacheScope": true, "ttlMs": true, "requestState": true}

// meaning returns v in canonical form, without ourChanges.
func meaning(v raw.Value) raw.Value {
	switch {
	case v.IsArray():
		return v.Map(meaning)
	case v.Get("method").Text() == input.Sample:
		v = v.Update(func(params raw.Value) raw.Value { return params.Get("messages") }, "params")
	case v.IsString():
		return raw.String(strings.TrimPrefix(v.Text(), `MCP server "demo" asks: `))
	case !v.IsObject():
		return v
	}
	var kept raw.Object
	for _, m := range v.Object() {
		if !ourChanges[m.Name] {
			kept.Set(m.Name, meaning(m.Value))
		}
	}
	return kept.Value().Exact()
}

// A replay plays both ends of a transcript, and answers the filter's own
// requests as the recorded server would have.
type replay struct {
	*rig
	state     raw.Value // what the host was given to send back
	cancelled raw.Value
}

// recordedServer answers what the filter asks under ids of its own, and every
// request to an enrolment copy, from the first such answer in the transcript.
func recordedServer(t *testing.T, lines []raw.Value, all bool) (*end, duplex) {
	answers, methods, tools := map[string]raw.Value{}, map[string]string{}, []raw.Value{}
	called := map[string]bool{}
	for _, line := range lines {
		for _, m := range append(line.Get("msg").Items(), line.Get("msg")) {
			id, method := string(m.Get("id")), m.Get("method").Text()
			if line.Get("from").Text() == "host" && method != "" {
				methods[id] = method
			} else if line.Get("from").Text() == "server" && m.Get("result") != nil && answers[methods[id]] == nil {
				answers[methods[id]] = m.Get("result")
			}
			if name := m.Get("params", "name"); method == "tools/call" && !called[name.Text()] {
				called[name.Text()], tools = true, append(tools, raw.Obj(raw.Field("name", name)))
			}
		}
	}
	if answers["tools/list"] == nil {
		answers["tools/list"] = raw.Obj(raw.Field("tools", raw.Array(tools...)))
	}
	return newEnd(t, func(e *end, m raw.Value) bool {
		ours := all || strings.HasPrefix(m.Get("id").Text(), "stockade-")
		if result := answers[m.Get("method").Text()]; ours && result != nil {
			e.answer(m, string(result))
		} else if ours && m.Get("id") != nil {
			e.send(`{"jsonrpc":"2.0","id":` + string(m.Get("id")) + `,"error":{"code":-32601,"message":""}}`)
		}
		return ours || m.Get("method").Text() == "notifications/initialized"
	})
}

func TestRecordedTrafficMeansTheSame(t *testing.T) {
	t.Parallel()
	for name, file := range sharedFiles(t, "transcripts/*.jsonl") {
		t.Run(name, func(t *testing.T) {
			var lines []raw.Value
			for line := range bytes.Lines(file) {
				lines = append(lines, bytes.TrimSpace(line))
			}
			p := replay{rig: start(t, setup{settings: "sampling = true", server: func(copied bool) (*end, duplex) {
				return recordedServer(t, lines, copied)
			}})}
			for i := 0; i < len(lines); i++ {
				switch m := lines[i].Get("msg"); {
				case lines[i].Get("from").Text() == "server":
					p.fromServer(m)
				case p.fromHost(m, lines[min(i+1, len(lines)-1)].Get("msg")):
					i++
				}
			}
		})
	}
}

func (p *replay) same(got, want raw.Value) {
	p.Helper()
	if !bytes.Equal(meaning(got), meaning(want)) {
		p.Fatalf("got  %s\nwant %s", got, want)
	}
}

// fromHost reports whether the filter gave the recorded refusal itself.
func (p *replay) fromHost(m, next raw.Value) (refused bool) {
	line := m
	if o := m.Object(); p.state != nil && m.Get("id") != nil {
		o.Put(p.state, "params", "requestState")
		line, p.state = o.Value(), nil
	}
	p.host.send(string(line))
	if m.Get("method").Text() == "notifications/initialized" {
		return false
	}
	messages := m.Items()
	if messages == nil {
		messages = []raw.Value{m}
	}
	for _, want := range messages {
		select {
		case got := <-p.server.lines:
			p.same(got, want)
			p.want(got, string(want.Get("params", "requestState")), "params", "requestState")
		case answer := <-p.host.lines:
			failed := func(m raw.Value) bool { return m.Get("error") != nil || m.Get("result", "isError").IsTrue() }
			if !failed(next) || !failed(answer) {
				p.Fatalf("%s was answered with %s, not %s", m, answer, next)
			}
			if answer.Get("error") != nil {
				p.want(answer, string(next.Get("error", "code")), "error", "code")
			}
			return true
		}
	}
	if m.Get("method").Text() == "notifications/cancelled" {
		p.cancelled = m.Get("params", "requestId")
	}
	return false
}

func (p *replay) fromServer(m raw.Value) {
	p.server.send(string(m))
	if m.Get("result") != nil && p.cancelled != nil && bytes.Equal(m.Get("id"), p.cancelled) {
		p.quiet()
		return
	}
	got := p.host.next()
	p.same(got, m)
	p.state = got.Get("result", "requestState")
}
