package interpose

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/schema"
)

// onOwnClock runs a test on a legacy link, in time that passes only while all wait.
func onOwnClock(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := start(t, setup{}).legacy("2025-11-25", allCaps)
		defer time.Sleep(patience) // for the timers that are left
		defer r.stop()
		test(r)
	})
}

func TestAServersRequestsAreBoundedInRateAndNumber(t *testing.T) {
	onOwnClock(t, func(r *rig) {
		id := 0
		ping := func(passing int) {
			for range passing + 1 {
				id++
				r.server.request(id, "ping", "")
			}
			answer := r.server.next()
			r.refused(answer, "too_many_requests")
			r.want(answer, fmt.Sprint(id), "id")
		}
		ping(200)
		time.Sleep(time.Minute)
		ping(maxQuestions - 200)
	})
}

func TestUncollectedTasksOfTheHostAreBounded(t *testing.T) {
	onOwnClock(t, func(r *rig) {
		var answer raw.Value
		for id := range maxQuestions + 1 {
			if answer.Get("error") != nil {
				r.Fatalf("task %d got %s", id, answer)
			}
			time.Sleep(time.Second)
			r.server.request(id, "roots/list", `"task":{}`)
			r.host.answer(r.host.next(), fmt.Sprintf(`{"task":{"taskId":"%d"}}`, id))
			answer = r.server.next()
		}
		r.refused(answer, "too_many_requests")
		r.server.request(1, "tasks/result", `"taskId":"none"`)
		r.refused(r.server.next(), "task_unknown")
	})
}

func TestOnePageIsBounded(t *testing.T) {
	t.Parallel()
	r := start(t, setup{ledger: enrolled(t, listing(echo))}).legacy("2025-11-25", "{}")
	for _, c := range []struct{ method, member, item string }{
		{"tasks/list", "tasks", "{}"},
		{"resources/templates/list", "resourceTemplates", "{}"},
		{"resources/list", "resources", `{"name":"\u001b"}`},
	} {
		_, answer := r.through(fmt.Sprintf(`{%q:[%s%s]}`, c.member, strings.Repeat(c.item+",", catalog.MaxEntries), c.item), c.method)
		r.refused(answer, "list_too_long")
	}
}

func TestOtherMessagesPassWorkThatTakesLong(t *testing.T) {
	t.Parallel()
	f := listing(echo)
	s := newSession(new(setup{fake: f, ledger: newMemory()}.build(t, func(Event) {})))
	r := &rig{T: t, fake: f}
	var host, server duplex
	r.host, host = newEnd(t, nil)
	r.server, server = f.start(t)
	go func() { _ = s.run(t.Context(), host, server, nil) }()
	r.legacy("2025-11-25", "{}").calls("echo")
	finish := make(chan struct{})
	s.act(func(c *msgContext) {
		c.conn.catalog.List(KindTool).Live["echo"].InputSchema = func() (*schema.Schema, error) {
			<-finish
			return nil, schema.ErrCostly
		}
	})
	r.ask("tools/call", theCall)
	r.through("{}", "ping")
	close(finish)
	r.refused(r.host.next(), "schema_unusable")
}

func TestTooManyValuesRefuseACallAndPassUncheckedInAResult(t *testing.T) {
	t.Parallel()
	many := `{"a":[` + strings.Repeat("{},", 250_000) + `{}]}`
	r := start(t, setup{fake: listing(`{"name":"echo","inputSchema":{},"outputSchema":{}}`)}).modern("{}")
	r.refused(r.own("tools/call", `"name":"echo","arguments":`+many), "schema_unusable")
	_, answer := r.through(`{"structuredContent":`+many+`}`, "tools/call", theCall)
	r.want(answer, many, "result", "structuredContent")
	r.wantLogged("output_unchecked")
}

func TestTheCopiesOfAFirstUseShareOneAllowance(t *testing.T) {
	t.Parallel()
	padded := listing(echo + `,"` + strings.Repeat("x", maxCopied/3) + `"`)
	r := start(t, setup{server: func(copied bool) (*end, duplex) {
		if copied {
			return padded.start(t)
		}
		return listing(echo).start(t)
	}}).legacy("2025-11-25", "{}")
	r.shows("echo")
	r.wantLogged("enrolment_partial")
}
