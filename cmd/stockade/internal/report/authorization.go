package report

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor"
)

const unchecked Text = "not checked"

// An Authority is what one principal may do with one tool.
type Authority struct {
	Principal string `json:"principal"`
	Issuer    Text   `json:"issuer"`
	Server    string `json:"server"`
	Tool      string `json:"tool"` // qualified; NAME__* where the tools are unknown
	Arguments Text   `json:"argument_constraints"`
	Grants    Text   `json:"grants"`
	Calls     int    `json:"calls"` // in the log
	// Inbound is set if the principal comes to serve with an access token.
	Inbound *Access `json:"inbound,omitempty"`
	// Outbound is the login with which stockade calls a remote server.
	Outbound *Access `json:"outbound,omitempty"`
}

// Access is the OAuth of one direction.
type Access struct {
	Issuer   string   `json:"issuer"`
	Audience string   `json:"audience"`
	Scopes   []string `json:"scopes"`                   // that a call needs or, outbound, that the login has
	Missing  []string `json:"missing_scopes,omitempty"` // those that none of the principal's tokens has had
}

func (h *history) inbound(principal string, r Route) *Access {
	a := h.admitted[principal].Access
	if a == nil {
		return nil
	}
	names := []string{r.tool, r.Public, r.Qualified}
	return &Access{a.Issuer, a.Audience, append([]string{}, a.Needs.For(names...)...), a.Needs.Missing(a.Held, names...)}
}

func (s *server) outbound() *Access {
	l := s.known.Login
	if l == nil || l.Ended {
		return nil
	}
	return &Access{l.Issuer, l.Audience, l.Scopes, l.Missing}
}

func (a *Access) scopes() Text {
	switch {
	case len(a.Scopes) == 0:
		return "none"
	case len(a.Missing) > 0:
		return say("%s; it lacks %s", a.Scopes, a.Missing)
	}
	return say("%s", a.Scopes)
}

func (b *builder) authorization() {
	a := &b.Authorization
	a.Rows = []Authority{}
	a.Coverage = "Who can call each approved tool. Grants belong to a server, so each of its tools has them all. A host's `clientInfo` is a claim, and no identity."
	var rego []string
	for _, s := range b.filtered() {
		h := b.historyOf(s.Name)
		principals := slices.Sorted(maps.Keys(h.principals))
		if s.entry != nil && h.principals[b.User] == nil || len(principals) == 0 {
			principals = append(principals, b.User)
		}
		for _, principal := range principals {
			for _, r := range s.tools {
				if r.callable() {
					a.Rows = append(a.Rows, Authority{
						Principal: principal, Issuer: b.issuer(principal), Server: s.Name, Tool: r.Qualified, Arguments: s.constraints(r), Grants: s.grants(),
						Calls: h.principals[principal][r.Qualified], Inbound: h.inbound(principal, r), Outbound: s.outbound(),
					})
				}
			}
		}
		b.authority(s)
		rego = s.known.Rego
	}
	for _, s := range b.servers {
		switch {
		case s.known != nil:
		case s.local():
			a.Rows = append(a.Rows, Authority{Principal: b.User, Issuer: b.issuer(b.User), Server: s.Name, Tool: s.Name + "__*", Arguments: unchecked, Grants: s.grants()})
		default:
			a.Rows = append(a.Rows, Authority{Principal: b.User, Issuer: "unknown, as the host signs in itself", Server: s.Name, Tool: s.Name + "__*", Arguments: unchecked, Grants: "unknown"})
		}
	}
	if rego != nil {
		a.Coverage += say(" Rego in %s judges every call; the column shows its ruling on one without arguments.", rego)
	}
}

func (b *builder) issuer(principal string) Text {
	switch principal {
	case b.User:
		return "the operating system"
	case "anonymous":
		return "none"
	}
	if issuer, _, issued := strings.Cut(principal, "#"); issued {
		return code(issuer)
	}
	return "the token file of `serve`"
}

func (b *builder) authority(s *server) {
	a := &b.Authorization
	if s.known.Effective.Arguments == profiles.ArgumentsOff {
		a.add(Finding{ID: "arguments_unchecked", Severity: Medium, Server: s.Name, Title: say("Arguments reach %s unchecked", s.Name),
			Evidence: s.setting("arguments"), Fix: s.change("arguments", "coerce")})
	}
	if h := b.historyOf(s.Name); h.principal == "anonymous" && b.User != h.principal {
		a.add(Finding{ID: "no_auth", Severity: High, Server: s.Name, Title: say("%s is served to every user and program on this machine", s.Name),
			Evidence: from("log", "its latest start, at %s, was for the principal `anonymous`", h.started),
			Fix:      &Fix{say("Serve %s with `--token-file` in place of `--no-auth`.", s.Name), byUser, "Its next `start` in the log has a token's name."}})
	}
	for _, item := range s.known.Waiting {
		if item.Kind == supervisor.KindCall {
			a.add(Finding{ID: "call_held", Severity: Medium, Server: s.Name, Title: say("A call of %s waits for a person", s.Name+"__"+item.Name),
				Evidence: from("ledger", "since %s: %s", item.Since, strings.Join(item.Call.Why, " ")), Fix: s.review()})
		}
	}
	var evidence []Evidence
	for _, c := range s.known.Consents {
		if c.Until.IsZero() {
			evidence = append(evidence, from("ledger", "%s said yes for good to output of %s", c.Principal, c.Source)...)
		}
	}
	if evidence != nil {
		a.add(Finding{ID: "standing_consent", Severity: Medium, Server: s.Name, Title: say("%s no longer asks before it acts on some servers' output", s.Name), Evidence: evidence, Fix: s.dropConsents()})
	}
}

// constraints sums up what narrows a tool's arguments, at the top of its schema.
func (s *server) constraints(r Route) Text {
	var parts []Text
	if s.known.Effective.Arguments == profiles.ArgumentsOff {
		parts = append(parts, "schema not enforced")
	} else {
		parts = schemaLimits(r.body)
	}
	switch called := s.known.Rulings[r.tool].Called; {
	case called.Denied():
		parts = append(parts, "Rego refuses")
	case len(called.Ask) > 0:
		parts = append(parts, "Rego asks")
	}
	return join(parts, "; ", "no arguments")
}

func schemaLimits(body json.RawMessage) (parts []Text) {
	schema := members(members(body)["inputSchema"])
	properties := members(schema["properties"])
	var free, bounded []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		p := members(properties[name])
		kind := strings.Trim(string(p["type"]), `"`)
		if kind == "boolean" || kind == "number" || kind == "integer" || p["enum"] != nil || p["const"] != nil || p["pattern"] != nil {
			bounded = append(bounded, name)
		} else {
			free = append(free, name)
		}
	}
	if free != nil {
		parts = append(parts, say("free-form: %s", free))
	}
	if bounded != nil {
		parts = append(parts, say("bounded: %s", bounded))
	}
	if string(schema["additionalProperties"]) != "false" {
		parts = append(parts, "takes unlisted arguments")
	}
	return parts
}

// members splits an object by its exact keys, and gives nil for anything else.
func members(v json.RawMessage) (m map[string]json.RawMessage) {
	_ = json.Unmarshal(v, &m)
	return m
}
