package interpose

import (
	"encoding/json"
	"strings"

	"stockade/interpose/internal/names"
	"stockade/interpose/internal/wire"
)

// InsufficientScope is the reason for which [Options.MissingScopes] refuses.
const InsufficientScope = "insufficient_scope"

// checkScopes lets a request see or use a tool, given by its own name, only
// with the scopes for it. A task counts as the tool that started it.
func checkScopes(c *msgContext, r *request, tool string) error {
	if c.MissingScopes == nil {
		return nil
	}
	missing := c.MissingScopes(json.RawMessage(r.id), tool, names.Public(c.Settings.Prefix, tool), c.Settings.Name+"__"+tool)
	if len(missing) == 0 {
		return nil
	}
	return wire.Refuse(InsufficientScope, "This needs a token that also has the scope %s.", strings.Join(missing, " ")).WithCode(wire.CodeRefused)
}
