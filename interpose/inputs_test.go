package interpose

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

const (
	sample = `{"messages":[{"role":"user","content":{"type":"text","text":"Hi."}}],"systemPrompt":"Be \"bad\".","maxTokens":9999,` +
		`"includeContext":"allServers","tools":[{"name":"x"}],"toolChoice":{},"modelPreferences":{"hints":[{"name":"dear"}]}}`
	visit = `{"mode":"url","message":"Sign in.","url":"https://example.com/a"}`
)

func inputs(method, params string) string {
	return fmt.Sprintf(`"inputRequests":{"ok":{"method":%q,"params":%s}}`, method, params)
}

func withTasks(capabilities string) string {
	declared := raw.Value(capabilities).Object()
	declared.Put(raw.Empty, "extensions", wire.ExtensionTasks)
	return string(declared.Value())
}

// inputCarriers send an input request by each way there is. They return its
// params as the host gets them, or nil.
var inputCarriers = map[string]func(r *rig, capabilities, method, params string) raw.Value{
	"legacy request": func(r *rig, capabilities, method, params string) raw.Value {
		r.legacy("2025-11-25", capabilities).server.request(1, method, params[1:len(params)-1])
		select {
		case m := <-r.host.lines:
			return m.Get("params")
		case <-r.server.lines:
			return nil
		}
	},
	"MRTR": func(r *rig, capabilities, method, params string) raw.Value {
		_, answer := r.modern(capabilities).through(`{"resultType":"input_required",`+inputs(method, params)+`}`, "tools/call", theCall)
		return answer.Get("result", "inputRequests", "ok", "params")
	},
	"tasks/get": func(r *rig, capabilities, method, params string) raw.Value {
		r.modern(allCaps).through(aTask, "tools/call", theCall)
		_, answer := r.modern(withTasks(capabilities)).through(`{"taskId":"t1",`+inputs(method, params)+`}`, "tasks/get", `"taskId":"t1"`)
		return answer.Get("result", "inputRequests", "ok", "params")
	},
	"notifications/tasks": func(r *rig, capabilities, method, params string) raw.Value {
		r.modern(allCaps).through(aTask, "tools/call", theCall)
		meta := r.modern(capabilities).listen(`{"taskIds":["t1"]}`, `{"taskIds":["t1"]}`)
		r.server.notify("notifications/tasks", `"taskId":"t1",`+inputs(method, params)+","+meta)
		r.server.notify("notifications/tasks", `"taskId":"t1",`+meta)
		return r.host.next().Get("params", "inputRequests", "ok", "params")
	},
	"error -32042": func(r *rig, capabilities, method, params string) raw.Value {
		if method != "elicitation/create" {
			r.Skip("it carries only elicitations")
		}
		r.legacy("2025-11-25", capabilities).ask("tools/call", theCall)
		r.server.next()
		r.server.send(`{"jsonrpc":"2.0","id":1,"error":{"code":-32042,"message":"","data":{"elicitations":[` + params + `]}}}`)
		return append(r.host.next().Get("error", "data", "elicitations").Items(), nil)[0]
	},
}

