package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"stockade/cmd/stockade/internal/document"
)

// A remote entry becomes a local one by having its keys renamed: the URL's to
// the command's, and the headers' to variables'. So a header's value stays where
// it is, for the host to fill in, and never stands on a command line.

// A dialect is how a host spells the two kinds of entry.
type dialect struct {
	command, env, local string // two keys, and a type
	url, headers, http  string // likewise
}

func (h Host) dialect() dialect {
	d := dialect{"command", "env", "stdio", "url", "headers", "http"}
	switch h.ID {
	case "opencode":
		d.env, d.local, d.http = "environment", "local", "remote"
	case "goose":
		d.command, d.env, d.url, d.http = "cmd", "envs", "uri", "streamable_http"
	case "codex":
		d.headers = "http_headers"
	case "gemini":
		d.url = "httpUrl"
	case "windsurf":
		d.url = "serverUrl"
	case "cline":
		d.http = "streamableHttp"
	case "continue":
		d.http = "streamable-http"
	}
	return d
}

// A Renaming is one key of a remote entry as wrapping left it, and as it was. It holds no secret.
type Renaming struct {
	Key   string `json:"key"`
	In    string `json:"in,omitempty"`    // the key of its parent, if that is not the entry
	Was   string `json:"was"`             // with its quotes
	Value string `json:"value,omitempty"` // as it was spelled, if it was replaced too
}

// A conversion gathers the edits of one remote entry.
type conversion struct {
	Change
	doc   *document.Document
	flags []string
}

func (c *conversion) rename(outer, inner *document.Node, to Renaming) {
	to.Was = c.doc.Keys(outer, inner)
	c.edits = append(c.edits, c.doc.SetKeys(outer, inner, c.doc.KeyLike(outer, to.Key)))
	c.Spelling.Renamed = append(c.Spelling.Renamed, to)
}

func (c *conversion) replace(n *document.Node, key, raw string) {
	c.rename(n, n, Renaming{Key: key, Value: c.doc.Raw(n)})
	c.edits = append(c.edits, c.doc.Replace(n, raw))
}

func (c *conversion) refuse(format string, args ...any) {
	c.edits = append(c.edits, document.Edit{Err: fmt.Errorf(format, args...)})
}

// Localize has a remote entry start a program, with --url and --header-env after these arguments.
func (e *Entry) Localize(front []string) Change {
	c := conversion{Change: Change{Entry: e, Kind: Stdio}, doc: e.File.doc}
	doc, dialect := c.doc, e.File.Host.dialect()
	c.moveHeaders(dialect)
	c.moveNamedHeaders()
	for _, n := range e.node.Children {
		key := strings.ToLower(n.Key)
		if strings.Contains(key, "auth") || slices.Contains([]string{"headershelper", "http_headers_helper", "apikey", "bearer_token", "scopes", "socket"}, key) {
			if !n.Is(document.Null) {
				c.refuse("it has %s, which only its host can act on", n.Key)
			}
		} else if (key == "type" || key == "transporttype" || key == "transport") && n.Is(document.Scalar) {
			c.replace(n, n.Key, doc.Quote(dialect.local))
		} else if n != e.address && slices.Contains([]string{"url", "serverurl", "httpurl", "uri", "args"}, key) {
			c.refuse("it has both %s and %s: keep one", e.address.Key, n.Key)
		}
	}

	c.Argv = slices.Concat(front, []string{"--url", e.URL}, c.flags)
	var items []string
	for _, word := range c.Argv {
		items = append(items, doc.Quote(word))
	}
	items[len(front)+1], c.Spelling.BareURL = doc.Carry(e.address), doc.Raw(e.address) == e.URL
	c.rename(e.address, e.address, Renaming{Key: dialect.command})
	if e.File.Host.ID == "opencode" {
		c.edits = append(c.edits, doc.Replace(e.address, document.Inline(items)))
	} else {
		c.edits = append(c.edits, doc.Replace(e.address, items[0]), doc.AddList(e.address, "args", items[1:]))
	}
	return c.Change
}

// moveHeaders makes a variable of each header.
func (c *conversion) moveHeaders(dialect dialect) {
	node := c.Entry.node
	headers := first(node, "headers", "http_headers")
	outer, env := headers, node.Get(dialect.env)
	if options := node.Get("requestOptions"); options != nil { // Continue
		if outer, headers = options, options.Get("headers"); headers == nil || len(options.Children) > 1 {
			c.refuse("its requestOptions has more than headers, which only its host can act on")
			return
		}
	}
	switch {
	case headers == nil, env != nil && len(headers.Children) == 0:
		return
	case env != nil && (len(env.Children) > 0 || outer != headers):
		c.refuse("it has both %s and %s", headers.Key, env.Key)
	case env != nil: // Goose writes an empty one
		c.rename(env, env, Renaming{Key: headers.Key})
	}
	c.rename(outer, headers, Renaming{Key: dialect.env})
	for _, h := range headers.Children {
		name := "MCP_HEADER_" + strings.ToUpper(strings.ReplaceAll(h.Key, "-", "_"))
		if !h.Is(document.Scalar) || !isVariable(name) || slices.ContainsFunc(c.variables, func(v Variable) bool { return v.Name == name }) {
			c.refuse("its header %q is repeated, or is not a plain name and a text", h.Key)
		} else if c.Entry.File.Host.ID == "goose" && strings.Contains(h.Text, "$") {
			c.refuse("its header %s names a variable, which its host fills in only there", h.Key)
		}
		c.rename(h, h, Renaming{Key: name, In: dialect.env})
		c.variables, c.flags = append(c.variables, Variable{Name: name, Value: h.Text}), append(c.flags, "--header-env", h.Key+"="+name)
	}
}

