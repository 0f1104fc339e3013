package document

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can multiply a file's values, so both are bounded.
const (
	maxYAML    = 1 << 20
	maxAliased = 100_000
)

// yamlTree finds the bytes of nodes, of which the parser gives only the line
// and column where they start.
type yamlTree struct {
	text    string
	offsets []int // of each character
	lines   []int // the index in offsets of each line's first character
	anchors map[*yaml.Node]anchor
	written int // values so far
	aliased int // and those that aliases have stood for
}

type anchor struct {
	*Node
	size int // in values, with those that its own aliases stand for
}

func parseYAML(text string) (*Node, error) {
	if len(text) > maxYAML {
		return nil, errors.New("it is YAML and larger than 1 MiB")
	}
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		cause := strings.TrimPrefix(err.Error(), "yaml: ")
		if strings.HasPrefix(cause, "found ") { // the library numbers every line but the first
			cause = "line 1: " + cause
		}
		return nil, errors.New(cause)
	}
	if len(file.Content) == 0 {
		return &Node{}, nil
	}
	t := yamlTree{text: text, lines: []int{0}, anchors: map[*yaml.Node]anchor{}}
	for offset, r := range text {
		t.offsets = append(t.offsets, offset)
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !strings.HasPrefix(text[offset:], "\r\n") {
			t.lines = append(t.lines, len(t.offsets))
		}
	}
	return t.node(file.Content[0], 0)
}

func (t *yamlTree) start(y *yaml.Node) int {
	if y.Line <= len(t.lines) {
		if i := t.lines[y.Line-1] + y.Column - 1; i < len(t.offsets) {
			return t.offsets[i]
		}
	}
	return len(t.text)
}

func (t *yamlTree) node(y *yaml.Node, depth int) (*Node, error) {
	if depth > maxDepth {
		return nil, tooDeep(y.Line)
	}
	n := &Node{value: span{start: t.start(y)}, block: y.Style&yaml.FlowStyle == 0}
	before := t.written + t.aliased
	t.written++
	switch y.Kind {
	case yaml.AliasNode:
		n.shared = true
		if target, ok := t.anchors[y.Alias]; ok { // not inside the anchor itself
			n.Kind, n.Text, n.Children, target.shared = target.Kind, target.Text, target.Children, true
			t.aliased += target.size
		}
		if t.aliased > maxAliased {
			return nil, fmt.Errorf("line %d: its aliases and merge keys stand for more than 100,000 values", y.Line)
		}
	case yaml.ScalarNode:
		if y.Tag != "!!null" {
			n.Kind, n.Text = Scalar, y.Value
		}
		n.value.end = t.scalarEnd(y, n.value.start)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			child, err := t.node(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.add(child)
		}
		n.value.end = t.listEnd(n)
	case yaml.MappingNode:
		n.Kind = Map
		if err := t.members(n, y, depth); err != nil {
			return nil, err
		}
	}
	if y.Anchor != "" {
		t.anchors[y] = anchor{n, t.written + t.aliased - before}
	}
	return n, nil
}

func (t *yamlTree) members(n *Node, y *yaml.Node, depth int) error {
	var sources []*Node // of merge keys (<<)
	own := map[string]bool{}
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		child, err := t.node(y.Content[i+1], depth+1)
		switch {
		case err != nil:
			return err
		case key.Tag != "!!merge":
			child.Key, child.member, own[key.Value] = key.Value, t.start(key), true
			child.key = span{child.member, t.scalarEnd(key, child.member)}
			n.add(child)
		case child.Is(List):
			sources = append(sources, child.Children...)
		default:
			sources = append(sources, child)
		}
	}
	for _, source := range sources {
		source.shared = true
		for _, member := range source.All("*") {
			if !own[member.Key] {
				own[member.Key], n.Children = true, append(n.Children, member)
			}
		}
	}
	return nil
}

// scalarEnd returns 0 for a scalar that is folded, tagged or anchored.
func (t *yamlTree) scalarEnd(y *yaml.Node, start int) int {
	rest := t.text[start:]
	if y.Style == 0 && y.Anchor == "" && strings.HasPrefix(rest, y.Value) {
		return start + len(y.Value)
	}
	if !strings.HasPrefix(rest, `"`) && !strings.HasPrefix(rest, "'") {
		return 0
	}
	for i := 1; i < len(rest) && rest[i] != '\n'; i++ {
		if rest[0] == '"' && rest[i] == '\\' || rest[0] == '\'' && strings.HasPrefix(rest[i:], "''") {
			i++
		} else if rest[i] == rest[0] {
			return start + i + 1
		}
	}
	return 0
}

func (t *yamlTree) listEnd(n *Node) int {
	end := n.value.start + len("[")
	if len(n.Children) > 0 {
		end = n.Children[len(n.Children)-1].value.end
	}
	if n.block || end == 0 {
		return end
	}
	for comment := false; end < len(t.text); end++ {
		comment = t.text[end] == '#' || comment && t.text[end] != '\n'
		if !comment && t.text[end] == ']' {
			return end + 1
		}
	}
	return 0
}
