// Bench measures what stockade costs, beside other ways to start a server.
// scripts/bench runs it, and docs/performance.md has the method.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A wrapper is one way to start a server. Copy tells apart those that run at once.
type wrapper struct {
	name string
	wrap func(server []string, copy int) []string
}

// A bench is the programs under test, and the scratch folder that is their HOME.
type bench struct {
	home, stockade, minimal, node, tools string
	env                                  []string // beside HOME and PATH
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: bench SCRATCH NODE TOOLS [minimal|everything|starts|lazy|remote|members|scale|bounds|secrets|images|WRAPPER]...; scripts/bench runs it")
	}
	scratch, asked := os.Args[1], os.Args[4:]
	b := bench{filepath.Join(scratch, "home"), filepath.Join(scratch, "stockade"), filepath.Join(scratch, "minimal"), os.Args[2], os.Args[3], nil}
	wrappers := chosen(b.wrappers(), asked, func(w wrapper) string { return w.name })
	for _, part := range chosen([]string{"minimal", "everything", "starts", "lazy", "remote", "members", "scale", "bounds", "secrets", "images"}, asked, func(s string) string { return s }) {
		switch part {
		case "minimal":
			b.compare(part, wrappers, []string{b.minimal, "1"}, sized(1<<20))
		case "everything":
			b.compare(part, wrappers, b.everything(), `{"message":"`+strings.Repeat(`Some plain words.\n`, 1<<20/19)+`"}`)
		case "starts":
			b.starts()
		case "lazy":
			b.lazy()
		case "remote":
			b.remote()
		case "members":
			b.members()
		case "secrets":
			b.secrets()
		case "bounds":
			b.bounds()
		case "images":
			b.images()
		default:
			b.scale()
		}
	}
}

// chosen returns the items that were asked for by name, or all if none was.
func chosen[T any](all []T, asked []string, name func(T) string) []T {
	if some := slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(asked, name(item)) }); len(some) > 0 {
		return some
	}
	return all
}

const everything = "@modelcontextprotocol/server-everything"

func (b bench) everything() []string {
	return []string{b.node, b.tools + "/servers/node_modules/" + everything + "/dist/index.js"}
}

func (b bench) wrappers() []wrapper {
	before := func(words ...string) func([]string, int) []string {
		return func(server []string, _ int) []string { return slices.Concat(words, server) }
	}
	return []wrapper{
		{"direct", before()},
		{"relay", before("/bin/sh", "-c", `cat | "$@" | cat`, "sh")},
		{"bubblewrap", before("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--die-with-parent", "--new-session")},
		{"sandbox-runtime", before(b.node, b.tools+"/peers/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js")},
		{"stockade", b.underStockade},
	}
}

// underStockade leaves every setting at its default, but for a name and scope.
func (b bench) underStockade(server []string, copy int) []string {
	name := fmt.Sprintf("%s-%d", filepath.Base(server[0]), copy)
	if server[0] == b.minimal {
		name += "-" + server[1]
	}
	return slices.Concat([]string{b.stockade, "run", "--name", name, "--scope", name, "--"}, server)
}

const small = `{"message":"hello"}`

func sized(bytes int) string { return fmt.Sprintf(`{"size":%d}`, bytes) }

// compare takes the wrappers in turn in each round, so that all meet the same noise.
func (b bench) compare(title string, wrappers []wrapper, server []string, large string) {
	const rounds = 21
	starts, calls, larges := make([]samples, len(wrappers)), make([]samples, len(wrappers)), make([]samples, len(wrappers))
	for round := range rounds + 1 {
		for i, w := range wrappers {
			s := b.start(w.wrap(server, 0))
			if round > 0 { // the first warms caches, and is stockade's first use
				starts[i], calls[i], larges[i] = append(starts[i], s.ready), append(calls[i], s.time(300, small)...), append(larges[i], s.time(3, large)...)
			}
			s.stop()
		}
	}
	fmt.Printf("\n| %s | start to tool list | small call | 1 MiB text result | memory added | straight after 2,000 calls | each, with ten running |\n|---|---|---|---|---|---|---|\n", title)
	for i, w := range wrappers {
		fmt.Printf("| %s | %s | %s | %s | %.1f MB | %.1f MB | %.1f MB |\n",
			w.name, starts[i], calls[i], larges[i], b.added(w, server, 1), b.busy(w, server), b.added(w, server, 10))
	}
}

// starts shows how much the ratio of two starts varies from run to run.
func (b bench) starts() {
	pair := chosen(b.wrappers(), []string{"sandbox-runtime", "stockade"}, func(w wrapper) string { return w.name })
	server := []string{b.minimal, "1"}
	fmt.Print("\n| starts | sandbox-runtime | stockade | ratio |\n|---|---|---|---|\n")
	for run := range 10 {
		theirs, ours := b.inTurn(11, pair[0].wrap(server, 0), pair[1].wrap(server, 0))
		fmt.Printf("| run %d | %s | %s | %.3f |\n", run+1, theirs, ours, ours.over(theirs))
	}
}

// inTurn times two lines to their tool lists, after one round that warms caches.
func (b bench) inTurn(rounds int, one, other []string) (ones, others samples) {
	ready := func(argv []string) time.Duration {
		s := b.start(argv)
		defer s.stop()
		return s.ready
	}
	for range rounds + 1 {
		ones, others = append(ones, ready(one)), append(others, ready(other))
	}
	return ones[1:], others[1:]
}

// busy is added for one copy that has had no time to tidy up.
func (b bench) busy(w wrapper, server []string) float64 {
	s := b.start(w.wrap(server, 0))
	defer s.stop()
	s.time(2000, small)
	return pssBeside(s.cmd.Process.Pid, server)
}

// added returns what each of some running copies has in memory beside its server, in MB.
func (b bench) added(w wrapper, server []string, copies int) (mb float64) {
	var running []*session
	for i := range copies {
		b.start(w.wrap(server, i)).stop()
		s := b.start(w.wrap(server, i))
		defer s.stop()
		s.time(100, small)
		running = append(running, s)
	}
	time.Sleep(2 * time.Second)
	for _, s := range running {
		mb += pssBeside(s.cmd.Process.Pid, server)
	}
	return mb / float64(copies)
}

// samples print as their median.
type samples []time.Duration

func (s samples) median() time.Duration { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) over(other samples) float64 { return float64(s.median()) / float64(other.median()) }

func (s samples) String() string {
	switch median := s.median(); {
	case median < time.Millisecond:
		return fmt.Sprintf("%d µs", median.Microseconds())
	case median < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", median.Seconds()*1000)
	default:
		return fmt.Sprintf("%d ms", median.Milliseconds())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
