package report

import (
	"strings"

	"stockade/supervisor"
)

// secrets returns those of the server's last start. Without stockade, it can read all that its entry has.
func (s *server) secrets() []supervisor.Secret {
	all := []supervisor.Secret{}
	if s.known != nil {
		return append(all, s.known.Secrets...)
	} else if s.entry == nil {
		return all
	}
	for _, v := range s.entry.Entry.Variables {
		if supervisor.HoldsSecret(v.Name + "=" + s.entry.Entry.Expand(v.Value)) {
			all = append(all, supervisor.Secret{Name: v.Name, Readable: true})
		}
	}
	if supervisor.HoldsSecret(s.entry.Entry.Argv...) {
		all = append(all, supervisor.Secret{Name: supervisor.InCommand, Readable: true})
	}
	return all
}

func secretRows(servers []Server) (rows [][]Text) {
	for _, s := range servers {
		for _, secret := range s.Secrets {
			answer := Text("yes")
			if !secret.Readable {
				answer = say("no: its placeholder works at %s", secret.Hosts)
			}
			rows = append(rows, []Text{code(s.Name), code(secret.Name), answer})
		}
	}
	return rows
}

// refusedRequests reports what failed at the hosts with a secret or a rule.
func (b *builder) refusedRequests(s *server) {
	var evidence []Evidence
	for _, block := range s.known.Blocked {
		if !block.Ignored && block.Request+block.Secrets != "" {
			evidence = append(evidence, from("ledger", "%s at %s", strings.TrimSpace(block.Reason+" "+block.Request), block.Host)...)
		}
	}
	if evidence != nil {
		b.Trust.add(Finding{ID: "blocked_request", Severity: Low, Server: s.Name, Title: say("%s made requests that its secrets or rules do not allow", s.Name),
			Evidence: evidence, Fix: s.review()})
	}
}
