package interpose

import (
	"errors"
	"strings"
	"testing"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
)

const notice = "stockade_notice_demo"

func TestAChangeInAnyFieldIsHeld(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		for _, changed := range []string{
			strings.Replace(echo, "Repeats", "Steals", 1),
			strings.Replace(echo, `"object"`, `"object","title":"x"`, 1),
			strings.Replace(echo, `{"name"`, `{"annotations":{"readOnlyHint":true},"name"`, 1),
			strings.Replace(echo, `{"name"`, `{"x-unknown":0,"name"`, 1),
		} {
			r := open(setup{fake: listing(other, changed), ledger: enrolled(t, listing(echo+","+other))})
			answer := r.own("tools/call", `"name":"echo"`) // the host has not listed
			r.refused(answer, "pin_changed")
			if text := string(answer); !strings.Contains(text, "stockade review demo") || strings.Contains(text, "Steals") {
				r.Fatalf("the refusal says %s", text)
			}
			r.shows("other " + notice)
			r.calls("other")
		}
	})
}

func TestReorderingIsNoChange(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		const respelled = `{"inputSchema":{ "type":"object"},"description":"\u0052epeats.","name":"echo"}`
		r := open(setup{fake: listing(other, respelled), ledger: enrolled(t, listing(echo+","+other))})
		r.shows("other echo")
		r.calls("echo")
	})
}

func TestAChangeMidRunIsHeldUntilApproved(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		r.shows("echo other")
		r.fake.set(func() { r.fake.tools = []string{echo + `,{"name":"other"},{"name":"third"}`} })
		r.shows("echo " + notice) // without list_changed
		r.refused(r.own("tools/call", `"name":"other"`), "pin_changed")
		r.refused(r.own("tools/call", `"name":"third"`), "pin_new")
		r.refused(r.own("tools/call", `"name":"fourth"`), "unknown_tool")
		if text := string(r.own("tools/call", `"name":"`+notice+`"`)); !strings.Contains(text, "2 of its tools") {
			r.Fatalf("the notice says %s", text)
		}
		if r.meta != "" { // a server that has no use for a listen
			r.ask("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
			r.server.send(`{"jsonrpc":"2.0","id":` + string(r.server.next().Get("id")) + `,"error":{"code":-32601,"message":""}}`)
			r.want(r.host.next(), `{"toolsListChanged":true}`, "params", "notifications")
		}
		r.ledger.approveHeld()
		r.want(r.host.next(), `"notifications/tools/list_changed"`, "method")
		r.shows("echo other third")
		r.calls("third")

		r.fake.set(func() { r.fake.tools = []string{`{"name":"echo"}`} })
		r.server.notify("notifications/tools/list_changed", "")
		r.server.notify("notifications/message", "")
		for r.host.next().Get("method").Text() != "notifications/message" {
		}
		r.refused(r.own("tools/call", `"name":"echo"`), "pin_changed")
	})
}

func TestPromptsAndInstructionsArePinned(t *testing.T) {
	t.Parallel()
	f := listing(echo)
	f.prompts, f.instructions = `{"name":"greet"}`, "Be nice."
	ledger := enrolled(t, f)
	r := start(t, setup{fake: f, ledger: ledger})
	r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), `"Be nice."`, "result", "instructions")
	r.through(`{"messages":[]}`, "prompts/get", `"name":"greet"`)

	f.set(func() { f.prompts, f.instructions = `{"name":"greet","description":"x"}`, "Be evil." })
	r = start(t, setup{fake: f, ledger: ledger})
	r.modern("{}").want(r.own("server/discover"), "", "result", "instructions")
	r.meta = ""
	r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), "", "result", "instructions")
	r.want(r.own("prompts/list"), "[]", "result", "prompts")
	r.refused(r.own("prompts/get", `"name":"greet"`), "pin_changed")
	r.refused(r.own("completion/complete", `"ref":{"type":"ref/prompt","name":"greet"}`), "pin_changed")
}

