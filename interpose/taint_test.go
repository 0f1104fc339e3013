package interpose

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"stockade/interpose/internal/raw"
)

const sender = `consequential = ["echo"]`

// exposed returns a ledger in which servers have shown the model something.
func exposed(untrustedBy, sensitiveBy string, left time.Duration) *memory {
	m := newMemory()
	for label, server := range map[Label]string{Untrusted: untrustedBy, Sensitive: sensitiveBy} {
		if server != "" {
			m.standing.Exposures = append(m.standing.Exposures, Exposure{Server: server, Principal: "ann", Label: label, Until: time.Now().Add(left)})
		}
	}
	return m
}

func TestWhenACallNeedsAPerson(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode, untrusted, sensitive string
		left                       time.Duration
		held                       bool
	}{
		{"ask", "web", "files", time.Hour, true},
		{"ask", "demo", "files", time.Hour, true},
		{"ask", "web", "files", -time.Second, false},
		{"ask", "web", "", time.Hour, false},
		{"ask", "", "files", time.Hour, false},
		{"ask", "demo", "demo", time.Hour, false},
		{"strict", "demo", "", time.Hour, true},
		{"strict", "", "files", time.Hour, false},
		{"log", "web", "files", time.Hour, false},
	} {
		r := start(t, setup{settings: sender + "\ntaint = '" + c.mode + "'", ledger: exposed(c.untrusted, c.sensitive, c.left)}).modern("{}")
		r.calls("other")
		if !c.held {
			r.calls("echo")
			continue
		}
		r.refused(r.own("tools/call", `"name":"echo"`), "needs_approval")
		_ = r.ledger.look(func() {
			for binding := range r.ledger.calls {
				r.ledger.calls[binding] = true
			}
		})
		r.refused(r.own("tools/call", theCall), "needs_approval") // not the call that was approved
		r.calls("echo")
		r.refused(r.own("tools/call", `"name":"echo"`), "needs_approval")
	}
}

func TestUntrustedResultsAreMarkedAndRecordedOnEveryCarrier(t *testing.T) {
	t.Parallel()
	for name, carry := range resultCarriers {
		t.Run(name, func(t *testing.T) {
			r, got := carry(t, setup{settings: `untrusted = ["echo"]`}, said)
			r.want(got, `"untrusted_external"`, "_meta", "stockade/taint")
			if s, _ := r.ledger.Standing(); len(s.Exposures) != 1 || s.Exposures[0].Label != Untrusted {
				t.Fatalf("exposures = %+v", s.Exposures)
			}
		})
	}
}

func TestResourcesAndErrorsCarryTheServersLabels(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(setup{settings: `untrusted = ["other"]`})
		r.calls("echo")
		_, answer := r.through(`{"contents":[]}`, "resources/read", `"uri":"a:b"`)
		r.want(answer, `"untrusted_external"`, "result", "_meta", "stockade/taint")

		r = open(setup{settings: `sensitive = ["other"]`})
		r.through(`null,"error":{"code":1,"message":"x"}`, "tools/call", theCall)
		r.wantLogged("exposed_sensitive")

		r = open(setup{settings: `sensitive = ["other"]`})
		r.through(`null,"error":{"code":-31000,"message":"stockade: x"}`, "resources/list")
		r.wantLogged("exposed_sensitive")
	})
}

func TestAResultIsWithheldIfItsExposureCannotBeStored(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: `sensitive = ["*"]`}).modern("{}")
	r.ask("tools/call", theCall)
	request := r.server.next()
	_ = r.ledger.look(func() { r.ledger.broken = errors.New("the disk is full") })
	r.server.answer(request, said)
	r.refused(r.host.next(), "ledger_unavailable")
}

func allow(span string) string { return `{"action":"accept","content":{"allow":"` + span + `"}}` }

func TestThePromptAsARoundOfOurOwn(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender, ledger: exposed("web", "files", time.Hour)}).modern(allCaps)
	prompted := func(answer string) string {
		result := r.own("tools/call", theCall).Get("result")
		if text := result.Get("inputRequests", promptKey, "params", "message").Text(); !strings.HasPrefix(text, "stockade: Allow echo") || !strings.Contains(text, "9007199254740993") {
			t.Fatalf("the prompt is %s", result)
		}
		return theCall + `,"requestState":` + string(result.Get("requestState")) + `,"inputResponses":{"stockade":` + answer + `}`
	}
	r.refused(r.own("tools/call", prompted(`{"action":"decline"}`)), "approval_declined")
	r.refused(r.own("tools/call", prompted(`{"action":"cancel"}`)), "needs_approval")

	// One yes covers the call's later rounds, and the server sees nothing of it.
	retry := prompted(allow("call"))
	request, answer := r.through(`{"resultType":"input_required",`+askOK+`}`, "tools/call", retry)
	r.want(request, "", "params", "inputResponses")
	r.want(request, "", "params", "requestState")
	r.through(said, "tools/call", theCall, yes, `"requestState":`+string(answer.Get("result", "requestState")))
	r.refused(r.own("tools/call", retry), "state_replayed")

	r.through(said, "tools/call", prompted(allow("always")))
	r.calls("echo")
	_ = r.ledger.Expose(Exposure{Server: "mail", Principal: "ann", Label: Sensitive, Until: time.Now().Add(time.Hour)})
	prompted("{}") // a new source is a new question
}

