package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"stockade/interpose"
	"stockade/supervisor/internal/mcpheader"
)

// From 2026-07-28 on, headers repeat parts of the body for proxies to route on.

// Marks are read before the filter has judged a list, so they need limits of their own.
const (
	maxTools     = 10000   // as in the filter
	maxSchema    = 1 << 20 // likewise
	maxMarkDepth = 16
	maxMarked    = 4 << 20
)

// A paramHeader repeats the argument at the end of a path of keys.
type paramHeader struct {
	name string
	path []string
}

func (c *Conn) mirror(h http.Header, m interpose.Message) {
	h.Set(mcpheader.Version, text(m.Get("_meta", interpose.MetaVersion)))
	h.Set(mcpheader.Method, m.Method())
	if parameter, named := mcpheader.NamedBy[m.Method()]; named {
		h.Set(mcpheader.Name, mcpheader.Encode(text(m.Get(parameter))))
	}
	if m.Method() != "tools/call" {
		return
	}
	c.mu.Lock()
	params := c.params[text(m.Get("name"))] // the filter has listed the tool on this connection
	c.mu.Unlock()
	for _, p := range params {
		if value, ok := spell(m.Get("arguments", p.path...)); ok {
			h.Set(mcpheader.Param+p.name, mcpheader.Encode(value))
		}
	}
}

// spell returns a string, boolean or number as a header has it.
func spell(value json.RawMessage) (string, bool) {
	switch {
	case len(value) == 0 || bytes.ContainsAny(value[:1], "n{["):
		return "", false
	case value[0] == '"':
		return text(value), true
	}
	if n, err := strconv.ParseFloat(string(value), 64); err == nil && bytes.ContainsAny(value, ".eE") {
		return strconv.FormatFloat(n, 'f', -1, 64), true
	}
	return string(value), true
}

// learnParams notes the marks in a page of tools, and leaves out those whose
// marks are invalid, as the specification demands.
func (c *Conn) learnParams(r *request, page interpose.Message) interpose.Message {
	tools := toolsOf(page) // with none, the filter says what is wrong
	found, marked := map[string][]paramHeader{}, 0
	var kept [][]byte
	for _, tool := range tools {
		var members struct { // a message that spells these in another case is refused
			Name        string          `json:"name"`
			InputSchema json.RawMessage `json:"inputSchema"`
		}
		_ = json.Unmarshal(tool, &members)
		params, err := paramsIn(members.InputSchema)
		if found[members.Name] = params; params != nil {
			marked += len(members.Name) + len(members.InputSchema)
		}
		if err != nil {
			c.Warn(fmt.Sprintf("the tool %.128q is left out, as an %s in its schema %v", members.Name, mcpheader.Mark, err))
			continue
		}
		kept = append(kept, tool)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Pages add up. A call that then lacks its headers is refused, and has the tools listed again.
	if tools != nil && r.Get("cursor") == nil && page.Get("nextCursor") == nil || c.marked > maxMarked {
		c.params, c.marked = map[string][]paramHeader{}, 0
	}
	c.marked += marked
	for name, params := range found {
		if c.params[name] = params; params == nil {
			delete(c.params, name)
		}
	}
	if len(kept) == len(tools) {
		return page
	}
	return page.Replace(slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]")), "tools")
}

// toolsOf returns nil unless a page has a list of a length that the filter takes.
func toolsOf(page interpose.Message) (tools []json.RawMessage) {
	list := json.NewDecoder(bytes.NewReader(page.Get("tools")))
	if opening, _ := list.Token(); opening != json.Delim('[') {
		return nil
	}
	for list.More() {
		var tool json.RawMessage
		if list.Decode(&tool) != nil || len(tools) == maxTools {
			return nil
		}
		tools = append(tools, tool)
	}
	return tools
}

func paramsIn(schema json.RawMessage) ([]paramHeader, error) {
	if len(schema) > maxSchema || !bytes.Contains(schema, []byte(mcpheader.Mark)) && !bytes.Contains(schema, []byte(`\u`)) {
		return nil, nil
	}
	var root any
	_ = json.Unmarshal(schema, &root) // it has been parsed
	m := marks{names: map[string]bool{}}
	err := m.walk(root, nil, true)
	return m.found, err
}

// marks collects the headers of one schema.
type marks struct {
	found []paramHeader
	names map[string]bool
}

// walk visits each subschema. One is reachable if only "properties" lead to it.
func (m *marks) walk(schema any, path []string, reachable bool) error {
	if list, ok := schema.([]any); ok {
		for _, item := range list {
			if err := m.walk(item, nil, false); err != nil {
				return err
			}
		}
	}
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		var err error
		switch keyword {
		case mcpheader.Mark:
			err = m.add(value, keywords["type"], path, reachable)
		case "const", "default", "enum", "examples": // data
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for key, inner := range named {
				if err == nil {
					err = m.walk(inner, append(path, key), reachable && keyword == "properties")
				}
			}
		default:
			err = m.walk(value, nil, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *marks) add(mark, kind any, path []string, reachable bool) error {
	name, _ := mark.(string)
	kinds, several := kind.([]any)
	if !several {
		kinds = []any{kind}
	}
	switch {
	case !reachable || len(path) == 0:
		return errors.New("is not on a plain property")
	case len(path) > maxMarkDepth:
		return errors.New("lies more than 16 properties deep")
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("is not a header's name")
	case m.names[strings.ToLower(name)]:
		return errors.New("is used twice")
	case kind == "null" || slices.Contains(kinds, "number") || slices.Contains(kinds, "object") || slices.Contains(kinds, "array"):
		return errors.New("is not on a string, integer or boolean")
	}
	m.names[strings.ToLower(name)] = true
	m.found = append(m.found, paramHeader{name, slices.Clone(path)})
	return nil
}
