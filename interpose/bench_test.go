package interpose

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// An instant is an end of the filter that costs next to nothing itself, so that
// what is measured is the filter's.
type instant struct {
	toFilter chan []byte
	unread   []byte
	take     func(line []byte)
}

func (i *instant) Read(p []byte) (int, error) {
	if len(i.unread) == 0 {
		if i.unread = <-i.toFilter; i.unread == nil {
			return 0, io.EOF
		}
	}
	n := copy(p, i.unread)
	i.unread = i.unread[n:]
	return n, nil
}

func (i *instant) TryWrite(line []byte) int       { i.take(line); return len(line) }
func (i *instant) Write(line []byte) (int, error) { return i.TryWrite(line), nil }
func (i *instant) Close() error                   { i.toFilter <- nil; return nil }
func (i *instant) Ended() Refusal                 { return Refusal{} }

// caller returns a function that makes one call through a running filter.
func (s setup) caller(tb testing.TB, modern bool, result string) (call func()) {
	s.ledger, s.fake = newMemory(), listing(`{"name":"echo","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}}`)
	answer, answered := []byte(`{"jsonrpc":"2.0","id":1000,"result":`+result+"}\n"), make(chan []byte, 1)
	host := &instant{toFilter: make(chan []byte, 8), take: func(line []byte) { answered <- line }}
	server := &instant{toFilter: make(chan []byte, 8)}
	server.take = func(line []byte) {
		if bytes.Contains(line, []byte("tools/call")) {
			server.toFilter <- answer
		} else if m := raw.Value(line); m.Get("id") != nil {
			server.toFilter <- fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.Get("id"), s.fake.answer(m, new(raw.Value)))
		}
	}
	options := s.build(tb, func(Event) {})
	options.Another = func(context.Context) (Server, error) { return nil, io.EOF }
	go func() { _ = Run(tb.Context(), host, server, options) }()

	meta := fmt.Sprintf(`,"_meta":{%q:"2026-07-28",%q:{"name":"host","version":"1"},%q:{}}`, wire.MetaVersion, wire.MetaClient, wire.MetaCapabilities)
	if !modern {
		meta = ""
		host.toFilter <- []byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}` + "\n")
		<-answered
	}
	request := []byte(`{"jsonrpc":"2.0","id":1000,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello"}` + meta + "}}\n")
	call = func() {
		host.toFilter <- request
		if got := <-answered; !bytes.Equal(got, answer) {
			tb.Fatalf("the host got %.500s", got)
		}
	}
	call()
	return call
}

// largeResults are results of about size bytes, in the shapes that cost most.
func largeResults(size int) map[string]string {
	const line = `Some \"words\" of an ordinary line.\n`
	members := func() string {
		var all strings.Builder
		for i := 0; all.Len() < size; i++ {
			fmt.Fprintf(&all, `"%x":0,`, i)
		}
		return all.String() + `"z":0`
	}()
	return map[string]string{
		"text":       `{"content":[{"type":"text","text":"` + strings.Repeat(line, size/len(line)) + `"}]}`,
		"blocks":     `{"content":[` + strings.Repeat(`{},`, size/3) + `{}]}`,
		"structured": `{"content":[],"structuredContent":[` + strings.Repeat(`{"n":1},`, size/8) + `0]}`,
		"block keys": `{"content":[{` + members + `}]}`,
		"meta keys":  `{"content":[],"_meta":{` + members + `}}`,
		"own keys":   `{` + members + `}`,
	}
}

// cpuTime counts the garbage collector's work too, and holds on a busy machine.
func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func BenchmarkCall(b *testing.B) {
	run := func(name string, modern bool, result string) {
		b.Run(name, func(b *testing.B) {
			call := setup{}.caller(b, modern, result)
			before := cpuTime()
			for b.ReportAllocs(); b.Loop(); {
				call()
			}
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
	run("small legacy", false, said)
	run("small modern", true, said)
	for name, result := range largeResults(8 << 20) {
		run("8 MiB of "+name, false, result)
	}
}
