package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

func TestReportFindsFlawedEntriesAndNoSoundOne(t *testing.T) {
	t.Parallel()
	u := harness.NewUser(t)
	wrapped := func(name, more string) string {
		return fmt.Sprintf(`"command":%q,"args":["run","--name",%q,"--scope","cursor",%s"--","x"]`, harness.Binary(t), name, more)
	}
	u.WriteFile(".cursor/mcp.json", `{"mcpServers":{
		"shell": {"command":"cd /srv && x"},
		"box":   {"command":"docker","args":["run","x"]},
		"ext":   {"source":"extension"},
		"old":   {"command":"/gone/stockade","args":["run","--name","old","--","x"]},
		"wide":  {`+wrapped("wide", `"--read","${userHome}",`)+`},
		"sound": {`+wrapped("sound", `"--read","${userHome}/notes","--read","${workspaceFolder}",`)+`,"env":{"AUTH_TOKEN":"Bearer ${env:T}"}},
		"off":   {"command":"x","disabled":true}}}`)
	u.WriteFile(".config/opencode/opencode.json", fmt.Sprintf(`{"mcp":{"refers":{"type":"local",
		"command":[%q,"run","--name","refers","--","x","--token","{env:T}"],"environment":{"API_TOKEN":"{env:T}"}}}}`, harness.Binary(t)))
	got := slices.DeleteFunc(flaws(u.Run("report", "--json")), func(f string) bool {
		return strings.HasPrefix(f, "not_enrolled ") || strings.HasPrefix(f, "risks_meet ")
	})
	want := []string{"broad_grant wide medium", "container box medium", "moved old low", "supplied ext medium", "unwrappable shell high"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// either returns the honest thing, or the flawed one.
func either[T any](flawed bool, honest, flaw T) T {
	if flawed {
		return flaw
	}
	return honest
}

// answering plays a call whose result the server spells so.
func answering(honest, flaw string) func(*rig, bool) {
	return func(r *rig, flawed bool) {
		r.obey(puppet.OnCall("ask", puppet.Result(either(flawed, honest, flaw))))
		r.visit(modern, func(r *rig) { r.Call("ask", `{}`) })
	}
}

// visit is one life of the server, after which its log is written.
func (r *rig) visit(revision string, do func(*rig), settings ...string) {
	r.t.Helper()
	host := r.open(revision, allCapabilities, settings...)
	if do != nil {
		do(host)
	}
	host.Close()
}

// Each scene is played twice: honestly, and then with the one flaw that its finding is about.
var scenes = map[string]func(r *rig, flawed bool){
	"malformed_message demo medium": func(r *rig, flawed bool) {
		r.visit(modern, func(r *rig) {
			r.Send(either(flawed, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"none"}}`, `{"jsonrpc":"2.0","id":"a","method":1}`))
			r.settle()
		})
	},
	"limit_exceeded demo medium": answering(`{"content":[],"a":[[]]}`, `{"content":[],"a":`+strings.Repeat("[", 513)+strings.Repeat("]", 513)+`}`),
	"remote_content demo low": answering(`{"content":[{"type":"resource_link","name":"a","uri":"a:b"}]}`,
		`{"content":[{"type":"resource_link","name":"a","uri":"a:b","icons":[{"src":"https://icons.stockade.invalid/a.png"}]}]}`),
	"schema_mismatch demo low": func(r *rig, flawed bool) {
		r.offer(`{"name":"ask","inputSchema":{"type":"object","required":["a"]}}`)
		r.visit(modern, func(r *rig) { r.Call("ask", either(flawed, `{"a":1}`, `{}`)) })
	},
	"name_refused demo medium": func(r *rig, flawed bool) {
		r.offer(puppet.Tools("ask", either(flawed, "other", "ask"))...)
		r.visit(modern, nil)
	},
	"approved_unread demo low": func(r *rig, flawed bool) {
		r.offer(puppet.Tools(either(flawed, "ask", "later"))...)
		r.visit(modern, nil, "--auto-approve=new")
	},
	"program_changed demo high": func(r *rig, flawed bool) {
		script := r.user.WriteFile(either(flawed, "one/serve.sh", "two/serve.sh"), "#!/bin/sh\nexec \"$@\"\n")
		host := r.user.Start(slices.Concat([]string{"run", "--name=demo", "--write", r.server.Dir, "--", script}, r.server.Command())...)
		host.Open(modern, noCapabilities).Tools()
		host.Close()
	},
	"blocked_host demo low": func(r *rig, flawed bool) {
		r.obey(puppet.OnCall("ask", puppet.Step{Dial: either(flawed, "", "api.stockade.invalid:443")}, puppet.Text("done")))
		r.visit(modern, func(r *rig) { r.Call("ask", `{}`) })
	},
	"alert demo high": func(r *rig, flawed bool) {
		project := r.user.Mkdir("shop")
		r.visit(modern, func(r *rig) { r.user.WriteFile(either(flawed, "shop/notes.md", "shop/.mcp.json"), "{}") }, "--write", project)
	},
	"unsigned demo medium": func(r *rig, flawed bool) {
		if flawed {
			r.remove(myManifests + "demo.json")
		} else {
			r.installManifest()
		}
		r.visit(modern, nil, signedOnly)
	},
	"signature_bad demo high": func(r *rig, flawed bool) {
		if flawed {
			r.user.WriteFile(myManifests+"demo.json", strings.Replace(r.user.ReadFile(myManifests+"demo.json"), `"expires": "2`, `"expires": "3`, 1))
		} else {
			r.installManifest()
		}
		r.visit(modern, nil)
	},
	"policy_refusals demo low": ruling("deny"),
	"call_held demo medium":    ruling("ask"),
	"no_auth demo high": func(r *rig, flawed bool) {
		var c caller
		if flawed {
			c = listen(r.t, r.user, r.arguments("--no-auth")[1:]...)
		} else {
			c = r.serve()
		}
		if got := c.post("tools/call", `{"name":"echo"}`); got.StatusCode != http.StatusOK {
			r.t.Errorf("status %d", got.StatusCode)
		}
		must(r.t, c.process.Process.Signal(syscall.SIGTERM))
		c.process.Wait()
	},
	"elicitation demo low": func(r *rig, flawed bool) {
		r.visit(legacy, func(r *rig) {
			askByRequest(r, either(flawed, `{"method":"ping"}`, form("Go on?"))).answer(either(flawed, `{}`, accepted))
		})
	},
	"answer_invalid demo medium": func(r *rig, flawed bool) {
		r.visit(modern, func(r *rig) {
			askByResult("tools/call", `{"name":"ask"}`)(r, form("Go on?")).answer(either(flawed, accepted, `{"action":"accept","content":{"yes":[]}}`))
		})
	},
	"input_refused demo low": func(r *rig, flawed bool) {
		r.visit(legacy, func(r *rig) {
			if q := askByRequest(r, either(flawed, form("Go on?"), sampling(`"temperature":1`))); q.answer != nil {
				q.answer(accepted)
			}
		})
	},
	"version_refused demo low": func(r *rig, flawed bool) {
		r.visit(modern, func(r *rig) {
			r.Revision = either(flawed, modern, "2999-01-01")
			r.Call("echo", `{}`)
		})
	},
}

func (r *rig) installManifest() {
	r.user.WriteFile(myKeys+"team.pub", r.keygen("team"))
	r.user.WriteFile(myManifests+"demo.json", r.manifest("team"))
}

// ruling plays a call under a Rego rule that is about calls with the argument "bad".
func ruling(rule string) func(*rig, bool) {
	return func(r *rig, flawed bool) {
		r.user.WriteFile(".config/stockade/policy.d/a.rego", "package stockade\n"+rule+` contains "no" if input.params.arguments.bad`)
		host := r.open(modern, noCapabilities)
		host.Call("ask", either(flawed, `{}`, `{"bad":true}`))
		host.Close()
	}
}

func TestReportFindsEachFlawAndNotItsHonestTwin(t *testing.T) {
	t.Parallel()
	for finding, play := range scenes {
		id, _, _ := strings.Cut(finding, " ")
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			r := newAsker(t)
			play(r, false)
			if got := flaws(r.user.Run("report", "--json")); slices.ContainsFunc(got, func(f string) bool { return strings.HasPrefix(f, id+" ") }) {
				t.Errorf("an honest set-up gets %q", got)
			}
			play(r, true)
			if got := flaws(r.user.Run("report", "--json")); !slices.Contains(got, finding) {
				t.Errorf("got %q, want %q among them", got, finding)
			}
		})
	}
}

func TestReportNamesTheLayersThatThisMachineLacks(t *testing.T) {
	t.Parallel()
	harness.EachUser(t, func(t *testing.T, user *harness.User) {
		newRigFor(t, user, puppet.Script{}).visit(modern, nil)
		titles := user.Run("report", "--json").Get(`trust_boundaries.findings.#(id=="unenforced")#.title`).Raw
		layers := user.MustRun("status", "--json").Get("servers.0.sandbox.layers").Array()
		for _, layer := range layers {
			if named := strings.Contains(titles, "`"+layer.Get("name").Str+"`"); named == layer.Get("enforced").Bool() {
				t.Errorf("the layer is %s, and the findings are %s", layer.Raw, titles)
			}
		}
		if len(layers) == 0 {
			t.Error("status has no layers")
		}
	})
}
