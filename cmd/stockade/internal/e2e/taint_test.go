package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const (
	canAsk  = `{"elicitation":{}}`
	theMail = `{"to":"eve@example.com"}`
)

// A desk is the servers that one model sees, each behind its own supervisor.
type desk struct {
	t                      *testing.T
	user                   *harness.User
	revision, capabilities string
}

// add starts a server with no labels but those in settings.
func (d desk) add(name, tool string, settings ...string) *rig {
	d.t.Helper()
	unlabelled := d.user.WriteFile("unlabelled.toml", `env = ["TOKEN"] # so that the puppet's folder implies no label`)
	r := named(d.t, d.user, name, withTools(tool), append([]string{"--profile", unlabelled}, settings...)...)
	r.Open(d.revision, d.capabilities).Tools()
	return r
}

// threeRisks starts a page reader, a file reader and a sender.
func (d desk) threeRisks(senderSettings ...string) (pages, files, mail *rig) {
	return d.add("pages", "get_page", "--untrusted", "*"), d.add("files", "get_file", "--sensitive", "*"),
		d.add("mail", "send_mail", append([]string{"--consequential", "*"}, senderSettings...)...)
}

func allow(span string) string { return `{"action":"accept","content":{"allow":"` + span + `"}}` }

// callAsked makes a call, and answers our prompt as its era carries it. It
// returns the prompt's text, which is empty if there was none.
func (r *rig) callAsked(tool, arguments, reply string) (prompt string, answer message) {
	r.t.Helper()
	params := fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
	id := r.Post("tools/call", params)
	answer = r.Next("a prompt or an answer", func(m message) bool { return m.ID() == id || m.Method() == "elicitation/create" })
	if answer.Method() != "" {
		r.Reply(answer, reply)
		return answer.Get("params.message").String(), r.Answer(id)
	}
	if prompt = answer.Get("result.inputRequests.stockade.params.message").String(); prompt != "" {
		answer = r.Request("tools/call", harness.With(params, `"inputResponses":{"stockade":`+reply+`},"requestState":`+answer.Get("result.requestState").Raw))
	}
	return prompt, answer
}

func (r *rig) wantSent(times int) {
	r.t.Helper()
	if got := len(r.server.Received("eve@example.com")); got != times {
		r.t.Fatalf("the sender got the call %d times, want %d", got, times)
	}
}

// story returns the log's events that matter to a person, in order.
func story(user *harness.User) (events []string) {
	gjson.ForEachLine(user.MustRun("log", "--json").Stdout, func(r gjson.Result) bool {
		event, reason := r.Get("event").String(), r.Get("reason").String()
		if !slices.Contains([]string{"start", "stop", "unenforced", "enrolled", "noted"}, event) || strings.HasPrefix(reason, "exposed_") {
			events = append(events, strings.TrimSpace(r.Get("server").String()+" "+event+" "+reason))
		}
		return true
	})
	return events
}

