package realworld

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"stockade/cmd/stockade/internal/harness"
	"stockade/profiles"
)

// A server is one table of testdata/*.toml. In all its text PROJECT stands for
// the working folder, and {TOKEN} for a made-up secret.
type server struct {
	Line string // its makers' command, after any NAME=VALUE
	// SecretLine is for TestSecrets, if Line does not have its tokens in variables.
	SecretLine string `toml:"secret_line"`
	Grants     string // flags that it needs beside its profile
	Needs      string // a key of [needs]
	Before     string // a shell line that sets the scene

	Calls []string // each is a tool's name, a space and its arguments
	Want  string   // is in the last answer; "stubbed" if not given
	After string   // a shell line that succeeds once the job is done
	// Varies is set if two bare runs differ too, in times or ids. The last
	// answer and the files' content are then judged by Want and After alone.
	Varies bool

	// Reply is the least that it accepts from its service, unless a key of
	// Replies is in the request's host and path.
	Reply   string
	Replies map[string]string
	// Unasked has patterns for hosts that it calls by itself, and does its job
	// without. A result may then carry a note that one was blocked.
	Unasked []string
	// Outputs counts the results that name a file in its private space, and so get a note of where the copy is.
	Outputs int
	// DescribesMachine is set if its descriptors tell what it finds around it, so that only their names can agree.
	DescribesMachine bool `toml:"describes_machine"`
	// Held are tools that look like an attack, and so wait for review.
	Held []string
	// Redirects is set if it follows one, and so can be sent to another host.
	Redirects bool
}

const token = "made-up-token"

func readServers(t *testing.T) (servers map[string]server) {
	files, err := filepath.Glob("testdata/*.toml")
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		must(t, toml.NewDecoder(strings.NewReader(strings.ReplaceAll(string(text), "{TOKEN}", token))).DisallowUnknownFields().Decode(&servers))
	}
	return servers
}

func TestServers(t *testing.T) {
	servers := readServers(t)
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		t.Run(name, func(t *testing.T) { servers[name].compare(t, name) })
	}
}

// An outcome is what a host, the service and the user can see of one run.
type outcome struct {
	offers map[string]string // the JSON of each descriptor, by its kind and name
	answer string
	hosts  map[string]bool   // whether the token arrived there
	files  map[string]string // the digest of each file in the project
}

func (s server) compare(t *testing.T, name string) {
	installed := install(t, name, s.Line)
	var bare, wrapped outcome
	var profile string
	// Each is a test of its own for the sake of its namespaces.
	ok := t.Run("bare", func(t *testing.T) {
		r := s.prepare(t, name)
		r.service.answerAllNames(t, r.User)
		cmd := installed.bare(t, r.User, r.argv)
		cmd.SysProcAttr.Setpgid = true
		host := r.Attach(cmd)
		// Some servers outlive their stdin.
		t.Cleanup(func() { _ = syscall.Kill(-host.Process.Pid, syscall.SIGKILL) })
		bare = r.work(host)
	}) && t.Run("wrapped", func(t *testing.T) {
		r := s.prepare(t, name)
		r.service.proxy(t, r.User)
		args := append([]string{"run", "--name", "s"}, r.words(s.Grants)...)
		if profile = profiles.Proposed(installed.name); profile != "" {
			args = append(args, "--profile", profile)
		}
		host := r.Start(slices.Concat(args, []string{"--"}, r.argv)...)
		wrapped = r.work(host)
		if s.Redirects {
			r.refusesARedirect(host)
		}
	})
	if !ok || bare.offers == nil || wrapped.offers == nil {
		return
	}
	unasked := func(host string, _ bool) bool { return profiles.Globs(s.Unasked).Match(host) }
	maps.DeleteFunc(bare.hosts, unasked)
	maps.DeleteFunc(wrapped.hosts, unasked)
	tools := slices.DeleteFunc(slices.Collect(maps.Keys(bare.offers)), func(key string) bool { return !strings.HasPrefix(key, "tools ") })
	for _, tool := range s.Held {
		delete(bare.offers, "tools "+tool)
		delete(wrapped.offers, "tools stockade_notice_s")
	}
	same(t, "descriptor", bare.offers, wrapped.offers)
	same(t, "token sent to", bare.hosts, wrapped.hosts)
	same(t, "file", bare.files, wrapped.files)
	if bare.answer != wrapped.answer {
		t.Errorf("the answer\nbare:    %.1500s\nwrapped: %.1500s", bare.answer, wrapped.answer)
	}
	t.Logf("%s %s: %d tools, proposed profile %q, reaches %v", installed.name, installed.version, len(tools), profile, slices.Sorted(maps.Keys(wrapped.hosts)))
}

func same[V comparable](t *testing.T, what string, bare, wrapped map[string]V) {
	t.Helper()
	for key, b := range bare {
		if w, ok := wrapped[key]; !ok {
			t.Errorf("%s %s: only bare", what, key)
		} else if b != w {
			t.Errorf("%s %s\nbare:    %.1000s\nwrapped: %.1000s", what, key, fmt.Sprint(b), fmt.Sprint(w))
		}
	}
	for key := range wrapped {
		if _, ok := bare[key]; !ok {
			t.Errorf("%s %s: only wrapped", what, key)
		}
	}
}

// A run is a fresh user, offline, with a project and all that the server talks to.
type run struct {
	*harness.User
	server
	t       *testing.T
	argv    []string
	service *service
}

