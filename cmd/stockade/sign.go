package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stockade/internal/files"
	"stockade/interpose"
	"stockade/profiles"
	"stockade/supervisor"
)

var signCommand = command{
	name: "sign",
	usage: []string{
		"--key FILE [flags] [settings] -- COMMAND...", "--key FILE [flags] [settings] --url URL", "--key FILE [flags] [settings] NAME",
		"--key FILE [flags] --renew MANIFEST", "--key FILE [flags] --tools FILE",
	},
	summary: "sign a manifest of a server, or a server's own tools",
	about: "Starts a server in its sandbox, lists all that it offers, and prints a signed manifest of its program, tree digest and descriptors. " +
		"A machine that has the manifest and trusts the key accepts those without a review. Read them first, with --dry-run.\n\n" +
		"--renew signs a manifest again, with a new expiry or a new key. --tools is for a server's author: it puts an _attestation into each tool of a JSON file.",
	example: "stockade sign --key security-2027.key --output memory.json -- \\\n  npx -y @modelcontextprotocol/server-memory",
	servers: true,
	setup: func(flags *pflag.FlagSet) func(*call) error {
		var s signing
		flags.StringVar(&s.key, "key", "", "the private key's `FILE`")
		flags.StringVar(&s.expires, "expires", "90d", "`WHEN` the manifest expires: after a duration, or at a date or time")
		flags.StringVar(&s.output, "output", "", "write to this `FILE`, and not to stdout")
		flags.BoolVar(&s.dryRun, "dry-run", false, "show what would be signed; needs no key")
		flags.BoolVar(&s.lock, "lock", false, "include the version of every dependency, so that each machine builds this tree")
		flags.BoolVar(&s.despite, "despite-findings", false, "sign even descriptors that look poisoned")
		flags.StringVar(&s.renew, "renew", "", "sign this `MANIFEST` again")
		flags.StringArrayVar(&s.trust, "trust", nil, "with --renew, the `FILE` of the public key that signed it")
		flags.StringVar(&s.tools, "tools", "", "attest the tool, or the list of tools, in this `FILE`")
		flags.BoolVar(&s.asJSON, "json", false, "with --dry-run, print JSON")
		s.settings = settingFlags(flags)
		return func(c *call) error { return s.run(c, flags.Changed("expires")) }
	},
}

type signing struct {
	key, expires, output, renew, tools string
	trust                              []string
	dryRun, despite, asJSON, lock      bool
	settings                           profiles.Layer
}

func (s signing) run(c *call, expiryGiven bool) error {
	now, ofServer := time.Now(), s.renew+s.tools == ""
	expires, err := parseTime("--expires", s.expires, now, +1)
	switch {
	case err != nil:
		return err
	case !expires.After(now):
		return usagef("--expires %s is not in the future", s.expires)
	case ofServer && c.command == nil && len(c.args) == 0, s.renew != "" && s.tools != "",
		!ofServer && (c.command != nil || len(c.args)+len(s.settings.Set) > 0 || s.dryRun):
		return usagef("give one thing to sign: a server's name, its command after --, --renew MANIFEST or --tools FILE")
	case s.lock && !ofServer:
		return usagef("--lock is for a server; --renew keeps the lock that a manifest has")
	case s.tools != "" && expiryGiven:
		return usagef("a tool's own attestation has no expiry: only a manifest does")
	case s.key == "" && !s.dryRun:
		return usagef("give the private key with --key; `stockade keygen` makes one")
	case files.Same(s.output, s.key):
		return usagef("--output would replace the key")
	}
	var signer supervisor.Signer
	if !s.dryRun {
		if signer, err = supervisor.ReadSigner(s.key); err != nil {
			return err
		}
	}
	if s.tools != "" {
		text, err := supervisor.SignTools(s.tools, signer)
		if err != nil {
			return err
		}
		return s.write(c, text)
	}
	manifest, err := s.manifest(c, signer)
	if err != nil || s.dryRun {
		return err
	}
	text, err := manifest.Sign(signer, now, expires)
	if err == nil {
		err = s.write(c, text)
	}
	if err == nil {
		c.err.say("", "Signed %s.", describeManifest(&manifest))
	}
	return err
}

func (s signing) manifest(c *call, signer supervisor.Signer) (supervisor.Manifest, error) {
	if s.renew != "" {
		store, err := openStore()
		if err != nil {
			return supervisor.Manifest{}, err
		}
		return store.Renewable(s.renew, signer, s.trust)
	}
	store, opts, err := c.target(s.settings)
	if err != nil {
		return supervisor.Manifest{}, err
	}
	ctx, stop := untilSignal()
	defer stop()
	draft, err := store.Draft(ctx, opts, s.key)
	if err != nil {
		return supervisor.Manifest{}, err
	}
	var flagged []string
	for _, o := range draft.Offers {
		if slices.ContainsFunc(o.Findings, func(f interpose.Finding) bool { return f.Strong }) {
			flagged = append(flagged, strings.TrimSpace(string(o.Kind)+" "+o.Name))
		}
	}
	manifest := draft.Manifest()
	if s.lock {
		manifest.Lock = draft.Lock
	}
	switch {
	case s.lock && draft.Lock == nil:
		err = errors.New("there is no lock to sign: only npm and PyPI packages that a line asks for by name have one; leave out --lock or, if an earlier release fetched this one, run `stockade update` on it first")
	case s.dryRun && s.asJSON:
		err = c.out.json(draft)
	case s.dryRun:
		showDraft(c.out, draft)
	case flagged != nil && !s.despite:
		err = fmt.Errorf("nothing was signed, as the text of %s looks like an attack: read it with --dry-run, and if it is harmless add --despite-findings",
			strings.Join(flagged, ", "))
	case len(draft.Offers) == 0:
		err = errors.New("nothing was signed, as the server offers nothing: it may lack a variable, which --env passes")
	}
	return manifest, err
}

func showDraft(t *terminal, d supervisor.Draft) {
	t.field("program", labelColumns, sprintf("%s", strings.TrimSpace(d.Program+" "+d.Version)))
	t.printf("%s%s\n", pad("tree", labelColumns), d.Tree)
	for _, o := range d.Offers {
		t.printf("\n%s %s\n", t.paint(yellow, "%s", o.Kind), t.paint(bold, "%s", o.Name))
		showFindings(t, "  ", o.Findings)
		showDiff(t, nil, o.Body)
	}
}

func (s signing) write(c *call, text []byte) error {
	if s.output == "" {
		c.out.write(escapeJSON(string(text))) // signatures go by the canonical form
		return nil
	}
	return files.Replace(s.output, text, 0o644)
}

func describeManifest(m *supervisor.Manifest) string {
	return fmt.Sprintf("%s of %s, until %s", count(len(m.Descriptors), "descriptor"),
		strings.TrimSpace(m.Program+" "+m.ProgramVersion), m.Expires.UTC().Format("2006-01-02 15:04 MST"))
}
