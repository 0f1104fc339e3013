// Package mcpheader has the headers of Streamable HTTP, for its client and its server.
package mcpheader

import (
	"encoding/base64"
	"strings"
)

// The names, as the specification spells them. From 2026-07-28 on, the last three
// repeat parts of the body for proxies to route on.
const (
	Session = "Mcp-Session-Id"
	Version = "MCP-Protocol-Version"
	Method  = "Mcp-Method"
	Name    = "Mcp-Name"
	Param   = "Mcp-Param-" // and then the value of a [Mark]
)

// Mark is the keyword by which a tool's schema has a header repeat an argument.
const Mark = "x-mcp-header"

// NamedBy is the parameter that [Name] repeats, by method.
var NamedBy = map[string]string{
	"tools/call": "name", "prompts/get": "name", "resources/read": "uri",
	"tasks/get": "taskId", "tasks/update": "taskId", "tasks/cancel": "taskId",
}

const prefix, suffix = "=?base64?", "?="

// Encode spells a value that a header cannot carry as it is.
func Encode(value string) string {
	plain := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) && strings.Trim(value, " ") == value
	if plain && (!strings.HasPrefix(value, prefix) || !strings.HasSuffix(value, suffix)) {
		return value
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(value)) + suffix
}

// Decode is the reverse of [Encode].
func Decode(header string) (value string, ok bool) {
	encoded, wrapped := strings.CutPrefix(header, prefix)
	encoded, closed := strings.CutSuffix(encoded, suffix)
	if !wrapped || !closed {
		return header, true
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return string(decoded), err == nil
}
