// Package expression evaluates the filters, computed columns and routes of job files.
//
// The syntax and the parser are expr-lang's. Its machine is not used, since it
// divides and mixes numbers in float64 and lets integers wrap. Here every number is
// exact, and a float stands for the decimal that spells it.
package expression

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	text    string
	columns []string
	// optional has the columns that the expression expects to be NULL at times.
	optional []string
	root     node
}

// A node computes a value from those of the expression's columns.
type node func(columns []value) (value, error)

// UnmarshalText compiles an expression.
func (e *Expression) UnmarshalText(text []byte) error {
	*e = Expression{text: string(text)}
	tree, err := parser.Parse(e.text)
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d", syntax.Message, syntax.From+1)
	} else if err != nil {
		return err
	}
	e.root, err = e.compile(tree.Node)
	return err
}

func (e *Expression) String() string { return e.text }

func (e *Expression) compile(n ast.Node) (node, error) {
	switch n := n.(type) {
	case *ast.NilNode:
		return constant(value{}), nil
	case *ast.BoolNode:
		return constant(boolean(n.Value)), nil
	case *ast.IntegerNode:
		return constant(integer(n.Value)), nil
	case *ast.StringNode:
		return constant(text(n.Value)), nil
	case *ast.FloatNode:
		spelled := string([]rune(e.text)[n.Location().From:n.Location().To])
		exact, ok := new(big.Rat).SetString(strings.ReplaceAll(spelled, "_", ""))
		if !ok {
			return nil, fmt.Errorf("%s is not a number", spelled)
		}
		return constant(number(exact)), nil
	case *ast.IdentifierNode:
		if strings.EqualFold(n.Value, "null") {
			return constant(value{}), nil
		}
		return e.column(n.Value), nil
	case *ast.ChainNode:
		return e.compile(n.Node)
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok && n.Node.String() == "$env" {
			return e.column(name.Value), nil
		}
		return e.apply(member, n.Node, n.Property)
	case *ast.UnaryNode:
		return e.apply(unaryOperator(n.Operator), n.Node)
	case *ast.BinaryNode:
		return e.binary(n)
	case *ast.ConditionalNode:
		return e.conditional(n.Cond, n.Exp1, n.Exp2)
	case *ast.CallNode:
		return e.call(n.Callee.String(), n.Arguments)
	case *ast.BuiltinNode:
		return e.call(n.Name, n.Arguments)
	}
	return nil, fmt.Errorf("%s cannot be used here", n)
}

func constant(v value) node { return func([]value) (value, error) { return v, nil } }

func (e *Expression) column(name string) node {
	i := slices.Index(e.columns, name)
	if i < 0 {
		i, e.columns = len(e.columns), append(e.columns, name)
	}
	return func(columns []value) (value, error) { return columns[i], nil }
}

func (e *Expression) compileAll(trees ...ast.Node) ([]node, error) {
	nodes, errs := make([]node, len(trees)), make([]error, len(trees))
	for i, tree := range trees {
		nodes[i], errs[i] = e.compile(tree)
	}
	return nodes, errors.Join(errs...)
}

// apply returns a node that evaluates all its operands, and then fn.
func (e *Expression) apply(fn func([]value) (value, error), operands ...ast.Node) (node, error) {
	nodes, err := e.compileAll(operands...)
	return func(columns []value) (_ value, err error) {
		args := make([]value, len(nodes))
		for i, n := range nodes {
			if args[i], err = n(columns); err != nil {
				return value{}, err
			}
		}
		return fn(args)
	}, err
}

func (e *Expression) conditional(condition, then, otherwise ast.Node) (node, error) {
	nodes, err := e.compileAll(condition, then, otherwise)
	return func(columns []value) (value, error) {
		switch yes, err := truth(nodes[0](columns)); {
		case err != nil:
			return value{}, err
		case yes:
			return nodes[1](columns)
		}
		return nodes[2](columns)
	}, err
}

