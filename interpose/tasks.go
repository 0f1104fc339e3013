package interpose

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/input"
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

func checkTasksDeclared(r *request) error {
	if r.modern && !r.capabilities.Get("extensions", wire.ExtensionTasks).IsObject() {
		return input.Lacking("This needs the tasks extension, which the client has not declared.", "extensions", wire.ExtensionTasks)
	}
	return nil
}

// taskKey is a task's id in the ledger. Each principal has a server process of
// its own, so their ids may be the same.
func taskKey(c *msgContext, id string) string { return raw.Strings([]string{c.Principal, id}).Digest() }

func findTask(c *msgContext, id raw.Value) (ref taskRef, err error) {
	var found bool
	ref.id = id.Text()
	err = c.callLedger(func() (err error) {
		ref.Task, found, err = c.Ledger.Task(taskKey(c, ref.id))
		return err
	})
	if err == nil && (!found || ref.Principal != c.Principal || ref.Program != "" && ref.Program != c.Program) {
		err = wire.BadParams("task_unknown", fmt.Sprintf("Server %q has started no such task for this user, or it has expired.", c.Settings.Name))
	}
	return ref, err
}

// findTaskFor finds a task that a request of the host's names.
func findTaskFor(c *msgContext, r *request, id raw.Value) (taskRef, error) {
	ref, err := findTask(c, id)
	if err == nil {
		err = checkScopes(c, r, ref.Tool)
	}
	return ref, err
}

func (ref taskRef) asked() (asked asks) {
	_ = json.Unmarshal(ref.Asked, &asked) // if it is unreadable, nothing counts as asked
	return asked
}

// taskNonce stands for one answer to one key. A server that restarts may use an id
// again, and the expiry tells the two tasks apart.
func taskNonce(c *msgContext, ref taskRef, key string) string {
	return raw.Strings([]string{taskKey(c, ref.id), fmt.Sprint(ref.Expires.UnixMilli()), key}).Digest()
}

// checkTask lets a request name only a task that this program started for this principal.
func checkTask(c *msgContext, r *request) (err error) {
	if err = checkTasksDeclared(r); err == nil {
		r.task, err = findTaskFor(c, r, r.Body.Get("taskId"))
	}
	return err
}

// updateTask lets each of a task's questions be answered once.
func updateTask(c *msgContext, r *request) error {
	if err := checkTask(c, r); err != nil {
		return err
	}
	accepted, err := acceptResponses(c, r.Body.Get("inputResponses"), r.task.asked())
	for _, m := range accepted {
		r.round.nonces = append(r.round.nonces, taskNonce(c, r.task, m.Name))
	}
	r.round.expires = r.task.Expires
	r.Body.Set("inputResponses", accepted.Value())
	return err
}

func taskPolled(c *msgContext, r *request, res *raw.Object) error {
	if r.modern {
		return screenTaskBody(c, r, r.task, res)
	}
	return releaseTaskStatus(c, r, res)
}

func releaseTaskStatus(c *msgContext, r *request, res *raw.Object) error {
	return releaseStatusFrom(c, *res, r.task.Resource, r.task.Labels)
}

func taskCollected(c *msgContext, r *request, res *raw.Object) error {
	return screenTaskResult(c, r, r.task, res)
}

// startTask binds to its call the task that a result starts, if it starts one.
func startTask(c *msgContext, r *request, res *raw.Object) error {
	switch task := res.Get("task"); {
	case res.Get("resultType").Is("task"):
		if err := bindTask(c, r, res.Get("taskId"), res.Get("ttlMs")); err != nil {
			return err
		}
		return screenTaskBody(c, r, r.task, res)
	case r.task.wanted && task.Given():
		keepToken(c, r)
		if err := bindTask(c, r, task.Get("taskId"), task.Get("ttl")); err != nil {
			return err
		}
		return releaseStatusFrom(c, task.Object(), r.call.resource, r.call.labels)
	}
	return nil
}

func bindTask(c *msgContext, r *request, id, ttl raw.Value) error {
	if id.Text() == "" {
		return wire.BadResult("its task has no id")
	}
	ms, _ := ttl.Number()
	life := time.Duration(max(float64(minTaskLife), min(ms*float64(time.Millisecond), float64(maxTaskLife))))
	ref := taskRef{id: id.Text(), Task: Task{Program: c.Program, Principal: c.Principal, Tool: r.call.target.Name, Labels: r.call.labels, Resource: r.call.resource}}
	err := c.callLedger(func() error {
		now, err := c.Ledger.Now()
		if err != nil {
			return err
		}
		ref.Expires = now.Add(life)
		return c.Ledger.PutTask(taskKey(c, ref.id), ref.Task)
	})
	r.task = ref
	return err
}

