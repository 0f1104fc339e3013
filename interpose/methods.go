package interpose

import (
	"slices"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/wire"
)

// An era is the legacy revisions or the modern one; as a set, it may be both.
type era int

const (
	undecided era = 0
	legacy    era = 1
	modern    era = 2
	either        = legacy | modern
)

// The revisions that are special.
const (
	ModernRevision = "2026-07-28" // the only one of its era
	BatchRevision  = "2025-03-26" // the only one with batches
)

// The methods that we know, by who sends them, with the eras that have them.
// Legacy revisions are not told apart: real peers mix their features freely.
var (
	hostRequests = map[string]era{
		"initialize": legacy, "ping": legacy, "logging/setLevel": legacy,
		"resources/subscribe": legacy, "resources/unsubscribe": legacy,
		"tasks/result": legacy, "tasks/list": legacy,
		"server/discover": modern, "subscriptions/listen": modern, "tasks/update": modern,
		"tools/list": either, "tools/call": either, "prompts/list": either, "prompts/get": either,
		"resources/list": either, "resources/templates/list": either, "resources/read": either,
		"completion/complete": either, "tasks/get": either, "tasks/cancel": either,
	}
	hostNotifications = map[string]era{
		"notifications/initialized": legacy, "notifications/roots/list_changed": legacy,
		"notifications/progress": legacy, "notifications/tasks/status": legacy,
		"notifications/cancelled": either,
	}
	serverRequests = map[string]era{
		"ping": legacy, input.Elicit: legacy, input.Sample: legacy, input.Roots: legacy,
		"tasks/get": legacy, "tasks/result": legacy, "tasks/list": legacy, "tasks/cancel": legacy,
	}
	serverNotifications = map[string]era{
		"notifications/elicitation/complete": legacy, "notifications/tasks/status": legacy,
		"notifications/subscriptions/acknowledged": modern, "notifications/tasks": modern,
		"notifications/cancelled": either, "notifications/progress": either, "notifications/message": either,
		"notifications/tools/list_changed": either, "notifications/prompts/list_changed": either,
		"notifications/resources/list_changed": either, "notifications/resources/updated": either,
	}
)

// checkMethod passes a method that its table has for the era. --allow-method
// admits only what no table knows, so that it cannot lead round a guard.
func (f *filter) checkMethod(table map[string]era, method string, in era) error {
	known := hostRequests[method]|hostNotifications[method]|serverRequests[method]|serverNotifications[method] != 0
	switch {
	case table[method]&in != 0, !known && in != undecided && slices.Contains(f.Settings.AllowMethod, method):
		return nil
	case known:
		return &refusal{reason: "method_not_found", message: "That method does not exist in this direction and revision.", code: wire.CodeNoMethod}
	}
	return &refusal{reason: "method_not_found", message: "That method is unknown, so it cannot be checked. The allow_method setting lists the exceptions.", code: wire.CodeNoMethod}
}

// multiRound reports whether a method may be answered with input_required.
func multiRound(method string) bool {
	return method == "tools/call" || method == "prompts/get" || method == "resources/read"
}
