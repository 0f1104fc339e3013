package interpose

import (
	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/decide"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
	"stockade/interpose/internal/wire"
)

func getPrompt(c *msgContext, r *request) error {
	r.call.arguments, r.call.labels = argumentsOf(r).Exact().Digest(), decide.Labels(&c.Settings, "")
	return resolveTarget(c, r, KindPrompt, "name")
}

func readResource(c *msgContext, r *request) error {
	r.call.name, r.call.labels = r.Body.Get("uri").Text(), decide.Labels(&c.Settings, "")
	r.call.resource = decide.Resource(&c.Settings, "", nil)
	return nil
}

// releaseContent gives resources and prompts the labels of their server.
func releaseContent(c *msgContext, r *request, res *raw.Object) error {
	if !complete(*res) && !speaks(*res) {
		return nil
	}
	return release(c, res, "", r.call.labels)
}

func completeArgument(c *msgContext, r *request) error {
	switch ref := r.Body.Get("ref"); {
	case ref.Get("type").Is("ref/prompt"):
		return resolveTarget(c, r, KindPrompt, "ref", "name")
	case c.conn.catalog.List(KindTemplate).Live[ref.Get("uri").Text()] != nil:
		return resolveTarget(c, r, KindTemplate, "ref", "uri")
	}
	return nil // the URI may be a plain resource's, which has no descriptor to pin
}

// screenResources leaves out of a page the poisoned resources. Resources are not
// pinned: each listing is scanned, and only a poisoned one needs its digest approved.
func screenResources(c *msgContext, r *request, res *raw.Object) error {
	list, cat := res.Get("resources"), c.conn.catalog
	if !list.Given() {
		return nil
	}
	if !list.IsArray() {
		return wire.BadResult("its list is not an array")
	}
	var suspects []*catalog.Entry
	bySource := map[string]*catalog.Entry{}
	c.unlocked(func() {
		list = list.Map(func(item raw.Value) raw.Value {
			clean := scan.Clean(item)
			if len(suspects) <= catalog.MaxEntries && scan.Strong(scan.Descriptor(item)) != nil {
				e := catalog.NewEntry(KindResource, item.Get("uri").Text(), item)
				suspects, bySource[string(item)], clean = append(suspects, e), e, item
			}
			return clean
		})
	})
	if len(suspects) > catalog.MaxEntries {
		return catalog.ErrTooLong
	}
	if len(suspects) > 0 {
		if err := ensureEnrolled(c, r); err != nil { // or there is no review to wait for
			return listFailed(err)
		}
		if err := record(c, suspects); err != nil {
			return err
		}
	}
	if len(cat.Held) > catalog.MaxEntries {
		clear(cat.Held)
	}
	res.Set("resources", list.Map(func(item raw.Value) raw.Value {
		if e := bySource[string(item)]; e != nil && c.state.Withheld(e) != "" {
			cat.Held[e.Name] = e
			return nil
		} else if e != nil {
			item = scan.Clean(item)
		}
		cat.NoteResource(item.Get("uri").Text())
		return item
	}))
	return nil
}