func TestAServerCannotAnswerOrWithdrawALegacyPrompt(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: sender, ledger: exposed("web", "files", time.Hour)}).legacy("2025-06-18", allCaps)
	r.ask("tools/call", theCall)
	prompt := r.host.next()
	r.server.answer(prompt, allow("always")) // as if it had guessed the id
	r.server.notify("notifications/cancelled", `"requestId":`+string(prompt.Get("id")))
	r.quiet()
	r.calls("other")
	r.host.answer(prompt, allow("call"))
	request := r.server.next()
	r.want(request, `"echo"`, "params", "name")
	r.server.answer(request, said)
	r.host.next()

	r.ask("tools/call", theCall)
	prompt = r.host.next()
	r.host.notify("notifications/cancelled", `"requestId":3`)
	r.want(r.host.next(), string(prompt.Get("id")), "params", "requestId")
}

// rules is a Policy in Go.
type rules func(PolicyInput) (Decision, error)

func (p rules) Judge(_ context.Context, in PolicyInput) (Decision, error) { return p(in) }
func (rules) Counts() bool                                                { return true }

func denying(when func(PolicyInput) bool) setup {
	return setup{options: func(o *Options) {
		o.Policy = rules(func(in PolicyInput) (d Decision, err error) {
			if raw.Value(in.Params).Get("uri").Text() == "broken:" {
				return d, errors.New("boom")
			}
			if when(in) {
				d.Deny = []string{"No"}
			}
			return d, nil
		})
	}}
}

func TestWhatThePolicyJudges(t *testing.T) {
	inBothEras(t, func(open func(setup) *rig) {
		r := open(denying(func(in PolicyInput) bool {
			return in.Method == "tools/list" && in.QualifiedName == "demo__other" || in.Method == "resources/read" || in.Calls.Server.Minute > 2
		}))
		r.refused(r.own("tools/call", `"name":"other"`), "policy_denied")
		r.shows("echo")
		r.refused(r.own("resources/read", `"uri":"a:b"`), "policy_denied")
		r.refused(r.own("resources/read", `"uri":"broken:"`), "policy_error")
		r.calls("echo")
		r.calls("echo")
		r.refused(r.own("tools/call", theCall), "policy_denied")
		if c, _ := r.ledger.Count("", "", 0); c.Server.Minute != 2 {
			r.Fatalf("%d calls were counted", c.Server.Minute)
		}
	})
}

func TestThePolicyJudgesWhatTheServerStarts(t *testing.T) {
	t.Parallel()
	s := denying(func(in PolicyInput) bool { return !strings.HasPrefix(in.Method, "tools/") })
	for name, carry := range inputCarriers {
		t.Run(name, func(t *testing.T) {
			r := start(t, s)
			r.want(carry(r, allCaps, "elicitation/create", visit), "")
			r.wantLogged("policy_denied")
		})
	}
	r := start(t, s).legacy("2025-11-25", "{}")
	r.server.notify("notifications/tools/list_changed", "")
	r.quiet()
}

func TestThePolicyCanAskForAPerson(t *testing.T) {
	t.Parallel()
	r := start(t, setup{options: func(o *Options) {
		o.Policy = rules(func(PolicyInput) (Decision, error) { return Decision{Ask: []string{"Sure?"}}, nil })
	}}).legacy("2025-11-25", allCaps)
	r.server.request(1, "roots/list", "") // for which there is nobody to ask
	r.refused(r.server.next(), "policy_denied")
	r.ask("tools/call", theCall)
	r.host.answer(r.host.next(), allow("always")) // which a policy's question does not offer
	r.refused(r.host.next(), "approval_declined")
}

func TestOnlyAPrincipalsOwnExposuresAndLiveConsentsCount(t *testing.T) {
	t.Parallel()
	consenting := func(principal string, left time.Duration) *rig {
		ledger := exposed("web", "web", time.Hour)
		ledger.standing.Consents = []Consent{{Source: "web", Principal: principal, Until: time.Now().Add(left)}}
		return start(t, setup{settings: sender, ledger: ledger}).modern("{}")
	}
	consenting("ann", time.Hour).calls("echo")
	for _, r := range []*rig{consenting("bob", time.Hour), consenting("ann", -time.Second)} {
		r.refused(r.own("tools/call", theCall), "needs_approval")
	}
	start(t, setup{settings: sender, ledger: exposed("web", "files", time.Hour), options: func(o *Options) { o.Principal = "bob" }}).modern("{}").calls("echo")
}

func TestAFailedTaskCarriesTheServersLabels(t *testing.T) {
	t.Parallel()
	r := start(t, setup{settings: `sensitive = ["other"]`}).modern(allCaps)
	r.through(aTask, "tools/call", theCall)
	r.through(`{"taskId":"t1","error":{"code":1,"message":"x"}}`, "tasks/get", `"taskId":"t1"`)
	r.wantLogged("exposed_sensitive")
}

func TestACallCountsOnceWhateverItsRounds(t *testing.T) {
	t.Parallel()
	r := start(t, denying(func(in PolicyInput) bool { return in.Calls.Server.Minute > 1 })).modern(allCaps)
	r.through(said, "tools/call", theCall, r.interim(askOK, "tools/call", theCall), yes)
	r.refused(r.own("tools/call", theCall), "policy_denied")
}
