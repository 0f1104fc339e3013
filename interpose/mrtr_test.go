package interpose

import (
	"strings"
	"testing"
	"time"

	"stockade/interpose/internal/raw"
)

const (
	form    = `{"message":"Go on?","requestedSchema":{"type":"object","properties":{"yes":{"type":"boolean"}},"required":["yes"]}}`
	askOK   = `"inputRequests":{"ok":{"method":"elicitation/create","params":` + form + `}}`
	yes     = `"inputResponses":{"ok":{"action":"accept","content":{"yes":true}}}`
	theCall = `"name":"echo","arguments":{"a":9007199254740993,"b":2}`
)

// interim runs a first round, and returns the state as a member of params.
func (r *rig) interim(body, method, params string) string {
	r.Helper()
	_, answer := r.through(`{"resultType":"input_required",`+body+`}`, method, params)
	state := answer.Get("result", "requestState")
	if !strings.HasPrefix(state.Text(), "stockade1.") {
		r.Fatalf("the host got no sealed state: %s", answer)
	}
	return `"requestState":` + string(state)
}

func TestAStateIsRedeemedOnceByAnySupervisor(t *testing.T) {
	t.Parallel()
	f := listing(echo)
	f.prompts = `{"name":"echo"}`
	for method, params := range map[string]string{"tools/call": theCall, "prompts/get": theCall, "resources/read": `"uri":"a:b"`} {
		first := start(t, setup{fake: f}).modern(allCaps)
		state := first.interim(askOK+`,"requestState":"theirs"`, method, params)
		second := start(t, setup{fake: f, ledger: first.ledger}).modern(allCaps)
		reordered := strings.Replace(params, `"a":9007199254740993,"b":2`, `"b":2,"a":9007199254740993`, 1)
		request, _ := second.through(said, method, reordered, state, yes)
		second.want(request, `"theirs"`, "params", "requestState")
		second.want(request, "true", "params", "inputResponses", "ok", "content", "yes")
		first.refused(first.own(method, params, state, yes), "state_replayed")
	}
}

func TestABadRetrySpendsNothing(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).modern(allCaps)
	r.fake.set(func() { r.fake.prompts = `{"name":"echo"}` })
	state := r.interim(askOK, "tools/call", theCall)
	for _, c := range []struct{ reason, method, params string }{
		{"state_invalid", "tools/call", theCall + `,"requestState":"theirs"`},
		{"state_invalid", "tools/call", theCall + "," + strings.Replace(state, "1.", "1.AAAA", 1)},
		{"state_mismatch", "tools/call", strings.Replace(theCall, "echo", "other", 1) + "," + state},
		{"state_mismatch", "tools/call", strings.Replace(theCall, "993", "992", 1) + "," + state},
		{"state_mismatch", "prompts/get", theCall + "," + state},
		{"state_mismatch", "resources/list", state},
		{"input_response_unasked", "tools/call", theCall + "," + yes},
		{"input_response_unasked", "tools/call", theCall + "," + state + "," + strings.Replace(yes, "ok", "no", 1)},
		{"input_response_invalid", "tools/call", theCall + "," + state + "," + strings.Replace(yes, "true", `"true"`, 1)},
		{"input_response_invalid", "tools/call", theCall + "," + state + "," + strings.Replace(yes, "accept", "maybe", 1)},
	} {
		answer := r.own(c.method, c.params)
		r.refused(answer, c.reason)
		r.want(answer, "-32602", "error", "code")
	}
	for _, change := range []func(*Options){func(o *Options) { o.Principal = "bob" }, func(o *Options) { o.Settings.Name = "another" }} {
		elsewhere := start(t, setup{ledger: r.ledger, options: change}).modern(allCaps)
		elsewhere.refused(elsewhere.own("tools/call", theCall, state, yes), "state_mismatch")
	}
	request, _ := r.through(said, "tools/call", theCall, state) // a missing key is the server's to ask again
	r.want(request, "", "params", "requestState")               // it sent none
}

func TestAStateExpires(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).modern(allCaps)
	early, late := r.interim(askOK, "tools/call", theCall), r.interim(askOK, "tools/call", theCall)
	_ = r.ledger.look(func() { r.ledger.ahead = 8 * time.Minute })
	r.through(said, "tools/call", theCall, early, yes)
	_ = r.ledger.look(func() { r.ledger.ahead = 11 * time.Minute })
	r.refused(r.own("tools/call", theCall, late, yes), "state_expired")
}

func TestRoundsAreBounded(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).modern("{}")
	params := theCall
	for range maxRounds {
		params = theCall + "," + r.interim(`"requestState":"again"`, "tools/call", params)
	}
	_, answer := r.through(`{"resultType":"input_required","requestState":"again"}`, "tools/call", params)
	r.refused(answer, "too_many_rounds")
}

