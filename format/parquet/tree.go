package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// node is a field of a file that is being read.
type node struct {
	typ      record.Type
	def      int16     // the level at which the field has a value
	rep      int16     // the level at which the items of a list or map repeat
	children []*node   // a struct's members, a list's element, or a map's key and value
	leaves   []*cursor // the columns at and below the field
}

func (n *node) adopt(child *node) *record.Type {
	n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	return &child.typ
}

// only returns a struct with the members that keep chooses, or else the first.
func (n *node) only(keep func(name string) bool) *node {
	some := &node{typ: record.Type{Kind: record.Struct}, def: n.def}
	none := !slices.ContainsFunc(n.typ.Fields, func(f record.Field) bool { return keep(f.Name) })
	for i, f := range n.typ.Fields {
		if keep(f.Name) || none && i == 0 {
			some.adopt(n.children[i])
			some.typ.Fields = append(some.typ.Fields, f)
		}
	}
	return some
}

// place says where in a schema a field is.
type place struct {
	path     []string
	def, rep int16
}

func (p place) in(name string) place {
	p.path = append(slices.Clip(p.path), name)
	return p
}

func (p place) repeated() place { return place{p.path, p.def + 1, p.rep + 1} }

func (p place) fail(err error) error { return fmt.Errorf("column %q: %w", p.name(), err) }
func (p place) name() string         { return strings.Join(p.path, ".") }

// tree turns a Parquet schema into nodes, by the rules that the format's
// specification gives for lists and maps, older spellings included.
type tree struct {
	limits    format.Limits
	onFieldID func(path []string, id int32)
	hasNanos  func(*cursor) (bool, error)
	batch     int // the entries that a cursor reads at once

	fields, columns int // so far
}

// field reads s together with its repetition.
func (t *tree) field(s schema.Node, p place) (*node, error) {
	t.noteID(s, p)
	if s.RepetitionType() == parquet.Repetitions.Repeated {
		element, err := t.value(s, p.repeated().in("element"))
		return listOf(element, p), err
	}
	optional := s.RepetitionType() == parquet.Repetitions.Optional
	if optional {
		p.def++
	}
	n, err := t.value(s, p)
	if err == nil {
		n.typ.Nullable = optional
	}
	return n, err
}

func (t *tree) noteID(s schema.Node, p place) {
	if t.onFieldID != nil && s.FieldID() >= 0 {
		t.onFieldID(p.path, s.FieldID())
	}
}

func listOf(element *node, p place) *node {
	n := &node{typ: record.Type{Kind: record.List}, def: p.def, rep: p.rep + 1}
	if element != nil {
		n.typ.Elem = n.adopt(element)
	}
	return n
}

// value reads s apart from its repetition, which p includes.
func (t *tree) value(s schema.Node, p place) (*node, error) {
	if len(p.path) > t.limits.Depth {
		return nil, fmt.Errorf("column %q is nested more deeply than the limit of %d levels", p.path[0], t.limits.Depth)
	}
	g, ok := s.(*schema.GroupNode)
	if !ok {
		return t.leaf(s.(*schema.PrimitiveNode), p)
	}
	_, isList := g.LogicalType().(schema.ListLogicalType)
	_, isMap := g.LogicalType().(schema.MapLogicalType)
	if !isList && !isMap && g.ConvertedType() != schema.ConvertedTypes.MapKeyValue {
		return t.group(g, p)
	}
	if g.NumFields() != 1 || g.Field(0).RepetitionType() != parquet.Repetitions.Repeated {
		return nil, p.fail(errors.New("the file is damaged: a list or map must have exactly one field, which repeats"))
	}
	items, _ := g.Field(0).(*schema.GroupNode)
	switch {
	case isList && !wrapsElement(items, g):
		t.noteID(g.Field(0), p.in("element"))
		element, err := t.value(g.Field(0), p.repeated().in("element"))
		return listOf(element, p), err
	case items != nil && items.NumFields() == 1: // a map without values is a list of its keys
		element, err := t.field(items.Field(0), p.repeated().in("element"))
		return listOf(element, p), err
	case items == nil || items.NumFields() != 2:
		return nil, p.fail(errors.New("the file is damaged: a map must repeat a key and a value"))
	}
	key, err := t.field(items.Field(0), p.repeated().in("key"))
	if err != nil {
		return nil, err
	}
	value, err := t.field(items.Field(1), p.repeated().in("value"))
	if err != nil {
		return nil, err
	}
	n := &node{typ: record.Type{Kind: record.Map}, def: p.def, rep: p.rep + 1}
	n.typ.Key, n.typ.Elem = n.adopt(key), n.adopt(value)
	return n, nil
}

// wrapsElement reports whether a list's repeated group holds the element, rather than being it.
func wrapsElement(items, list *schema.GroupNode) bool {
	return items != nil && items.NumFields() == 1 && items.Field(0).RepetitionType() != parquet.Repetitions.Repeated &&
		items.Name() != "array" && items.Name() != list.Name()+"_tuple"
}

func (t *tree) group(g *schema.GroupNode, p place) (*node, error) {
	if g.NumFields() == 0 {
		return nil, p.fail(errors.New("the file is damaged: a group has no fields"))
	}
	if t.fields += g.NumFields(); t.fields > t.limits.Columns {
		return nil, fmt.Errorf("the file has more than the limit of %d columns", t.limits.Columns)
	}
	n := &node{typ: record.Type{Kind: record.Struct}, def: p.def}
	for i := range g.NumFields() {
		name := g.Field(i).Name()
		member, err := t.field(g.Field(i), p.in(name))
		if err != nil {
			return nil, err
		}
		n.typ.Fields = append(n.typ.Fields, record.Field{Name: name, Type: *n.adopt(member)})
	}
	if only := n.typ.Fields[0]; len(p.path) > 0 && g.NumFields() == 1 && only.Name == placeholder && only.Kind == record.Null {
		n.typ.Fields = nil
	}
	return n, nil
}

func (t *tree) leaf(s *schema.PrimitiveNode, p place) (*node, error) {
	c := newCursor(s, t.columns, p, t.batch)
	t.columns++
	if s.PhysicalType() == parquet.Types.Int96 {
		nanos, err := t.hasNanos(c)
		if err != nil {
			return nil, err
		}
		c.typ.Nanos = nanos
	}
	return &node{typ: c.typ, def: p.def, leaves: []*cursor{c}}, nil
}
