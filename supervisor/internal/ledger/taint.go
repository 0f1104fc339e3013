package ledger

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"stockade/interpose"
)

// KindCall is a request that waits for a person.
const KindCall interpose.Kind = "call"

const (
	// callLife is how long a held call waits, and then how long its approval does.
	callLife = time.Hour
	// maxCalls bounds what a model that keeps trying can put before a person.
	maxCalls = 16
	// maxResources bounds a server's exposures by resource, whose names the model chooses.
	maxResources = 32
)

// An exposure holds for the servers whose scopes overlap its own.
type exposure struct {
	interpose.Exposure
	Scope string `json:"scope"`
}

type heldCall struct {
	interpose.HeldCall
	Since    time.Time `json:"since"`
	Approved bool      `json:"approved"`
	Program  string    `json:"program,omitempty"` // that made it; an older release names none
}

// madeBy takes a call that names no program for the enrolled one's, unless
// another is known to have run under the name.
func (c heldCall) madeBy(t *txn, server string) string {
	if _, doubt := strangers.get(t, server, ""); c.Program != "" || doubt {
		return cmp.Or(c.Program, "an unknown program")
	}
	r, _ := records.get(t, server, "")
	return r.Program
}

var (
	// Forget leaves exposures: the model has read what it has read.
	exposures = table[exposure]{name: "exposures", standing: true}
	consents  = table[interpose.Consent]{name: "consents", standing: true}
	calls     = table[heldCall]{name: "calls"}
)

func (s *Server) taint(t *txn, st *interpose.Standing) {
	for at, e := range exposures.all(t) {
		if overlap(e.Scope, s.scope) && t.header.Clock.Wall.Before(e.Until) {
			e.Here = at.server == s.exposureKey(e.Exposure) && e.Server == s.name && e.Scope == s.scope
			st.Exposures = append(st.Exposures, e.Exposure)
		}
	}
	for _, c := range consents.of(t, s.name) {
		if !st.Stranger {
			st.Consents = append(st.Consents, c)
		}
	}
}

// exposureKey keeps an exposure that is for one resource or workspace from
// under the server's name. A release that knows of neither counts it all the same,
// but would take it for its own record there, and leave that unwritten.
func (s *Server) exposureKey(e interpose.Exposure) string {
	if e.Resource == "" && e.Workspace == (interpose.Workspace{}) {
		return s.name
	}
	return s.name + ":"
}

func (s *Server) exposureID(e interpose.Exposure) string {
	id := []string{s.scope, e.Principal, string(e.Label)}
	if s.exposureKey(e) != s.name {
		id = append(id, e.Resource, e.Workspace.Dir, strconv.Itoa(e.Workspace.Host))
	}
	return digestOf(id)
}

// Expose implements [interpose.Ledger]. Past maxResources it evicts nothing, and
// records the whole server, which only a consent to the whole server covers.
func (s *Server) Expose(e interpose.Exposure) error {
	return s.ledger.update(func(t *txn) {
		others := 0
		for at, old := range exposures.all(t) {
			if !t.header.Clock.Wall.Before(old.Until) {
				exposures.delete(t, at.server, at.id)
			} else if old.Server == e.Server && old.Principal == e.Principal && old.Label == e.Label && old.Resource != "" && at.id != s.exposureID(e) {
				others++
			}
		}
		if others >= maxResources {
			e.Resource = ""
		}
		key, id := s.exposureKey(e), s.exposureID(e)
		old, found := exposures.get(t, key, id)
		if e.Local = e.Local && (!found || old.Local); e.Until.Before(old.Until) {
			e.Until = old.Until
		}
		exposures.put(t, key, id, exposure{e, s.scope})
	})
}

// Consent implements [interpose.Ledger].
func (s *Server) Consent(call interpose.HeldCall, span interpose.Span) error {
	return s.ledger.update(func(t *txn) {
		if s.isEnrolled(t) { // or it would be the enrolled program's gain
			consent(t, s.name, call, span)
		}
	})
}

func consent(t *txn, server string, call interpose.HeldCall, span interpose.Span) {
	for at, c := range consents.of(t, server) {
		if !c.Until.IsZero() && !t.header.Clock.Wall.Before(c.Until) {
			consents.delete(t, server, at.id)
		}
	}
	sources, until := call.Sources, time.Time{}
	if lasts := span.Lasts(call.Window); lasts > 0 && len(sources) > 0 {
		sources, until = append(slices.Clip(sources), interpose.LocalData), t.header.Clock.Wall.Add(lasts)
	}
	for _, source := range sources {
		parts := []string{source, call.Principal}
		if call.Resource != "" {
			parts = append(parts, call.Resource)
		}
		id := digestOf(parts)
		if old, found := consents.get(t, server, id); !found || !old.Until.IsZero() && (until.IsZero() || until.After(old.Until)) {
			consents.put(t, server, id, interpose.Consent{Source: source, Resource: call.Resource, Principal: call.Principal, Until: until})
		}
	}
}

// Consent records a yes that a person gave in a review.
func (l *Ledger) Consent(name string, call interpose.HeldCall, span interpose.Span) error {
	return l.update(func(t *txn) {
		r, enrolled := l.record(t, name)
		if c, found := calls.get(t, name, call.Binding); !enrolled || found && c.madeBy(t, name) != r.Program {
			t.fail(errors.New("only the call itself was approved, as its program is not the one enrolled as " + name))
		}
		consent(t, name, call, span)
	})
}

// DropConsents makes a server's consequential calls ask again.
func (l *Ledger) DropConsents(name string) error {
	return l.update(func(t *txn) {
		consents.clear(t, name)
		calls.clear(t, name)
	})
}

// HoldCall implements [interpose.Ledger].
func (s *Server) HoldCall(call interpose.HeldCall) error {
	return s.ledger.update(func(t *txn) {
		for at, c := range calls.of(t, s.name) {
			if t.now.Sub(c.Since) >= callLife {
				calls.delete(t, s.name, at.id)
			}
		}
		if old, _ := calls.get(t, s.name, call.Binding); !old.Approved || old.madeBy(t, s.name) != s.program {
			calls.put(t, s.name, call.Binding, heldCall{HeldCall: call, Since: t.now, Program: s.program})
		}
		if calls.count(t, s.name) > maxCalls {
			t.fail(interpose.ErrFull)
		}
	})
}

// TakeApproval implements [interpose.Ledger].
func (s *Server) TakeApproval(binding string) (approved bool, err error) {
	err = s.ledger.update(func(t *txn) {
		if c, _ := calls.get(t, s.name, binding); c.Approved && c.madeBy(t, s.name) == s.program {
			calls.delete(t, s.name, binding)
			approved = t.now.Sub(c.Since) < callLife
		}
	})
	return approved && err == nil, err
}

func (e *Entry) addCalls(t *txn, name string) {
	for _, c := range calls.of(t, name) {
		if c.Approved || t.now.Sub(c.Since) >= callLife {
			continue
		}
		shown, _ := json.Marshal(c.HeldCall) // strings and a number always encode
		item := Item{Descriptor: subject(KindCall, c.Target, string(shown)), Reason: "needs_approval", Since: c.Since, Call: &c.HeldCall}
		if by := c.madeBy(t, name); by != e.Program {
			// Without sources, a yes reaches no further than the call.
			item.Descriptor, item.Program, c.Sources = subject(KindCall, c.Target, string(shown), by), by, nil
		}
		e.Pending = append(e.Pending, item)
	}
	for _, c := range consents.of(t, name) {
		if c.Until.IsZero() || t.header.Clock.Wall.Before(c.Until) {
			e.Consents = append(e.Consents, c)
		}
	}
}
