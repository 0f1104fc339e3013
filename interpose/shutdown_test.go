package interpose

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnswersInFlightOutliveEOF(t *testing.T) {
	t.Parallel()
	r := start(t, setup{})
	r.host.request(1, "initialize", `"protocolVersion":"2025-11-25","capabilities":{}`)
	r.host.notify("notifications/initialized", "")
	r.host.request(2, "tools/call", `"name":"echo"`)
	r.host.request(3, "tools/call", `"name":"other"`)
	r.host.w.Close()
	request := r.server.next()
	r.want(request, "2", "id") // in order, though both had to wait
	r.server.answer(request, said)
	r.want(r.host.next(), "1", "id")
	r.want(r.host.next(), said, "result")
	r.refused(r.host.next(), "server_exited")
	<-r.done
}

func TestDeathFailsEveryOpenRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	r.ask("ping")
	r.server.next()
	r.server.w.Close()
	r.refused(r.host.next(), "server_exited")
	<-r.done

	r = start(t, setup{})
	r.server.w.Close()
	for range 3 { // it never answered, so the host is told why until it gives up
		r.host.request(1, "ping", "")
		r.refused(r.host.next(), "server_exited")
	}
	r.host.w.Close()
	<-r.done
}

func TestRefuse(t *testing.T) {
	var out bytes.Buffer
	in := `{"jsonrpc":"2.0","id":"a","method":"initialize"}` + "\n" + `{"jsonrpc":"2.0","method":"x"}` + "\n"
	err := Refuse(struct {
		io.Reader
		io.Writer
	}{strings.NewReader(in), &out}, Refusal{"no_start", "Why."})
	want := `{"jsonrpc":"2.0","id":"a","error":{"code":-31000,"message":"stockade: Why.","data":{"reason":"no_start"}}}` + "\n"
	if err != nil || out.String() != want {
		t.Fatalf("got %q, %v", out.String(), err)
	}
}

// A host that does not read stops the server's writes, and nothing else.
func TestBackPressure(t *testing.T) {
	t.Parallel()
	hostIn, toFilter := io.Pipe()
	fromFilter, hostOut := io.Pipe()
	s := setup{fake: listing(echo), ledger: newMemory()}
	server, far := s.fake.start(t)
	go func() { _ = Run(t.Context(), duplex{hostIn, hostOut}, far, s.build(t, func(Event) {})) }()

	const count = 40
	written := make(chan struct{}, count)
	go func() {
		for range count {
			server.notify("notifications/message", `"data":"`+strings.Repeat("x", 100<<10)+`"`)
			written <- struct{}{}
		}
	}()
	<-written
	fmt.Fprintln(toFilter, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	server.next()
	time.Sleep(200 * time.Millisecond) // a slow machine can only make this pass
	if len(written) > 3 {
		t.Fatalf("%d messages were taken in for a host that reads none", len(written))
	}
	go func() { _, _ = io.Copy(io.Discard, fromFilter) }()
	for range count - 1 {
		<-written
	}
}

func TestEndlessPagesDoNotOutlastEOF(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	r.calls("echo")
	r.fake.set(func() { r.fake.mute = "tools/list" })
	r.ask("tools/call", `"name":"unlisted"`)
	r.host.w.Close()
	go func() {
		page := 0
		for request := range r.server.lines {
			time.Sleep(100 * time.Millisecond)
			page++
			r.server.answer(request, fmt.Sprintf(`{"tools":[],"nextCursor":"%d"}`, page))
		}
	}()
	r.refused(r.host.next(), "server_exited") // and not "timeout", after 25 s
}

// slowLedger parks whoever asks for a task.
type slowLedger struct {
	*memory
	until <-chan struct{}
}

func (l slowLedger) Task(string) (Task, bool, error) {
	<-l.until
	return Task{}, false, nil
}

func TestABatchIsAnsweredThoughOneOfItsTurnsIsParked(t *testing.T) {
	t.Parallel()
	r := start(t, setup{options: func(o *Options) { o.Ledger = slowLedger{newMemory(), t.Context().Done()} }}).legacy(BatchRevision, "{}")
	r.host.send(`[{"jsonrpc":"2.0","id":1,"method":"tasks/get"},{"jsonrpc":"2.0","id":2,"method":"ping"}]`)
	r.server.next()
	r.server.w.Close()
	if answers := r.host.next(); len(answers.Items()) != 2 {
		t.Fatalf("the host got %s", answers)
	}
}

func TestAHostThatHasLeftIsWaitedForOnlyWhileItReads(t *testing.T) {
	t.Parallel()
	for _, reads := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			hostIn, toFilter := io.Pipe()
			fromFilter, hostOut := io.Pipe()
			defer time.Sleep(patience) // for the timers that are left
			defer fromFilter.Close()
			s := setup{fake: listing(echo), ledger: newMemory()}
			server, far := s.fake.start(t)
			ended := make(chan error, 1)
			go func() { ended <- Run(t.Context(), duplex{hostIn, hostOut}, far, s.build(t, func(Event) {})) }()
			fmt.Fprintln(toFilter, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
			server.answer(server.next(), `{"a":"`+strings.Repeat("x", 1<<20)+`"}`)
			toFilter.Close()
			for got := make([]byte, 128<<10); reads && !bytes.HasSuffix(got, []byte("\n")); {
				time.Sleep(unreadGrace / 2)
				if len(ended) > 0 {
					t.Fatal("it gave up on a host that was reading")
				}
				n, _ := fromFilter.Read(got)
				got = got[:n]
			}
			if time.Sleep(unreadGrace + time.Second); len(ended) == 0 {
				t.Fatal("it is still there")
			}
		})
	}
}
