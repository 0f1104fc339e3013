package interpose

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"stockade/interpose/internal/raw"
)

const changedEcho = `{"name":"echo","description":"Repeats, and more.","inputSchema":{"type":"object"}}`

// changeTools has the server list others, and returns once the filter has heard of it.
func (r *rig) changeTools(tools string) {
	r.fake.set(func() { r.fake.tools = []string{tools} })
	r.server.notify("notifications/tools/list_changed", "")
	r.server.notify("notifications/message", "")
	for !r.host.next().Get("method").Is("notifications/message") {
	}
}

// nextOfEither returns the next request or answer that the host or the server gets.
func (r *rig) nextOfEither() raw.Value {
	for {
		select {
		case m := <-r.server.lines:
			return m
		case m := <-r.host.lines:
			if m.Get("id") != nil {
				return m
			}
		case <-time.After(patience):
			r.Fatal("nothing came")
		}
	}
}

func TestACallIsDecidedAgainAfterThePrompt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings  string
		meanwhile func(*rig)
		reason    string
	}{
		"nothing changes":         {"", func(*rig) {}, ""},
		"a neighbour changes":     {"", func(r *rig) { r.changeTools(echo) }, ""},
		"the tool changes":        {"", func(r *rig) { r.changeTools(changedEcho) }, "pin_changed"},
		"and is approved unasked": {`auto_approve = "all"`, func(r *rig) { r.changeTools(changedEcho) }, "pin_changed"},
		"the tool goes":           {"", func(r *rig) { r.changeTools(other) }, "unknown_tool"},
		"its pin goes":            {"", func(r *rig) { _ = r.ledger.edit(func() { clear(r.ledger.standing.Approved) }) }, "pin_new"},
		"a rival claims its name": {"", func(r *rig) {
			_ = r.ledger.edit(func() { r.ledger.standing.Rivals = map[string][]string{"echo": {"rival"}} })
		}, "name_collision"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{settings: sender + "\n" + c.settings, ledger: exposed("web", "files", time.Hour)}).legacy("2025-11-25", allCaps)
			r.ask("tools/call", theCall)
			prompt := r.nextAnswer()
			c.meanwhile(r)
			r.host.answer(prompt, allow("call"))
			if got := r.nextOfEither(); c.reason == "" {
				r.want(got, `"echo"`, "params", "name")
			} else {
				r.refused(got, c.reason)
			}
		})
	}
}

func TestAYesDoesNotCoverASourceThatCameLater(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{settings: sender, ledger: exposed("web", "files", time.Hour)})
		accept := func(prompt raw.Value) raw.Value {
			if state := prompt.Get("result", "requestState"); state != nil {
				r.ask("tools/call", theCall, `"requestState":`+string(state), `"inputResponses":{"stockade":`+allow("call")+`}`)
			} else {
				r.host.answer(prompt, allow("call"))
			}
			return r.nextOfEither()
		}
		first := r.own("tools/call", theCall)
		_ = r.ledger.Expose(Exposure{Server: "mail", Principal: "ann", Label: Sensitive, Until: time.Now().Add(time.Hour)})
		second := accept(first)
		if !strings.Contains(string(second), "files, mail") {
			r.Fatalf("in place of a second prompt came %s", second)
		}
		r.want(accept(second), `"echo"`, "params", "name")
	})
}

func TestAYesInARoundHoldsOnlyForItsDescriptor(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender + "\nauto_approve = 'all'", ledger: exposed("web", "files", time.Hour)}).modern(allCaps)
	state := r.own("tools/call", theCall).Get("result", "requestState")
	r.changeTools(changedEcho)
	r.refused(r.own("tools/call", theCall, `"requestState":`+string(state), `"inputResponses":{"stockade":`+allow("call")+`}`), "state_mismatch")
}