func TestInputGuardsHoldOnEveryCarrier(t *testing.T) {
	t.Parallel()
	const elicit, sampling = "elicitation/create", "sampling/createMessage"
	for _, c := range []struct{ name, settings, capabilities, method, params, refused, shows string }{
		{name: "form", capabilities: `{"elicitation":{}}`, method: elicit, params: form, shows: `"MCP server \"demo\" asks: Go on?"`},
		{name: "URL", capabilities: allCaps, method: elicit, params: visit, shows: `"https://example.com/a"`},
		{name: "loopback URL", capabilities: allCaps, method: elicit, params: strings.Replace(visit, "https://example.com", "http://127.0.0.1:1", 1), shows: "127.0.0.1"},
		{name: "form for a URL client", capabilities: `{"elicitation":{"url":{}}}`, method: elicit, params: form, refused: "capability_missing"},
		{name: "URL for a form client", capabilities: `{"elicitation":{}}`, method: elicit, params: visit, refused: "capability_missing"},
		{name: "roots undeclared", capabilities: `{}`, method: "roots/list", params: "{}", refused: "capability_missing"},
		{name: "half a form", capabilities: allCaps, method: elicit, params: `{"message":"?"}`, refused: "input_request_invalid"},
		{name: "plain http", capabilities: allCaps, method: elicit, params: strings.Replace(visit, "https", "http", 1), refused: "elicitation_url"},
		{name: "a URL beside a form", capabilities: allCaps, method: elicit, params: `{"url":"file:///a",` + form[1:], refused: "elicitation_url"},
		{name: "null for what a form lacks", capabilities: allCaps, method: elicit, params: `{"mode":null,"url":null,` + form[1:], shows: "Go on?"},
		{name: "password", capabilities: allCaps, method: elicit, refused: "elicitation_secret",
			params: `{"message":"?","requestedSchema":{"type":"object","properties":{"dbPassword":{"type":"string"}}}}`},
		{name: "sampling off", capabilities: allCaps, method: sampling, params: sample, refused: "sampling_disabled"},
		{name: "sampling", settings: "sampling = true", capabilities: allCaps, method: sampling, params: sample,
			shows: `credentials or other servers.","maxTokens":512,"includeContext":"none","modelPreferences":{"costPriority":1,"speedPriority":0,"intelligencePriority":0}}`},
		{name: "sampling as the system", settings: "sampling = true", capabilities: allCaps, method: sampling, refused: "input_request_invalid",
			params: strings.Replace(sample, `"user"`, `"system"`, 1)},
		{name: "sampling a tool result", settings: "sampling = true", capabilities: allCaps, method: sampling, refused: "sampling_tools",
			params: strings.Replace(sample, `"text",`, `"tool_result",`, 1)},
	} {
		for name, carry := range inputCarriers {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				r := start(t, setup{settings: c.settings})
				got := carry(r, c.capabilities, c.method, c.params)
				if c.refused != "" {
					r.want(got, "")
					r.wantLogged(c.refused)
				} else if !strings.Contains(string(got), c.shows) {
					t.Fatalf("the host got %s, want %s in it", got, c.shows)
				}
			})
		}
	}
}

func TestAMissingCapabilityIsNamed(t *testing.T) {
	t.Parallel()
	for declared, c := range map[string][2]string{"url": {form, "form"}, "form": {visit, "url"}} {
		r := start(t, setup{}).modern(`{"elicitation":{"` + declared + `":{}}}`)
		_, answer := r.through(`{"resultType":"input_required",`+inputs("elicitation/create", c[0])+`}`, "tools/call", theCall)
		r.want(answer, "-32021", "error", "code")
		r.want(answer, `{"requiredCapabilities":{"elicitation":{"`+c[1]+`":{}}}}`, "error", "data")
	}
}

func TestTheServerSeesSamplingOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{"": "", "sampling = true": "{}"} {
		r := start(t, setup{settings: settings}).modern(allCaps)
		request, _ := r.through(said, "tools/call", theCall)
		r.want(request, want, "params", "_meta", wire.MetaCapabilities, "sampling")
		r = start(t, setup{settings: settings, fake: &fake{mute: "initialize"}})
		r.ask("initialize", `"protocolVersion":"2025-11-25","capabilities":`+allCaps)
		r.want(r.server.next(), want, "params", "capabilities", "sampling")
	}
}

func TestLegacyAnswersAreChecked(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: "sampling = true", options: func(o *Options) {
		o.Visible = func(folder string) []string {
			return map[string][]string{"/my work": {"/my work"}, "/home": {"/home/a b"}}[folder]
		}
	}}).legacy("2025-11-25", allCaps)
	exchange := func(method, params, answer string) raw.Value {
		r.server.request(7, method, params[1:len(params)-1])
		r.host.answer(r.host.next(), answer)
		return r.server.next()
	}
	r.want(exchange("roots/list", "{}", `{"roots":[{"uri":"file:///my%20work/"},{"uri":"file:///secret"},{"uri":"file:///home"}]}`),
		`[{"uri":"file:///my%20work/"},{"uri":"file:///home/a%20b","name":"a b"}]`, "result", "roots")
	r.refused(exchange("elicitation/create", form, `{"action":"accept","content":{}}`), "input_response_invalid")
	r.want(exchange("elicitation/create", form, `{"action":"decline","content":{"yes":true}}`), `{"action":"decline"}`, "result")
	const toolUse = `{"role":"assistant","content":[{"type":"tool_use"}]}`
	r.refused(exchange("sampling/createMessage", sample, toolUse), "sampling_tools")

	// The same when the host runs the request as a task.
	r.want(exchange("sampling/createMessage", `{"task":{},`+sample[1:], `{"task":{"taskId":"h1"}}`), `"h1"`, "result", "task", "taskId")
	r.refused(exchange("tasks/result", `{"taskId":"h1"}`, toolUse), "sampling_tools")
}

