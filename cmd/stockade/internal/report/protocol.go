package report

import (
	"slices"
	"strings"
	"time"
)

// A symptom is some reasons in the log that mean one thing.
type symptom struct {
	section  *Section
	id       string
	severity Severity
	reasons  string
	title    string // with the server's name
	doubt    Text
	fix      func(*server) *Fix
}

func (b *builder) symptoms() []symptom {
	tell := func(what Text) func(*server) *Fix {
		return func(s *server) *Fix {
			return &Fix{say("Change %s to %s.", s.Name, what), byAuthor, say("After an update, %s shows no more of these.", "stockade log --server "+s.Name)}
		}
	}
	look := func(s *server) *Fix {
		return &Fix{say("Read %s around those records, and remove the server unless they have an innocent cause.", "stockade log --server "+s.Name), byUser,
			"A new start passes without such records."}
	}
	const eitherSide = "The record's message says which side sent it. A faulty SDK looks like an attack."
	return []symptom{
		{&b.Wire, "ambiguous_message", High, "duplicate_key ambiguous_key", "Messages on the link of %s could be read in two ways, which is how a filter is evaded", eitherSide, look},
		{&b.Wire, "result_suspect", Medium, "result_suspect", "Results of %s held text that looks like an attack, and reached the model marked untrusted",
			"A page or file that only discusses such attacks is marked too.", look},
		{&b.Wire, "malformed_message", Medium, "invalid_json invalid_message invalid_result duplicate_id batch_unsupported era_mismatch", "Malformed messages on the link of %s were refused", eitherSide, tell("send only valid messages")},
		{&b.Wire, "limit_exceeded", Medium, "too_large too_deep notification_flood too_many_requests list_too_long flood", "The link of %s ran into limits of size or rate", "", tell("stay within stockade's limits")},
		{&b.Wire, "remote_content", Low, "remote_content", "%s pointed the host at addresses that it is not granted, and they were removed", "", nil},
		{&b.Wire, "schema_mismatch", Low, "invalid_arguments output_mismatch schema_malformed schema_unusable", "Calls or results of %s did not fit its schemas", "", nil},
		{&b.Wire, "stray_output", Low, "stdout_noise unmatched_answer not_subscribed", "The link of %s carried lines that answer nothing", "A banner or a late answer is the usual cause.", nil},

		{&b.Trust.Section, "floor_audit", Medium, "would_refuse", "The floor would refuse something of %s, but is in audit mode", "", func(*server) *Fix {
			return &Fix{"Settle what the floor would refuse, and take `mode = \"audit\"` out of `/etc/stockade/policy.toml`.", byAdmin, "The next report gives the floor as enforced."}
		}},

		{&b.Descriptors, "signature_bad", High, "signature", "Tools of %s were stripped for a bad, expired or revoked signature", "", func(s *server) *Fix {
			return &Fix{say("Find out why the signature of %s fails, and sign it again only if it is sound.", s.Name), byAdmin, "`stockade verify` exits with 0, and a new start strips nothing."}
		}},
		{&b.Descriptors, "unsigned", Medium, "unsigned", "%s offers descriptors that need a signature, and have none", "", func(s *server) *Fix {
			return &Fix{say("Review %s, and sign a manifest for it.", s.Name), byAdmin, "A new start withholds nothing as `unsigned`."}
		}},
		{&b.Descriptors, "unknown_tool", Low, "unknown_tool unknown_prompt", "The model asked %s for something that it does not list", "A stale list in the host is the usual cause.", nil},
		{&b.Routes.Section, "name_refused", Medium, "name_duplicate name_reserved", "%s lists a name twice, or imitates stockade's notice", "", tell("give each tool a name of its own")},
		{&b.Authorization.Section, "policy_refusals", Low, "policy_denied policy_error approval_declined", "Policy or a person refused requests to %s", "", nil},

		{&b.MRTR, "state_abused", High, "state_invalid state_mismatch state_replayed", "A forged, moved or replayed `requestState` for %s was refused",
			"A host that retries after a time-out replays one too.", func(s *server) *Fix {
				return &Fix{say("Find the client behind those records of %s: a state comes from the host's side.", "stockade log --server "+s.Name), byUser, "A new start passes without such records."}
			}},
		{&b.MRTR, "input_hostile", High, "input_poisoned elicitation_secret elicitation_url sampling_tools", "%s asked for a secret, for an unsafe link, or in poisoned words, and was refused", "", look},
		{&b.MRTR, "answer_invalid", Medium, "input_response_invalid input_response_unasked task_unknown", "Answers or task ids for %s did not match what was asked, and were refused", "", look},
		{&b.MRTR, "input_refused", Low, "input_request_invalid too_many_rounds state_expired capability_missing sampling_disabled sampling_rate", "Other requests of %s for input came to nothing", "", nil},
		{&b.MRTR, "elicitation", Low, "elicitation/create", "%s puts questions to the user", "Their wording was scanned, but plain persuasion passes.", nil},

		{&b.Compatibility, "legacy_era", Low, "legacy_revision", "%s was opened in a legacy revision, where it can send requests of its own", "The host may be the side that lacks 2026-07-28.", nil},
		{&b.Compatibility, "deprecated_feature", Low, "sampling/createMessage roots/list logging_used", "%s uses sampling, roots or logging, which MCP has deprecated", "", tell("do without deprecated features")},
		{&b.Compatibility, "caching", Low, "cache_narrowed", "%s asked for shared or long caching, which was made private and short", "", nil},
		{&b.Compatibility, "version_refused", Low, "unsupported_version", "A revision that is not accepted was refused on the link of %s", "", nil},
	}
}

