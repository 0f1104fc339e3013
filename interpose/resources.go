package interpose

import (
	"hash/maphash"
	"maps"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/scan"
)

// Resources come and go with the user's data, so they are not pinned. Each
// listing is scanned, and only a poisoned one needs its digest approved.

const maxListedURIs = 100_000

// screenResources leaves out of a page the poisoned resources.
func screenResources(t *turn, r *request, res *result) error {
	if r.Method != "resources/list" {
		return nil
	}
	list := res.Get("resources")
	if list.Given() && !list.IsArray() {
		return badResult("its list is not an array")
	}
	items, at := list.Items(), map[int]*entry{}
	var suspects []*entry
	t.unlocked(func() {
		for i, item := range items {
			if scan.Strong(scan.Descriptor(item)) != nil {
				at[i] = newEntry(KindResource, item.Get("uri").Text(), item)
				suspects = append(suspects, at[i])
			}
			items[i] = scan.Clean(item)
		}
	})
	if len(suspects) > maxEntries {
		return listTooLong
	}
	if len(suspects) > 0 {
		if err := t.ensureEnrolled(r); err != nil { // or there is no review to wait for
			return listFailed(err)
		}
		if err := t.record(suspects); err != nil {
			return err
		}
	}
	if len(t.heldResources) > maxEntries {
		clear(t.heldResources)
	}
	kept := items[:0]
	for i, item := range items {
		if e := at[i]; e != nil && t.withheld(e) != "" {
			t.heldResources[e.Name] = e
			continue
		}
		uri := item.Get("uri").Text()
		kept = append(kept, item)
		delete(t.heldResources, uri)
		if len(t.listedURIs) >= maxListedURIs {
			clear(t.listedURIs)
		}
		t.listedURIs[maphash.String(fingerprintSeed, uri)] = true
	}
	if list.Given() {
		res.Set("resources", raw.Array(kept...))
	}
	return nil
}

// offersResource reports whether the server has listed a URI, or named it as a tool's app.
func (f *filter) offersResource(uri string) bool {
	if f.listedURIs[maphash.String(fingerprintSeed, uri)] {
		return true
	}
	for _, e := range f.shelves[KindTool].live {
		meta := e.source.Get("_meta")
		if uri == meta.Get("ui", "resourceUri").Text() || uri == meta.Get("ui/resourceUri").Text() {
			return uri != ""
		}
	}
	return false
}

// checkResource refuses to read a resource whose latest listing was held.
func checkResource(t *turn, r *request) error {
	if r.Method != "resources/read" {
		return nil
	}
	e := t.heldResources[r.Body.Get("uri").Text()]
	if e == nil {
		return nil
	}
	if err := t.refresh(); err != nil {
		return err
	}
	if reason := t.withheld(e); reason != "" {
		return t.explain(e, reason)
	}
	return nil
}

// releaseResources lets go of those that are approved by now, and reports whether any was.
func (f *filter) releaseResources() bool {
	held := len(f.heldResources)
	maps.DeleteFunc(f.heldResources, func(_ string, e *entry) bool { return f.withheld(e) == "" })
	return len(f.heldResources) < held
}
