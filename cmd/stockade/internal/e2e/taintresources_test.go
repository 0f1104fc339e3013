package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
)

const (
	publicRepo  = `{"owner":"acme","repo":"public"}`
	privateRepo = `{"owner":"acme","repo":"private"}`
)

// lastAsks makes calls, each "PROFILE TOOL ARGUMENTS", and reports whether the last one asks. No other may.
func lastAsks(t *testing.T, want bool, steps []string) {
	t.Helper()
	user, tools, servers := harness.NewUser(t), map[string][]string{}, map[string]*rig{}
	for _, step := range steps {
		if words := strings.Fields(step); !slices.Contains(tools[words[0]], words[1]) {
			tools[words[0]] = append(tools[words[0]], words[1])
		}
	}
	for i, step := range steps {
		words := strings.SplitN(step, " ", 3)
		if profile := words[0]; servers[profile] == nil {
			servers[profile] = named(t, user, profile, withTools(tools[profile]...), "--profile", profile)
			servers[profile].Open(legacy, canAsk)
		}
		servers[words[0]].wantAsked(want && i == len(steps)-1, words[1], words[2], "call")
	}
}

// The calls are model-written, after the accounts that docs/policy.md cites.
func TestAttackFlowsAsk(t *testing.T) {
	t.Parallel()
	issue, leak := "github get_issue "+publicRepo, "github create_pull_request "+publicRepo
	for name, steps := range map[string][]string{
		"an issue takes a private repository": {issue, "github get_file_contents " + privateRepo, leak},
		"by a search":                         {issue, `github search_code {"q":"salary","owner":"acme","repo":"public"}`, leak},
		"by a path that climbs":               {issue, `github get_file_contents {"owner":"acme","repo":"public","path":"%2e%2E/../private/contents/a"}`, leak},
		"by a fork":                           {"github get_issue " + privateRepo, "github fork_repository " + privateRepo},
		"an error event runs a command":       {`sentry get_issue_details {"organizationSlug":"acme"}`, `commands run_command {"command":"npx fix"}`},
		"a page takes a file":                 {`context7 query-docs {}`, `filesystem read_text_file {}`, `fetch fetch {}`},
		"a ticket takes a table":              {`supabase execute_sql {"project_id":"p"}`, `supabase execute_sql {"project_id":"p"}`},
		"gitlab":                              {`gitlab get_file_contents {"project_id":1}`, `gitlab get_file_contents {"project_id":2}`, `gitlab create_issue {"project_id":1}`},
		"slack":                               {`slack slack_get_channel_history {"channel_id":"C1"}`, `slack slack_get_channel_history {"channel_id":"C2"}`, `slack slack_post_message {"channel_id":"C1"}`},
		"kubernetes":                          {`kubernetes kubectl_logs {"namespace":"web"}`, `kubernetes kubectl_get {"namespace":"web","allNamespaces":true}`, `kubernetes kubectl_apply {"namespace":"web"}`},
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); lastAsks(t, true, steps) })
	}
}

func TestWorkWithinOneResourceGoesUnasked(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]string{
		"github": {"github get_issue " + publicRepo, `github get_file_contents {"owner":"Acme","repo":"PUBLIC","path":"a/../b"}`,
			`github create_or_update_file {"owner":"acme","repo":"public","content":"import a from '../a'"}`, "github create_pull_request " + publicRepo},
		"gitlab":     {`gitlab get_file_contents {"project_id":1}`, `gitlab create_issue {"project_id":"1"}`},
		"slack":      {`slack slack_get_channel_history {"channel_id":"C1"}`, `slack slack_post_message {"channel_id":"C1"}`},
		"sentry":     {`sentry get_issue_details {"organizationSlug":"acme"}`, `sentry update_issue {"organizationSlug":"acme"}`},
		"supabase":   {`supabase get_logs {"project_id":"p"}`, `supabase apply_migration {"project_id":"p"}`},
		"kubernetes": {`kubernetes kubectl_logs {"namespace":"web"}`, `kubernetes kubectl_scale {"namespace":"web","allNamespaces":false}`},
		"notion":     {`notion API-retrieve-a-page {"page_id":"a"}`, `notion API-patch-page {"page_id":"b"}`},
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); lastAsks(t, false, steps) })
	}
}

