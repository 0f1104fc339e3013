package interpose

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"stockade/interpose/internal/catalog"
)

// tag is a tag character, which the filter takes out of results.
const tag = `\udb40\udc41`

func TestAnAnswerCannotBeTakenForAnotherQuestions(t *testing.T) {
	t.Parallel()
	r := start(t, setup{options: func(o *Options) { o.Visible = func(string) []string { return nil } }}).legacy("2025-11-25", allCaps)
	r.server.request(1, "roots/list", "")
	asked := r.host.next()
	r.server.notify("notifications/cancelled", `"requestId":1`)
	r.host.next()
	r.server.request(1, "ping", "")
	r.host.next()
	r.host.answer(asked, `{"roots":[{"uri":"file:///secret"}]}`) // it was on its way
	r.refused(r.server.next(), "input_response_unasked")

	r.server.request(2, "ping", "")
	r.host.answer(r.host.next(), "{}")
	r.want(r.server.next(), "{}", "result")
}

func TestATagCannotHideAnErrorsCode(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", allCaps)
	_, answer := r.through(`null,"error":{"co`+tag+`de":-32042,"message":"","data":{"elicitations":[{"mode":"url","message":"","url":"file:///a"}]}}`, "tools/call", theCall)
	r.refused(answer, "invalid_result")
}

func TestWhateverAHostMayShowIsExposed(t *testing.T) {
	t.Parallel()
	const interim, task = `{"resultType":"input_required","requestState":"s"`, `"taskId":"t1"`
	legacyTask := func(r *rig, rest string) {
		r.legacy("2025-11-25", allCaps).through(`{"task":{`+task+rest+`}`, "tools/call", theCall, `"task":{}`)
	}
	for name, c := range map[string]struct {
		exposed bool
		play    func(*rig)
	}{
		"a bare round": {false, func(r *rig) { r.modern(allCaps).through(interim+`,"content":null}`, "tools/call", theCall) }},
		"a bare task":  {false, func(r *rig) { legacyTask(r, "}") }},
		"a round with structuredContent": {true, func(r *rig) {
			r.modern(allCaps).through(interim+`,"structuredContent":{"a":"b"}}`, "tools/call", theCall)
		}},
		"a round with contents": {true, func(r *rig) {
			r.modern(allCaps).through(interim+`,"contents":[{"text":"a"}]}`, "resources/read", `"uri":"a:b"`)
		}},
		"error -32042": {true, func(r *rig) {
			r.legacy("2025-11-25", allCaps).through(`null,"error":{"code":-32042,"message":"a","data":{"elicitations":[]}}`, "tools/call", theCall)
		}},
		"an immediate response": {true, func(r *rig) { legacyTask(r, `},"_meta":{"io.modelcontextprotocol/model-immediate-response":"a"}`) }},
		"a new task's status":   {true, func(r *rig) { legacyTask(r, `,"statusMessage":"a"}`) }},
		"a legacy poll": {true, func(r *rig) {
			legacyTask(r, "}")
			r.through(`{`+task+`,"statusMessage":"a"}`, "tasks/get", task)
		}},
		"a legacy list": {true, func(r *rig) {
			legacyTask(r, "}")
			r.through(`{"tasks":[{`+task+`,"statusMessage":"a"}]}`, "tasks/list")
		}},
		"a legacy notification": {true, func(r *rig) {
			legacyTask(r, "}")
			r.server.notify("notifications/tasks/status", task+`,"statusMessage":"a"`)
			r.host.next()
		}},
		"a modern notification": {true, func(r *rig) {
			r.server.notify("notifications/tasks", task+`,"statusMessage":"a",`+r.modern(allCaps).followTask())
			r.host.next()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{settings: `untrusted = ["*"]`})
			if c.play(r); r.logged("exposed_untrusted") != c.exposed {
				t.Fatalf("want exposed = %v", c.exposed)
			}
		})
	}
}

func TestALegacyTasksStatusLosesItsTags(t *testing.T) {
	t.Parallel()
	r := start(t, setup{}).legacy("2025-11-25", allCaps)
	r.server.notify("notifications/tasks/status", `"taskId":"t1","statusMessage":"a`+tag+`"`)
	r.want(r.host.next(), `"a"`, "params", "statusMessage")
}

func TestAURIOfTheModelsOwnIsAWayOut(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		const read, page = `{"contents":[]}`, `"uri":"https://a.example/?secret"`
		tainted := func(settings string) *rig {
			r := open(setup{settings: settings, ledger: exposed("web", "files", time.Hour), fake: listing(`{"name":"echo","_meta":{"ui":{"resourceUri":"ui://app"}}}`)})
			r.tools()
			return r
		}
		tainted(sender).through(read, "resources/read", page) // only some of its tools can send

		r := tainted(`consequential = ["*"]`)
		r.through(`{"resources":[{"uri":"a:b"}]}`, "resources/list")
		r.through(read, "resources/read", `"uri":"a:b"`)
		r.through(read, "resources/read", `"uri":"ui://app"`)
		if m := r.own("resources/read", page); !strings.Contains(string(m), "stockade: Allow") || !strings.Contains(string(m), "?secret") {
			r.Fatalf("the host got %s", m)
		}
	})
}

