// Package avro reads and writes Apache Avro: container files (Decoder, Encoder),
// single rows such as messages (RowDecoder, AppendRow), and schemas (ParseSchema,
// FormatSchema).
//
// goavro validates schemas. Rows go through a direct codec, which is tested
// against goavro's and applies logical types without rounding.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// ParseSchema returns the columns that an Avro schema describes. A schema that is
// not a record gives one column, "value". Field names may hold any text.
func ParseSchema(text string) (*record.Schema, error) {
	d, err := NewRowDecoder(text, format.Limits{})
	if err != nil {
		return nil, err
	}
	return d.schema, nil
}

// wire is how a value is laid out in bytes.
type wire uint8

const (
	wireNull wire = iota
	wireBool
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireBytes
	wireString
	wireFixed
	wireEnum
	wireArray
	wireMap
	wireRecord
	wireUnion
)

var primitives = [...]struct {
	name string
	kind record.Kind
}{
	wireNull: {"null", record.Null}, wireBool: {"boolean", record.Bool},
	wireInt: {"int", record.Int32}, wireLong: {"long", record.Int64},
	wireFloat: {"float", record.Float32}, wireDouble: {"double", record.Float64},
	wireBytes: {"bytes", record.Bytes}, wireString: {"string", record.String},
}

// node is one compiled Avro type.
type node struct {
	wire     wire
	typ      record.Type
	name     string   // what a union calls it
	children []*node  // fields, branches, or what an array or map repeats
	symbols  []string // of an enum
	members  []int    // for each branch of a union that is read as a struct, its place there
	size     int      // of a fixed
	scale    int64    // multiplies a time or timestamp into its value's unit
	sized    bool     // every value takes at least one byte
	// With named types written out, which can take exponentially more than their text.
	columns, depth int
}

// object is a JSON object of a schema.
type object = map[string]any

func attribute[T any](o object, key string) T {
	v, _ := o[key].(T)
	return v
}

// compiler turns a schema's JSON into nodes. On its way it reduces the JSON to what
// goavro judges rightly: without logical types and defaults, and with legal names.
type compiler struct {
	limits format.Limits
	named  map[string]*node // nil while a record's fields are compiled
}

func compile(text string, limits format.Limits) (*node, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	c := compiler{limits, map[string]*node{}}
	root, err := c.compile(&tree, "", 0)
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	if _, err := goavro.NewCodec(string(plain)); err != nil {
		return nil, err
	}
	if root.wire == wireRecord {
		return root, nil
	}
	fields := []record.Field{{Name: "value", Type: root.typ}}
	return &node{wire: wireRecord, typ: record.Type{Kind: record.Struct, Fields: fields}, children: []*node{root}, sized: root.sized}, nil
}

func (c *compiler) compile(tree *any, namespace string, depth int) (n *node, err error) {
	if depth > c.limits.Depth+1 {
		return nil, c.tooDeep()
	}
	switch t := (*tree).(type) {
	case string:
		*tree = legalPath(t)
		n, err = c.lookUp(t, namespace)
	case []any:
		n, err = c.union(t, namespace, depth)
	case object:
		if n, err = c.object(t, namespace, depth); err == nil {
			err = n.applyLogicalType(t)
		}
		delete(t, "logicalType")
	default:
		err = fmt.Errorf("%v is not a type", t)
	}
	switch {
	case err != nil:
		return nil, err
	case n.columns > c.limits.Columns:
		return nil, fmt.Errorf("more fields than the limit of %d columns", c.limits.Columns)
	case n.depth > c.limits.Depth+1:
		return nil, c.tooDeep()
	}
	return n, nil
}

func (c *compiler) tooDeep() error {
	return fmt.Errorf("nested deeper than the limit of %d", c.limits.Depth)
}

func (c *compiler) lookUp(name, namespace string) (*node, error) {
	for w, p := range primitives {
		if p.name == name {
			null := p.kind == record.Null
			return &node{wire: wire(w), typ: record.Type{Kind: p.kind, Nullable: null}, name: name, sized: !null}, nil
		}
	}
	for _, full := range []string{namespace + "." + name, name} {
		if n, ok := c.named[full]; ok && n == nil {
			return nil, fmt.Errorf("the type %s is recursive, and columns cannot be", full)
		} else if ok {
			clone := *n
			return &clone, nil
		}
	}
	return nil, fmt.Errorf("unknown type %q", name)
}

func (c *compiler) child(o object, key, namespace string, depth int) (*node, error) {
	tree, ok := o[key]
	if !ok {
		return nil, fmt.Errorf("%q is missing", key)
	}
	n, err := c.compile(&tree, namespace, depth)
	o[key] = tree
	return n, err
}

