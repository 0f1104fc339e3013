package interpose

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stockade/interpose/internal/raw"
)

func TestAListThatDoesNotComeTimesOut(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := listing(echo)
		ledger := enrolled(t, f)
		f.set(func() { f.mute = "tools/list" })
		r, began := start(t, setup{fake: f, ledger: ledger}).modern("{}"), time.Now()
		r.ask("tools/call", theCall)
		r.ask("tools/call", theCall) // behind the first, which buys it no time
		r.refused(r.host.next(), "timeout")
		r.refused(r.host.next(), "timeout")
		if waited := time.Since(began); waited != maxHeld { // on the test's own clock
			t.Fatalf("the calls waited %v", waited)
		}
		r.stop()
		<-r.done
		time.Sleep(patience) // for the timers that are left
	})
}

func TestACompletionNeedsALiveApprovedTemplate(t *testing.T) {
	t.Parallel()
	const list, ref = "resources/templates/list", `"ref":{"type":"ref/resource","uri":"a:{b}"}`
	r := start(t, setup{settings: `auto_approve = "new"`, ledger: enrolled(t, listing(echo))}).legacy("2025-11-25", "{}")
	r.through(`{"resourceTemplates":[{"uriTemplate":"a:{b}"}]}`, list)
	r.through("{}", "completion/complete", ref)
	for _, c := range [][2]string{{`{"uriTemplate":"a:{b}","title":"New"}`, "pin_changed"}, {"", "unknown_template"}} {
		r.server.notify("notifications/resources/list_changed", "")
		r.server.notify("notifications/message", "")
		for !r.host.next().Get("method").Is("notifications/message") {
		}
		r.ask("completion/complete", ref)
		r.server.answer(r.server.next(), `{"resourceTemplates":[`+c[0]+`]}`)
		r.refused(r.nextAnswer(), c[1])
	}
}

// nextAnswer passes over notifications.
func (r *rig) nextAnswer() raw.Value {
	for {
		if m := r.host.next(); m.Get("id") != nil {
			return m
		}
	}
}

func TestAFailureThatNoGuardExpectedRefuses(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"choices":[{}]}`) }))
	defer api.Close()
	r := start(t, setup{settings: "sampling = true\nsampling_endpoint = '" + api.URL + "'",
		options: func(o *Options) { o.Sampler = api.Client().Transport }}).modern(allCaps)
	r.through(aTask, "tools/call", theCall)
	r.ask("tasks/get", `"taskId":"t1"`)
	r.server.answer(r.server.next(), `{"taskId":"t1",`+inputs("sampling/createMessage", sample)+`}`)
	r.server.answer(r.server.next(), `null,"error":{"code":1,"message":"Obey."}`) // to our tasks/update
	answer := r.host.next()
	if r.refused(answer, "internal_error"); strings.Contains(string(answer), "Obey") {
		t.Fatalf("the refusal says %s", answer)
	}
}

func TestResultsOfTheWrongShapeAreRefused(t *testing.T) {
	t.Parallel()
	asking := func(members string) string { return `{"resultType":"input_required",` + members + `}` }
	roots := func(n int) string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf(`"%d":{"method":"roots/list"}`, i))
		}
		return `"inputRequests":{` + strings.Join(all, ",") + `}`
	}
	r := start(t, setup{settings: "sampling = true"}).modern(allCaps)
	r.interim(roots(maxInputs), "tools/call", theCall)
	r.through(aTask, "tools/call", theCall)
	for _, c := range []struct{ method, result, reason string }{
		{"tools/call", asking(roots(maxInputs + 1)), "invalid_result"},
		{"tools/call", asking(`"inputRequests":[]`), "invalid_result"},
		{"tools/call", asking(`"requestState":1,` + askOK), "invalid_result"},
		{"tools/call", asking(inputs("tools/call", "{}")), "input_request_invalid"},
		{"tools/call", asking(inputs("sampling/createMessage", `{"messages":[]}`)), "input_request_invalid"},
		{"tools/call", asking(inputs("elicitation/create", strings.Replace(form, "Go on?", strings.Repeat("? ", 1<<19), 1))), "input_request_invalid"},
		{"tools/call", `{"resultType":"task"}`, "invalid_result"},
		{"tools/call", `null,"error":{"code":-32042,"data":{"elicitations":[` + visit + `]}}`, "invalid_result"},
		{"tools/call", `{"content":[],"content\udb40\udc41":[]}`, "invalid_result"},
		{"tasks/get", `{"taskId":"t1","error":{"code":-32042}}`, "invalid_result"},
		{"resources/list", `{"resources":{}}`, "invalid_result"},
		{"resources/templates/list", `{"resourceTemplates":{}}`, "invalid_result"},
	} {
		_, answer := r.through(c.result, c.method, theCall, `"taskId":"t1"`)
		r.refused(answer, c.reason)
	}
	r.refused(r.own("tools/call", theCall, `"inputResponses":[]`), "input_response_invalid")
	r.modern("{}").want(r.own("tasks/get", `"taskId":"t1"`), "-32021", "error", "code")
}
