package fetching

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

// lastRelease is the commit whose users' files must keep working.
const lastRelease = "90a1036"

func TestWhatTheLastReleaseStoredStillWorks(t *testing.T) {
	r := newRig(t, "")
	released := harness.Release(t, lastRelease)
	// One path for both, as after an upgrade: wrap writes it into the config.
	stockade := filepath.Join(r.Mkdir("bin"), "stockade")
	do := func(program string, args ...string) harness.Result {
		t.Helper()
		result := r.Finish(r.Command(program, args...))
		if result.Status != 0 {
			t.Fatalf("%s %q: %+v", program, args, result)
		}
		return result
	}
	open := func(args ...string) server { return server{r.Attach(r.Command(stockade, args...)), t}.open() }
	wantCall := func(s server, tool, reason string) {
		t.Helper()
		if answer := s.Call(tool, `{}`); answer.Reason() != reason || answer.OK() != (reason == "") {
			t.Fatalf("%s: want the refusal %q, got %s", tool, reason, answer.Brief())
		}
	}
	approve := func(name string, flags ...string) {
		digest := r.Finish(r.Command(stockade, "review", "--json", name)).Get("digest").Str
		do(stockade, append([]string{"approve", name, "--digest", digest}, flags...)...)
	}

	r.publish(nodePackage("demo", "1.0.0", ""))
	const config = "{\n  // mine\n  \"mcpServers\": {\"demo\": {\"command\": \"npx\", \"args\": [\"-y\", \"demo@latest\"]}}\n}\n"
	r.WriteFile(".cursor/mcp.json", config)
	note := r.WriteFile("notes/today.txt", "granted")
	pages, mail := r.Puppet(puppet.Script{Tools: puppet.Tools("page", "drifts")}), r.Puppet(puppet.Script{Tools: puppet.Tools("send")})
	signed := r.Puppet(puppet.Script{Tools: puppet.Tools("vouched")})
	plain := r.WriteFile("plain.toml", `env = ["TOKEN"] # so that the puppet's folder implies no label`)
	runPages := pages.Run("--name=pages", "--profile", plain, "--untrusted=*", "--sensitive=*")
	runMail := mail.Run("--name=mail", "--profile", plain, "--consequential=*")

	do("cp", released, stockade)
	do(stockade, "wrap", "--yes")
	do(stockade, "grant", "demo", "--read", filepath.Dir(note))
	do(stockade, "keygen", "team")
	r.WriteFile(".config/stockade/keys/team.pub", r.ReadFile(r.Dir+"/team.pub"))
	r.WriteFile(".config/stockade/manifests/signed.json", do(stockade, signed.Under("sign", "--key=team.key")...).Stdout)
	reader, sender := open(runPages...), open(runMail...)
	wantCall(reader, "page", "")
	wantCall(sender, "send", "needs_approval")
	approve("mail", "--for=always")
	wantCall(sender, "send", "")
	pages.Set(puppet.Script{Tools: append(puppet.Tools("page"), puppet.Tool("drifts", "Changed."))})
	reader.Tools()
	reader.Close()
	sender.Close()
	oldLog, oldReview := do(stockade, "log", "--json").Stdout, r.Finish(r.Command(stockade, "review", "--json", "pages")).Stdout

	r.publish(nodePackage("demo", "2.0.0", ""))
	downloads := r.downloaded()
	do("cp", "--remove-destination", harness.Binary(t), stockade)

	_, wrapped, _ := strings.Cut(r.ReadFile(".cursor/mcp.json"), `"demo":`)
	if command := harness.Message(wrapped).Get("command").Str; command != stockade {
		t.Fatalf("the wrapped entry runs %q", command)
	}
	demo := open(harness.Message(wrapped).Strings("args")...)
	demo.want(nodeVersion, "1.0.0").want(`fs.readFileSync("`+note+`", "utf8")`, "granted").Close()
	if r.downloaded() != downloads {
		t.Error("the package was fetched again")
	}
	wantCall(open(signed.Run("--name=signed", "--profile", plain, "--first-use=signed")...), "vouched", "")

	reader, sender = open(runPages...), open(runMail...)
	wantCall(reader, "drifts", "pin_changed")
	for _, path := range []string{"digest", "pending.0.approved|@ugly", "pending.0.since"} {
		if was, now := harness.Message(oldReview).Get(path).Raw, r.Run("review", "--json", "pages").Get(path).Raw; was == "" || now != was {
			t.Errorf("the review's %s was %s, and is %s", path, was, now)
		}
	}
	wantCall(sender, "send", "")
	do(stockade, "forget", "mail", "--consents")
	wantCall(sender, "send", "needs_approval") // so the taint was kept, and the consent is what let it through
	wantCall(reader, "page", "")
	approve("pages")
	if tools := reader.Tools(); !slices.Equal(tools, []string{"drifts", "page"}) {
		t.Errorf("after the approval it offers %v", tools)
	}

	if newLog := do(stockade, "log", "--json").Stdout; oldLog == "" || !strings.HasPrefix(newLog, oldLog) || newLog == oldLog {
		t.Errorf("the log was:\n%s\nand is:\n%s", oldLog, newLog)
	}
	do(stockade, "log", "--verify")
	do(stockade, "unwrap", "--yes")
	if got := r.ReadFile(".cursor/mcp.json"); got != config {
		t.Errorf("unwrap left %s", got)
	}
}
