package interpose

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// How long a task id is honoured. A server's own time counts from the task's
// creation and may be short, so it is only a hint between these.
const (
	minTaskLife = 24 * time.Hour
	maxTaskLife = 30 * 24 * time.Hour
)

// A taskRef is the task that a request is about, or has started.
type taskRef struct {
	id     string
	Task        // as the ledger has it
	wanted bool // a legacy call has asked to be run as a task
}

func lacksTasks() *refusal {
	var missing raw.Object
	missing.Put(raw.Empty, "requiredCapabilities", "extensions", wire.ExtensionTasks)
	return &refusal{reason: "capability_missing", message: "This needs the tasks extension, which the client has not declared.", code: wire.CodeCapability, data: missing.Value()}
}

// taskKey is a task's id in the ledger. Each principal has a server process of
// its own, so their ids may be the same.
func (f *filter) taskKey(id string) string { return raw.Strings([]string{f.Principal, id}).Digest() }

func (t *turn) findTask(id raw.Value) (ref taskRef, err error) {
	var found bool
	ref.id = id.Text()
	err = t.consult(func() (err error) {
		ref.Task, found, err = t.Ledger.Task(t.taskKey(ref.id))
		return err
	})
	if err == nil && (!found || ref.Principal != t.Principal) {
		err = badParams("task_unknown", fmt.Sprintf("Server %q has started no such task for this user, or it has expired.", t.Settings.Name))
	}
	return ref, err
}

func (ref taskRef) asked() (asked asks) {
	_ = json.Unmarshal(ref.Asked, &asked) // if it is unreadable, nothing counts as asked
	return asked
}

// taskNonce stands for one answer to one key. A server that restarts may use an id
// again, and the expiry tells the two tasks apart.
func (f *filter) taskNonce(ref taskRef, key string) string {
	return raw.Strings([]string{f.taskKey(ref.id), fmt.Sprint(ref.Expires.UnixMilli()), key}).Digest()
}

// checkTask lets a request name only a task that this server started for this
// principal, and answer each of its questions once.
func checkTask(t *turn, r *request) (err error) {
	if r.modern && strings.HasPrefix(r.Method, "tasks/") && !r.capabilities.Get("extensions", wire.ExtensionTasks).IsObject() {
		return lacksTasks()
	}
	switch r.Method {
	case "tools/call":
		r.task.wanted = !r.modern && r.Body.Get("task").IsObject()
	case "tasks/get", "tasks/result", "tasks/cancel":
		r.task, err = t.findTask(r.Body.Get("taskId"))
	case "tasks/update":
		if r.task, err = t.findTask(r.Body.Get("taskId")); err != nil {
			return err
		}
		accepted, err := t.acceptResponses(r.Body.Get("inputResponses"), r.task.asked())
		if err != nil {
			return err
		}
		for _, m := range accepted {
			r.round.nonces = append(r.round.nonces, t.taskNonce(r.task, m.Name))
		}
		r.round.expires = r.task.Expires
		r.Body.Set("inputResponses", accepted.Value())
	}
	return err
}

// screenTask binds a new task to its call, and judges what an old one carries.
func screenTask(t *turn, r *request, res *result) error {
	switch {
	case res.Get("resultType").Is("task"):
		if err := t.bindTask(r, res.Get("taskId"), res.Get("ttlMs")); err != nil {
			return err
		}
		return t.screenTaskBody(r, r.task, res)
	case r.task.wanted && res.Get("task").Given():
		t.keepToken(r)
		task := res.Get("task").Object()
		if err := t.bindTask(r, task.Get("taskId"), task.Get("ttl")); err != nil {
			return err
		}
		return t.releaseStatus(task, r.labels)
	case r.Method == "tasks/get" && r.modern:
		return t.screenTaskBody(r, r.task, res)
	case r.Method == "tasks/get", r.Method == "tasks/cancel":
		return t.releaseStatus(*res, r.task.Labels)
	case r.Method == "tasks/result":
		return t.screenTaskResult(r, r.task, res)
	case r.Method == "tasks/list":
		return t.screenTaskList(res)
	}
	return nil
}

