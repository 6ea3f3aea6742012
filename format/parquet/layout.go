package parquet

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir-ingest/weir/record"
)

// placeholder names the always-NULL member that stands in a struct without
// members, since a Parquet group needs one. The Decoder takes it out again.
const placeholder = "_empty"

// layout turns a record schema into a Parquet schema, and the columns that fill it.
type layout struct {
	fieldID    func(path []string) (int32, bool)
	compressor compressor
	pageBytes  int
	held       *int64
	columns    []*column
}

func (l *layout) root(s *record.Schema) ([]field, *schema.Schema, error) {
	if s.Len() == 0 {
		return nil, nil, errors.New("a Parquet file needs at least one column, and these records have none; declare one in source.schema, or write another format")
	}
	fields, nodes, err := l.members(s.Fields(), nil, 0, 0)
	if err != nil {
		return nil, nil, err
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
	if err != nil {
		return nil, nil, err
	}
	return fields, schema.NewSchema(root), nil
}

func (l *layout) members(members []record.Field, path []string, def, rep int) ([]field, schema.FieldList, error) {
	fields, nodes := make([]field, len(members)), make(schema.FieldList, len(members))
	for i := range members {
		m := &members[i]
		var err error
		if fields[i], nodes[i], err = l.member(&m.Type, append(slices.Clip(path), m.Name), def, rep); err != nil {
			return nil, nil, record.InField(m.Name, err)
		}
	}
	return fields, nodes, nil
}

// member lays out one field, whose parent is present at the levels def and rep.
func (l *layout) member(t *record.Type, path []string, def, rep int) (field, schema.Node, error) {
	f := field{name: path[len(path)-1], typ: t, kind: t.Kind, optional: t.Nullable || t.Kind == record.Null}
	if f.simple = t.Kind; t.Kind.Nested() || t.Kind == record.Decimal {
		f.simple = math.MaxUint8
	}
	repetition := parquet.Repetitions.Required
	if f.optional {
		repetition = parquet.Repetitions.Optional
		def++
	}
	if def > math.MaxUint8 {
		return f, nil, errors.New("it is nested too deeply for Parquet; flatten it, or cast it to json")
	}
	f.def, f.rep = byte(def), byte(rep)
	id := int32(-1)
	if l.fieldID != nil {
		if n, ok := l.fieldID(path); ok {
			id = n
		}
	}
	if !t.Kind.Nested() {
		physical, logical, width := physicalType(t)
		f.column = &column{
			compressor: l.compressor, pageBytes: l.pageBytes, held: l.held, typ: t, nanos: t.Nanos, path: path, id: id,
			physical: physical, width: width, maxDef: f.def, maxRep: f.rep,
		}
		l.columns = append(l.columns, f.column)
		if physical != parquet.Types.FixedLenByteArray {
			width = -1
		}
		node, err := schema.NewPrimitiveNodeLogical(f.name, repetition, logical, physical, width, id)
		return f, node, err
	}

	var nodes schema.FieldList
	var err error
	if t.Kind == record.Struct {
		members := t.Fields
		if len(members) == 0 {
			members = []record.Field{record.Col(placeholder, record.Null)}
		}
		if f.children, nodes, err = l.members(members, path, def, rep); err != nil {
			return f, nil, err
		}
		node, err := schema.NewGroupNode(f.name, repetition, nodes, id)
		return f, node, err
	}

	inner, logical := "list", schema.NewListLogicalType()
	members := []record.Field{{Name: "element", Type: *t.Elem}}
	if t.Kind == record.Map {
		if t.Key.Kind == record.Null {
			return f, nil, errors.New("a Parquet map needs keys that are not NULL; declare their type in source.schema")
		}
		inner, logical = "key_value", schema.MapLogicalType{}
		members = []record.Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}
		members[0].Nullable = false
	}
	if f.children, nodes, err = l.members(members, path, def+1, rep+1); err != nil {
		return f, nil, err
	}
	repeated, err := schema.NewGroupNode(inner, parquet.Repetitions.Repeated, nodes, -1)
	if err != nil {
		return f, nil, err
	}
	node, err := schema.NewGroupNodeLogical(f.name, repetition, schema.FieldList{repeated}, logical, id)
	return f, node, err
}

// physicalType returns how a type that is not nested is stored. The width is that
// of a value in bytes, or 0 if each value has a length before it.
func physicalType(t *record.Type) (physical parquet.Type, logical schema.LogicalType, width int) {
	types, plain, unit := parquet.Types, schema.NoLogicalType{}, schema.TimeUnitMicros
	if t.Nanos {
		unit = schema.TimeUnitNanos
	}
	switch t.Kind {
	case record.Null:
		return types.Int32, schema.NullLogicalType{}, 4
	case record.Bool:
		return types.Boolean, plain, 1
	case record.Int32:
		return types.Int32, plain, 4
	case record.Int64:
		return types.Int64, plain, 8
	case record.Float32:
		return types.Float, plain, 4
	case record.Float64:
		return types.Double, plain, 8
	case record.Decimal:
		logical = schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		if t.Precision <= 9 {
			return types.Int32, logical, 4
		} else if t.Precision <= 18 {
			return types.Int64, logical, 8
		}
		return types.FixedLenByteArray, logical, int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
	case record.String:
		return types.ByteArray, schema.StringLogicalType{}, 0
	case record.Date:
		return types.Int32, schema.DateLogicalType{}, 4
	case record.Time:
		return types.Int64, schema.NewTimeLogicalType(false, unit), 8
	case record.Timestamp:
		return types.Int64, schema.NewTimestampLogicalType(t.Zoned, unit), 8
	case record.UUID:
		return types.FixedLenByteArray, schema.UUIDLogicalType{}, 16
	case record.JSON:
		return types.ByteArray, schema.JSONLogicalType{}, 0
	}
	return types.ByteArray, plain, 0
}