// moveNamedHeaders has Codex pass on the variables that it would have made headers of.
func (c *conversion) moveNamedHeaders() {
	bearer, named := c.Entry.node.Get("bearer_token_env_var"), c.Entry.node.Get("env_http_headers")
	var items []string
	add := func(header string, variable *document.Node) {
		c.variables, c.flags = append(c.variables, Variable{Name: variable.Text, Inherited: true}), append(c.flags, "--header-env", header+variable.Text)
		items = append(items, c.doc.Quote(variable.Text))
	}
	switch {
	case bearer != nil && named != nil:
		c.refuse("it has both bearer_token_env_var and env_http_headers")
	case bearer != nil:
		add("Authorization=Bearer ", bearer)
	case named != nil:
		for _, h := range named.Children {
			add(h.Key+"=", h)
		}
	default:
		return
	}
	c.replace(cmp.Or(bearer, named), "env_vars", document.Inline(items))
}

func isVariable(name string) bool {
	return strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

var errNotOurs = errors.New("it is not as wrap would have written it: edit it by hand")

// Delocalize undoes [Entry.Localize], given the values of --header-env. With
// no spelling on record it writes the entry as its host usually does.
func (e *Entry) Delocalize(headers []string, was Spelling) Change {
	doc, c := e.File.doc, Change{Entry: e, Kind: Remote}
	at := slices.IndexFunc(e.args.Items(), func(n *document.Node) bool { return n.Text == "--url" }) + 1
	if at == 0 || at == len(e.args.Children) || slices.Contains(e.Argv, "--header") {
		c.edits = []document.Edit{{Err: errNotOurs}}
		return c
	}
	address := e.args.Children[at]
	if was.Renamed == nil {
		was.Renamed = e.usualSpelling(headers, strings.HasSuffix(address.Text, "/sse"))
	}
	restored := 0
	for _, r := range was.Renamed {
		n := e.node.Get(r.Key)
		if r.In != "" {
			n = e.node.Get(r.In).Get(r.Key)
		}
		if n == nil {
			c.edits = append(c.edits, document.Edit{Err: errNotOurs})
			continue
		}
		if c.edits = append(c.edits, doc.SetKeys(n, n, r.Was)); r.Value != "" {
			c.edits = append(c.edits, doc.Replace(n, r.Value))
		}
		if r.In != "" {
			restored++
		} else if r.Key == "env_vars" {
			restored += len(n.Children)
		}
	}
	// A variable that was added since would be sent to the server as a header.
	moved := slices.ContainsFunc(was.Renamed, func(r Renaming) bool { return r.Key == e.File.Host.dialect().env })
	if restored != len(headers) || moved && restored != len(e.Variables) {
		c.edits = append(c.edits, document.Edit{Err: errNotOurs})
	}
	spelled := doc.Carry(address)
	if was.BareURL && !strings.ContainsAny(address.Text, " \"'") {
		spelled = address.Text
	}
	if c.edits = append(c.edits, doc.Replace(e.command, spelled)); e.args != e.command {
		c.edits = append(c.edits, doc.RemoveList(e.args))
	}
	return c
}

func (e *Entry) usualSpelling(headers []string, sse bool) []Renaming {
	doc, dialect := e.File.doc, e.File.Host.dialect()
	if sse && dialect.http != "remote" {
		dialect.url, dialect.http = strings.Replace(dialect.url, "httpUrl", "url", 1), "sse"
	}
	key := func(name string) string { return doc.KeyLike(e.command, name) }
	usual := []Renaming{{Key: e.command.Key, Was: key(dialect.url)}}
	if kind := first(e.node, "type", "transportType"); kind != nil {
		usual = append(usual, Renaming{Key: kind.Key, Was: key(kind.Key), Value: doc.Quote(dialect.http)})
	} else if e.File.Host.ID == "claude-code" { // which takes an entry with no type for a local one
		usual = append(usual, Renaming{Key: "type"})
	}
	for i, header := range headers {
		name, variable, _ := strings.Cut(header, "=")
		if i == 0 {
			usual = append(usual, Renaming{Key: dialect.env, Was: key(dialect.headers)})
		}
		usual = append(usual, Renaming{Key: variable, In: dialect.env, Was: key(name)})
	}
	return usual
}

// After returns the entry as it will be once the change is made.
func (c Change) After() *Entry {
	after := *c.Entry
	after.Argv, after.Kind = c.Argv, cmp.Or(c.Kind, after.Kind)
	switch c.Kind {
	case Stdio:
		after.readVariables(after.node) // any that it had, though they meant nothing
		after.Variables = append(after.Variables, c.variables...)
	case Remote:
		after.Variables = nil
	}
	return &after
}
