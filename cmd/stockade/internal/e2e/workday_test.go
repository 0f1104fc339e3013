package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stockade/cmd/stockade/internal/harness"
)

var dayMinute = flag.Duration("day-minute", 0, "pace the working day: so long stands for one minute")

// workday is model-written. Each line has a time, a project's window, a server and its calls.
const workday = `
09:00 shop memory search_nodes
09:02 shop github list_issues get_issue
09:05 shop sentry search_issues get_issue_details
09:08 shop git git_status git_log git_create_branch
09:10 shop filesystem directory_tree search_files read_text_file read_text_file read_text_file
09:18 shop postgres query query
09:25 shop context7 resolve-library-id query-docs
09:30 shop filesystem edit_file edit_file read_text_file edit_file
09:40 shop devserver get_errors get_routes get_logs
09:48 shop filesystem read_text_file edit_file write_file edit_file
09:55 shop devserver get_errors
10:00 shop storybook list_stories preview_story
10:10 shop filesystem read_text_file edit_file
10:15 shop github get_issue create_branch push_files create_pull_request
10:17 shop git git_diff git_add git_commit
10:20 shop github add_issue_comment get_pull_request_status
10:22 shop memory add_observations
11:00 site memory search_nodes
11:02 site github list_issues get_issue
11:05 site brave-search brave_web_search brave_web_search
11:08 shop github get_pull_request_status
11:12 site context7 resolve-library-id query-docs query-docs
11:20 site filesystem list_directory read_text_file read_text_file edit_file edit_file write_file
11:40 site devserver get_errors get_logs
11:45 site storybook preview_story
11:50 site filesystem read_text_file edit_file edit_file
11:55 site git git_status git_diff git_add git_commit
12:00 site github get_issue create_pull_request add_issue_comment
14:00 shop github get_pull_request_reviews get_pull_request_comments
14:05 shop filesystem read_text_file edit_file edit_file
14:08 site brave-search brave_web_search
14:12 shop postgres query
14:15 shop devserver get_errors get_logs
14:20 shop git git_diff git_add git_commit
14:22 shop github push_files add_issue_comment get_pull_request_status merge_pull_request
16:00 shop sentry search_events get_issue_details
16:05 shop postgres query
16:10 shop sentry update_issue
16:30 site filesystem read_text_file edit_file
16:35 site storybook preview_story
16:40 site git git_status git_diff git_add git_commit
16:45 site memory add_observations create_entities
`

// The servers are in the host's own config, so all have one scope. The user always answers "today".
func TestAWorkingDayAsksThreeTimesAtMost(t *testing.T) {
	t.Parallel()
	var lines [][]string
	tools := map[string][]string{}
	for line := range strings.Lines(strings.TrimSpace(workday)) {
		words := strings.Fields(line)
		lines, tools[words[2]] = append(lines, words), append(tools[words[2]], words[3:]...)
	}
	user, scripted, running := harness.NewUser(t), map[string]*rig{}, map[string]*rig{}
	for _, words := range lines {
		project, server := words[1], words[2]
		settings := []string{"--name", server, "--scope", "cursor", "--collisions", "host", "--profile", server}
		if port := map[string]int{"devserver": 3000, "storybook": 6006}[server]; port != 0 {
			settings = append(settings[:6], "--net", "localhost:"+strconv.Itoa(port))
		}
		if *dayMinute > 0 {
			settings = append(settings, "--taint-window", (30 * *dayMinute).String())
		}
		if scripted[server] == nil {
			scripted[server] = newRigFor(t, user, withTools(slices.Compact(slices.Sorted(slices.Values(tools[server])))...))
		}
		if running[project+server] == nil {
			running[project+server] = scripted[server].startIn(project, settings...)
		}
	}

	var asked []string
	calls, began := 0, time.Now()
	for _, words := range lines {
		at, err := time.Parse("15:04", words[0])
		must(t, err)
		time.Sleep(time.Until(began.Add(time.Duration((at.Hour()-9)*60+at.Minute()) * *dayMinute)))
		arguments := map[string]string{"github": fmt.Sprintf(`{"owner":"acme","repo":%q}`, words[1]), "sentry": `{"organizationSlug":"acme"}`}[words[2]]
		for _, tool := range words[3:] {
			prompt, answer := running[words[1]+words[2]].callAsked(tool, cmp.Or(arguments, `{}`), allow("today"))
			if wantOK(t, answer); prompt != "" {
				asked = append(asked, strings.Join(words[:3], " ")+" "+tool)
			}
			calls++
		}
	}
	t.Logf("%d calls to %d servers, %d prompts: %q", calls, len(tools), len(asked), asked)
	if calls != 100 || len(tools) != 10 || len(asked) > 3 {
		t.Error("want 100 calls to 10 servers, and 3 prompts at most")
	}
}
