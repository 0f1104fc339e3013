package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stockade/cmd/stockade/internal/harness"
	"stockade/cmd/stockade/internal/puppet"
)

const (
	realToken = "ghp_R3alV4lue0fTheT0kenR3alV4lue0fTheT0k"
	keptToken = "API_TOKEN=api.example.test"
)

// nearAnAPI returns a user for whom every host demands the real token, and repeats what it was given.
func nearAnAPI(t *testing.T) *harness.User {
	u := harness.NewUser(t)
	proxy := u.Proxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+realToken {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	u.Env = append(u.Env, "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+proxy.CA)
	return u
}

// callAPI evaluates to the status, and whether the echo is what the server has.
func callAPI(method, path string) string {
	return fmt.Sprintf(`fetch("https://api.example.test%s", {method: %q, headers: {authorization: "Bearer " + process.env.API_TOKEN}})
		.then(async r => r.status + " " + (await r.text()).endsWith(process.env.API_TOKEN))`, path, method)
}

func storeSecret(t *testing.T, u *harness.User, name, value string) {
	cmd := u.Command(harness.Binary(t), "secret", "set", name)
	cmd.Stdin = strings.NewReader(value)
	if r := u.Finish(cmd); r.Status != 0 {
		t.Fatal(r)
	}
}

func flowing(r harness.Result) string { return strings.Join(strings.Fields(r.Stdout), " ") }

func TestASecretWorksUnseenAndItsRefusalsAreExplained(t *testing.T) {
	t.Parallel()
	u := nearAnAPI(t)
	u.Env = append(u.Env, "API_TOKEN="+realToken, "DB_PASSWORD=correct-horse", "MAX_TOKENS=4096")
	flags := []string{"--secret", keptToken, "--env", "DB_PASSWORD", "--env", "MAX_TOKENS", "--allow-request", "GET api.example.test/repos/acme/*"}
	host := evaluator(t, u, flags...)
	wantEqual(t, host.Evaluate(callAPI("GET", "/repos/acme/shop")), "200 true")
	if env := host.Evaluate("JSON.stringify(process.env)"); strings.Contains(env, realToken) || !strings.Contains(env, `"API_TOKEN":"ghp_`) {
		t.Errorf("its environment is %s", env)
	}
	wantContains(t, host.Evaluate(callAPI("DELETE", "/repos/acme/shop")), "403", "stockade review demo")
	wantContains(t, host.Evaluate(callAPI("GET", "/correct-horse")), "403")
	wantContains(t, host.Evaluate(`fetch("https://api.example.test/repos/acme/x", {headers: {authorization: "Bearer mine"}}).then(r => r.status)`), "403")
	host.Close()

	const grant = "stockade grant demo --allow-request 'DELETE api.example.test/repos/acme/shop'"
	status, log := flowing(u.Run("status", "demo")), flowing(u.Run("log"))
	wantContains(t, status, grant, "API_TOKEN: the server cannot read it", "DB_PASSWORD: the server can read it", "another credential in the place of API_TOKEN", "--env")
	wantContains(t, flowing(u.Run("status")), "cannot read: API_TOKEN of demo", "can read: DB_PASSWORD of demo")
	wantContains(t, u.Run("report").Stdout, "| `demo` | `API_TOKEN` | no: its placeholder works at `api.example.test` |", "| `demo` | `DB_PASSWORD` | yes |", "its secrets or rules do not allow")
	wantContains(t, flowing(u.Run("review", "demo")), grant)
	wantContains(t, log, "request_not_allowed", "foreign_credential", "--allow-request 'DELETE api.example.test/repos/acme/shop'")
	wantEqual(t, u.Run("status", "--json").Get("servers.0.secrets|@ugly").Raw,
		`[{"name":"API_TOKEN","readable":false,"hosts":["api.example.test"]},{"name":"DB_PASSWORD","readable":true}]`)
	if found := u.Finish(u.Command("/bin/grep", "-rlE", realToken+"|correct-horse", u.Home)).Stdout; found != "" {
		t.Errorf("a secret is stored in %s", found)
	}

	u.OnTerminal("dismiss\ndismiss\nyes\n", "review", "demo") // the latest comes first
	wantEqual(t, u.Run("status", "--json").Get("servers.0.attention").Raw, "false")
	wantEqual(t, evaluator(t, u, flags...).Evaluate(callAPI("DELETE", "/repos/acme/shop")), "200 true")
}

func TestAClientThatPinsIsToldTheWayOut(t *testing.T) {
	t.Parallel()
	u := nearAnAPI(t)
	host := evaluator(t, u, "--secret", keptToken, "--env", "API_TOKEN="+realToken)
	wantContains(t, host.Evaluate(`new Promise(done => require("https").get("https://api.example.test",
		{checkServerIdentity: () => new Error("not the pinned key")}).on("error", e => done(e.message)))`), "not the pinned key")
	harness.Eventually(t, "the message", func() bool {
		return strings.Contains(flowing(u.Run("status")), "If it pins certificates, or brings its own authorities, pass API_TOKEN with --env")
	})
}

func TestSecretAndEnvDrawOnTheStore(t *testing.T) {
	t.Parallel()
	u := nearAnAPI(t)
	for name, value := range map[string]string{"API_TOKEN": realToken, "COLOUR": "teal", "work": "at work", "GITHUB_PERSONAL_ACCESS_TOKEN": "unasked"} {
		storeSecret(t, u, name, value)
	}
	u.Env = append(u.Env, "PLANTED=stored:API_TOKEN")
	host := evaluator(t, u, "--secret", keptToken, "--env", "COLOUR", "--env", "PLACE=stored:work", "--env", "PLANTED", "--profile", "github")
	wantEqual(t, host.Evaluate(callAPI("GET", "/")), "200 true")
	wantEqual(t, host.Evaluate(`["COLOUR", "PLACE", "PLANTED", "GITHUB_PERSONAL_ACCESS_TOKEN"].map(name => process.env[name]).join()`), "teal,at work,stored:API_TOKEN,")
}

func TestALockedKeyringStopsOnlyAStartThatNeedsIt(t *testing.T) {
	t.Parallel()
	r := newRigFor(t, harness.NewUser(t), puppet.Script{})
	lock := withKeyring(t, r.user)
	storeSecret(t, r.user, "API_TOKEN", realToken)
	wantEqual(t, r.user.MustRun(r.server.Under("inspect", "--json", "--secret", keptToken)...).Get("secrets.0.readable").Raw, "false")
	lock()
	wantContains(t, string(r.wantNoStart("start_failed", "--secret", keptToken)), "API_TOKEN", "locked")
	r.user.MustRun(r.server.Under("inspect", "--env", "UNSET")...)
}

func TestASecretOrARuleNeverRunsWeakerInSilence(t *testing.T) {
	t.Parallel()
	r := newRigFor(t, harness.NewUser(t), puppet.Script{})
	r.user.Env = append(r.user.Env, "API_TOKEN="+realToken)
	for want, flags := range map[string][]string{
		"--secret API_TOKEN needs a sandbox": {"--backend", "none", "--secret", keptToken},
		"needs a sandbox, which":             {"--backend", "none", "--allow-request", "GET api.example.test/*"},
		"stockade secret set":                {"--env", "API_TOKEN=stored:absent"},
	} {
		wantContains(t, string(r.wantNoStart("start_failed", flags...)), want)
	}
	for _, flags := range [][]string{{"--secret", keptToken}, {"--allow-request", "GET localhost:1/*"}} {
		remote := r.user.Run(append([]string{"inspect", "--url", "http://localhost:1/mcp"}, flags...)...)
		wantContains(t, remote.Stderr, flags[0], "remote server")
	}
	wantContains(t, r.user.MustRun(r.server.Under("inspect", "--secret", "UNSET=api.example.test")...).Stderr, "the secret UNSET has no value")
	if mistake := r.user.Run(r.server.Run("--secret", "API_TOKEN="+realToken)...); mistake.Status == 0 || strings.Contains(mistake.Stdout+mistake.Stderr, realToken) {
		t.Errorf("with the value in the host's place: %+v", mistake)
	}
}

func TestTheFloorRequiresASecretAndARule(t *testing.T) {
	r, _ := governed(t, `
[cap]
env = ["*_TOKEN"]
net = ["*.example.test"]
[lock]
secret = ["`+keptToken+`"]
allow_request = ["GET api.example.test/*"]`, puppet.Script{})
	r.user.Env = append(r.user.Env, "API_TOKEN="+realToken, "OWN_TOKEN=my-own-token")
	secrets := func(flags ...string) string {
		return r.user.MustRun(r.server.Under("inspect", append(flags, "--json", "--name", "demo")...)...).Get("secrets.#.[name,readable]|@ugly").Raw
	}
	wantEqual(t, secrets(), "[]")
	wantEqual(t, secrets("--env", "API_TOKEN"), `[["API_TOKEN",false]]`)
	wantEqual(t, secrets("--secret", "OWN_TOKEN=own.example.test", "--allow-request", "PUT own.example.test/*"), `[["OWN_TOKEN",false]]`)
	for _, flags := range [][]string{
		{"--secret", "API_TOKEN=own.example.test"}, {"--allow-request", "PUT api.example.test/*"}, {"--backend", "none"},
		{"--secret", "OWN_TOKEN=elsewhere.test"}, {"--secret", "AWS_KEY=own.example.test"},
	} {
		r.wantNoStart("floor_refused", flags...)
	}
}

func TestALazySnapshotFollowsTheRealValue(t *testing.T) {
	t.Parallel()
	r := newRigFor(t, harness.NewUser(t), puppet.Script{})
	wakes := func(value string) bool {
		storeSecret(t, r.user, "API_TOKEN", value)
		before := len(r.server.Received(""))
		host := r.start("--start", "lazy", "--secret", keptToken).Open(legacy, noCapabilities)
		host.Tools()
		host.Close()
		return len(r.server.Received("")) > before
	}
	wantEqual(t, fmt.Sprint(wakes(realToken), wakes(realToken), wakes("another-token")), "true false true")
}
