package decide

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"stockade/interpose/internal/catalog"
	"stockade/interpose/internal/names"
	"stockade/interpose/internal/scan"
	"stockade/interpose/internal/wire"
)

// Explain words the reason for which e is withheld.
func (s *State) Explain(e *catalog.Entry, reason string) *wire.Refusal {
	var why string
	subject := Called(e.Kind, e.Public)
	if e.Kind == catalog.Instructions {
		subject = "The text of the instructions"
	}
	switch reason {
	case ToolDenied:
		why = "switched off in the user's settings."
	case PolicyDenied:
		why = "withheld. " + e.Policy.Refusal.Error()
	case nameDuplicate:
		why = "withheld, because the server lists two under that name."
	case nameReserved:
		why = "withheld, because its name imitates stockade's own notice."
	case poisoned:
		why = fmt.Sprintf("held, because its text looks like an attack (%s). %s", scan.Rules(scan.Strong(e.Scan())), s.SeeReview())
	case PinChanged:
		why = "held, because it has changed since it was approved. " + s.SeeReview()
	case pinNew:
		why = "held, because it has not been approved. " + s.SeeReview()
	case nameCollision:
		why = fmt.Sprintf("withheld, because the same name is used by server %s. %s", s.rivalsOf(e), s.renameAdvice())
	case nameBuiltin:
		why = "withheld, because hosts use that name for a tool of their own. " + s.renameAdvice()
	default:
		why = s.signatureAdvice(e)
	}
	return wire.Refuse(reason, "%s of server %q is %s", subject, s.Settings.Name, why)
}

// NoticePrefix begins the name of a tool of our own, which stands in the list while
// others are withheld: hosts hide stderr, and would otherwise show nothing amiss.
const NoticePrefix = "stockade_notice_"

// NoticeName is that tool's name. A host may send it to the model's API as
// mcp__SERVER__NAME, where one name that is too long fails the whole request.
func NoticeName(server string) string {
	if name := NoticePrefix + server; len("mcp__"+server+"__"+name) <= names.Longest {
		return name
	}
	return fmt.Sprintf("%s%.3x", NoticePrefix, sha256.Sum256([]byte(server)))
}

var noticeKey = sync.OnceValue(func() string { return names.Key(NoticePrefix) })

// Notice says what is withheld, or is "". It counts tools and does not name
// them: the model reads it, and a name that nobody approved is the server's text.
func (s *State) Notice(tools *catalog.List) string {
	by, bySignature := map[string][]*catalog.Entry{}, map[string]int{}
	for _, e := range tools.Live {
		reason := s.Withheld(e)
		if by[reason] = append(by[reason], e); reason == unsigned || reason != "" && reason == e.Voucher(s.Trust).Fault {
			bySignature[s.signatureAdvice(e)]++
		}
	}
	var parts []string
	say := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d of its tools: %s", n, what))
		}
	}
	say(len(by[pinNew])+len(by[PinChanged]), "new or changed, and held until approved. "+s.SeeReview())
	say(len(by[poisoned]), "described in words that look like an attack, and held. "+s.SeeReview())
	for _, advice := range slices.Sorted(maps.Keys(bySignature)) {
		say(bySignature[advice], advice)
	}
	say(len(by[nameCollision]), "named like those of server "+s.rivalsOf(by[nameCollision]...)+". "+s.renameAdvice())
	say(len(by[nameBuiltin]), "named like a host's own tools. "+s.renameAdvice())
	say(len(by[nameDuplicate])+len(by[nameReserved]), "listed twice or under a reserved name, which only the server's author can fix.")
	if parts == nil {
		return ""
	}
	return fmt.Sprintf("stockade is withholding tools of MCP server %q. %s", s.Settings.Name, strings.Join(parts, " "))
}

// Called is how a message to the model refers to something that a server named.
func Called(kind catalog.Kind, name string) string {
	if names.Plain(name) {
		return fmt.Sprintf("The %s %q", kind, name)
	}
	return "That " + string(kind)
}

// SeeReview is the advice that ends a message about something held.
func (s *State) SeeReview() string {
	return "Ask the user to run `stockade review " + s.Settings.Name + "` in a terminal."
}

func (s *State) renameAdvice() string {
	return fmt.Sprintf("The user can add `--prefix %s` before the `--` in its configuration, or run `stockade review %[1]s` in a terminal to say who owns the name.", s.Settings.Name)
}

// signatureAdvice is for a descriptor that no review can approve.
func (s *State) signatureAdvice(e *catalog.Entry) string {
	v := e.Voucher(s.Trust)
	if v.Fault != "" {
		return "withheld, because " + v.Why
	}
	return "withheld, because only what is signed is accepted. " + v.Why
}

func (s *State) rivalsOf(entries ...*catalog.Entry) string {
	var rivals []string
	for _, e := range entries {
		rivals = append(rivals, s.Rivals[e.Key]...)
	}
	return `"` + strings.Join(sortedSet(rivals), `" and "`) + `"`
}