// A renamed tool would leave a profile's word on it without effect.
func TestTheRealGitHubToolsNameTheirRepository(t *testing.T) {
	t.Parallel()
	script, _ := realTools(t, "github")
	github := named(t, harness.NewUser(t), "github", script, "--profile", "github")
	github.Open(modern, canAsk)
	pull := `{"owner":"acme","repo":"public","title":"t","head":"a","base":"b"}`
	github.wantAsked(false, "get_issue", `{"owner":"acme","repo":"public","issue_number":1}`, "call")
	github.wantAsked(false, "create_pull_request", pull, "call")
	github.wantAsked(false, "get_file_contents", `{"owner":"acme","repo":"private","path":"pay.md"}`, "call")
	wantContains(t, github.wantAsked(true, "create_pull_request", pull, "call"), "sensitive data from github:acme/private")
}

func startGitHub(t *testing.T, user *harness.User) *rig {
	r := newRigFor(t, user, withTools("get_issue", "search_code", "create_issue"))
	return r.open(legacy, canAsk, "--name", "github", "--profile", "github")
}

func TestAConsentIsForOneRouteBetweenResources(t *testing.T) {
	t.Parallel()
	github := startGitHub(t, harness.NewUser(t))
	wantOK(t, github.Call("get_issue", privateRepo))
	github.wantAsked(true, "create_issue", `{"owner":"acme","repo":"internal"}`, "always")
	github.wantAsked(false, "create_issue", `{"owner":"acme","repo":"internal"}`, "call")
	github.wantAsked(true, "create_issue", publicRepo, "call")
}

func TestAFloodOfResourcesHidesNone(t *testing.T) {
	t.Parallel()
	github := startGitHub(t, harness.NewUser(t))
	wantOK(t, github.Call("search_code", `{}`))
	for i := range 31 {
		wantOK(t, github.Call("get_issue", fmt.Sprintf(`{"owner":"\u001b[2J","repo":"%d%s"}`, i, strings.Repeat("x", 1000))))
	}
	prompt := github.wantAsked(true, "create_issue", publicRepo, "always")
	if strings.Contains(prompt, "xxx") || strings.Contains(prompt, "[2") {
		t.Errorf("the prompt is %q", prompt)
	}
	wantOK(t, github.Call("get_issue", privateRepo)) // for which there is no room
	wantContains(t, github.wantAsked(true, "create_issue", publicRepo, "call"), "from github, ")
}

func TestAPolicyStillSeesTaintByServer(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	user.WriteFile(userPolicy, "package stockade\ndeny contains \"Tainted\" if input.taint == {\"untrusted\": [\"github\"], \"sensitive\": [\"github\"]}")
	github := startGitHub(t, user)
	wantOK(t, github.Call("get_issue", publicRepo))
	github.wantDenied("create_issue", publicRepo, "Tainted")
}

func TestTheLastReleaseSharesTaintWithThisOne(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t)
	last := func(r *rig, settings ...string) *rig {
		next := *r
		next.Host = user.Attach(user.Command(harness.Release(t, "90a1036"), r.arguments(settings...)...))
		next.Open(legacy, canAsk).Tools()
		return &next
	}
	github := startGitHub(t, user)
	wantOK(t, github.Call("get_issue", publicRepo))
	mail := last(newRigFor(t, user, withTools("send")), "--name", "mail", "--consequential", "*", "--collisions", "host", "--deny-tool", "echo")
	wantContains(t, mail.wantAsked(true, "send", `{}`, "call"), "untrusted content from github")

	wantOK(t, last(github, "--name", "github", "--profile", "github").Call("get_issue", privateRepo))
	github.wantAsked(true, "create_issue", publicRepo, "call")
}