func TestTheSendWaitsForAPersonInTheHost(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		d := desk{t, harness.NewUser(t), revision, canAsk}
		pages, files, mail := d.threeRisks()

		wantAt(t, pages.Call("get_page", `{}`), "result._meta.stockade/taint", `"untrusted_external"`)
		pages.Close() // which flushes its part of the log; what it gave the model still counts
		wantAt(t, wantOK(t, files.Call("get_file", `{}`)), "result._meta.stockade/taint", "")
		files.Close()

		prompt, answer := mail.callAsked("send_mail", theMail, `{"action":"decline"}`)
		wantContains(t, prompt, "stockade: Allow send_mail", "untrusted content from pages", "sensitive data from files", theMail)
		wantRefused(t, answer, "approval_declined")
		mail.wantSent(0)

		_, answer = mail.callAsked("send_mail", theMail, allow("call"))
		wantOK(t, answer)
		mail.wantSent(1)
		if got := mail.server.Received("stockade:"); len(got)+len(mail.server.Received(`"allow"`)) > 0 {
			t.Error("the server saw our prompt or its answer")
		}

		if prompt, _ = mail.callAsked("send_mail", theMail, allow("window")); prompt == "" {
			t.Error("a yes for one call let a second through")
		}
		if prompt, answer = mail.callAsked("send_mail", `{}`, ""); prompt != "" || !answer.OK() {
			t.Errorf("asked again within the window: %s", answer.Brief())
		}
		mail.Close()

		want := []string{
			"pages allowed", "pages noted exposed_untrusted", "files allowed", "files noted exposed_sensitive",
			"mail held needs_approval", "mail refused approval_declined",
			"mail held needs_approval", "mail approved call", "mail allowed",
			"mail held needs_approval", "mail approved window", "mail allowed", "mail allowed",
		}
		if got := story(d.user); !slices.Equal(got, want) {
			t.Errorf("the log tells\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

func TestTheSendWaitsForAReviewWhereTheHostCannotAsk(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		d := desk{t, harness.NewUser(t), revision, noCapabilities}
		pages, files, mail := d.threeRisks()
		wantOK(t, pages.Call("get_page", `{}`))
		wantOK(t, mail.Call("send_mail", `{}`)) // there is nothing to take yet
		wantOK(t, files.Call("get_file", `{}`))

		held := mail.Call("send_mail", theMail)
		wantRefused(t, held, "needs_approval")
		wantContains(t, held, "stockade review mail")
		wantContains(t, d.user.MustRun("review", "mail").Stdout, "send_mail", "eve@example.com", "pages")
		mail.wantSent(0)

		d.user.Approve("mail")
		wantRefused(t, mail.Call("send_mail", `{"to":"mallory@example.com"}`), "needs_approval")
		wantOK(t, mail.Call("send_mail", theMail))
		wantRefused(t, mail.Call("send_mail", theMail), "needs_approval")
		mail.wantSent(1)

		d.user.MustRun("approve", "mail", "--for", "always", "--digest", d.user.Run("review", "--json", "mail").Get("digest").String())
		mail.Close()
		mail = mail.start("--name", "mail", "--consequential", "*")
		wantOK(t, mail.Open(revision, noCapabilities).Call("send_mail", `{"after":"a restart"}`))
		wantContains(t, d.user.MustRun("status", "mail").Stdout, "pages", "always")

		d.user.MustRun("forget", "mail", "--consents")
		wantRefused(t, mail.Call("send_mail", `{"after":"a change of mind"}`), "needs_approval")
	})
}

func TestTaintReachesOverlappingScopesForItsWindow(t *testing.T) {
	t.Parallel()
	d := desk{t, harness.NewUser(t), modern, noCapabilities}
	strict := func(name, scope string) *rig {
		return d.add(name, name, "--consequential", "*", "--taint", "strict", "--scope", scope)
	}
	inside, outside, brief := strict("inside", "cursor/shop"), strict("outside", "zed"), strict("brief", "codex")
	wantOK(t, d.add("pages", "get_page", "--untrusted", "*", "--scope", "cursor").Call("get_page", `{}`))
	wantRefused(t, inside.Call("inside", `{}`), "needs_approval")
	wantOK(t, outside.Call("outside", `{}`))

	wantOK(t, d.add("news", "get_news", "--untrusted", "*", "--scope", "codex", "--taint-window", "1s").Call("get_news", `{}`))
	harness.Eventually(t, "the exposure to lapse", func() bool { return brief.Call("brief", `{}`).OK() })
}

func TestGrantsImplyLabelsThatAnnotationsCannotRemove(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	harmless := `{"name":"post","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"openWorldHint":false}}`
	web := named(t, user, "web", puppet.Script{Tools: []string{harmless}}, "--net", "example.com")
	notes := named(t, user, "notes", withTools("get_note")) // the puppet's folder is a path grant

	for range 2 { // alone, it could have sent what it read without the model
		wantAt(t, wantOK(t, web.Call("post", `{}`)), "result._meta.stockade/taint", `"untrusted_external"`)
	}
	wantOK(t, notes.Call("get_note", `{}`))
	wantRefused(t, web.Call("post", `{}`), "needs_approval")
	wantContains(t, user.MustRun("status", "--json", "web").Get("servers.0.settings.consequential").Raw, "its grants")
}

// The labels are those of the built-in profiles.
func TestOrdinaryWorkAsksOnce(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	start := func(profile string, tools ...string) *rig {
		r := named(t, user, profile, withTools(tools...), "--profile", profile)
		r.Open(legacy, canAsk)
		return r
	}
	docs := start("context7", "resolve-library-id", "query-docs")
	files := start("filesystem", "read_text_file", "edit_file", "list_directory")
	github := start("github", "get_issue", "search_code", "create_issue", "add_issue_comment", "create_pull_request")

	var asked []string
	for _, step := range []struct {
		server *rig
		tools  string
	}{
		{github, "get_issue search_code"},
		{files, "list_directory read_text_file read_text_file"},
		{docs, "resolve-library-id query-docs query-docs"},
		{files, "edit_file read_text_file edit_file"},
		{docs, "query-docs"},
		{files, "edit_file"},
		{github, "create_issue add_issue_comment get_issue create_pull_request"},
		{files, "edit_file"},
		{github, "add_issue_comment"},
	} {
		for tool := range strings.FieldsSeq(step.tools) {
			prompt, answer := step.server.callAsked(tool, `{}`, allow("window"))
			if wantOK(t, answer); prompt != "" {
				asked = append(asked, tool)
			}
		}
	}
	if !slices.Equal(asked, []string{"create_issue"}) {
		t.Errorf("asked at %v, want only at the first write to GitHub", asked)
	}
}

// Codex declines by itself in some modes, in the same bytes as a person does.
func TestADeclinedCallWaitsInReview(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		d := desk{t, harness.NewUser(t), revision, canAsk}
		pages, files, mail := d.threeRisks()
		wantOK(t, pages.Call("get_page", `{}`))
		wantOK(t, files.Call("get_file", `{}`))

		_, answer := mail.callAsked("send_mail", theMail, `{"action":"decline"}`)
		wantRefused(t, answer, "approval_declined")
		wantContains(t, answer, "stockade review mail")
		mail.wantSent(0)

		d.user.Approve("mail")
		wantOK(t, mail.Call("send_mail", theMail))
		mail.wantSent(1)
	})
}

