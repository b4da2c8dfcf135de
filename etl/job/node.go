package job

import (
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"dimly/etl/fault"
)

type nodeKind int

const (
	scalarNode nodeKind = iota
	listNode
	mapNode
)

// node is a YAML node. Scalars are not type-converted, so that a column named no or 007 keeps its name.
type node struct {
	kind     nodeKind
	line     int
	name     string // the mapping key of the node, or of its parent list
	text     string
	isQuoted bool
	items    []*node // of a list, or of a map in the file's order
}

// parseYAML parses text as one document. An empty document yields an empty scalar.
func parseYAML(text string) (*node, error) {
	tokens := lexer.Tokenize(text)
	if err := checkTokenLimits(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, newSyntaxError(err)
	}
	docs := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool {
		return doc.Body == nil || doc.Body.Type() == ast.DirectiveType
	})
	switch len(docs) {
	case 0:
		return &node{}, nil
	case 1:
		return anchorMap{}.convertNode(docs[0].Body)
	}
	return nil, fault.New(fault.Usage, "a second YAML document starts here").
		WithLocation("", docs[1].Body.GetToken().Position.Line).WithHint("Keep one job in each file.")
}

func newSyntaxError(err error) error {
	located, ok := errors.AsType[yaml.Error](err)
	if !ok || located.GetToken() == nil {
		return fault.New(fault.Usage, "this is not valid YAML: %w", err)
	}
	return fault.New(fault.Usage, "this is not valid YAML: %s", located.GetMessage()).WithLocation("", located.GetToken().Position.Line).
		WithHint("Indent with spaces, give each setting once, and put 'single quotes' around text that contains \\ : # , { } [ or ].")
}

// anchorMap maps YAML anchor names to their nodes.
type anchorMap map[string]*node

func (a anchorMap) convertNode(from ast.Node) (*node, error) {
	t := from.GetToken()
	n := &node{line: t.Position.Line}
	switch from := from.(type) {
	case *ast.MappingNode:
		return a.convertMap(n, from.Values)
	case *ast.MappingValueNode:
		return a.convertMap(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		n.kind = listNode
		for _, value := range from.Values {
			item, err := a.convertNode(value)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
	case *ast.AnchorNode:
		target, err := a.convertNode(from.Value)
		a[from.Name.GetToken().Value] = target
		return target, err
	case *ast.AliasNode:
		target := a[from.Value.GetToken().Value]
		if target == nil {
			return nil, n.newError("no anchor is named %s", fault.Quote(from.Value.GetToken().Value))
		}
		alias := *target
		return &alias, nil
	case *ast.MappingKeyNode:
		return a.convertNode(from.Value)
	case *ast.TagNode:
		return nil, n.newError("YAML reads %s as a tag", fault.Quote(t.Value)).WithHint("Put 'single quotes' around text that starts with !.")
	case *ast.LiteralNode:
		n.text, n.isQuoted = strings.TrimRight(from.Value.Value, "\n"), true
	default:
		if t.Type != token.ImplicitNullType {
			n.text, n.isQuoted = t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
		}
	}
	return n, nil
}

func (a anchorMap) convertMap(n *node, pairs []*ast.MappingValueNode) (*node, error) {
	n.kind = mapNode
	for _, pair := range pairs {
		key, err := a.convertNode(pair.Key)
		if err != nil {
			return nil, err
		}
		item, err := a.convertNode(pair.Value)
		if err != nil {
			return nil, err
		}
		item.name, item.line = key.text, key.line
		if item.kind == listNode {
			for _, listed := range item.items {
				listed.name = key.text
			}
		}
		n.items = append(n.items, item)
	}
	return n, nil
}

func (n *node) newError(format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, format, args...).WithLocation("", n.line).WithSetting(n.name)
}

// isEmpty reports whether n is an implicit null.
func (n *node) isEmpty() bool { return n.kind == scalarNode && n.text == "" && !n.isQuoted }

// isNone reports whether n is empty or an unquoted ~, null or none.
func (n *node) isNone() bool {
	return n.kind == scalarNode && !n.isQuoted && slices.Contains([]string{"", "~", "null", "none"}, strings.ToLower(n.text))
}

// findChild returns the item of a map that has the given name, or nil.
func (n *node) findChild(name string) *node {
	if i := slices.IndexFunc(n.items, func(item *node) bool { return item.name == name }); i >= 0 && n.kind == mapNode {
		return n.items[i]
	}
	return nil
}

// listItems returns the items of a list. Any other non-empty node is returned as a single item.
func (n *node) listItems() []*node {
	switch {
	case n.kind == listNode:
		return n.items
	case n.isEmpty():
		return nil
	}
	return []*node{n}
}