// runningTask holds a progress token in the place of a call that has been answered.
var runningTask = new(request)

// keepToken lets a legacy task report progress after its call was answered.
func keepToken(c *msgContext, r *request) {
	if len(c.open.byToken) >= 2*maxOpen { // a host need not see its tasks to their end
		maps.DeleteFunc(c.open.byToken, func(_ wire.Key, r *request) bool { return r == runningTask })
	}
	if r.token != "" {
		c.open.byToken[r.token] = runningTask
	}
}

func screenTaskResult(c *msgContext, r *request, ref taskRef, res *raw.Object) error {
	tool := c.conn.catalog.List(KindTool).Live[names.Public(c.Settings.Prefix, ref.Tool)]
	return screenToolResult(c, r, res, tool, ref.Resource, ref.Labels, true)
}

// screenTaskBody is the carrier that a modern task is, in the answer to
// tasks/get and in notifications/tasks. Request r is the poll or the listen.
func screenTaskBody(c *msgContext, r *request, ref taskRef, body *raw.Object) error {
	if id := body.Get("taskId"); id.Text() != ref.id || body.Get("requestState").Given() {
		return wire.BadResult("it is about another task, or has a requestState")
	}
	if code, _ := body.Get("error").Get("code").Number(); code == wire.CodeURLRequired {
		return wire.BadResult("its task failed with error -32042, which needs a legacy connection")
	}
	if err := releaseStatusFrom(c, *body, ref.Resource, ref.Labels); err != nil {
		return err
	}
	if body.Get("error").Given() {
		if err := expose(c, ref.Resource, slices.Concat(ref.Labels, decide.Labels(&c.Settings, ""))); err != nil {
			return err
		}
	}
	if inner := body.Get("result"); inner.Given() {
		res := inner.Update(withoutOurMeta, "_meta").Object()
		if err := checkComplete(res); err != nil {
			return err
		}
		if err := screenTaskResult(c, r, ref, &res); err != nil {
			return err
		}
		body.Set("result", res.Value())
	}
	if !body.Get("inputRequests").Given() {
		return nil
	}
	asked, answers, err := screenInputs(c, body, r.capabilities, ref.asked())
	if err != nil {
		return err
	}
	if record, _ := json.Marshal(asked); !bytes.Equal(record, ref.Asked) {
		ref.Asked = record
		if err := c.callLedger(func() error { return c.Ledger.PutTask(taskKey(c, ref.id), ref.Task) }); err != nil {
			return err
		}
	}
	if answers == nil {
		return nil
	}
	if len(asked) == 0 {
		body.Set("status", raw.String("working"))
	}
	return answerTask(c, r, ref, answers)
}

// answerTask hands the server the answers of our sampling endpoint.
func answerTask(c *msgContext, r *request, ref taskRef, answers raw.Object) (err error) {
	ctx, cancel := context.WithTimeout(c.ctx, maxHeld)
	defer cancel()
	params := raw.Object{raw.Text("taskId", ref.id), raw.Field("inputResponses", answers.Value())}
	c.wait(func() { _, err = c.conn.client.With(r.meta)(ctx, "tasks/update", params) })
	if err != nil {
		return fmt.Errorf("when its task was given the sampling endpoint's answer, %w", err)
	}
	return nil
}

// screenTaskList leaves only the tasks that the host could ask about.
func screenTaskList(c *msgContext, r *request, res *raw.Object) error {
	tasks := res.Get("tasks").First(catalog.MaxEntries + 1)
	if len(tasks) > catalog.MaxEntries {
		return catalog.ErrTooLong
	}
	var kept []raw.Value
	for _, task := range tasks {
		switch ref, err := findTask(c, task.Get("taskId")); {
		case err == nil && checkScopes(c, r, ref.Tool) != nil:
		case err == nil:
			if err := releaseStatusFrom(c, task.Object(), ref.Resource, ref.Labels); err != nil {
				return err
			}
			kept = append(kept, task)
		case refusalOf(err).Code != wire.CodeParams:
			return err
		}
	}
	res.Set("tasks", raw.Array(kept...))
	return nil
}