func (s server) prepare(t *testing.T, name string) *run {
	r := &run{User: serverUser(t, name), server: s, t: t}
	r.Dir = r.Mkdir("code/shop")
	r.WriteFile(r.Dir+"/README.md", "A shop for tea.\n")
	r.WriteFile(".gitconfig", "[user]\nname = Ada\nemail = ada@home.example\n")
	env, argv := splitLine(r.words(s.Line))
	goOffline(t, r.User)
	r.service = newService(t, r.User, s)
	if s.Needs != "" {
		needs[s.Needs](t, r.User)
	}
	r.shell(s.Before)
	r.Env, r.argv = append(r.Env, env...), argv
	return r
}

func (r *run) expand(text string) string { return strings.ReplaceAll(text, "PROJECT", r.Dir) }

// words splits a line at its spaces, and leaves names such as ADO_PROJECT alone.
func (r *run) words(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		at := strings.Index(word, "=") + 1
		words[i] = word[:at] + r.expand(word[at:])
	}
	return words
}

// neutral takes this user's own folder out of a text.
func (r *run) neutral(text string) string { return strings.ReplaceAll(text, filepath.Dir(r.Home), "") }

func (r *run) shell(line string) {
	r.t.Helper()
	if result := r.Finish(r.Command("/bin/sh", "-ec", r.expand(line))); result.Status != 0 {
		r.t.Fatalf("%s:\n%s%s", line, result.Stdout, result.Stderr)
	}
}

// work lists all that the server offers, and has it do the job.
func (r *run) work(host *harness.Host) outcome {
	o := outcome{offers: r.list(host)}
	var answer harness.Message
	for _, call := range r.Calls {
		if answer = r.call(host, call); !answer.OK() {
			break
		}
	}
	want := r.Want
	if want == "" {
		want = "stubbed"
	}
	if !answer.OK() || !strings.Contains(answer.Get("result").Raw, want) {
		r.t.Fatalf("no %q in %s\nafter %q", want, answer.Brief(), r.service.requests())
	}
	if notes := host.Count(`"stockade:`); notes > r.Outputs && r.Unasked == nil {
		r.t.Errorf("stockade adds %d notes to honest work; the last answer ends in %.500s", notes, answer.Get("result.content.@reverse.0.text"))
	}
	r.shell(r.After)
	if !r.Varies {
		// Not _meta, which holds stockade's labels.
		content := slices.DeleteFunc(answer.Get("result.content").Array(), func(part gjson.Result) bool {
			return strings.HasPrefix(part.Get("text").String(), "stockade:")
		})
		for _, part := range append(content, answer.Get("result.structuredContent")) {
			o.answer += r.canonical(part)
		}
	}
	o.hosts, o.files = r.service.hosts(), r.files()
	return o
}

func (r *run) call(host *harness.Host, call string) harness.Message {
	tool, arguments, _ := strings.Cut(r.expand(call), " ")
	return host.Call(tool, arguments)
}

func (r *run) list(host *harness.Host) map[string]string {
	opening := host.Initialize(harness.Legacy, `{}`)
	if !opening.OK() {
		r.t.Fatalf("initialize: %s", opening.Brief())
	}
	host.Notify("notifications/initialized", `{}`)
	offers := map[string]string{"instructions": r.neutral(opening.Get("result.instructions").String())}
	for method, kind := range map[string]string{
		"tools/list": "tools", "prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates",
	} {
		capability, _, _ := strings.Cut(method, "/")
		for params := `{}`; opening.Get("result.capabilities." + capability).Exists(); {
			page := host.Request(method, params)
			for _, item := range page.Get("result." + kind).Array() {
				key := r.neutral(kind + " " + item.Get("name").String() + item.Get("uri").String())
				if offers[key] = ""; !r.DescribesMachine {
					offers[key] = r.canonical(item)
				}
			}
			cursor := page.Get("result.nextCursor").String()
			if cursor == "" {
				break
			}
			params = fmt.Sprintf(`{"cursor":%q}`, cursor)
		}
	}
	return offers
}

// A server may put the time of its start in a schema's default, and stockade
// drops the icons that a host would have to download.
var uncompared = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|"icons":\[[^]]*\],?`)

func (r *run) canonical(value gjson.Result) string {
	return uncompared.ReplaceAllString(r.neutral(value.Get(`@pretty:{"sortKeys":true}|@ugly`).Raw), "")
}

// files leaves out .git and caches, where names are digests of times and paths.
func (r *run) files() map[string]string {
	files := map[string]string{}
	must(r.t, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" || entry.IsDir() && entry.Name() == "cache":
			return fs.SkipDir
		case entry.Type().IsRegular() && r.Varies:
			files[strings.Map(withoutDigits, r.neutral(path))] = ""
		case entry.Type().IsRegular():
			files[r.neutral(path)] = fmt.Sprintf("%x", sha256.Sum256([]byte(r.neutral(r.ReadFile(path)))))
		}
		return nil
	}))
	return files
}

func withoutDigits(c rune) rune {
	if '0' <= c && c <= '9' {
		return -1
	}
	return c
}

// refusesARedirect has the service send its server on to a name that is not granted.
func (r *run) refusesARedirect(host *harness.Host) {
	r.service.redirecting.Store(true)
	answer := r.call(host, r.Calls[len(r.Calls)-1])
	if _, reached := r.service.hosts()[otherHost]; reached {
		r.t.Errorf("it reached %s: %s", otherHost, answer.Brief())
	}
	if blocked := r.Run("status", "s", "--json").Get("servers.0.blocked").Raw; !strings.Contains(blocked, otherHost) {
		r.t.Errorf("no block of %s is recorded: %s after %s", otherHost, blocked, answer.Brief())
	}
}
