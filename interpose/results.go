package interpose

import (
	"slices"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A toolResult is the result of a tool, whatever carried it.
type toolResult struct {
	body    *raw.Object
	tool    *entry   // nil for a task whose tool this process has not listed
	request *request // the one that fetched it
	labels  []Label
	final   bool // not a question or a task, though a host may show its content
}

func (t *turn) screenToolResult(res *toolResult) error {
	for _, guard := range toolResultGuards {
		if err := guard(t, res); err != nil {
			return err
		}
	}
	return nil
}

// screenCallResult is the plain carrier of a tool result: the call's answer.
func screenCallResult(t *turn, r *request, res *result) error {
	if r.Method != "tools/call" {
		return nil
	}
	return t.screenToolResult(&toolResult{body: res, tool: r.target, request: r, labels: r.labels, final: complete(*res) && r.task.id == ""})
}

func complete(res result) bool {
	kind := res.Get("resultType")
	return !kind.Given() || kind.Is("complete")
}

// screenError judges a failed answer, which can carry input requests too.
func (t *turn) screenError(r *request, m *wire.Message) error {
	asks := m.Code() == wire.CodeURLRequired
	if asks {
		if err := t.screenURLError(r, &m.Body); err != nil {
			return err
		}
	}
	if err := t.scanData(r, m); err != nil {
		return err
	}
	if !asks && m.Code() == wire.CodeURLRequired {
		return badResult("without its tag characters, it is error -32042")
	}
	if !asks {
		for _, note := range t.notes(r, m.Body.Get("message"), true) {
			m.Body.Set("message", raw.String(m.Body.Get("message").Text()+"\n"+note))
		}
	}
	// The errors that hosts show the model, and those that pass for a refusal of ours.
	if multiRound(r.Method) || r.task.id != "" || m.Code() == wire.CodeRefused {
		return t.expose(slices.Concat(r.labels, r.task.Labels, Labels(t.Settings, "")))
	}
	return nil
}
