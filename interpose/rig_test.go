package interpose

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

// A fake is a server in both eras. It answers handshakes and lists by itself,
// and hands every other line to the test.
type fake struct {
	mu           sync.Mutex
	tools        []string // pages, each the inside of a JSON array
	prompts      string
	instructions string
	// offer, if set, replaces tools according to the client's capabilities.
	offer func(capabilities raw.Value) string
	mute  string // a method that it does not answer
}

func (f *fake) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// answer returns the result for a request that the fake handles, or "".
func (f *fake) answer(m raw.Value, capabilities *raw.Value) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	method, params := m.Get("method").Text(), m.Get("params")
	opening := `"capabilities":{"tools":{},"prompts":{}},"instructions":` + string(raw.String(f.instructions))
	kind := ""
	if c := params.Get("_meta", wire.MetaCapabilities); c != nil {
		*capabilities, kind = c, `"resultType":"complete","ttlMs":3600000,"cacheScope":"public",`
	}
	switch method {
	case f.mute:
	case "initialize":
		*capabilities = params.Get("capabilities")
		return fmt.Sprintf(`{"protocolVersion":%s,%s}`, params.Get("protocolVersion"), opening)
	case "server/discover":
		return `{` + kind + `"supportedVersions":["2026-07-28","2025-11-25"],` + opening + `}`
	case "prompts/list":
		return `{` + kind + `"prompts":[` + f.prompts + `]}`
	case "tools/list":
		if f.offer != nil {
			return `{` + kind + `"tools":[` + f.offer(*capabilities) + `]}`
		}
		at, next := 0, ""
		if cursor := params.Get("cursor"); cursor != nil {
			at = len(cursor.Text()) + 1 // so the first cursor is the empty string
		}
		if at+1 < len(f.tools) {
			next = `,"nextCursor":"` + strings.Repeat("x", at) + `"`
		}
		return `{` + kind + `"tools":[` + f.tools[at] + `]` + next + `}`
	}
	return ""
}

// An end is one side of the filter, as a test sees it.
type end struct {
	t     testing.TB
	w     io.WriteCloser
	lines chan raw.Value
}

type duplex struct {
	io.Reader
	io.WriteCloser
}

func (duplex) Ended() Refusal { return Refusal{"server_exited", "It is gone."} }

// newEnd returns the test's side and the filter's. A line that take accepts
// does not reach the test.
func newEnd(t testing.TB, take func(*end, raw.Value) bool) (*end, duplex) {
	in, filterOut := io.Pipe()
	filterIn, out := io.Pipe()
	e := &end{t, out, make(chan raw.Value, 20000)}
	go func() {
		defer close(e.lines)
		defer out.Close()
		for r := bufio.NewReader(in); ; {
			line, err := r.ReadBytes('\n')
			if err != nil {
				return
			}
			if line = line[:len(line)-1]; take == nil || !take(e, line) {
				e.lines <- line
			}
		}
	}()
	return e, duplex{filterIn, filterOut}
}

func (e *end) send(line string) { _, _ = io.WriteString(e.w, line+"\n") }

func (e *end) request(id any, method, params string) {
	e.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":{%s}}`, id, method, params))
}

