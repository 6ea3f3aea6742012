package avro

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// originalName is the attribute of a field that holds a column's name when Avro
// forbids that name.
const originalName = "weir.name"

// FormatSchema returns the Avro schema in which Encoder and AppendRow write records
// of s. ParseSchema is its inverse.
//
// A character that Avro forbids in a name becomes _x and its code point, as in
// net_x2Dkg, and the field keeps the original in its attribute "weir.name". Two
// columns that would get one name are refused.
func FormatSchema(s *record.Schema) (string, error) {
	tree, err := describe(s.Type(), "Row")
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(tree)
	return string(text), err
}

// describe returns a type's JSON. Records are named by their path, so that a name
// stays the same when other columns come and go.
func describe(t record.Type, path string) (any, error) {
	if t.Nullable && t.Kind != record.Null {
		t.Nullable = false
		tree, err := describe(t, path)
		return []any{"null", tree}, err
	}
	switch t.Kind {
	case record.Decimal:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}, nil
	case record.List:
		items, err := describe(*t.Elem, path)
		return object{"type": "array", "items": items}, err
	case record.Map:
		if t.Key.Kind == record.String {
			values, err := describe(*t.Elem, path)
			return object{"type": "map", "values": values}, err
		}
		pair, err := describeFields([]record.Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}, path)
		return object{"type": "array", "logicalType": "map", "items": pair}, err
	case record.Struct:
		return describeFields(t.Fields, path)
	}
	for _, l := range slices.Backward(logicalTypes[:]) {
		if l.typ.Kind == t.Kind && l.typ.Nanos == t.Nanos && (t.Kind != record.Timestamp || l.typ.Zoned == t.Zoned) {
			return object{"type": primitives[l.wire].name, "logicalType": l.name}, nil
		}
	}
	for _, p := range primitives {
		if p.kind == t.Kind {
			return p.name, nil
		}
	}
	return nil, fmt.Errorf("there is no Avro type for %v", t)
}

func describeFields(fields []record.Field, path string) (object, error) {
	described := make([]object, len(fields))
	taken := make(map[string]string, len(fields))
	for i, f := range fields {
		name := legalName(f.Name)
		if other, ok := taken[name]; ok {
			return nil, fmt.Errorf("the columns %q and %q would both be %s in Avro; rename one", other, f.Name, name)
		}
		taken[name] = f.Name
		// A record may not be called after a primitive type, such as "long".
		tree, err := describe(f.Type, path+"."+name+"_record")
		if err != nil {
			return nil, record.InField(f.Name, err)
		}
		described[i] = object{"name": name, "type": tree}
		if name != f.Name {
			described[i][originalName] = f.Name
		}
		if f.Nullable {
			described[i]["default"] = nil
		}
	}
	return object{"type": "record", "name": path, "fields": described}, nil
}

func legalName(name string) string {
	var b strings.Builder
	for i, r := range name {
		switch {
		case r == '_', r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9' && i > 0:
			b.WriteRune(r)
		case r >= '0' && r <= '9':
			fmt.Fprintf(&b, "_%c", r)
		default:
			fmt.Fprintf(&b, "_x%X", r)
		}
	}
	return b.String()
}

// legalPath is legalName for each part of a dotted name.
func legalPath(name string) string {
	parts := strings.Split(strings.TrimPrefix(name, "."), ".")
	for i, part := range parts {
		parts[i] = legalName(part)
	}
	return strings.Join(parts, ".")
}
