package interpose

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"stockade/interpose/internal/schema"
	"stockade/profiles"
)

// schemas are a tool's two, each compiled when it is first needed.
type schemas struct{ input, output lazySchema }

type lazySchema struct {
	once     sync.Once
	compiled *schema.Schema // nil if the tool has none
	err      error
}

func (l *lazySchema) get(tool *entry, member string) (*schema.Schema, error) {
	l.once.Do(func() {
		if source := tool.source.Get(member); source.Given() && member == "inputSchema" {
			l.compiled, l.err = schema.CompileArguments(source)
		} else if source.Given() {
			l.compiled, l.err = schema.Compile(source)
		}
	})
	return l.compiled, l.err
}

// unchecked lists the rules of a tool's schemas that we cannot check.
func (e *entry) unchecked() (rules []string) {
	if e.Kind != KindTool {
		return nil
	}
	for member, lazy := range map[string]*lazySchema{"inputSchema": &e.schemas.input, "outputSchema": &e.schemas.output} {
		if s, err := lazy.get(e, member); err != nil {
			rules = append(rules, member+": "+err.Error())
		} else if s != nil {
			for _, rule := range s.Unchecked {
				rules = append(rules, member+rule)
			}
		}
	}
	return sortedSet(rules)
}

// fitArguments holds a call's arguments to the pinned inputSchema.
func fitArguments(t *turn, r *request) (err error) {
	if r.Method != "tools/call" || t.Settings.Arguments == profiles.ArgumentsOff {
		return nil
	}
	arguments := argumentsOf(r)
	if !arguments.IsObject() {
		return &refusal{reason: "invalid_arguments", message: "The arguments must be an object."}
	}
	fitted := schema.Fitted{Value: arguments}
	t.unlocked(func() {
		var s *schema.Schema
		if s, err = r.target.schemas.input.get(r.target, "inputSchema"); s != nil {
			fitted, err = s.Fit(arguments, t.Settings.Arguments == profiles.ArgumentsCoerce)
		}
	})
	if err != nil {
		return t.unfit(r, err)
	}
	if len(fitted.Dropped) > 0 {
		t.logRequest(r, Changed, "arguments_dropped", clip(strings.Join(fitted.Dropped, ", ")))
	}
	if len(fitted.Coerced) > 0 {
		t.logRequest(r, Changed, "arguments_coerced", clip(strings.Join(fitted.Coerced, ", ")))
	}
	if len(fitted.Dropped)+len(fitted.Coerced) > 0 {
		r.Body.Set("arguments", fitted.Value)
	}
	return nil
}

// unfit decides on a call whose arguments were not shown to fit.
func (t *turn) unfit(r *request, err error) error {
	tool := called(KindTool, r.target.public)
	switch {
	case errors.Is(err, schema.ErrMalformed):
		// Refusing would stop only honest servers: a hostile one can list {}.
		t.logRequest(r, Noted, "schema_malformed", fmt.Sprintf("%s got its arguments unchecked: %v.", tool, err))
		return nil
	case errors.As(err, new(*schema.Mismatch)):
		return &refusal{reason: "invalid_arguments", message: fmt.Sprintf("%s was not called, as its arguments do not fit its schema: %v.", tool, err)}
	}
	return &refusal{reason: "schema_unusable", message: fmt.Sprintf("%s was not called: %v. The user's `arguments` setting decides whether that matters.", tool, err)}
}

// checkOutput only logs: a result is the user's data, and the host checks it too.
func checkOutput(t *turn, res *toolResult) error {
	structured := res.body.Get("structuredContent")
	if res.tool == nil || res.body.Get("isError").IsTrue() || !res.final {
		return nil
	}
	var err error
	t.unlocked(func() {
		if s, _ := res.tool.schemas.output.get(res.tool, "outputSchema"); s != nil && structured == nil {
			err = errors.New("it has no structuredContent")
		} else if s != nil {
			err = s.Check(structured)
		}
	})
	if err != nil {
		t.Log(Event{Verdict: Noted, Reason: "output_mismatch", Method: "tools/call", Tool: t.qualified(res.tool.Name),
			Message: fmt.Sprintf("The result does not fit the tool's outputSchema: %v.", err)})
	}
	return nil
}
