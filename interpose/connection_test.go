package interpose

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"stockade/interpose/internal/raw"
)

// restarting is an Upstream of fakes, each of which it hands to the test.
type restarting struct {
	t       *testing.T
	fake    *fake
	started chan *end
	broken  atomic.Bool
	wrap    func(Server) Server // optional
}

func (u *restarting) Start(context.Context) (Server, error) {
	if u.broken.Load() {
		return nil, errors.New("the ledger is busy")
	}
	near, far := u.fake.start(u.t)
	if u.started <- near; u.wrap != nil {
		return u.wrap(far), nil
	}
	return far, nil
}

func startRestarting(t *testing.T, changes ...func(*Options)) (*rig, *restarting) {
	u := &restarting{}
	return u.run(t, changes...), u
}

func (u *restarting) run(t *testing.T, changes ...func(*Options)) *rig {
	t.Parallel()
	u.t, u.fake, u.started = t, listing(echo+","+other), make(chan *end, 8)
	r := &rig{T: t, fake: u.fake, ledger: enrolled(t, u.fake), done: make(chan struct{})}
	options := setup{ledger: r.ledger}.build(t, func(Event) {})
	options.Restart = true
	for _, change := range changes {
		change(&options)
	}
	var host duplex
	r.host, host = newEnd(t, nil)
	go func() {
		defer close(r.done)
		defer host.Close()
		_ = RunUpstream(context.Background(), host, u, options)
	}()
	t.Cleanup(func() {
		r.host.w.Close()
		<-r.done
	})
	r.server = <-u.started
	return r
}

// crash ends the server in the middle of a call, which must fail.
func (r *rig) crash() {
	r.Helper()
	r.ask("tools/call", `"name":"other"`)
	r.server.next()
	r.server.w.Close()
	r.refused(r.nextAnswer(), "server_exited")
}

func TestALegacySessionGoesOnOverASecondConnection(t *testing.T) {
	r, u := startRestarting(t)
	r.legacy("2025-06-18", `{"roots":{},"sampling":{}}`)
	r.through("{}", "logging/setLevel", `"level":"info"`)
	r.through("{}", "logging/setLevel", `"level":"debug"`)
	r.through("{}", "resources/subscribe", `"uri":"a:kept"`)
	r.through("{}", "resources/subscribe", `"uri":"a:dropped"`)
	r.through("{}", "resources/unsubscribe", `"uri":"a:dropped"`)
	r.server.request(1, "roots/list", "")
	unanswered := r.host.next()
	r.crash()
	r.want(r.host.next(), "1", "params", "requestId")

	r.fake.set(func() { r.fake.mute, r.fake.tools = "initialize", []string{changedEcho + "," + other} })
	r.ask("tools/call", `"name":"other","arguments":{"n":1}`)
	r.ask("tools/call", `"name":"other","arguments":{"n":2}`)
	r.server = <-u.started
	hello := r.server.next()
	r.want(hello, `{"protocolVersion":"2025-06-18","capabilities":{"roots":{}}}`, "params")
	r.server.answer(hello, `{"protocolVersion":"2025-06-18"}`)
	replayed := []string{string(r.server.next().Get("params")), string(r.server.next().Get("params"))}
	if slices.Sort(replayed); !slices.Equal(replayed, []string{`{"level":"debug"}`, `{"uri":"a:kept"}`}) {
		t.Fatalf("the new server was told %s", replayed)
	}
	r.server.answer(r.server.next(), "{}") // the ping, by which it would have asked for roots
	var blocks int
	for _, n := range []string{"1", "2"} { // and not the call that was in flight
		request := r.server.next()
		r.want(request, n, "params", "arguments", "n")
		r.server.answer(request, said)
		blocks += len(r.nextAnswer().Get("result", "content").Items())
	}
	if own := len(raw.Value(said).Get("content").Items()); blocks != 2*own+1 {
		t.Errorf("the model was told %d times that the server's state is gone", blocks-2*own)
	}
	r.refused(r.own("tools/call", `"name":"echo"`), "pin_changed")

	r.server.request(1, "roots/list", "")
	question := r.nextAnswer()
	r.host.answer(unanswered, `{"roots":[{"uri":"file:///old"}]}`)
	r.host.answer(question, `{"roots":[]}`)
	r.want(r.server.next(), `{"jsonrpc":"2.0","id":1,"result":{"roots":[]}}`)
	if len(u.started) > 0 {
		t.Fatal("the two calls did not share one start")
	}
}

func TestAModernSessionKeepsItsListenAndOutlivesAFailedStart(t *testing.T) {
	r, u := startRestarting(t)
	const wanted = `{"resourceSubscriptions":["a:b"]}`
	subscription := r.modern("{}").listen(wanted, wanted)
	r.crash()
	u.broken.Store(true)
	r.ask("tools/call", theCall)
	r.refused(r.host.next(), "start_failed")

	u.broken.Store(false)
	r.ask("tools/call", theCall)
	r.server = <-u.started
	r.want(r.server.next(), wanted, "params", "notifications")
	r.server.notify("notifications/subscriptions/acknowledged", subscription+`,"notifications":`+wanted)
	r.server.notify("notifications/resources/updated", subscription+`,"uri":"a:b"`)
	r.want(r.host.next(), `"a:b"`, "params", "uri")
	r.server.answer(r.server.next(), said)
	r.want(r.host.next(), "", "result", "isError")
}

func TestAServerMayNotComeBackInAnotherRevision(t *testing.T) {
	r, u := startRestarting(t)
	r.legacy("2025-06-18", "{}").crash()
	r.fake.set(func() { r.fake.mute = "initialize" })
	r.ask("tools/call", theCall)
	r.server = <-u.started
	r.server.answer(r.server.next(), `{"protocolVersion":"2025-03-26"}`)
	r.refused(r.host.next(), "unsupported_version")
}
