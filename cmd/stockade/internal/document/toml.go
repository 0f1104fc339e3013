package document

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlTree gathers tables, whose keys a file may spread over many places.
type tomlTree struct {
	text   string
	tables map[tomlPlace]*Node
}

type tomlPlace struct {
	parent *Node
	key    string
}

// maxTOMLKeys bounds the library's search for repeated keys, which is quadratic.
const maxTOMLKeys = 10_000

func parseTOML(text string) (*Node, error) {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for keys := 0; parser.NextExpression(); {
		if keys += countKeys(parser.Expression()); keys > maxTOMLKeys {
			return nil, errors.New("it is TOML and has more than 10,000 keys")
		}
	}
	// The expression parser knows the syntax alone; this also finds repeated keys.
	err := toml.Unmarshal([]byte(text), &struct{}{})
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		cause := strings.TrimPrefix(syntax.Error(), "toml: ")
		if strings.HasPrefix(cause, "expected keyword") { // it took npx for nan
			cause = "a string lacks its quotes"
		}
		return nil, fmt.Errorf("line %d: %s", line, cause)
	} else if err != nil {
		return nil, err
	}
	tree, root := tomlTree{text, map[tomlPlace]*Node{}}, &Node{Kind: Map, block: true}
	parser.Reset([]byte(text))
	for table := root; parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			tree.assign(table, expression)
			continue
		}
		parent, last := tree.descend(root, expression)
		if expression.Kind == unstable.Table {
			table = tree.child(parent, last, Map)
		} else {
			table = tree.child(parent, last, List).add(&Node{Kind: Map, block: true})
		}
	}
	return root, parser.Error()
}

func countKeys(n *unstable.Node) (keys int) {
	if n.Kind == unstable.Key {
		return 1
	}
	for children := n.Children(); children.Next(); {
		keys += countKeys(children.Node())
	}
	return keys
}

// descend follows all but the last part of a dotted key, and returns that part.
func (t tomlTree) descend(table *Node, expression *unstable.Node) (*Node, *unstable.Node) {
	parts := expression.Key()
	for parts.Next() && !parts.IsLast() {
		if table = t.child(table, parts.Node(), Map); table.Is(List) {
			table = table.Children[len(table.Children)-1]
		}
	}
	return table, parts.Node()
}

func (t tomlTree) child(parent *Node, key *unstable.Node, kind Kind) *Node {
	place := tomlPlace{parent, string(key.Data)}
	if t.tables[place] == nil {
		t.tables[place] = parent.add(&Node{Kind: kind, Key: place.key, key: spanOf(key), block: parent.block})
	}
	return t.tables[place]
}

func (t tomlTree) assign(table *Node, pair *unstable.Node) {
	table, key := t.descend(table, pair)
	n, whole := table.add(t.value(pair.Value())), spanOf(pair)
	n.Key, n.key, n.member = string(key.Data), spanOf(key), whole.start
	// The parser gives no range for an array, but does for the pair.
	n.value = span{whole.end - len(strings.TrimLeft(t.text[n.key.end:whole.end], "= \t")), whole.end}
}

func (t tomlTree) value(v *unstable.Node) *Node {
	n := &Node{}
	switch children := v.Children(); v.Kind {
	case unstable.Array:
		for n.Kind = List; children.Next(); {
			n.add(t.value(children.Node()))
		}
	case unstable.InlineTable:
		for n.Kind = Map; children.Next(); {
			t.assign(n, children.Node())
		}
	default:
		n.Kind, n.Text, n.value = Scalar, string(v.Data), spanOf(v)
	}
	return n
}

func spanOf(n *unstable.Node) span {
	return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)}
}
