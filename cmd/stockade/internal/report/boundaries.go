package report

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/wrapping"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

// A Boundary is a place where text, data or code passes to a party that trusts it.
type Boundary struct {
	ID    string   `json:"id"`
	What  Text     `json:"what"`
	Guard Text     `json:"guard"`
	Open  []string `json:"open_for"` // the servers for which that guard is absent
}

// The ids of the boundaries.
const (
	supply   = "supply"
	content  = "content"
	toModel  = "context"
	calls    = "calls"
	machine  = "machine"
	approval = "approval"
	network  = "network"
)

func (b *builder) boundaries() {
	unseen := func(s *server) bool { return s.known == nil }
	loose := func(s *server) bool { return s.local() && !s.confined() }
	b.Trust.Boundaries = []Boundary{
		{supply, "A publisher's code runs on this machine", "Pinned descriptors, and a lock on what npx or uvx would fetch", b.names(func(s *server) bool { return s.local() && unseen(s) })},
		{content, "Text that anyone can write enters a server", "The `untrusted` label, and a scan of results", b.names(unseen)},
		{toModel, "A server's text reaches the model", "Pins and the poisoning scan", b.names(unseen)},
		{calls, "The model calls a tool", "Pins, schemas and Rego", b.names(unseen)},
		{machine, "A server reads files and secrets", "The sandbox, and path and variable grants", b.names(loose)},
		{approval, "A call acts on what the model has read", "Taint: a person approves", b.names(func(s *server) bool {
			return s.has(interpose.Consequential) && (unseen(s) || s.known.Effective.Taint == profiles.TaintLog)
		})},
		{network, "Data leaves this machine", "Host grants", b.names(func(s *server) bool { return !s.confined() || s.remote || s.public() })},
	}
	b.Trust.Coverage = "Trusted: the kernel, the host program and the user at a terminal. Not trusted: every server, all that it writes, and the model once it has read that."
	b.Trust.Servers = []Server{}
	for _, s := range b.servers {
		s.Secrets, s.HeldLabels = s.secrets(), s.heldLabels()
		b.Trust.Servers = append(b.Trust.Servers, s.Server)
		b.exposure(s)
	}
	for _, s := range b.filtered() {
		b.confinement(s)
	}
	for _, fault := range b.Survey.Faults {
		b.Trust.add(Finding{ID: "config_unreadable", Severity: Medium, Title: say("The servers in %s are unknown", fault.File),
			Evidence: from("config", "%s", fault.Error), Assumptions: []Text{"Its host may read it all the same, and start them unprotected."},
			Fix: &Fix{say("Correct %s.", fault.File), byUser, "`stockade wrap --check` lists its servers."}})
	}
}

// exposure reports an entry that stockade does not fully stand in front of.
func (b *builder) exposure(s *server) {
	f := Finding{ID: string(s.Status), Severity: High, Server: s.Name, Fix: s.protect()}
	if s.entry != nil {
		f.Evidence = s.listed()
		b.plainSecrets(s)
	}
	switch s.Status {
	case wrapping.Protected:
		return
	case wrapping.Moved:
		f.Severity, f.Title = Low, say("%s cannot start: its entry names a stockade that is gone", s.Name)
	case wrapping.FilterOnly:
		f.Title, f.Evidence = say("%s is filtered, but runs without a sandbox", s.Name), s.setting("backend")
	case wrapping.Remote:
		f.Severity, f.Title = Medium, say("%s is reached over HTTP, and nothing filters its messages: its descriptors can change unseen", s.Name)
		if u, err := url.Parse(s.entry.Entry.URL); err == nil && u.Host != "" {
			f.Evidence = append(f.Evidence, from("config", "it is at %s", u.Scheme+"://"+u.Host)...)
			if u.Scheme == "http" && !profiles.SecureURL(u) {
				f.ID, f.Severity, f.Title = "remote_cleartext", High, say("%s is reached without TLS: anyone on the way can read its tokens and rewrite its tools", s.Name)
				f.Fix = &Fix{say("Give %s an https address%s.", s.Name, s.where()), byUser, "Its address in the next report starts with https."}
			}
		}
	case wrapping.Supplied:
		f.Severity, f.Title = Medium, say("%s is supplied by its host, out of stockade's reach", s.Name)
	case wrapping.Container:
		f.Severity, f.Title = Medium, say("%s runs in a container, and nothing filters its messages", s.Name)
		f.Assumptions = []Text{"The container is taken to have a network and something worth reading: its options were not examined."}
	default:
		f.Title = say("%s runs with all of the user's files and network, and nothing filters its messages", s.Name)
		if s.Status == wrapping.Unwrappable {
			f.Evidence = append(f.Evidence, from("config", "it cannot be wrapped: %s", s.entry.Reason)...)
		}
		if s.entry.Entry.Confined {
			f.Severity, f.Title = Medium, say("%s is in its host's sandbox, and nothing filters its messages", s.Name)
			f.Assumptions = []Text{"The rules of that sandbox were not examined."}
		}
	}
	b.Trust.add(f)
}