func (t *turn) bindTask(r *request, id, ttl raw.Value) error {
	if id.Text() == "" {
		return badResult("its task has no id")
	}
	ms, _ := ttl.Number()
	life := time.Duration(max(float64(minTaskLife), min(ms*float64(time.Millisecond), float64(maxTaskLife))))
	ref := taskRef{id: id.Text(), Task: Task{Principal: t.Principal, Tool: r.target.Name, Labels: r.labels}}
	err := t.consult(func() error {
		now, err := t.Ledger.Now()
		if err != nil {
			return err
		}
		ref.Expires = now.Add(life)
		return t.Ledger.PutTask(t.taskKey(ref.id), ref.Task)
	})
	r.task = ref
	return err
}

// runningTask holds a progress token in the place of a call that has been answered.
var runningTask = new(request)

// keepToken lets a legacy task report progress after its call was answered.
func (t *turn) keepToken(r *request) {
	if len(t.tokens) >= 2*maxOpen { // a host need not see its tasks to their end
		maps.DeleteFunc(t.tokens, func(_ wire.Key, r *request) bool { return r == runningTask })
	}
	if r.token != "" {
		t.tokens[r.token] = runningTask
	}
}

func (t *turn) screenTaskResult(r *request, ref taskRef, res *result) error {
	tool := t.shelves[KindTool].live[names.Public(t.Settings.Prefix, ref.Tool)]
	return t.screenToolResult(&toolResult{body: res, tool: tool, request: r, labels: ref.Labels, final: true})
}

// screenTaskBody is the carrier that a modern task is, in the answer to
// tasks/get and in notifications/tasks. Request r is the poll or the listen.
func (t *turn) screenTaskBody(r *request, ref taskRef, body *raw.Object) error {
	if id := body.Get("taskId"); id.Text() != ref.id || body.Get("requestState").Given() {
		return badResult("it is about another task, or has a requestState")
	}
	if code, _ := body.Get("error").Get("code").Number(); code == wire.CodeURLRequired {
		return badResult("its task failed with error -32042, which needs a legacy connection")
	}
	if err := t.releaseStatus(*body, ref.Labels); err != nil {
		return err
	}
	if body.Get("error").Given() {
		if err := t.expose(slices.Concat(ref.Labels, Labels(t.Settings, ""))); err != nil {
			return err
		}
	}
	if inner := body.Get("result"); inner.Given() {
		res := inner.Object()
		if err := checkShape(t, &request{Message: wire.Request(nil, "tasks/result", nil)}, &res); err != nil {
			return err
		}
		if err := t.screenTaskResult(r, ref, &res); err != nil {
			return err
		}
		body.Set("result", res.Value())
	}
	if !body.Get("inputRequests").Given() {
		return nil
	}
	asked, answers, err := t.screenInputs(body, r.capabilities, ref.asked())
	if err != nil {
		return err
	}
	if record, _ := json.Marshal(asked); !bytes.Equal(record, ref.Asked) {
		ref.Asked = record
		if err := t.consult(func() error { return t.Ledger.PutTask(t.taskKey(ref.id), ref.Task) }); err != nil {
			return err
		}
	}
	if answers == nil {
		return nil
	}
	if len(asked) == 0 {
		body.Set("status", raw.String("working"))
	}
	return t.updateTask(r, ref, answers)
}

// updateTask hands the server the answers of our sampling endpoint.
func (t *turn) updateTask(r *request, ref taskRef, answers raw.Object) (err error) {
	ctx, cancel := context.WithTimeout(t.ctx, maxHeld)
	defer cancel()
	params := raw.Object{raw.Field("taskId", raw.String(ref.id)), raw.Field("inputResponses", answers.Value())}
	t.aside(func() { _, err = caller(t.call).with(r.meta)(ctx, "tasks/update", params) })
	if err != nil {
		return fmt.Errorf("when its task was given the sampling endpoint's answer, %w", err)
	}
	return nil
}

// screenTaskList leaves only the tasks that the host could ask about.
func (t *turn) screenTaskList(res *result) error {
	tasks := res.Get("tasks").Items()
	if len(tasks) > maxEntries {
		return listTooLong
	}
	var kept []raw.Value
	for _, task := range tasks {
		switch ref, err := t.findTask(task.Get("taskId")); {
		case err == nil:
			if err := t.releaseStatus(task.Object(), ref.Labels); err != nil {
				return err
			}
			kept = append(kept, task)
		case refusalOf(err).code != wire.CodeParams:
			return err
		}
	}
	res.Set("tasks", raw.Array(kept...))
	return nil
}
