package interpose

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/raw"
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
