package shape

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/weir-ingest/weir/record"
)

const (
	maxPrecision = 38
	// placeholder is the member of a struct of which no member is known, since
	// Iceberg's readers need one.
	placeholder = "_empty"
)

// rewrite lets edit change the members of each struct in a type,
// outer ones first.
func rewrite(parent string, t iceberg.Type, edit func(parent string, members []iceberg.NestedField)) {
	nested, ok := t.(iceberg.NestedType)
	if !ok {
		return
	}
	members := nested.Fields()
	if s, ok := t.(*iceberg.StructType); ok {
		members = s.FieldList
		edit(parent, members)
	}
	for _, m := range members {
		rewrite(join(parent, m.Name), m.Type, edit)
	}
}

// Rename returns the schema with columns renamed. A key of renames is a dotted path
// whose parents have their new names.
func Rename(schema *iceberg.Schema, renames map[string]string) (_ *iceberg.Schema, err error) {
	root := schema.AsStruct()
	rewrite("", &root, func(parent string, members []iceberg.NestedField) {
		for i := range members {
			old := dotted(join(parent, members[i].Name))
			if name, ok := renames[old]; ok && memberIndex(members, name) >= 0 {
				err = fmt.Errorf("iceberg.rename.%s: the table has both that column and %q", old, name)
			} else if ok {
				members[i].Name = name
			}
		}
	})
	return iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, root.FieldList...), err
}

func memberIndex(members []iceberg.NestedField, name string) int {
	return slices.IndexFunc(members, func(m iceberg.NestedField) bool { return m.Name == name })
}

// Evolve returns the schema with the columns of rows added, as optional ones with
// ids after lastID, and with types promoted where Iceberg allows it. A column that
// has held only NULL is left out.
func Evolve(schema *iceberg.Schema, lastID int, rows record.Type) (*iceberg.Schema, error) {
	e := evolution{lastID: lastID}
	members, err := e.members(schema.Fields(), rows.Fields)
	return iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, members...), err
}

// Create returns the schema of a new table, with the ids that iceberg-go would give
// it. Key columns are required, and are its identifier fields.
func Create(rows record.Type, key []string) (*iceberg.Schema, error) {
	members, err := new(evolution).members(nil, rows.Fields)
	if err != nil {
		return nil, err
	}
	fresh, err := iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, members...), nil)
	if err != nil {
		return nil, err
	}
	var ids []int
	members = fresh.Fields()
	for i, m := range members {
		if slices.Contains(key, m.Name) {
			members[i].Required, ids = true, append(ids, m.ID)
		}
	}
	return iceberg.NewSchemaWithIdentifiers(0, ids, members...), nil
}

type evolution struct{ lastID int }

func (e *evolution) nextID() int {
	e.lastID++
	return e.lastID
}

func (e *evolution) members(have []iceberg.NestedField, want []record.Field) (_ []iceberg.NestedField, err error) {
	index := make(map[string]int, len(have))
	for i, m := range have {
		index[m.Name] = i
	}
	for _, f := range want {
		i, ok := index[f.Name]
		if !ok && f.Kind == record.Null {
			continue
		}
		if !ok {
			i, have = len(have), append(have, iceberg.NestedField{ID: e.nextID(), Name: f.Name})
			index[f.Name] = i
		}
		if have[i].Type, err = e.merge(have[i].Type, f.Type); err != nil {
			return nil, record.InField(f.Name, err)
		}
	}
	return have, nil
}

// merge returns have, which it may change, made to hold as much of want as it can.
// have is nil for a new column.
func (e *evolution) merge(have iceberg.Type, want record.Type) (_ iceberg.Type, err error) {
	if have == nil {
		if have, err = e.begin(want); err != nil {
			return nil, err
		}
	}
	switch t := have.(type) {
	case *iceberg.StructType:
		if t.FieldList, err = e.members(t.FieldList, want.Fields); err == nil && len(t.FieldList) == 0 {
			t.FieldList = []iceberg.NestedField{{ID: e.nextID(), Name: placeholder, Type: iceberg.PrimitiveTypes.Bool}}
		}
	case *iceberg.ListType:
		if want.Kind == record.List {
			t.Element, err = e.merge(t.Element, *want.Elem)
		}
	case *iceberg.MapType:
		if want.Kind == record.Map {
			if t.KeyType, err = e.merge(t.KeyType, *want.Key); err == nil {
				t.ValueType, err = e.merge(t.ValueType, *want.Elem)
			}
		}
	case iceberg.Int32Type:
		if want.Kind == record.Int64 {
			have = iceberg.PrimitiveTypes.Int64
		}
	case iceberg.Float32Type:
		if want.Kind == record.Float64 {
			have = iceberg.PrimitiveTypes.Float64
		}
	case iceberg.DecimalType:
		if want.Kind == record.Decimal {
			have = iceberg.DecimalTypeOf(min(max(t.Precision(), want.Precision-want.Scale+t.Scale()), maxPrecision), t.Scale())
		}
	}
	return have, err
}

// begin returns the type for a new column, without the types of its parts.
func (e *evolution) begin(t record.Type) (iceberg.Type, error) {
	switch t.Kind {
	case record.Struct:
		return &iceberg.StructType{}, nil
	case record.List:
		return &iceberg.ListType{ElementID: e.nextID()}, nil
	case record.Map:
		return &iceberg.MapType{KeyID: e.nextID(), ValueID: e.nextID()}, nil
	case record.Null, record.JSON: // Null is here the item of lists that were all empty
		return iceberg.PrimitiveTypes.String, nil
	case record.Decimal:
		if t.Scale <= maxPrecision {
			return iceberg.DecimalTypeOf(min(t.Precision, maxPrecision), t.Scale), nil
		}
	}
	for it, rt := range primitives() {
		if rt.Kind == t.Kind && rt.Zoned == t.Zoned {
			return it, nil
		}
	}
	return nil, errors.New("Iceberg has no type for " + t.String() + "; cast it to a string")
}