func (b *builder) plainSecrets(s *server) {
	e := s.entry.Entry
	// Not a reference that the host fills in, or that a shell would.
	literal := func(text string) bool { return e.Expand(text) == text && !strings.HasPrefix(text, "$") }
	var places []Text
	for _, v := range e.Variables {
		if literal(v.Value) && profiles.SecretsIn([]string{v.Name + "=" + v.Value}) != nil {
			places = append(places, code(v.Name))
		}
	}
	if slices.ContainsFunc(profiles.SecretsIn(withoutNames(e.Argv)), func(secret string) bool { return literal(secret) && !strings.Contains(secret, "$") }) {
		places = append(places, "its command line, which other users can list")
	}
	if places != nil {
		b.Trust.add(Finding{ID: "secret_in_config", Severity: Low, Server: s.Name, Title: say("The entry of %s holds a secret in plain text", s.Name),
			Evidence:    from("config", "%s has a value in %s", s.File, join(places, ", and in ", "")),
			Assumptions: []Text{"It is taken for a secret by its name or shape. Any server outside a sandbox can read that file."},
			Fix:         &Fix{say("Have the host pass the secret of %s from a variable or its own store, and replace it.", s.Name), byUser, say("%s no longer holds the value.", s.File)}})
	}
}

// withoutNames drops the values of --header-env, which only say where a secret is.
func withoutNames(argv []string) (rest []string) {
	for i, word := range argv {
		if i == 0 || argv[i-1] != "--header-env" {
			rest = append(rest, word)
		}
	}
	return rest
}

// confinement reports where a sandbox is wider or weaker than it should be.
func (b *builder) confinement(s *server) {
	d := s.known
	if d.Refused != nil {
		b.Trust.add(Finding{ID: "floor_refused", Severity: Low, Server: s.Name, Title: say("The floor keeps %s from starting", s.Name),
			Evidence: from("settings", "%s", d.Refused), Assumptions: []Text{"The rest of this report treats it as if it ran."}})
	}
	for _, key := range []string{"write", "read"} {
		for _, v := range d.Settings[key] {
			if path := filepath.Clean(v.Text); s.confined() && (path == "~" || path == "/" || strings.HasPrefix(b.Store.Home()+"/", path+"/")) {
				b.Trust.add(Finding{ID: "broad_grant", Severity: Medium, Server: s.Name, Title: say("%s can %s the whole of HOME, but for its dot files", s.Name, Text(key)),
					Evidence: s.setting(key, v.Text),
					Fix:      &Fix{say("Replace the grant %s of %s by the folders that it works on.", "--"+key+"="+v.Text, s.Name), byUser, say("%s lists only those.", "stockade status "+s.Name)}})
			}
		}
	}
	if s.confined() && s.public() && len(d.Effective.Read)+len(d.Effective.Write)+len(d.Named)+len(d.Effective.Env) > 0 {
		b.Trust.add(Finding{ID: "open_egress", Severity: Medium, Server: s.Name, Title: say("%s can send what it is granted to any public host, without the model", s.Name),
			Evidence:    append(s.setting("net", "public"), from("settings", "it has %s", s.grants())...),
			Assumptions: []Text{"This matters if the server itself turns hostile."},
			Fix:         &Fix{say("Give %s named hosts in place of `public`, or take away its paths and variables.", s.Name), byUser, say("%s shows one of the two gone.", "stockade status "+s.Name)}})
	}
	if s.confined() && d.Running && !d.Sandboxed && !s.remote {
		b.Trust.add(Finding{ID: "not_restarted", Severity: High, Server: s.Name, Title: say("%s is still running without the sandbox that its settings now ask for", s.Name),
			Evidence: from("start", "a running copy has the backend `none`"),
			Fix:      &Fix{say("Restart %s in its host.", s.Name), byUser, say("%s shows its sandbox.", "stockade status "+s.Name)}})
	}
	if s.confined() && d.Sandboxed {
		b.gaps(s)
	}
	for _, a := range d.Alerts {
		b.Trust.add(Finding{ID: "alert", Severity: High, Server: s.Name, Title: say("A file that runs outside the sandbox appeared where %s can write", s.Name),
			Evidence: from("ledger", "%s, at %s", a.Path, a.Time), Assumptions: []Text{"The server may have written it; so may the user."},
			Fix: s.review()})
	}
	b.refusedRequests(s)
	var hosts []string
	for _, block := range d.Blocked {
		if !block.Ignored && block.Request+block.Secrets == "" {
			hosts = append(hosts, block.Host)
		}
	}
	if hosts != nil {
		b.Trust.add(Finding{ID: "blocked_host", Severity: Low, Server: s.Name, Title: say("%s tried to reach hosts that it is not granted", s.Name),
			Evidence: from("ledger", "the sandbox blocked %s", hosts), Fix: s.review()})
	}
}

// gaps gives one finding for each cause, since that is the machine's and not the server's.
func (b *builder) gaps(s *server) {
	for _, gap := range supervisor.Gaps(*s.known.Sandbox) {
		title := say("The sandbox does not enforce %s", gap.Layers)
		evidence := from("start", "%s at %s: %s", s.Name, s.known.LastStart, gap.Why)
		if !slices.ContainsFunc(b.Trust.Findings, func(f Finding) bool { return f.Title == title }) {
			names := b.names(func(s *server) bool {
				return s.confined() && s.known.Sandboxed && slices.ContainsFunc(supervisor.Gaps(*s.known.Sandbox), func(g supervisor.Gap) bool { return slices.Equal(g.Layers, gap.Layers) })
			})
			b.lacks = append(b.lacks, say("Sandboxes with %s: %d, because %s.", Text(gap.Lack()), len(names), gap.Why))
			b.Trust.add(Finding{ID: "unenforced", Severity: Low, Title: title, Evidence: append(evidence, from("start", "it holds for %s", names)...),
				Fix: &Fix{"Apply the fix that `stockade doctor` gives for the layers that are not enforced.", byAdmin, "`stockade doctor` shows every layer as enforced."}})
		}
	}
}
