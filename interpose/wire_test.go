package interpose

import (
	"fmt"
	"strings"
	"testing"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

func TestWhatPassesKeepsItsSpelling(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		const odd = `{"n":9007199254740993,"f":1.50e0,"Name":"\ud800\u0041","name":[ 1 ]}`
		request, answer := r.through(`{"content":[],"structuredContent":`+odd+`,"x-later":1}`, "tools/call", `"name":"echo","arguments":`+odd, `"x-later":-0`)
		r.want(request, odd, "params", "arguments")
		r.want(request, "-0", "params", "x-later")
		r.want(answer, `{"content":[],"structuredContent":`+odd+`,"x-later":1}`, "result")
	})
}

func TestAmbiguousAnswersAreWithheldAndTheLinkLives(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		for result, reason := range map[string]string{
			`{"content":[],"content":[1]}`:                                      "duplicate_key",
			`{"content":[],"Content":[1]}`:                                      "ambiguous_key",
			`{"content":[{"type":"text","text":"a","TEXT":"b"}]}`:               "ambiguous_key",
			`{"content":[],"inputRequeſts":{}}`:                                 "ambiguous_key",
			`{"a":` + strings.Repeat("[", 511) + strings.Repeat("]", 511) + `}`: "too_deep",
			`{"content":[}`:                                "invalid_json",
			`{},"error":{"code":1}`:                        "invalid_message",
			`{"resultType":"later"}`:                       "invalid_result",
			`{"resultType":"complete","inputRequests":{}}`: "invalid_result",
		} {
			_, answer := r.through(result, "tools/call", `"name":"echo"`)
			r.refused(answer, reason)
			r.want(answer, fmt.Sprint(r.id), "id")
		}
		r.calls("echo")
	})
}

func TestOnlyTheExactIDAnswersAndOnlyOnce(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		r.ask("tools/call", `"name":"echo"`)
		request := r.server.next()
		for _, id := range []string{`"1"`, `" 0x1"`, `1.5`, `2`, `null`} {
			r.server.send(`{"jsonrpc":"2.0","id":` + id + `,"result":{"forged":true}}`)
		}
		r.server.answer(request, said)
		r.server.answer(request, `{"forged":true}`)
		r.want(r.host.next(), said, "result")
		r.quiet()
	})
}

func TestNoiseCostsNobodyTheConnection(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{})
		r.ask("tools/call", `"name":"echo"`)
		r.server.next()
		r.server.send("Server running on stdio\n\n[INFO] ready\n" + `{"id":1,"level":"info"}`)
		r.server.send("\ufeff{\"jsonrpc\":\"2.0\",\r\"id\":1,\"result\":{\"a\":\r\"\xff\"},\"error\":null}\r")
		if got, want := string(r.host.next()), "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"a\":\"\ufffd\"}}"; got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
		r.host.send("nonsense")
		r.want(r.host.next(), "-32700", "error", "code")
		r.calls("echo")
	})
}

func TestEachEraKeepsToItsLink(t *testing.T) {
	t.Parallel()
	r := start(t, setup{})
	r.want(r.own("tools/call", `"name":"echo"`), "-32602", "error", "code")
	r.refused(r.own("tools/list"), "missing_meta")
	r.refused(r.own("initialize"), "invalid_params")
	r.want(r.own("tools/list", `"_meta":{"`+wire.MetaVersion+`":"2026-07-28"}`), "-32602", "error", "code")
	r.want(r.own("tools/list", `"_meta":{"`+wire.MetaVersion+`":"2099-01-01","`+wire.MetaCapabilities+`":{}}`),
		`{"supported":["2026-07-28"],"requested":"2099-01-01"}`, "error", "data")
	r.modern("{}").want(r.own("server/discover"), "true", "result", "capabilities", "tools", "listChanged")
	r.meta = ""
	r.legacy("2025-06-18", "{}").calls("echo") // server/discover has fixed no era
	r.wantLogged("revision")
	r.refused(r.own("initialize", `"protocolVersion":"2025-06-18"`), "already_initialized")
	_, answer := r.through(`{"resultType":"input_required","requestState":"s"}`, "tools/call", `"name":"echo"`)
	r.refused(answer, "invalid_result")
	r.want(r.own("tasks/update"), "-32601", "error", "code")
	r.modern("{}").refused(r.own("tools/call", `"name":"echo"`), "era_mismatch")

	r = start(t, setup{}).modern("{}")
	r.calls("echo")
	r.want(r.own("ping"), "-32601", "error", "code")
	r.server.request(1, "roots/list", "")
	r.server.notify("notifications/elicitation/complete", "")
	r.quiet()
	r.meta = ""
	r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), `{"supported":["2026-07-28"],"requested":"2025-11-25"}`, "error", "data")
	r.want(r.own("tools/list"), "-32602", "error", "code")
}