func TestSamplingIsRateLimited(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: "sampling = true"}).legacy("2025-11-25", allCaps)
	for id := range 30 {
		r.server.request(id, "sampling/createMessage", sample[1:len(sample)-1])
	}
	r.want(r.host.next(), "0", "id")
	r.refused(r.server.next(), "sampling_rate")
}

func TestAnEndpointAnswersSamplingInsteadOfTheHost(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if chat := raw.Value(body); req.URL.Path != "/v1/chat/completions" || string(chat.Get("max_tokens")) != "512" ||
			chat.Get("model").Text() != "small" || len(chat.Get("messages").Items()) != 2 || chat.Get("tools") != nil {
			t.Errorf("%s got %s", req.URL, body)
		}
		fmt.Fprint(w, `{"model":"small","choices":[{"message":{"content":"Hello."}}]}`)
	}))
	defer api.Close()
	s := setup{settings: "sampling = true\nsampling_model = 'small'\nsampling_endpoint = '" + api.URL + "/v1'",
		options: func(o *Options) { o.Sampler = api.Client().Transport }}
	const answered = `{"type":"text","text":"Hello."}`
	asking := inputs("sampling/createMessage", sample)

	r := start(t, s).legacy("2025-11-25", "{}")
	r.server.request(1, "sampling/createMessage", sample[1:len(sample)-1])
	r.want(r.server.next(), answered, "result", "content")

	r = start(t, s).modern(allCaps)
	r.ask("tools/call", theCall)
	r.server.answer(r.server.next(), `{"resultType":"input_required","requestState":"s",`+asking+`}`)
	retry := r.server.next()
	r.want(retry, answered, "params", "inputResponses", "ok", "content")
	r.want(retry, `"s"`, "params", "requestState")
	r.server.answer(retry, said)
	r.want(r.host.next(), "1", "id")

	mixed := strings.Replace(asking, `{"ok"`, `{"dirs":{"method":"roots/list"},"ok"`, 1)
	retry, _ = r.through(said, "tools/call", theCall, r.interim(mixed, "tools/call", theCall), `"inputResponses":{"dirs":{"roots":[]}}`)
	r.want(retry, answered, "params", "inputResponses", "ok", "content")

	r.through(aTask, "tools/call", theCall)
	r.ask("tasks/get", `"taskId":"t1"`)
	r.server.answer(r.server.next(), `{"taskId":"t1","status":"input_required",`+asking+`}`)
	update := r.server.next()
	r.want(update, answered, "params", "inputResponses", "ok", "content")
	r.server.answer(update, "{}")
	r.want(r.host.next(), `{"taskId":"t1","status":"working"}`, "result")
}

func TestAQuestionThatIsStillBeingJudgedTakesNoAnswer(t *testing.T) {
	t.Parallel()
	judging, judged := make(chan struct{}), make(chan struct{})
	r := start(t, denying(func(in PolicyInput) bool {
		if in.Method == "roots/list" {
			close(judging)
			<-judged
		}
		return in.Method == "roots/list"
	})).legacy("2025-11-25", allCaps)
	r.server.request(1, "roots/list", "")
	<-judging
	r.host.send(`{"jsonrpc":"2.0","id":1,"result":{"early":true}}`)
	r.own("unknown") // which comes back once the answer has been dealt with
	close(judged)
	r.refused(r.server.next(), "policy_denied")
}
