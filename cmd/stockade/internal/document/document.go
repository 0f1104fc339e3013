// Package document reads JSON (with comments), TOML and YAML into one kind of
// tree whose nodes know their place in the file, and edits the file by splicing
// bytes. Nothing is ever printed back from the tree, so whatever an edit does
// not touch stays as it was.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// MaxSize is how much of a file to read. Claude Code keeps its history in its config, which
// can reach tens of megabytes.
const MaxSize = 64 << 20

const (
	maxDepth = 200
	bom      = "\ufeff"
)

// A Kind is the shape of a node.
type Kind int

// The kinds. Numbers, booleans and dates are scalars, as strings are.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// A Node is a value. Its methods take a nil node as one that is absent.
type Node struct {
	Kind     Kind
	Key      string  // in a Map
	Text     string  // of a Scalar
	Children []*Node // of a List or Map, in the file's order, repeated keys included

	parent *Node
	value  span // its end is 0 where the parser does not tell
	key    span
	member int  // where its line of the Map starts: before the key, if that is dotted
	block  bool // its children are set apart by lines, not by commas
	shared bool // a YAML alias, or what one refers to
}

type span struct{ start, end int }

// Get returns the value of a key; of a repeated one the last, as hosts do.
func (n *Node) Get(key string) *Node {
	if all := n.All(key); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// All returns every value of a key. The key "*" stands for any.
func (n *Node) All(key string) []*Node {
	var all []*Node
	if n.Is(Map) {
		for _, child := range n.Children {
			if child.Key == key || key == "*" {
				all = append(all, child)
			}
		}
	}
	return all
}

// Is reports whether the node is present and of this kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// String returns the text of a scalar, and "" for anything else.
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Shared reports whether an edit of the node would show somewhere else too.
func (n *Node) Shared() bool { return n != nil && (n.shared || n.parent.Shared()) }

func (n *Node) add(child *Node) *Node {
	child.parent = n
	n.Children = append(n.Children, child)
	return child
}

type format int

const (
	formatJSON format = iota
	formatTOML
	formatYAML
)

// A Document is a parsed file.
type Document struct {
	Root *Node

	format format
	bom    string
	text   string // without the BOM
	body   string // of a Markdown file, whose front matter is the text
	eol    string
}

// Parse reads a file. Its name only helps to tell the format.
func Parse(name string, file []byte) (*Document, error) {
	if bytes.IndexByte(file, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text: if it is UTF-16, save it as UTF-8")
	}
	d := &Document{text: string(file), eol: "\n"}
	if rest, ok := strings.CutPrefix(d.text, bom); ok {
		d.bom, d.text = bom, rest
	}
	if line, _, _ := strings.Cut(d.text, "\n"); strings.HasSuffix(line, "\r") {
		d.eol = "\r\n"
	}
	if filepath.Ext(name) == ".md" {
		end := strings.Index(d.text, "\n---") + 1
		if !strings.HasPrefix(d.text, "---") {
			end = 0
		}
		name, d.text, d.body = ".yaml", d.text[:end], d.text[end:]
	}
	var err error
	switch d.format = formatOf(name, d.text); d.format {
	case formatJSON:
		d.Root, err = parseJSON(d.text)
	case formatTOML:
		d.Root, err = parseTOML(d.text)
	case formatYAML:
		d.Root, err = parseYAML(d.text)
	}
	if err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

// formatOf goes by the extension, or else by the first line that is no comment.
func formatOf(name, text string) format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json", ".jsonc":
		return formatJSON
	case ".toml":
		return formatTOML
	case ".yaml", ".yml":
		return formatYAML
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch key, _, assigns := strings.Cut(line, "="); {
		case line == "" || line[0] == '#':
		case line[0] == '{' || line[0] == '/':
			return formatJSON
		case line[0] == '[' || assigns && !strings.Contains(key, ":"):
			return formatTOML
		default:
			return formatYAML
		}
	}
	return formatYAML // which takes a file of comments alone
}

func tooDeep(line int) error {
	return fmt.Errorf("line %d: it is nested more than %d deep", line, maxDepth)
}

// explain adds to a syntax error if the line that it names, or the one before,
// has one of the things that pasting from a page leaves behind. Parsers describe
// those by a symptom, and most of them cannot be seen.
func (d *Document) explain(err error) error {
	var failed, number int
	if _, unnumbered := fmt.Sscanf(err.Error(), "line %d", &failed); unnumbered != nil {
		return err
	}
	for line := range strings.Lines(d.text) {
		if number++; number > failed {
			break
		}
		if cause := d.pastingFault(line); cause != "" && number >= failed-1 {
			return fmt.Errorf("%w (line %d has %s)", err, number, cause)
		}
	}
	return err
}

func (d *Document) pastingFault(line string) string {
	switch {
	case strings.HasPrefix(line, "```"):
		return "a Markdown fence: delete that line and its twin"
	case strings.ContainsAny(line, "\u00a0\u202f\u200b"):
		return "a no-break or zero-width space: type the spaces again"
	case strings.ContainsAny(line, "“”‘’"):
		return "curly quotes: type straight ones"
	case d.format == formatYAML && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "a tab in its indentation: YAML takes only spaces"
	case d.format == formatTOML && strings.Contains(strings.TrimSuffix(line, "\r\n"), "\r"):
		return "a lone CR: save the file with LF or CRLF line ends"
	}
	return ""
}