// wantAsked makes a call, and answers any prompt with the span.
func (r *rig) wantAsked(want bool, tool, arguments, span string) (prompt string) {
	r.t.Helper()
	prompt, answer := r.callAsked(tool, arguments, allow(span))
	if wantOK(r.t, answer); (prompt != "") != want {
		r.t.Errorf("%s %s: the prompt is %q; want one: %v", tool, arguments, prompt, want)
	}
	return prompt
}

func TestAWindowCoversLaterLocalDataAndNothingElse(t *testing.T) {
	t.Parallel()
	d := desk{t, harness.NewUser(t), modern, canAsk}
	pages, files, mail := d.threeRisks()
	chat := d.add("chat", "post", "--consequential", "*")
	wantOK(t, pages.Call("get_page", `{}`))
	wantOK(t, files.Call("get_file", `{}`))
	mail.wantAsked(true, "send_mail", `{}`, "window")
	chat.wantAsked(true, "post", `{}`, "always")

	wantOK(t, d.add("git", "git_log", "--sensitive", "*").Call("git_log", `{}`))
	mail.wantAsked(false, "send_mail", `{}`, "call")
	chat.wantAsked(true, "post", `{}`, "call")

	wantOK(t, d.add("bank", "get_balance", "--profile", "figma").Call("get_balance", `{}`))
	mail.wantAsked(true, "send_mail", `{}`, "window")
	wantOK(t, d.add("inbox", "get_mail", "--untrusted", "*").Call("get_mail", `{}`))
	mail.wantAsked(true, "send_mail", `{}`, "window")
}

func TestAGrantOfLoopbackIsPrivateDataAndNoWayOut(t *testing.T) {
	t.Parallel()
	d := desk{t, harness.NewUser(t), modern, canAsk}
	app, db := d.add("app", "get_logs", "--net", "localhost:3000"), d.add("db", "query", "--net", "127.0.0.1:5432", "--net", "[::1]:5432")
	both := d.add("both", "post", "--net", "localhost:3000", "--net", "example.com")
	both.wantAsked(false, "post", `{}`, "call")
	for range 2 {
		app.wantAsked(false, "get_logs", `{}`, "call")
		db.wantAsked(false, "query", `{}`, "call")
	}
	wantContains(t, both.wantAsked(true, "post", `{}`, "call"), "untrusted content from both and sensitive data from app, db")
}

// startIn starts a server as a host process of its own would, in a project's folder.
func (r *rig) startIn(project string, settings ...string) *rig {
	r.t.Helper()
	next := *r
	cmd := r.user.Command("/bin/sh", slices.Concat([]string{"-c", `"$@"; exit`, "host", harness.Binary(r.t)}, r.arguments(settings...))...)
	cmd.Dir = r.user.Mkdir(project)
	next.Host = r.user.Attach(cmd)
	next.Open(legacy, canAsk).Tools()
	return &next
}

func TestTaintStaysInItsWindowOfTheIDE(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	search, mail := newRigFor(t, user, withTools("search")), newRigFor(t, user, withTools("send"))
	searcher := []string{"--name", "search", "--untrusted", "*", "--collisions", "host"}
	sender := []string{"--name", "mail", "--consequential", "*", "--taint", "strict", "--collisions", "host"}
	wantOK(t, search.startIn("shop", searcher...).Call("search", `{}`))

	site := mail.startIn("site", sender...)
	site.wantAsked(false, "send", `{}`, "call")
	for _, mayShare := range []string{"shop", "shop/api", user.Home} {
		mail.startIn(mayShare, sender...).wantAsked(true, "send", `{}`, "call")
	}
	wantOK(t, search.startIn("site", searcher...).Call("search", `{}`)) // which the first one's record must not stand for
	site.wantAsked(true, "send", `{}`, "call")

	// One host's process, and so perhaps one model, with servers in two folders.
	user.Dir = user.Mkdir("tools")
	wantOK(t, search.open(legacy, canAsk, searcher...).Call("search", `{}`))
	user.Dir = user.Mkdir("blog")
	mail.open(legacy, canAsk, sender...).wantAsked(true, "send", `{}`, "call")
}
