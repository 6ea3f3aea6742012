// Package shape relates Weir's schemas and values to Iceberg's: it evolves a table
// to hold records, and carries rows between records, files and tables.
package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/weir-ingest/weir/record"
)

const separator = "\x1f"

// Shape is a record schema with Iceberg's field ids. It is plain data.
type Shape struct {
	Schema *record.Schema `json:"schema"`
	IDs    map[string]int `json:"ids"` // by path
	// Fixed has the paths of columns of type fixed, which Weir reads and cannot write.
	Fixed []string `json:"-"`
}

func join(parent, name string) string { return parent + separator + name }

func dotted(path string) string { return strings.ReplaceAll(path[1:], separator, ".") }

// ID returns the id of the field at a path, in the form that package parquet has.
func (s Shape) ID(path []string) (int32, bool) {
	id, ok := s.IDs[separator+strings.Join(path, separator)]
	return int32(id), ok
}

// Writable refuses a shape with a column that Weir cannot write.
func (s Shape) Writable() error {
	for _, path := range s.Fixed {
		if _, ok := s.IDs[path]; ok {
			return fmt.Errorf("column %q has the type fixed, which Weir cannot write", dotted(path))
		}
	}
	return nil
}

// primitives pairs the types that have no parameters.
func primitives() map[iceberg.Type]record.Type {
	p := iceberg.PrimitiveTypes
	return map[iceberg.Type]record.Type{
		p.Bool: {Kind: record.Bool}, p.Int32: {Kind: record.Int32}, p.Int64: {Kind: record.Int64},
		p.Float32: {Kind: record.Float32}, p.Float64: {Kind: record.Float64}, p.String: {Kind: record.String},
		p.Binary: {Kind: record.Bytes}, p.Date: {Kind: record.Date}, p.Time: {Kind: record.Time}, p.UUID: {Kind: record.UUID},
		p.Timestamp: {Kind: record.Timestamp}, p.TimestampTz: {Kind: record.Timestamp, Zoned: true},
	}
}

// Of returns a table's shape. The schema's key is the table's identifier fields.
func Of(schema *iceberg.Schema) (Shape, error) {
	s := Shape{IDs: map[string]int{}}
	fields, err := s.fields("", schema.Fields(), primitives())
	if err != nil {
		return s, err
	}
	if s.Schema, err = record.NewSchema(fields...); err != nil {
		return s, err
	}
	var key []string
	for _, f := range fields {
		if slices.Contains(schema.IdentifierFieldIDs, s.IDs[join("", f.Name)]) {
			key = append(key, f.Name)
		}
	}
	if len(key) > 0 && len(key) == len(schema.IdentifierFieldIDs) {
		s.Schema, err = s.Schema.WithKey(key, "")
	}
	return s, err
}

func (s *Shape) fields(parent string, members []iceberg.NestedField, plain map[iceberg.Type]record.Type) ([]record.Field, error) {
	fields := make([]record.Field, len(members))
	for i, m := range members {
		path := join(parent, m.Name)
		s.IDs[path] = m.ID
		var t record.Type
		switch it := m.Type.(type) {
		case iceberg.NestedType:
			parts, err := s.fields(path, it.Fields(), plain)
			if err != nil {
				return nil, err
			}
			kind := map[string]record.Kind{"struct": record.Struct, "list": record.List, "map": record.Map}[it.Type()]
			t = withParts(record.Type{Kind: kind}, parts)
		case iceberg.DecimalType:
			t = record.Type{Kind: record.Decimal, Precision: it.Precision(), Scale: it.Scale()}
		case iceberg.FixedType:
			t, s.Fixed = record.Type{Kind: record.Bytes}, append(s.Fixed, path)
		default:
			var ok bool
			if t, ok = plain[m.Type]; !ok {
				return nil, fmt.Errorf("column %q has the type %v, which is not of Iceberg's format version 2", dotted(path), m.Type)
			}
		}
		t.Nullable = !m.Required
		fields[i] = record.Field{Name: m.Name, Type: t}
	}
	return fields, nil
}

// partsOf returns what a nested type holds, under the names that Iceberg gives them.
func partsOf(t record.Type) []record.Field {
	switch t.Kind {
	case record.List:
		return []record.Field{{Name: "element", Type: *t.Elem}}
	case record.Map:
		return []record.Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}
	}
	return slices.Clone(t.Fields)
}

// withParts is the inverse of partsOf.
func withParts(t record.Type, parts []record.Field) record.Type {
	switch t.Kind {
	case record.List:
		t.Elem = &parts[0].Type
	case record.Map:
		t.Key, t.Elem = &parts[0].Type, &parts[1].Type
	case record.Struct:
		t.Fields = parts
	}
	return t
}

func indexOf(fields []record.Field, name string) int {
	return slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == name })
}

// Leaf is a column that has one value in a row: it is not nested, nor in a list or map.
type Leaf struct {
	Name string // with dots
	Type record.Type
	ID   int
	Top  int // the id of the top-level column that it is, or is in
	at   []int
}

// Leaves returns the shape's leaves by id.
func (s Shape) Leaves() map[int]Leaf {
	leaves := map[int]Leaf{}
	var visit func(parent string, fields []record.Field, at []int)
	visit = func(parent string, fields []record.Field, at []int) {
		for i, f := range fields {
			path, at := join(parent, f.Name), append(slices.Clip(at), i)
			if f.Kind == record.Struct {
				visit(path, f.Fields, at)
			} else if !f.Kind.Nested() {
				leaves[s.IDs[path]] = Leaf{dotted(path), f.Type, s.IDs[path], s.IDs[join("", s.Schema.Fields()[at[0]].Name)], at}
			}
		}
	}
	visit("", s.Schema.Fields(), nil)
	return leaves
}

// In returns the leaf's value in a row. The zero Leaf is always NULL.
func (l *Leaf) In(row []record.Value) (v record.Value) {
	for depth, i := range l.at {
		if depth > 0 {
			if row = v.Values(); len(row) == 0 {
				return record.Value{}
			}
		}
		v = row[i]
	}
	return v
}
