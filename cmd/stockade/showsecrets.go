package main

import (
	"strings"

	"stockade/sandbox"
	"stockade/supervisor"
)

// showSecrets says of each whether the server can read it.
func showSecrets(t *terminal, secrets []supervisor.Secret) {
	for _, s := range secrets {
		t.field("  secret", labelColumns, wordSecret(t, s))
	}
}

func wordSecret(t *terminal, s supervisor.Secret) styled {
	if s.Readable {
		return sprintf("%s: %s", s.Name, t.paint(yellow, "the server can read it"))
	}
	return sprintf("%s: %s; its placeholder works at %s", s.Name, t.paint(green, "the server cannot read it"), strings.Join(s.Hosts, ", "))
}

// showAllSecrets is [showSecrets] for the overview, in a line for each answer.
func showAllSecrets(t *terminal, servers []supervisor.Status) {
	names := map[bool][]string{}
	for _, st := range servers {
		for _, s := range st.Secrets {
			names[s.Readable] = append(names[s.Readable], s.Name+" of "+st.Name)
		}
	}
	if len(names) > 0 {
		t.printf("\n")
	}
	if kept := names[false]; kept != nil {
		t.wrap("", "  ", sprintf("Secrets that the server cannot read: %s", strings.Join(kept, ", ")))
	}
	if readable := names[true]; readable != nil {
		t.wrap("", "  ", sprintf("%s %s", t.paint(yellow, "Secrets that the server can read:"), strings.Join(readable, ", ")))
	}
}

// showRefusal words a block at a host with a secret or a rule, and reports whether it is one.
func showRefusal(t *terminal, b supervisor.Block) bool {
	names := strings.ReplaceAll(b.Secrets, " ", ", ")
	wayOut := "pass " + names + " with --env in place of --secret, which lets the server read it"
	if names == "" {
		wayOut = "take out the --allow-request rules for that host"
	}
	switch when := ago(b.Last); b.Reason {
	case sandbox.BlockedRequest:
		if b.Grant == "" {
			t.say("  ", "blocked %s: %s at %s, for which no rule can be offered", when, b.Request, b.Host)
		} else {
			t.say("  ", "blocked %s: %s at %s, which no rule allows", when, b.Request, b.Host)
			t.printf("    %s\n", b.Grant)
		}
	case sandbox.BlockedCredential:
		t.say("  ", "blocked %s: a request to %s with another credential in the place of %s. That may be somebody else's account. "+
			"If the server signs with the secret, or trades it for a token, %s", when, b.Host, names, wayOut)
	case sandbox.BlockedCertificate:
		t.say("  ", "failed %s: the server refused stockade's certificate for %s. If it pins certificates, or brings its own authorities, %s", when, b.Host, wayOut)
	case sandbox.BlockedUnused:
		t.say("  ", "failed %s: %s asked for a credential, and no request has had the placeholder in its declared place. "+
			"Name the right place in --secret or, if the server signs with the secret, %s", when, b.Host, wayOut)
	case sandbox.BlockedPlainHTTP:
		t.say("  ", "blocked %s: plain HTTP to %s, which would expose %s: give the server an https address", when, b.Host, names)
	case sandbox.BlockedForm:
		t.say("  ", "blocked %s: a form to %s that cannot be checked, as it is over 1 MiB, compressed or in an unusual charset. To send such forms, %s", when, b.Host, wayOut)
	default:
		return false
	}
	return true
}
