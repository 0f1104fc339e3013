package interpose

import (
	"slices"

	"stockade/interpose/internal/input"
	"stockade/interpose/internal/raw"
	"stockade/interpose/internal/wire"
)

// A handler is what is particular to one of the host's methods. The checks that
// all methods share run around it, from the two lists in requests.go.
type handler struct {
	eras      era // that have the method. Real peers mix the legacy revisions freely
	onRequest func(*msgContext, *request) error
	onResult  func(*msgContext, *request, *raw.Object) error

	usesContent bool // it fetches content for the model: it has labels, meets the policy, and can go in rounds
	describes   bool // its result holds descriptors, which onResult scans; any other is scanned as data
	cacheable   bool
}

// handlers are the requests that a host may make.
var handlers = map[string]handler{
	"initialize":      {eras: legacy, onRequest: initialize, onResult: initialized, describes: true},
	"server/discover": {eras: modern, onResult: discovered, describes: true, cacheable: true},
	"ping":            {eras: legacy},

	"tools/list":               listHandler(KindTool),
	"prompts/list":             listHandler(KindPrompt),
	"resources/templates/list": listHandler(KindTemplate),
	"resources/list":           {eras: either, onRequest: keepCursor, onResult: screenResources, describes: true, cacheable: true},

	"tools/call":          {eras: either, onRequest: callTool, onResult: toolCalled, usesContent: true},
	"prompts/get":         {eras: either, onRequest: getPrompt, onResult: releaseContent, usesContent: true},
	"resources/read":      {eras: either, onRequest: readResource, onResult: releaseContent, usesContent: true, cacheable: true},
	"completion/complete": {eras: either, onRequest: completeArgument},

	"logging/setLevel":      {eras: legacy, onRequest: keepParams, onResult: keepForReplay},
	"resources/subscribe":   {eras: legacy, onRequest: keepParams, onResult: keepForReplay},
	"resources/unsubscribe": {eras: legacy, onRequest: keepParams, onResult: keepForReplay},
	"subscriptions/listen":  {eras: modern, onRequest: listen},

	"tasks/get":    {eras: either, onRequest: checkTask, onResult: taskPolled},
	"tasks/cancel": {eras: either, onRequest: checkTask, onResult: releaseTaskStatus},
	"tasks/result": {eras: legacy, onRequest: checkTask, onResult: taskCollected},
	"tasks/list":   {eras: legacy, onResult: screenTaskList},
	"tasks/update": {eras: modern, onRequest: updateTask},
}

// The other methods that we know, by who sends them, with the eras that have them.
var (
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

// checkMethod passes a method if the eras that have it include the one at hand.
// --allow-method admits only what no table knows, so that it cannot lead round a guard.
func (l *link) checkMethod(method string, has, in era) error {
	why := "That method is unknown, so it cannot be checked. The allow_method setting lists the exceptions."
	switch {
	case has&in != 0:
		return nil
	case handlers[method].eras|hostNotifications[method]|serverRequests[method]|serverNotifications[method] != 0:
		why = "That method does not exist in this direction and revision."
	case in != undecided && slices.Contains(l.settings.AllowMethod, method):
		return nil
	}
	return &wire.Refusal{Reason: "method_not_found", Message: why, Code: wire.CodeNoMethod}
}
