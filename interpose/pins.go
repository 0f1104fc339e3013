package interpose

import (
	"context"
	"errors"
	"fmt"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// checkDescriptor lets a request through only to a descriptor that this process
// has seen live and approved, and gives the server its own name for it.
func checkDescriptor(t *turn, r *request) error {
	switch r.Method {
	case "tools/call":
		r.arguments = argumentsOf(r).Exact().Digest()
		if r.Body.Get("name").Is(t.noticeName()) {
			return t.callNotice(r)
		}
		return t.aim(r, KindTool, "name")
	case "prompts/get":
		r.arguments = argumentsOf(r).Exact().Digest()
		return t.aim(r, KindPrompt, "name")
	case "completion/complete":
		if r.Body.Get("ref").Get("type").Is("ref/prompt") {
			return t.aim(r, KindPrompt, "ref", "name")
		}
		// The URI may be a plain resource's, which has no descriptor to pin.
		if t.shelves[KindTemplate].live[r.Body.Get("ref").Get("uri").Text()] != nil {
			return t.aim(r, KindTemplate, "ref", "uri")
		}
	}
	return t.beginList(r)
}

func (t *turn) aim(r *request, kind Kind, path ...string) error {
	name := r.Body.Get(path[0]).Get(path[1:]...)
	if !name.IsString() {
		return badParams("invalid_params", "The request does not name a "+string(kind)+".")
	}
	e, err := t.lookUp(r, t.shelves[kind], name.Text())
	if err != nil {
		return err
	}
	if e == nil {
		r.target = &entry{Descriptor: Descriptor{Pin: Pin{Kind: kind, Name: name.Text()}}}
		why := &refusal{reason: "unknown_" + string(kind), message: fmt.Sprintf("%s is not one that server %q lists.", called(kind, name.Text()), t.Settings.Name)}
		if kind != KindTool {
			why.code = wire.CodeParams
		}
		return why
	}
	r.target = e
	if err := t.judgeListed([]*entry{e}); err != nil {
		return err
	}
	// A policy may well allow the calls of a tool, and say nothing of lists.
	if reason := t.withheld(e); reason != "" && (reason != policyDenied || len(e.listed.Deny) > 0) {
		return t.explain(e, reason)
	}
	if e.public != e.Name {
		r.Body.Put(e.source.Get("name"), path...)
	}
	return nil
}

// lookUp returns the live entry, or nil, with the standing up to date. If the
// host has not listed it since the server last announced a change, we list.
func (t *turn) lookUp(r *request, s *shelf, public string) (*entry, error) {
	fresh := func() bool {
		e := s.live[public]
		return t.Enrolled && e != nil && e.epoch == s.epoch && !e.twin
	}
	if err := t.refresh(); err != nil {
		return nil, err
	}
	if t.listing.busy() || !fresh() {
		if err := t.relist(r, s, fresh); err != nil {
			return nil, err
		}
	}
	return s.live[public], nil
}

// relist lists a shelf under ids of our own, unless needless says so by the
// time it is this request's turn.
func (t *turn) relist(r *request, s *shelf, needless func() bool) error {
	return t.inOrder(&t.listing, r.arrived, func(ctx context.Context) (err error) {
		if err := t.enrol(ctx, r); err != nil || needless() || r.done {
			return listFailed(err)
		}
		var w *walk
		epoch := s.epoch
		t.aside(func() { w, err = t.listAll(ctx, caller(t.call).with(r.meta), s.listKind) })
		if noSuchList(err) {
			w, err = newWalk(true), nil
		}
		if err != nil {
			return listFailed(err)
		}
		s.stock(w.order, epoch, true)
		t.reread = true // so that the host hears of any difference
		return t.record(w.order)
	})
}

func noSuchList(err error) bool {
	failure, ok := errors.AsType[*serverError](err)
	return ok && failure.answer.Code() == wire.CodeNoMethod
}

func listFailed(err error) error {
	if failure, ok := errors.AsType[*serverError](err); ok {
		return &refusal{reason: "list_failed", message: fmt.Sprintf("The server's descriptors could not be checked: asked to list them, %v.", failure)}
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
