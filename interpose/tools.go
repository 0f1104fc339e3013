package interpose

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"stockade/interpose/internal/addresses"
	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/schema"
	"stockade/interpose/internal/wire"
	"stockade/profiles"
)

// callTool finds the tool, and holds the arguments to its pinned inputSchema.
func callTool(c *msgContext, r *request) error {
	r.call.arguments = argumentsOf(r).Exact().Digest()
	if name := r.Body.Get("name"); name.Is(decide.NoticePrefix+c.Settings.Name) || name.Is(decide.NoticeName(c.Settings.Name)) {
		return callNotice(c, r)
	}
	if err := resolveTarget(c, r, KindTool, "name"); err != nil {
		return err
	}
	if err := checkScopes(c, r, r.call.name); err != nil {
		return err
	}
	r.call.labels, r.task.wanted = decide.Labels(&c.Settings, r.call.name), !r.modern && r.Body.Get("task").IsObject()
	err := fitArguments(c, r)
	r.call.resource = decide.Resource(&c.Settings, r.call.name, argumentsOf(r))
	if c.Explain != nil {
		r.kept = briefly(r.Body.Get("arguments"))
	}
	return err
}

// argumentsOf returns a request's arguments, which are {} if it has none.
func argumentsOf(r *request) raw.Value {
	if arguments := r.Body.Get("arguments"); arguments.Given() {
		return arguments
	}
	return raw.Empty
}

func fitArguments(c *msgContext, r *request) (err error) {
	tool, fitted := r.call.target, schema.Fitted{Value: argumentsOf(r)}
	if c.Settings.Arguments == profiles.ArgumentsOff {
		return nil
	}
	if !fitted.Value.IsObject() {
		return wire.Refuse("invalid_arguments", "The arguments must be an object.")
	}
	compile := tool.InputSchema
	c.compute(func() {
		var s *schema.Schema
		if s, err = compile(); s != nil {
			fitted, err = s.Fit(fitted.Value, c.Settings.Arguments == profiles.ArgumentsCoerce)
		}
	})
	switch {
	case err == nil:
	case errors.Is(err, schema.ErrMalformed):
		// Refusing would stop only honest servers: a hostile one can list {}.
		c.log.request(r, Noted, "schema_malformed", fmt.Sprintf("%s got its arguments unchecked: %v.", decide.Called(KindTool, tool.Public), err))
	case errors.As(err, new(*schema.Mismatch)):
		return wire.Refuse("invalid_arguments", "%s was not called, as its arguments do not fit its schema: %v.", decide.Called(KindTool, tool.Public), err)
	default:
		return wire.Refuse("schema_unusable", "%s was not called: %v. The user's `arguments` setting decides whether that matters.", decide.Called(KindTool, tool.Public), err)
	}
	changed := func(reason string, paths []string) {
		if len(paths) > 0 {
			c.log.request(r, Changed, reason, clip(strings.Join(paths, ", ")))
			r.Body.Set("arguments", fitted.Value)
		}
	}
	changed("arguments_dropped", fitted.Dropped)
	changed("arguments_coerced", fitted.Coerced)
	return nil
}

// toolCalled judges the answer to a call, which may be a question or a task.
func toolCalled(c *msgContext, r *request, res *raw.Object) error {
	if err := startTask(c, r, res); err != nil {
		return err
	}
	return screenToolResult(c, r, res, r.call.target, r.call.resource, r.call.labels, complete(*res) && r.task.id == "")
}

// screenToolResult judges a tool's result, whatever carried it. The tool is nil for
// a task whose tool this connection has not listed. A question or a new task is
// not final, though a host may show its content.
func screenToolResult(c *msgContext, r *request, res *raw.Object, tool *catalog.Entry, resource string, labels []Label, final bool) error {
	failed := res.Get("isError").IsTrue()
	if final && !failed && tool != nil {
		checkOutput(c, tool, res.Get("structuredContent"))
	}
	removeAddresses(c, "tools/call", func(s *addresses.Screen) { res.Update(s.Items, "content") })
	if final {
		for _, note := range notesOn(c, r, res.Get("content"), failed) {
			res.Set("content", res.Get("content").With(textBlock(note)))
		}
	} else if !speaks(*res) {
		return nil
	}
	return release(c, res, resource, labels)
}

// checkOutput only logs: a result is the user's data, and the host checks it too.
func checkOutput(c *msgContext, tool *catalog.Entry, structured raw.Value) {
	var err error
	compile := tool.OutputSchema
	c.compute(func() {
		if s, _ := compile(); s != nil && structured == nil {
			err = errors.New("it has no structuredContent")
		} else if s != nil {
			err = s.Check(structured)
		}
	})
	if err == nil {
		return
	}
	reason, message := "output_mismatch", "The result does not fit the tool's outputSchema: "
	if errors.Is(err, schema.ErrCostly) || errors.Is(err, schema.ErrTooMany) {
		reason, message = "output_unchecked", "The result was not checked against the tool's outputSchema: "
	}
	c.Log(Event{Verdict: Noted, Reason: reason, Method: "tools/call", Tool: c.log.qualified(tool), Message: message + err.Error() + "."})
}

func noticeTool(server, notice string) raw.Value {
	return raw.Obj(raw.Text("name", decide.NoticeName(server)), raw.Text("description", notice),
		raw.Field("inputSchema", raw.Value(`{"type":"object","properties":{}}`)),
		raw.Field("annotations", raw.Value(`{"readOnlyHint":true,"openWorldHint":false}`)))
}

func callNotice(c *msgContext, r *request) error {
	tools := c.conn.catalog.List(KindTool)
	if err := relist(c, r, tools, func() bool { return false }); err != nil {
		return err
	}
	finish(c, r, textResult(r, cmp.Or(c.state.Notice(tools), fmt.Sprintf("stockade is withholding no tools of MCP server %q.", c.Settings.Name))))
	return nil
}

func textResult(r *request, text string) *wire.Message {
	result := raw.Object{raw.Field("content", raw.Array(textBlock(text)))}
	if r.modern {
		result.Set("resultType", raw.String("complete"))
	}
	return wire.Result(r.id, result)
}

func textBlock(text string) raw.Value {
	return raw.Obj(raw.Text("type", "text"), raw.Text("text", text))
}
