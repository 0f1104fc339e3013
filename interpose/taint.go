package interpose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// expose records, before the model can read it, that output with these labels
// is on its way, from a resource or, for "", from any.
// Each record is good for a tenth of a window more than it must
// be, so that a run of calls costs one write.
func expose(c *msgContext, resource string, labels []Label) error {
	resource = cmp.Or(resource, decide.Resource(&c.Settings, "", nil))
	window := c.Settings.TaintWindow
	for _, label := range labels {
		if label == Consequential {
			continue
		}
		if err := refresh(c); err != nil {
			return err
		}
		due := time.Now().Add(window)
		if c.state.Exposed(label, resource, due) {
			continue
		}
		e := Exposure{Server: c.Settings.Name, Resource: resource, Principal: c.Principal, Label: label,
			Until: due.Add(window / 10), Local: decide.IsLocal(&c.Settings)}
		if err := c.callLedger(func() error { return c.Ledger.Expose(e) }); err != nil {
			return err
		}
		c.Log(Event{Verdict: Noted, Reason: "exposed_" + string(label), Message: fmt.Sprintf("The model has been given %s content.", label)})
		_ = refresh(c) // now, so that the next call needs no ledger; that one reports a failure
	}
	return nil
}

// release exposes a result, and marks it if it is untrusted. Text that looks
// like an attack makes any result so.
func release(c *msgContext, body *raw.Object, resource string, labels []Label) error {
	if c.suspect {
		labels = append(slices.Clip(labels), Untrusted)
	}
	if slices.Contains(labels, Untrusted) {
		body.Put(raw.String("untrusted_external"), "_meta", "stockade/taint")
	}
	return expose(c, resource, labels)
}

// speaks reports whether a question or a new task also holds something that a
// host may show the model. Some hosts never look at resultType.
func speaks(res raw.Object) bool {
	return res.Get("_meta").Get(wire.MetaImmediate).Given() ||
		slices.ContainsFunc([]string{"content", "structuredContent", "contents", "messages"}, func(name string) bool {
			return res.Get(name).Given() && string(res.Get(name)) != "[]"
		})
}

// releaseStatus is releaseStatusFrom for a task that is not known.
func releaseStatus(c *msgContext, task raw.Object, labels []Label) error {
	return releaseStatusFrom(c, task, "", labels)
}

// releaseStatusFrom exposes a task's statusMessage, which hosts show the model too.
func releaseStatusFrom(c *msgContext, task raw.Object, resource string, labels []Label) error {
	if task.Get("statusMessage").Text() == "" {
		return nil
	}
	return expose(c, resource, labels)
}