func (e *Expression) binary(n *ast.BinaryNode) (node, error) {
	if _, againstNil := n.Right.(*ast.NilNode); againstNil || n.Operator == "??" {
		if err := e.expectNull(n.Left); err != nil {
			return nil, err
		}
	}
	switch n.Operator {
	case "and", "&&":
		return e.conditional(n.Left, asBool(n.Right), &ast.BoolNode{Value: false})
	case "or", "||":
		return e.conditional(n.Left, &ast.BoolNode{Value: true}, asBool(n.Right))
	case "??":
		nodes, err := e.compileAll(n.Left, n.Right)
		return func(columns []value) (value, error) {
			if v, err := nodes[0](columns); err != nil || !v.null() {
				return v, err
			}
			return nodes[1](columns)
		}, err
	case "in":
		if list, ok := n.Right.(*ast.ArrayNode); ok {
			return e.apply(among, append([]ast.Node{n.Left}, list.Nodes...)...)
		}
		return e.apply(within, n.Left, n.Right)
	case "matches":
		pattern, ok := n.Right.(*ast.StringNode)
		if !ok {
			return nil, errors.New("matches needs a pattern in quotes")
		}
		compiled, err := regexp.Compile(pattern.Value)
		if err != nil {
			return nil, err
		}
		return e.apply(textTest(func(s, _ string) bool { return compiled.MatchString(s) }), n.Left, n.Right)
	}
	if fn := binaryOperator(n.Operator); fn != nil {
		return e.apply(fn, n.Left, n.Right)
	}
	return nil, fmt.Errorf("the operator %s cannot be used here", n.Operator)
}

// expectNull lets the columns in a part of the expression be absent.
func (e *Expression) expectNull(n ast.Node) error {
	part := &Expression{text: e.text}
	_, err := part.compile(n)
	e.optional = append(e.optional, part.columns...)
	return err
}

func asBool(n ast.Node) ast.Node {
	return &ast.ConditionalNode{Cond: n, Exp1: &ast.BoolNode{Value: true}, Exp2: &ast.BoolNode{Value: false}}
}

// bound is an expression for the records of one schema, and for one goroutine.
type bound struct {
	*Expression
	positions []int
	values    []value
	beyondKey []int // the positions of the columns that a Delete need not hold
}

func (e *Expression) bind(s *record.Schema) (*bound, error) {
	b := &bound{Expression: e, values: make([]value, len(e.columns))}
	for _, name := range e.columns {
		// Names that the expression spells right do not count as what a slip was meant for.
		others := slices.DeleteFunc(slices.Clone(e.columns), func(other string) bool { return s.Index(other) < 0 || strings.EqualFold(other, name) })
		found, err := inspect.Columns(s, append(others, name)...)
		if err != nil {
			return nil, err
		}
		i := found[len(others)]
		if i < 0 && !slices.Contains(e.optional, name) {
			return nil, fmt.Errorf("there is no column %q among %v; put text in quotes, or if the column may be absent write (%[1]s ?? nil)", name, s)
		}
		if b.positions = append(b.positions, i); !inspect.IsKey(s, i) {
			b.beyondKey = append(b.beyondKey, i)
		}
	}
	return b, nil
}

func (b *bound) evaluate(rec record.Record) (value, error) {
	for i, position := range b.positions {
		if position >= 0 {
			b.values[i] = value{Value: rec.Values[position], typ: &rec.Schema.Fields()[position].Type}
		}
	}
	return b.root(b.values)
}

// holds reports whether the expression is true. So it is for a Delete that
// lacks the columns to tell, since that must reach wherever its row went.
func (b *bound) holds(rec record.Record) (bool, error) {
	present := func(i int) bool { return i >= 0 && !rec.Values[i].IsNull() }
	if rec.Change == record.Delete && len(b.beyondKey) > 0 && !slices.ContainsFunc(b.beyondKey, present) {
		return true, nil
	}
	yes, err := truth(b.evaluate(rec))
	if err != nil {
		return false, fmt.Errorf("%s: %w", b.text, err)
	}
	return yes, nil
}