func TestAHeldRequestParksAlone(t *testing.T) {
	t.Parallel()
	ledger := newMemory()
	ledger.stall = make(chan struct{})
	r := start(t, setup{ledger: ledger}).modern(allCaps)
	r.ask("tools/call", theCall, r.interim(askOK, "tools/call", theCall), yes)
	r.calls("other")
	close(ledger.stall)
	r.want(r.server.next(), `"echo"`, "params", "name")
}

const aTask = `{"resultType":"task","taskId":"t1","status":"working","ttlMs":null}`

func TestATaskIsBoundAndEachKeyIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	const id = `"taskId":"t1"`
	r := start(t, setup{}).modern(allCaps)
	r.refused(r.own("tasks/get", id), "task_unknown")
	r.through(aTask, "tools/call", theCall)
	r.refused(r.own("tasks/update", id, yes), "input_response_unasked")
	r.through(`{`+id+`,"status":"input_required",`+askOK+`}`, "tasks/get", id)

	bob := start(t, setup{ledger: r.ledger, options: func(o *Options) { o.Principal = "bob" }}).modern(allCaps)
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel"} {
		bob.refused(bob.own(method, id), "task_unknown")
	}
	bob.refused(bob.own("subscriptions/listen", `"notifications":{"taskIds":["t1"]}`), "task_unknown")

	later := start(t, setup{ledger: r.ledger}).modern(allCaps)
	later.refused(later.own("tasks/update", id, strings.Replace(yes, "true", "1", 1)), "input_response_invalid")
	later.through("{}", "tasks/update", id, yes)
	r.refused(r.own("tasks/update", id, yes), "state_replayed")
	_, answer := r.through(`{"taskId":"t2"}`, "tasks/get", id)
	r.refused(answer, "invalid_result")
	_, answer = r.through(`{`+id+`,"requestState":"s"}`, "tasks/get", id)
	r.refused(answer, "invalid_result")

	_, answer = r.modern("{}").through(aTask, "tools/call", theCall)
	r.want(answer, "-32021", "error", "code")
}

func TestLegacyTasksAreBound(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", allCaps)
	r.refused(r.own("tasks/result", `"taskId":"t1"`), "task_unknown")
	r.through(`{"task":{"taskId":"t1","ttl":5}}`, "tools/call", theCall, `"task":{},"_meta":{"progressToken":1}`)
	r.server.notify("notifications/progress", `"progressToken":1`)
	r.want(r.host.next(), "1", "params", "progressToken")
	_, answer := r.through(`{"tasks":[{"taskId":"t1"},{"taskId":"t2"}]}`, "tasks/list")
	r.want(answer, `[{"taskId":"t1"}]`, "result", "tasks")
}

// resultCarriers return a tool's result as the host gets it by each way there is.
var resultCarriers = map[string]func(*testing.T, setup, string) (*rig, raw.Value){
	"call": func(t *testing.T, s setup, result string) (*rig, raw.Value) {
		r := start(t, s).modern(allCaps)
		_, answer := r.through(result, "tools/call", theCall)
		return r, answer.Get("result")
	},
	"tasks/result": func(t *testing.T, s setup, result string) (*rig, raw.Value) {
		r := start(t, s).legacy("2025-11-25", allCaps)
		r.through(`{"task":{"taskId":"t1"}}`, "tools/call", theCall, `"task":{}`)
		_, answer := r.through(result, "tasks/result", `"taskId":"t1"`)
		return r, answer.Get("result")
	},
	"tasks/get": func(t *testing.T, s setup, result string) (*rig, raw.Value) {
		r := start(t, s).modern(allCaps)
		r.through(aTask, "tools/call", theCall)
		_, answer := r.through(`{"taskId":"t1","result":`+result+`}`, "tasks/get", `"taskId":"t1"`)
		return r, answer.Get("result", "result")
	},
	"notifications/tasks": func(t *testing.T, s setup, result string) (*rig, raw.Value) {
		r := start(t, s).modern(allCaps)
		r.server.notify("notifications/tasks", `"taskId":"t1","result":`+result+","+r.followTask())
		return r, r.host.next().Get("params", "result")
	},
}

func (r *rig) followTask() (subscription string) {
	r.Helper()
	r.through(aTask, "tools/call", theCall)
	return r.listen(`{"taskIds":["t1"]}`, `{"taskIds":["t1"]}`)
}

// listen opens a subscription, and returns the _meta of its notifications.
func (r *rig) listen(wanted, offered string) string {
	r.Helper()
	r.ask("subscriptions/listen", `"notifications":`+wanted)
	meta := `"_meta":{"io.modelcontextprotocol/subscriptionId":` + string(r.server.next().Get("id")) + `}`
	r.server.notify("notifications/subscriptions/acknowledged", `"notifications":`+offered+","+meta)
	r.want(r.host.next(), `"notifications/subscriptions/acknowledged"`, "method")
	return meta
}

func TestAStateIsNoGoodOnALegacyLink(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).modern(allCaps)
	state := r.interim(askOK, "tools/call", theCall)
	old := start(t, setup{ledger: r.ledger}).legacy("2025-11-25", allCaps)
	old.refused(old.own("tools/call", theCall, state, yes), "state_mismatch")
}