func (c *compiler) object(o object, namespace string, depth int) (*node, error) {
	switch kind := attribute[string](o, "type"); kind {
	case "record", "error", "enum", "fixed":
		return c.define(o, kind, namespace, depth)
	case "array":
		item, err := c.child(o, "items", namespace, depth+1)
		if err != nil {
			return nil, err
		}
		n := &node{wire: wireArray, typ: record.Type{Kind: record.List, Elem: &item.typ}, name: kind, sized: true}
		n.adopt(item)
		return n, nil
	case "map":
		value, err := c.child(o, "values", namespace, depth+1)
		if err != nil {
			return nil, err
		}
		key, _ := c.lookUp("string", "")
		n := &node{wire: wireMap, typ: record.Type{Kind: record.Map, Key: &key.typ, Elem: &value.typ}, name: kind, sized: true}
		n.adopt(key)
		n.adopt(value)
		return n, nil
	}
	return c.child(o, "type", namespace, depth)
}

func (n *node) adopt(child *node) {
	n.children = append(n.children, child)
	n.columns += child.columns
	n.depth = max(n.depth, child.depth+1)
}

// define compiles a named type.
func (c *compiler) define(o object, kind, namespace string, depth int) (*node, error) {
	name := attribute[string](o, "name")
	o["name"] = legalPath(name)
	if own, ok := o["namespace"].(string); ok {
		namespace, o["namespace"] = own, legalPath(own)
	} else {
		delete(o, "namespace") // some writers give null
	}
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		namespace, name = name[:i], name[i+1:]
	}
	n := &node{name: strings.TrimPrefix(namespace+"."+name, ".")}
	if _, ok := c.named[n.name]; ok {
		return nil, fmt.Errorf("the type %s is defined twice", n.name)
	}
	c.named[n.name] = nil
	switch kind {
	case "enum":
		n.wire, n.typ.Kind, n.sized = wireEnum, record.String, true
		for _, symbol := range attribute[[]any](o, "symbols") {
			n.symbols = append(n.symbols, fmt.Sprint(symbol))
		}
	case "fixed":
		size := attribute[float64](o, "size")
		if size < 1 || size > float64(c.limits.RecordBytes) {
			return nil, fmt.Errorf("the size of %s must be from 1 to the limit of %d bytes for a record", n.name, c.limits.RecordBytes)
		}
		n.wire, n.typ.Kind, n.sized, n.size = wireFixed, record.Bytes, true, int(size)
	default:
		o["type"] = "record"
		if err := c.fields(n, attribute[[]any](o, "fields"), namespace, depth); err != nil {
			return nil, err
		}
	}
	c.named[n.name] = n
	return n, nil
}

func (c *compiler) fields(n *node, fields []any, namespace string, depth int) error {
	n.wire, n.typ.Kind, n.columns = wireRecord, record.Struct, len(fields)
	for i, f := range fields {
		o, _ := f.(object)
		name := attribute[string](o, "name")
		if name == "" {
			return fmt.Errorf("field %d of %s has no name", i+1, n.name)
		}
		child, err := c.child(o, "type", namespace, depth+1)
		if err != nil {
			return record.InField(name, err)
		}
		fields[i] = object{"name": legalName(name), "type": o["type"]}
		if original := attribute[string](o, originalName); original != "" {
			name = original
		}
		n.adopt(child)
		n.sized = n.sized || child.sized
		n.typ.Fields = append(n.typ.Fields, record.Field{Name: name, Type: child.typ})
	}
	return nil
}

// union compiles a union. With one branch besides null it has that branch's type.
// With more it is a struct that has a member for each.
func (c *compiler) union(branches []any, namespace string, depth int) (*node, error) {
	n := &node{wire: wireUnion, typ: record.Type{Nullable: true}, sized: true}
	var members []record.Field
	nullable := false
	for i := range branches {
		child, err := c.compile(&branches[i], namespace, depth)
		if err != nil {
			return nil, err
		}
		if child.wire == wireUnion {
			return nil, errors.New("a union cannot hold a union")
		}
		n.adopt(child)
		n.members = append(n.members, len(members))
		if child.wire == wireNull {
			nullable = true
			continue
		}
		n.typ = child.typ
		n.typ.Nullable = true
		members = append(members, record.Field{Name: child.name, Type: n.typ})
	}
	if len(members) > 1 {
		n.typ, n.columns = record.Type{Kind: record.Struct, Fields: shortNames(members)}, n.columns+len(members)
	} else {
		n.members, n.depth = nil, n.depth-1
	}
	n.typ.Nullable = nullable
	return n, nil
}

// shortNames drops the members' namespaces, unless that makes two names the same.
func shortNames(members []record.Field) []record.Field {
	short, seen := slices.Clone(members), map[string]bool{}
	for i, m := range members {
		name := m.Name[strings.LastIndexByte(m.Name, '.')+1:]
		if seen[name] {
			return members
		}
		short[i].Name, seen[name] = name, true
	}
	return short
}
