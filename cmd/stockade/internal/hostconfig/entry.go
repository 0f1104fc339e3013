package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/shlex"

	"stockade/cmd/stockade/internal/document"
)

// A Kind says how a host reaches a server.
type Kind string

// The kinds of entry.
const (
	Stdio    Kind = "stdio"
	Remote   Kind = "remote"
	Supplied Kind = "supplied" // by the host or an extension of it; the file has no command
)

// An Entry is one server of a config. Its values are as the file has them,
// with variables unexpanded, and can hold secrets.
type Entry struct {
	File     *File
	Key      string // what the config calls it
	Project  string // the folder of the one project that it serves, if so
	Kind     Kind
	Disabled bool
	Managed  bool // its host writes it from a plugin, and would undo an edit
	Shadowed bool // it is a plugin's, and another of the same name counts instead

	URL string // of a remote one
	SSE bool   // it uses the transport of 2024, to judge by its type or address

	Argv      []string
	Variables []Variable
	EnvFile   string
	Dir       string
	Confined  bool  // the host runs it in a sandbox of the host's own
	Fault     error // why Argv cannot be told, or cannot be edited

	node    *document.Node // that has the command or the URL
	address *document.Node // the URL
	command *document.Node // a scalar, or a list that has the arguments too
	args    *document.Node
	words   int // how many of Argv are in a scalar command
}

// A Variable is one that an entry gives its server.
type Variable struct {
	Name, Value string
	Inherited   bool // the entry only names it, and the host finds the value
}

const maxVariables = 1000

// entry reads every shape in which some host writes a server. It returns nil
// for a node that is none.
func (f *File) entry(node *document.Node, table place, index int) *Entry {
	if !node.Is(document.Map) {
		return nil
	}
	if node.Key == "" && len(node.Children) == 1 && node.Children[0].Is(document.Map) && node.Get("command") == nil && node.Get("transport") == nil {
		node = node.Children[0] // an agent of Claude Code's lists "- NAME: {...}"
	}
	e := &Entry{
		File:     f,
		Key:      cmp.Or(node.Key, node.Get("name").String(), node.Get("uses").String(), fmt.Sprint("server ", index+1)),
		Project:  f.project,
		Managed:  table.path == powers || f.Plugin != nil && !f.Plugin.inPlace,
		Disabled: strings.EqualFold(node.Get("disabled").String(), "true") || strings.EqualFold(node.Get("enabled").String(), "false"),
		Confined: node.Get("sandboxEnabled").String() == "true",
	}
	switch table.path {
	case perProject:
		e.Project = cmp.Or(table.star, f.project)
	case perProfile:
		e.Key = table.star + "/" + e.Key
	}
	outer := node
	keys, addresses := []string{"command", "cmd"}, []string{"url", "serverUrl", "httpUrl", "uri"}
	if transport := node.Get("transport"); first(transport, slices.Concat(keys, addresses)...) != nil { // Cline
		node = transport
	}
	twoPlaces := node != outer && first(outer, keys...) != nil
	if command := node.Get("command"); command.Is(document.Map) { // Zed, formerly
		node, keys = command, []string{"path"}
	}
	e.command, e.args = first(node, keys...), node.Get("args")
	e.node, e.address = node, first(node, addresses...)
	switch {
	case twoPlaces:
		e.Kind, e.Fault = Stdio, errors.New("it has both a command and a transport with its own, and hosts differ on which counts: keep one")
		return e
	case e.command != nil:
		e.Kind = Stdio
	case e.address != nil:
		e.Kind, e.URL = Remote, e.address.Text
		address, _, _ := strings.Cut(e.URL, "?")
		e.SSE = strings.EqualFold(first(node, "type", "transport", "transportType").String(), "sse") || strings.HasSuffix(address, "/sse")
		return e
	case first(outer, "uses", "settings", "type", "source", "enabled") != nil:
		e.Kind = Supplied
		return e
	default:
		return nil
	}
	e.EnvFile, e.Dir = node.Get("envFile").String(), node.Get("cwd").String()
	e.readVariables(node)
	e.Fault = e.readArgv()
	if len(e.Variables) > maxVariables {
		e.Fault = fmt.Errorf("it has more than %d variables", maxVariables)
	}
	if len(node.All(e.command.Key)) > 1 || len(node.All("args")) > 1 {
		e.Fault = fmt.Errorf("it has %s or args twice, and hosts differ on which counts: keep one", e.command.Key)
	}
	return e
}

// first returns the first of these keys that has a value.
func first(node *document.Node, keys ...string) *document.Node {
	for _, key := range keys {
		if value := node.Get(key); value != nil && !value.Is(document.Null) {
			return value
		}
	}
	return nil
}

func (e *Entry) readVariables(node *document.Node) {
	for _, v := range first(node, "env", "environment", "envs").All("*") {
		if v.Is(document.Scalar) { // VS Code unsets one that is null
			e.Variables = append(e.Variables, Variable{Name: v.Key, Value: v.Text})
		}
	}
	if names := first(node, "env_vars", "env_keys"); names.Is(document.List) {
		for _, v := range names.Children {
			e.Variables = append(e.Variables, Variable{Name: cmp.Or(v.Text, v.Get("name").String()), Inherited: true})
		}
	}
}

func (e *Entry) readArgv() error {
	if e.command.Is(document.List) { // opencode
		e.args = e.command
	} else {
		words, err := e.split(e.command.Text)
		e.Argv, e.words = words, len(words)
		if err != nil {
			return err
		}
	}
	if e.args != nil && !e.args.Is(document.Null) {
		if !e.args.Is(document.List) || slices.ContainsFunc(e.args.Children, func(n *document.Node) bool { return !n.Is(document.Scalar) }) {
			return fmt.Errorf("its %s is not a list of strings", e.args.Key)
		}
		for _, arg := range e.args.Children {
			e.Argv = append(e.Argv, arg.Text)
		}
	}
	if len(e.Argv) == 0 || strings.TrimSpace(e.Argv[0]) == "" {
		return fmt.Errorf("its %s is empty", e.command.Key)
	}
	return nil
}

// split reads a command that is a whole line, as Cursor takes it, and leaves
// alone one that is a path with spaces in it.
func (e *Entry) split(command string) ([]string, error) {
	exists := func(path string) bool {
		info, err := os.Stat(e.File.Expand(path, e.Project))
		return err == nil && !info.IsDir()
	}
	head, _, several := strings.Cut(strings.TrimSpace(command), " ")
	path := strings.ContainsAny(head, "/$") && !strings.ContainsAny(head, `"'=`)
	if !several || exists(command) || path && !exists(head) && !strings.Contains(command, " -") {
		return []string{command}, nil
	}
	words, err := shlex.Split(command)
	if err != nil || len(words) == 0 || strings.Contains(head, "=") || strings.ContainsAny(command, "|&;<>`#\\") || strings.Contains(command, "$(") {
		return []string{command}, fmt.Errorf("its %s is a line for a shell: put the program there and the rest in args", e.command.Key)
	}
	return words, nil
}
