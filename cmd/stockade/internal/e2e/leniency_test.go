package e2e

import (
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestNullForAnOptionalArgumentReachesTheServer(t *testing.T) {
	t.Parallel()
	server := newRig(t, puppet.Script{Tools: []string{`{"name":"find","inputSchema":{"type":"object","required":["query"],"properties":{` +
		`"query":{"type":"string"},"limit":{"type":"integer"},"order":{"enum":["up"]},` +
		`"pages":{"type":"array","items":{"type":"object","properties":{"size":{"type":"integer"}}}}}}}`}})
	r := server.open(modern, noCapabilities)
	const nulls = `{"query":"a","limit":null,"order":null,"pages":[{"size":null}]}`
	if got := wantOK(t, r.Call("find", nulls)).Text(); got != nulls {
		t.Errorf("the server got %s", got)
	}
	for arguments, problem := range map[string]string{
		`{"query":null,"limit":null}`:               `"query" must be string, not null.`,
		`{"query":"a","limit":null,"order":"down"}`: `"order" is not one of`,
		`{"query":"a","pages":[null]}`:              `must be object, not null`,
	} {
		answer := r.Call("find", arguments)
		wantRefused(t, answer, "invalid_arguments")
		if wantContains(t, answer.Text(), problem); strings.Contains(answer.Text(), "limit") {
			t.Errorf("the optional null is blamed: %s", answer.Text())
		}
	}
	wantRefused(t, server.open(modern, noCapabilities, "--arguments", "strict").Call("find", nulls), "invalid_arguments")
}

func TestTheNoticeFitsBehindAHostsPrefix(t *testing.T) {
	t.Parallel()
	for _, length := range []int{20, 21, 32} {
		name := strings.Repeat("n", length)
		r := named(t, harness.NewUser(t), name, withTools("held"), "--first-use", "review")
		tools, long := r.Tools(), "stockade_notice_"+name
		if len(tools) != 1 || len("mcp__"+name+"__"+tools[0]) > 64 || slices.Contains(tools, long) != (length == 20) {
			t.Fatalf("%s lists %v", name, tools)
		}
		for _, tool := range []string{tools[0], long} {
			wantContains(t, wantOK(t, r.Call(tool, `{}`)), "stockade review "+name)
		}
	}
}

func TestHugeUncheckedArgumentsCostAPolicyLittle(t *testing.T) {
	r := underExample(t, "arguments").open(modern, noCapabilities, "--arguments", "off")
	items := func(n int) string { return `{"items":[` + strings.Repeat("{},", n) + `{}]}` }
	wantOK(t, r.Call("echo", items(1000)))
	before := r.peakMemory()
	answer := r.Call("echo", items(20<<20/3))
	wantRefused(t, answer, "policy_error")
	wantContains(t, answer, "250,000")
	grown := r.peakMemory() - before
	if t.Logf("20 MiB of arguments took %d MiB", grown); grown > 200 {
		t.Error("that is over ten times their size")
	}
	r.settle()
}