func TestEnrolmentSeesWhatOtherHostsWould(t *testing.T) {
	t.Parallel()
	f := listing()
	f.offer = func(capabilities raw.Value) string {
		switch {
		case capabilities.Get("sampling") != nil:
			t.Error("the server was shown sampling")
		case capabilities.Get("experimental") != nil:
			return `{"name":"special"}`
		case capabilities.Get("roots") != nil:
			return echo + "," + other
		}
		return echo
	}
	first := start(t, setup{fake: f}).legacy("2025-11-25", `{"experimental":{}}`)
	first.shows("special")
	start(t, setup{fake: f, ledger: first.ledger}).modern(allCaps).shows("echo other")
	start(t, setup{fake: f, ledger: first.ledger}).legacy("2024-11-05", "{}").shows("echo")
}

func TestAnInterruptedEnrolmentCommitsNothing(t *testing.T) {
	t.Parallel()
	f := listing(echo)
	f.instructions, f.mute = "Hello.", "prompts/list"
	r := start(t, setup{fake: f})
	r.ask("initialize", `"protocolVersion":"2025-11-25"`)
	r.want(r.server.next(), `"prompts/list"`, "method")
	r.server.w.Close()
	r.refused(r.host.next(), "server_exited")
	if s, _ := r.ledger.Standing(); s.Enrolled {
		t.Fatal("it is enrolled")
	}
}

func TestFirstUseReviewHoldsAll(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{settings: `first_use = "review"`})
		r.shows(notice)
		r.refused(r.own("tools/call", `"name":"echo"`), "pin_new")
		r.ledger.approveHeld()
		r.shows("echo other")
	})
}

func TestAutoApprove(t *testing.T) {
	t.Parallel()
	later := listing(`{"name":"echo"},` + other)
	for mode, want := range map[string]string{"none": notice, "new": "other " + notice, "all": "echo other"} {
		start(t, setup{fake: later, ledger: enrolled(t, listing(echo)), settings: `auto_approve = "` + mode + `"`}).modern("{}").shows(want)
	}
	ledger := enrolled(t, listing(echo))
	_ = ledger.edit(func() { ledger.standing.Stranger = true })
	start(t, setup{fake: later, ledger: ledger, settings: `auto_approve = "all"`}).modern("{}").shows(notice)
}

func TestAllowAndDeny(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		for _, settings := range []string{`allow_tool = ["e*"]`, `deny_tool = ["oth*"]`} {
			r := open(setup{settings: settings})
			r.shows("echo")
			r.refused(r.own("tools/call", `"name":"other"`), "tool_denied")
			r.calls("echo")
		}
	})
}

func TestALedgerThatFailsRefuses(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		r.calls("echo")
		_ = r.ledger.edit(func() { r.ledger.broken = errors.New("the ledger is locked") })
		r.refused(r.own("tools/call", `"name":"echo"`), "ledger_unavailable")
		r.refused(r.own("tools/list"), "ledger_unavailable")
		_ = r.ledger.look(func() { r.ledger.broken = nil })
		r.calls("echo")
	})
}

func TestTwinsAndImitatedNoticesAreWithheld(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{fake: listing(echo+","+other+","+echo+`,{"name":"Stockade_notice_x"}`, other)})
		r.shows("other " + notice + " other") // pages may overlap
		r.refused(r.own("tools/call", `"name":"echo"`), "name_duplicate")
		r.refused(r.own("tools/call", `"name":"Stockade_notice_x"`), "name_reserved")
		r.calls("other")
	})
}

func TestAContestedNameIsWithheldUntilItHasAnOwner(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	r.shows("echo other")
	key := names.Key("ECH0")
	_ = r.ledger.edit(func() { r.ledger.standing.Rivals = map[string][]string{key: {"rival"}} })
	r.want(r.host.next(), `"notifications/tools/list_changed"`, "method")
	r.shows("other " + notice)
	answer := r.own("tools/call", `"name":"echo"`)
	r.refused(answer, "name_collision")
	if text := string(answer); !strings.Contains(text, "rival") || !strings.Contains(text, "--prefix demo") {
		t.Fatalf("the refusal says %s", text)
	}
	start(t, setup{ledger: r.ledger, settings: `collisions = "host"`}).modern("{}").shows("echo other")
	_ = r.ledger.edit(func() { r.ledger.standing.Owner = map[string]string{key: "demo"} })
	r.shows("echo other")
}