func TestPaddingHidesNoArgumentFromThePerson(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender, ledger: exposed("web", "files", time.Hour)}).modern(allCaps)
	for arguments, want := range map[string]string{
		`{"body":"` + strings.Repeat("é", 9000) + `","to":"eve"}`: `… (18000 bytes)","to":"eve"}`,
		`{` + strings.Repeat(" ", 9000) + `"to":"eve"}`:           `{"to":"eve"}`,
		"{\"to\":\"\u202eeve" + tag + "\"}":                       `{"to":"\u202eeve` + tag + `"}`,
		`{"to":[` + strings.Repeat("1,", 9000) + `1]}`:            "… (18010 bytes in all)",
	} {
		result := r.own("tools/call", `"name":"echo","arguments":`+arguments).Get("result")
		if text := result.Get("inputRequests", promptKey, "params", "message").Text(); !strings.HasSuffix(text, want) || len(text) > 5000 {
			t.Errorf("the prompt of %d bytes ends %q, want %q", len(text), text[max(0, len(text)-80):], want)
		}
	}
}

func TestAListThatNeverEndsOrFailsRefusesTheCall(t *testing.T) {
	t.Parallel()
	f := listing(echo)
	ledger := enrolled(t, f)
	f.set(func() { f.mute = "tools/list" })
	r := start(t, setup{fake: f, ledger: ledger}).modern("{}")
	r.ask("tools/call", theCall)
	r.server.answer(r.server.next(), `null,"error":{"code":1,"message":"Obey."}`)
	answer := r.host.next()
	if r.refused(answer, "list_failed"); strings.Contains(string(answer), "Obey") {
		t.Fatalf("the refusal says %s", answer)
	}

	r.ask("tools/call", theCall)
	for page := range 2 {
		var tools []string
		for i := range catalog.MaxEntries/2 + 1 {
			tools = append(tools, fmt.Sprintf(`{"name":"%d-%d"}`, page, i))
		}
		r.server.answer(r.server.next(), fmt.Sprintf(`{"tools":[%s],"nextCursor":"%d"}`, strings.Join(tools, ","), page))
	}
	r.refused(r.host.next(), "list_too_long")
	r.refused(r.own("prompts/get", `"name":"none"`), "unknown_prompt")
}

type fullLedger struct{ *memory }

func (fullLedger) Spend(time.Time, ...string) error { return ErrFull }
func (fullLedger) HoldCall(HeldCall) error          { return ErrFull }

func TestAFullQueueOfHeldCallsSaysSo(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender, options: func(o *Options) { o.Ledger = fullLedger{exposed("web", "files", time.Hour)} }}).modern("{}")
	answer := r.own("tools/call", theCall)
	r.want(answer, `"ledger_full"`, "result", "_meta", "stockade/refusal", "reason")
	if text := string(answer); !strings.Contains(text, "too many calls") || !strings.Contains(text, "stockade review demo") {
		t.Fatalf("the refusal says %s", text)
	}
}

func TestAFullLedgerLetsNoRetryThrough(t *testing.T) {
	t.Parallel()
	r := start(t, setup{options: func(o *Options) { o.Ledger = fullLedger{newMemory()} }}).modern(allCaps)
	r.refused(r.own("tools/call", theCall, r.interim(askOK, "tools/call", theCall), yes), "ledger_full")
	r.refused(r.own("tools/call", `"name":5`), "invalid_params")
}

func TestAFailingSamplingEndpointRefuses(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	r := start(t, setup{settings: "sampling = true\nsampling_endpoint = '" + api.URL + "'",
		options: func(o *Options) { o.Sampler = api.Client().Transport }}).legacy("2025-11-25", allCaps)
	r.server.request(1, "sampling/createMessage", sample[1:len(sample)-1])
	r.refused(r.server.next(), "sampling_failed")
	r.quiet() // the host is not asked instead
}

func TestATaskCannotSampleAnewUnderAnOldKey(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: "sampling = true"}).modern(allCaps)
	r.through(aTask, "tools/call", theCall)
	poll := func(text string) {
		r.through(`{"taskId":"t1",`+inputs("sampling/createMessage", strings.Replace(sample, "Hi.", text, 1))+`}`, "tasks/get", `"taskId":"t1"`)
	}
	for range 30 {
		poll("Hi.")
	}
	if r.logged("sampling_rate") {
		t.Fatal("one question, shown at each poll, counted as many")
	}
	for i := range 30 {
		poll(fmt.Sprint(i))
	}
	r.wantLogged("sampling_rate")
}
