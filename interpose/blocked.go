package interpose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stockade/interpose/internal/raw"
)

// explainBlocks adds to a tool's result what the sandbox blocked meanwhile,
// since "fetch failed" is all that most servers say.
func explainBlocks(t *turn, res *toolResult) error {
	if !res.final {
		return nil
	}
	if note := t.blockNote(res.since, res.body.Get("isError").IsTrue()); note != "" {
		res.body.Set("content", raw.Array(append(res.body.Get("content").Items(), textBlock(note))...))
	}
	return nil
}

// blockNote names the hosts blocked since a time. Many servers report a failure
// as an ordinary result, so one of those gets a note too, but once for each host.
func (f *filter) blockNote(since time.Time, failed bool) string {
	if f.Blocked == nil {
		return ""
	}
	const enough, maxNoted = 3, 100
	hosts := slices.DeleteFunc(slices.Clone(f.Blocked(since)), func(host string) bool { return !failed && f.notedNet[host] })
	if len(hosts) == 0 || !failed && len(f.notedNet) > maxNoted {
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
