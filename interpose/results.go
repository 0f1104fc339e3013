package interpose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/remote"
	"stockade/interpose/internal/wire"
)

// A toolResult is the result of a tool, whatever carried it.
type toolResult struct {
	body   *raw.Object
	tool   *entry    // nil for a task whose tool this process has not listed
	since  time.Time // when the request that fetched it arrived
	labels []Label
	final  bool // not a question or a task, though a host may show its content
}

func (t *turn) screenToolResult(res *toolResult) error {
	for _, guard := range toolResultGuards {
		if err := guard(t, res); err != nil {
			return err
		}
	}
	return nil
}

// screenCallResult is the plain carrier of a tool result: the call's answer.
func screenCallResult(t *turn, r *request, res *result) error {
	if r.Method != "tools/call" {
		return nil
	}
	return t.screenToolResult(&toolResult{body: res, tool: r.target, since: r.arrived, labels: r.labels, final: complete(*res) && r.task.id == ""})
}

func complete(res result) bool {
	kind := res.Get("resultType")
	return !kind.Given() || kind.Is("complete")
}

func screenToolContent(t *turn, res *toolResult) error {
	t.screenAddresses("tools/call", func(s *remote.Screen) { res.body.Update(s.Items, "content") })
	return nil
}

// screenRemote covers the other places where a host may find something to fetch.
func screenRemote(t *turn, r *request, res *result) error {
	t.screenAddresses(r.Method, func(s *remote.Screen) {
		res.Update(s.Item, "serverInfo")
		res.Update(s.Item, "_meta", wire.MetaServer)
		res.Update(s.Items, "resources")
		res.Update(s.Items, "contents")
		res.Update(func(messages raw.Value) raw.Value {
			return messages.Map(func(m raw.Value) raw.Value { return m.Update(s.Items, "content") })
		}, "messages")
	})
	return nil
}

func (t *turn) screenAddresses(method string, screen func(*remote.Screen)) {
	s := remote.Screen{Grants: t.Settings.Net}
	if screen(&s); s.Removed > 0 {
		t.logNoise(Changed, "remote_content", method, fmt.Sprintf("%d icon or app addresses were removed: they name hosts that the server is not granted.", s.Removed))
	}
}

// explainBlocks adds to a failed result what the sandbox blocked meanwhile,
// since "fetch failed" is all that most servers say.
func explainBlocks(t *turn, res *toolResult) error {
	content := res.body.Get("content")
	if note := t.blockNote(res.since, res.body.Get("isError").IsTrue()); note != "" && res.final {
		res.body.Set("content", raw.Array(append(content.Items(), textBlock(note))...))
	}
	return nil
}

// blockNote names the hosts blocked since a time. Many servers report a failure
// as an ordinary result, so one of those gets a note too, but once for each host.
func (f *filter) blockNote(since time.Time, failed bool) string {
	if f.Blocked == nil {
		return ""
	}
	const enough = 3
	hosts := slices.DeleteFunc(slices.Clone(f.Blocked(since)), func(host string) bool { return !failed && f.notedNet[host] })
	if len(hosts) == 0 || !failed && len(f.notedNet) > 100 {
		return ""
	}
	hosts = hosts[:min(len(hosts), enough)]
	for i, host := range hosts {
		if !failed {
			f.notedNet[host] = true
		}
		if plainOr(strings.Replace(host, ":", "", 1), "") == "" {
			hosts[i] = "a host"
		}
	}
	return fmt.Sprintf("stockade: During this call the sandbox kept server %q from reaching %s. If it needs that: %s", f.Settings.Name, strings.Join(hosts, ", "), f.seeReview())
}

// screenError judges a failed answer, which can carry input requests too.
func (t *turn) screenError(r *request, m *wire.Message) error {
	asks := m.Code() == wire.CodeURLRequired
	if asks {
		if err := t.screenURLError(r, &m.Body); err != nil {
			return err
		}
	}
	if err := t.scanData(r, m); err != nil {
		return err
	}
	if !asks && m.Code() == wire.CodeURLRequired {
		return badResult("without its tag characters, it is error -32042")
	}
	if note := t.blockNote(r.arrived, true); note != "" && !asks {
		m.Body.Set("message", raw.String(m.Body.Get("message").Text()+"\n"+note))
	}
	if multiRound(r.Method) || r.task.id != "" { // the errors that hosts show the model
		return t.expose(slices.Concat(r.labels, r.task.Labels, Labels(t.Settings, "")))
	}
	return nil
}

// maxTTL is how long a host may keep a list that an approval or a rival's claim
// could change.
const maxTTL = 60_000

// limitCaching keeps out of shared caches what depends on this user's pins,
// settings and files, which is every result that can be cached.
func limitCaching(t *turn, r *request, res *result) error {
	cacheable := r.page.shelf != nil || r.Method == "server/discover" || r.Method == "resources/list" || r.Method == "resources/read"
	if !r.modern || !cacheable || !complete(*res) {
		return nil
	}
	ttl, ok := res.Get("ttlMs").Number()
	if ttl > maxTTL || ttl > 0 && res.Get("cacheScope").Is("public") {
		t.noteOnce("cache_narrowed", r.Method, "The server asked for a shared cache, or for more than a minute.")
	}
	switch {
	case !ok || ttl < 0 || r.round.number > 0: // the result of a retry must not be cached
		res.Set("ttlMs", raw.Int(0))
	case ttl > maxTTL:
		res.Set("ttlMs", raw.Int(maxTTL))
	}
	res.Set("cacheScope", raw.String("private"))
	return nil
}