func TestRevisionsSetting(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: `revisions = "2025-06-18"`})
	r.modern("{}").want(r.own("server/discover"), "-32601", "error", "code")
	r.want(r.own("tools/list"), `["2025-06-18"]`, "error", "data", "supported")
	r.meta = ""
	r.want(r.own("initialize", `"protocolVersion":"2024-11-05"`), "-32022", "error", "code")
	r.wantLogged("unsupported_version")
	r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), `"2025-06-18"`, "result", "protocolVersion")

	r = start(t, setup{settings: `revisions = "2025-06-18"`, fake: &fake{mute: "initialize"}})
	_, answer := r.through(`{"protocolVersion":"2024-11-05"}`, "initialize", `"protocolVersion":"2025-06-18"`)
	r.want(answer, "-32022", "error", "code")

	r = start(t, setup{settings: `revisions = "2026-07-28"`})
	r.want(r.own("initialize", `"protocolVersion":"2025-11-25"`), "-32022", "error", "code")
	r.modern("{}").want(r.own("server/discover"), `["2026-07-28"]`, "result", "supportedVersions")
}

func TestUnknownMethodsNeedAllowing(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{settings: `allow_method = ["skills/list", "roots/list"]`})
		r.want(r.own("skills/get"), "-32601", "error", "code")
		r.refused(r.own("roots/list"), "method_not_found")
		_, answer := r.through(`{"skills":[]}`, "skills/list")
		r.want(answer, `{"skills":[]}`, "result")
		r.server.notify("notifications/events/event", "")
		r.quiet()
	})
}

func TestBatches(t *testing.T) {
	t.Parallel()
	const batch = `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"nope"}},{"jsonrpc":"2.0","method":"notifications/roots/list_changed"},` +
		`{"jsonrpc":"2.0","id":2,"id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"ping"}]`
	r := start(t, setup{}).legacy("2025-03-26", "{}")
	r.host.send(batch)
	r.want(r.server.next(), `"notifications/roots/list_changed"`, "method")
	r.want(r.server.next(), "3", "id")
	r.server.send(`[{"jsonrpc":"2.0","id":3,"result":{}}]`)
	answers := map[string]raw.Value{}
	for _, answer := range r.host.next().Items() {
		answers[string(answer.Get("id"))] = answer
	}
	r.refused(answers["1"], "unknown_tool")
	r.refused(answers["2"], "duplicate_key")
	r.want(answers["3"], "{}", "result")

	r = start(t, setup{}).legacy("2025-06-18", "{}")
	r.host.send(`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`)
	r.refused(r.host.next().Items()[0], "batch_unsupported")
	r.host.request(2, "ping", "")
	r.server.next()
	r.server.send(`[{"jsonrpc":"2.0","id":2,"result":{}}]`)
	r.refused(r.host.next(), "batch_unsupported")
}

func TestCancellationAndProgress(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	r.ask("tools/call", `"name":"echo","_meta":{"progressToken":"p"}`)
	request := r.server.next()
	r.server.notify("notifications/progress", `"progressToken":"q","progress":1`)
	r.server.notify("notifications/progress", `"progressToken":"p","progress":2`)
	r.want(r.host.next(), "2", "params", "progress")
	r.host.request(1, "ping", "")
	r.refused(r.host.next(), "duplicate_id")
	r.host.notify("notifications/cancelled", `"requestId":1`)
	r.want(r.server.next(), "1", "params", "requestId")
	r.server.notify("notifications/progress", `"progressToken":"p","progress":3`)
	r.server.answer(request, said)
	r.quiet()
}

func TestTooManyOpenRequests(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	for range maxOpen + 1 {
		r.ask("ping")
	}
	r.refused(r.host.next(), "too_many_requests")
	r.server.answer(r.server.next(), "{}")
	r.want(r.host.next(), "1", "id")
}

func TestFloodsAreCutButChangesAreNotLost(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", "{}")
	r.ask("ping")
	request := r.server.next()
	for n := 0; !r.logged("notification_flood"); n++ {
		if n == cap(r.host.lines)/2 {
			t.Fatal("no limit was met")
		}
		r.server.send(strings.Repeat(`{"jsonrpc":"2.0","method":"notifications/resources/updated"}`+"\n", 2))
	}
	r.server.notify("notifications/tools/list_changed", "")
	r.server.answer(request, "{}")
	for changed, answered := false, false; !changed || !answered; {
		m := r.host.next()
		changed, answered = changed || m.Get("method").Text() == "notifications/tools/list_changed", answered || m.Get("id") != nil
	}
}

func TestAFaultyQuestionOrAnswerLeavesNoServerWaiting(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", allCaps)
	r.server.request(1, "roots/list", `"a":1,"a":2`)
	r.refused(r.server.next(), "duplicate_key")

	r.server.request(2, "roots/list", "")
	question := r.host.next()
	r.server.request(2, "roots/list", "")
	r.refused(r.server.next(), "too_many_requests")
	r.host.answer(question, `{"roots":[],"Roots":[]}`)
	r.refused(r.server.next(), "ambiguous_key")
}