// protocol fills the sections that rest on what the filter has logged.
func (b *builder) protocol() {
	records := count(b.Sources.LogRecords, "record")
	b.Wire.Coverage = say("What the filter refused, dropped or noted, in %s of the log.", records) + b.blindSpot()
	b.MRTR.Coverage = "Requests for input, in any carrier, and their retries. The filter seals each `requestState` and spends it once." + b.blindSpot()
	b.Compatibility.Coverage = "Eras, deprecated features and caching come from the log, and transports from the configs." + b.blindSpot()
	for _, s := range b.filtered() {
		for _, sym := range b.symptoms() {
			b.diagnose(s, sym)
		}
		b.protocolSettings(s)
	}
	for _, s := range b.servers {
		if s.entry != nil && s.entry.Entry.SSE {
			b.Compatibility.add(Finding{ID: "sse_transport", Severity: Low, Server: s.Name, Title: say("%s uses HTTP with SSE, a deprecated transport", s.Name),
				Evidence: from("config", "%s, entry %s, by its type or an address that ends in `/sse`", s.File, s.entry.Key),
				Fix:      &Fix{say("Point %s at its Streamable HTTP address.", s.Name), byUser, "The entry no longer names SSE."}})
		}
	}
}

func (b *builder) diagnose(s *server, sym symptom) {
	reasons, h := strings.Fields(sym.reasons), b.historyOf(s.Name)
	f := Finding{ID: sym.id, Severity: sym.severity, Server: s.Name, Title: say(sym.title, s.Name), Evidence: b.seen(s, reasons...)}
	if f.Evidence == nil {
		return
	}
	if sym.doubt != "" {
		f.Assumptions = []Text{sym.doubt}
	}
	if !slices.ContainsFunc(reasons, h.sinceStart) {
		// One step only: a restart does not undo an attack.
		f.Severity, f.Title = map[Severity]Severity{High: Medium, Medium: Low, Low: Low}[f.Severity], f.Title+" (not since its latest start)"
	} else if sym.fix != nil {
		f.Fix = sym.fix(s)
	}
	sym.section.add(f)
}

// longTTL is well past the time in which a person answers a question.
const longTTL = time.Hour

func (b *builder) protocolSettings(s *server) {
	settings := s.known.Effective
	if settings.Sampling {
		b.MRTR.add(Finding{ID: "sampling_enabled", Severity: Medium, Server: s.Name, Title: say("%s may prompt a model in words of its own, by deprecated sampling", s.Name),
			Evidence: s.setting("sampling"), Fix: s.change("sampling", "false")})
	}
	if settings.StateTTL > longTTL {
		b.MRTR.add(Finding{ID: "long_state_ttl", Severity: Low, Server: s.Name, Title: say("An unanswered question of %s stays usable for over an hour", s.Name),
			Evidence: s.setting("state_ttl"), Fix: s.change("state_ttl", "10m")})
	}
	if len(settings.AllowMethod) > 0 {
		b.Compatibility.add(Finding{ID: "unchecked_method", Severity: Medium, Server: s.Name, Title: say("%s may use methods that no guard understands", s.Name),
			Evidence: s.setting("allow_method"), Fix: &Fix{say("Take `allow_method` away from %s.", s.Name), byUser, say("%s no longer lists it.", "stockade status "+s.Name)}})
	}
}