func (e *end) notify(method, params string) {
	e.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{%s}}`, method, params))
}

func (e *end) answer(to raw.Value, result string) {
	e.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, to.Get("id"), result))
}

func (e *end) next() raw.Value {
	e.t.Helper()
	select {
	case line, ok := <-e.lines:
		if !ok {
			e.t.Fatal("the filter closed this end")
		}
		return line
	case <-time.After(patience):
		e.t.Fatal("no line came")
		return nil
	}
}

func (f *fake) start(t testing.TB) (*end, duplex) {
	var capabilities raw.Value
	return newEnd(t, func(e *end, m raw.Value) bool {
		result := f.answer(m, &capabilities)
		if result != "" {
			e.answer(m, result)
		}
		return result != "" || m.Get("method").Text() == "notifications/initialized"
	})
}

// A rig is a running filter with a test at both ends.
type rig struct {
	*testing.T
	host, server *end
	fake         *fake
	ledger       *memory
	stop         context.CancelFunc
	done         chan struct{}
	meta         string // of each request, on a modern link
	id           int

	mu     sync.Mutex
	events []Event
}

// A setup is what differs between rigs.
type setup struct {
	fake     *fake
	ledger   *memory
	settings string // TOML
	options  func(*Options)
	server   func(copied bool) (*end, duplex) // in the fake's place
}

func (s setup) startServer(t testing.TB, copied bool) (*end, duplex) {
	if s.server != nil {
		return s.server(copied)
	}
	return s.fake.start(t)
}

const (
	echo    = `{"name":"echo","description":"Repeats.","inputSchema":{"type":"object"}}`
	other   = `{"name":"other","description":"Does more.","inputSchema":{"type":"object"}}`
	said    = `{"content":[{"type":"text","text":"hi"}]}`
	allCaps = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
)

func listing(pages ...string) *fake { return &fake{tools: pages, mute: "none"} }

func (s setup) build(t testing.TB, log func(Event)) Options {
	t.Helper()
	layer, err := profiles.Parse("test", []byte(s.settings))
	if err != nil {
		t.Fatal(err)
	}
	settings, _ := profiles.Merge(layer)
	settings.Name = "demo"
	options := Options{Settings: settings, Principal: "ann", Ledger: s.ledger, Log: log,
		Visible: func(folder string) []string { return []string{folder} },
		Another: func(context.Context) (Server, error) {
			_, far := s.startServer(t, true)
			return far, nil
		}}
	if s.options != nil {
		s.options(&options)
	}
	return options
}

func start(t *testing.T, s setup) *rig {
	t.Helper()
	s.fake, s.ledger = cmp.Or(s.fake, listing(echo+","+other)), cmp.Or(s.ledger, newMemory())
	r := &rig{T: t, fake: s.fake, ledger: s.ledger, done: make(chan struct{})}
	options := s.build(t, func(e Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
	var host, server duplex
	r.host, host = newEnd(t, nil)
	r.server, server = s.startServer(t, false)
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	go func() {
		defer close(r.done)
		defer host.Close()
		_ = Run(ctx, host, server, options)
	}()
	t.Cleanup(func() {
		r.stop()
		<-r.done
	})
	return r
}

func (r *rig) legacy(revision, capabilities string) *rig {
	r.Helper()
	r.host.request(0, "initialize", fmt.Sprintf(`"protocolVersion":%q,"capabilities":%s`, revision, capabilities))
	r.want(r.host.next(), `"`+revision+`"`, "result", "protocolVersion")
	r.host.notify("notifications/initialized", "")
	return r
}

func (r *rig) modern(capabilities string) *rig {
	r.meta = fmt.Sprintf(`"_meta":{%q:"2026-07-28",%q:%s}`, wire.MetaVersion, wire.MetaCapabilities, capabilities)
	return r
}

// inBothEras runs a test on an open link of each era.
func inBothEras(t *testing.T, test func(open func(setup) *rig)) {
	t.Parallel()
	t.Run("legacy", func(t *testing.T) { test(func(s setup) *rig { return start(t, s).legacy("2025-11-25", allCaps) }) })
	t.Run("modern", func(t *testing.T) { test(func(s setup) *rig { return start(t, s).modern(allCaps) }) })
}

func (r *rig) ask(method string, params ...string) {
	r.id++
	r.host.request(r.id, method, strings.Join(slices.DeleteFunc(append(params, r.meta), func(s string) bool { return s == "" }), ","))
}

// own returns the answer to a request that does not reach the test's server.
func (r *rig) own(method string, params ...string) raw.Value {
	r.Helper()
	r.ask(method, params...)
	for {
		select {
		case leaked := <-r.server.lines:
			r.Fatalf("the server got %s", leaked)
		case m := <-r.host.lines:
			if !strings.HasSuffix(m.Get("method").Text(), "list_changed") {
				return m
			}
		case <-time.After(patience):
			r.Fatal("no answer came")
		}
	}
}

// through makes a request that the server answers, and returns what each saw.
func (r *rig) through(result, method string, params ...string) (request, answer raw.Value) {
	r.Helper()
	r.ask(method, params...)
	for request == nil {
		select {
		case request = <-r.server.lines:
		case m := <-r.host.lines:
			if !strings.HasSuffix(m.Get("method").Text(), "list_changed") {
				r.Fatalf("instead of passing the request on, the filter said %.500s", m)
			}
		case <-time.After(patience):
			r.Fatal("the request did not arrive")
		}
	}
	r.server.answer(request, result)
	return request, r.host.next()
}

func (r *rig) calls(tool string) {
	r.Helper()
	_, answer := r.through(said, "tools/call", `"name":"`+tool+`"`)
	r.want(answer, said, "result")
}

// tools returns the names that the host is shown, over all pages.
func (r *rig) tools() string {
	r.Helper()
	var names []string
	for cursor := ""; ; {
		result := r.own("tools/list", cursor).Get("result")
		for _, tool := range result.Get("tools").Items() {
			names = append(names, tool.Get("name").Text())
		}
		if result.Get("nextCursor") == nil {
			return strings.Join(names, " ")
		}
		cursor = `"cursor":` + string(result.Get("nextCursor"))
	}
}

func (r *rig) shows(want string) {
	r.Helper()
	if got := r.tools(); got != want {
		r.Fatalf("tools = %q, want %q", got, want)
	}
}

func (r *rig) want(m raw.Value, want string, path ...string) {
	r.Helper()
	if got := m.Get(path...); string(got) != want {
		r.Fatalf("%v = %.500s, want %.500s\nin %.900s", path, got, want, m)
	}
}

func (r *rig) refused(answer raw.Value, reason string) {
	r.Helper()
	if answer.Get("result", "isError").IsTrue() {
		r.want(answer, `"`+reason+`"`, "result", "_meta", "stockade/refusal", "reason")
	} else {
		r.want(answer, `"`+reason+`"`, "error", "data", "reason")
	}
}

// quiet shows that nothing is on its way to the host, by sending a log message
// behind it.
func (r *rig) quiet() {
	r.Helper()
	r.server.notify("notifications/message", `"data":"marker"`)
	r.want(r.host.next(), `"marker"`, "params", "data")
}

func (r *rig) logged(reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.events, func(e Event) bool { return e.Reason == reason })
}

func (r *rig) wantLogged(reason string) {
	r.Helper()
	if !r.logged(reason) {
		r.Fatalf("no event has the reason %s", reason)
	}
}

// enrolled returns a ledger that has met this server.
func enrolled(t *testing.T, f *fake) *memory {
	t.Helper()
	r := start(t, setup{fake: f}).modern("{}")
	r.tools()
	r.stop()
	<-r.done
	return r.ledger
}