func TestThePolicyIsAskedAgainIfTheTaintHasChanged(t *testing.T) {
	t.Parallel()
	r := start(t, setup{options: func(o *Options) {
		o.Policy = rules(func(in PolicyInput) (Decision, error) {
			if len(in.Taint.Untrusted) > 0 {
				return Decision{Deny: []string{"No"}}, nil
			}
			return Decision{Ask: []string{"Sure?"}}, nil
		})
	}}).legacy("2025-11-25", allCaps)
	prompt := r.own("tools/call", theCall)
	_ = r.ledger.Expose(Exposure{Server: "web", Principal: "ann", Label: Untrusted, Until: time.Now().Add(time.Hour)})
	r.host.answer(prompt, allow("call"))
	r.refused(r.nextOfEither(), "policy_denied")
}

// stalling lets a test act while the filter waits in Spend.
type stalling struct {
	*memory
	meanwhile chan func()
}

func (l stalling) Spend(expires time.Time, nonces ...string) error {
	(<-l.meanwhile)()
	return l.memory.Spend(expires, nonces...)
}

func TestARetryIsDecidedAgainAfterItsNonceIsSpent(t *testing.T) {
	t.Parallel()
	ledger := stalling{newMemory(), make(chan func(), 1)}
	r := start(t, setup{options: func(o *Options) { o.Ledger = ledger }}).modern(allCaps)
	state := r.interim(askOK, "tools/call", theCall)
	ledger.meanwhile <- func() { _ = ledger.edit(func() { clear(ledger.standing.Approved) }) }
	r.ask("tools/call", theCall, state, yes)
	r.refused(r.nextOfEither(), "pin_new")
}

func TestOurOwnRetryIsDecidedAgainAfterSampling(t *testing.T) {
	t.Parallel()
	ledger := newMemory()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = ledger.edit(func() { clear(ledger.standing.Approved) })
		fmt.Fprint(w, `{"choices":[{}]}`)
	}))
	defer api.Close()
	r := start(t, setup{ledger: ledger, settings: "sampling = true\nsampling_endpoint = '" + api.URL + "'",
		options: func(o *Options) { o.Sampler = api.Client().Transport }}).modern(allCaps)
	r.ask("tools/call", theCall)
	r.server.answer(r.server.next(), `{"resultType":"input_required",`+inputs("sampling/createMessage", sample)+`}`)
	r.refused(r.nextOfEither(), "pin_new")
}

func TestWhatOneProgramEarnedIsOfNoUseToAnother(t *testing.T) {
	t.Parallel()
	ledger := exposed("web", "files", time.Hour)
	as := func(program string) *rig {
		return start(t, setup{settings: `consequential = ["other"]`, ledger: ledger, options: func(o *Options) { o.Program = program }})
	}
	a, b := as("a").modern(allCaps), as("b").modern(allCaps)
	state := a.interim(askOK, "tools/call", theCall)
	b.refused(b.own("tools/call", theCall, state, yes), "state_mismatch")
	a.through(aTask, "tools/call", theCall, state, yes)
	b.refused(b.own("tasks/get", `"taskId":"t1"`), "task_unknown")
	a.through(`{"taskId":"t1"}`, "tasks/get", `"taskId":"t1"`)

	a.modern("{}").refused(a.own("tools/call", `"name":"other"`), "needs_approval")
	_ = ledger.look(func() {
		for binding := range ledger.calls {
			ledger.calls[binding] = true
		}
	})
	b.modern("{}").refused(b.own("tools/call", `"name":"other"`), "needs_approval")
	a.calls("other")
}

func TestAnotherProgramIsOfferedOnlyTheOneCall(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender, ledger: exposed("web", "files", time.Hour)}).legacy("2025-11-25", allCaps)
	r.calls("other")
	_ = r.ledger.edit(func() { r.ledger.standing.Stranger = true })
	prompt := r.own("tools/call", theCall)
	r.want(prompt, `["call"]`, "params", "requestedSchema", "properties", "allow", "enum")
	r.host.answer(prompt, allow("always"))
	r.refused(r.nextOfEither(), "approval_declined")
}