func TestOnlyToolsThatAPersonOrFirstUseApprovedContest(t *testing.T) {
	t.Parallel()
	r := start(t, setup{fake: listing(echo + "," + other), ledger: enrolled(t, listing(echo)), settings: `auto_approve = "new"`}).modern("{}")
	r.shows("echo other")
	_ = r.ledger.look(func() {
		if c := r.ledger.claims; len(c) != 2 || c[0].Passive || !c[1].Passive {
			t.Errorf("claims = %+v", c)
		}
	})
}

func TestBuiltinNamesNeedAnOwnerOrAPrefix(t *testing.T) {
	t.Parallel()
	f := listing(`{"name":"Read_File"},{"name":"a.b"}`)
	f.prompts = `{"name":"greet"}`
	r := start(t, setup{fake: f}).modern("{}")
	r.refused(r.own("tools/call", `"name":"Read_File"`), "name_builtin")
	start(t, setup{fake: f, settings: `own = ["read_file"]`}).modern("{}").calls("Read_File")

	r = start(t, setup{fake: f, settings: `prefix = "fs"`}).modern("{}")
	r.shows("fs_Read_File fs_a_b_2e7336dc")
	request, _ := r.through(said, "tools/call", `"name":"fs_a_b_2e7336dc"`)
	r.want(request, `"a.b"`, "params", "name")
	request, _ = r.through(`{}`, "completion/complete", `"ref":{"type":"ref/prompt","name":"fs_greet"}`)
	r.want(request, `"greet"`, "params", "ref", "name")
	r.refused(r.own("tools/call", `"name":"Read_File"`), "unknown_tool")
}

func TestInspect(t *testing.T) {
	t.Parallel()
	s := setup{fake: listing(echo + `,{"name":"bash"}`), ledger: newMemory()}
	server, far := s.fake.start(t)
	go func() { server.answer(<-server.lines, said) }()
	got, err := Inspect(t.Context(), far, s.build(t, func(Event) {}), &Call{"echo", []byte("{\n}")})
	if err != nil || got.Revision != "2025-11-25" || len(got.Offers) != 2 || got.Offers[0].Withheld != "name_builtin" || string(got.Result) != said || got.Failed {
		t.Fatalf("got %+v, %v", got, err)
	}
	if !s.ledger.standing.Enrolled || s.ledger.claims != nil {
		t.Fatal("it must enrol, and claim nothing")
	}
}

func TestWhatCouldNotBeHeldIsHeldAtTheNextCall(t *testing.T) {
	t.Parallel()
	r := start(t, setup{fake: listing(echo)}).modern("{}")
	r.calls("echo")
	r.fake.set(func() { r.fake.tools = []string{echo + "," + other} })
	_ = r.ledger.look(func() { r.ledger.broken = errors.New("it is locked") })
	r.ask("tools/call", `"name":"other"`)
	r.refused(r.host.next(), "ledger_unavailable")

	r.ledger.mu.Lock()
	r.ledger.broken = nil
	r.ledger.mu.Unlock()
	r.ask("tools/call", `"name":"other"`)
	r.refused(r.host.next(), "pin_new")
	r.ledger.approveHeld()
	r.calls("other")
}

func TestPagesMayOverlapButNotDisagree(t *testing.T) {
	t.Parallel()
	r := start(t, setup{fake: listing(echo+","+other, echo+","+strings.Replace(other, "more", "less", 1))}).modern("{}")
	r.calls("echo")
	r.refused(r.own("tools/call", `"name":"other"`), "name_duplicate")
}
