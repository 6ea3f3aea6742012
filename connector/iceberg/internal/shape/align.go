package shape

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/record"
)

// relabel returns a type whose struct members are named by name. It is given a
// member's path in t, its new parent, and its siblings. Names may repeat.
func relabel(t record.Type, from []string, to string, name func(from []string, parent string, siblings []record.Field) string) record.Type {
	parts := partsOf(t)
	for i, part := range parts {
		path := append(slices.Clip(from), part.Name)
		if t.Kind == record.Struct {
			parts[i].Name = name(path, to, t.Fields)
		}
		parts[i].Type = relabel(part.Type, path, join(to, parts[i].Name), name)
	}
	return withParts(t, parts)
}

// ByName returns the type of records under the names that the table has for their
// columns: after renames, and else without regard to letter case.
func (s Shape) ByName(rows record.Type, renames map[string]string) record.Type {
	folded := make(map[string]string, len(s.IDs))
	for path := range s.IDs {
		key := strings.ToLower(path)
		folded[key] = max(folded[key], path)
	}
	return relabel(rows, nil, "", func(from []string, parent string, siblings []record.Field) string {
		name := from[len(from)-1]
		if renamed, ok := renames[dotted(join(parent, name))]; ok {
			return renamed
		}
		if _, exact := s.IDs[join(parent, name)]; exact {
			return name
		}
		like, ok := strings.CutPrefix(folded[strings.ToLower(join(parent, name))], parent+separator)
		if ok && indexOf(siblings, like) < 0 {
			return like
		}
		return name
	})
}

// ByID returns the type of a file's rows under the table's names. A column that
// the table no longer has is left without a name.
func (s Shape) ByID(rows record.Type, idOf func(path []string) (int32, bool)) record.Type {
	paths := make(map[int]string, len(s.IDs))
	for path, id := range s.IDs {
		paths[id] = path
	}
	return relabel(rows, nil, "", func(from []string, parent string, _ []record.Field) string {
		if id, ok := idOf(from); ok {
			if name, ok := strings.CutPrefix(paths[int(id)], parent+separator); ok {
				return name
			}
		}
		return ""
	})
}

// Narrow returns the shape of a data file for rows that have the table's names: the
// columns that they have, in their order, with the table's types.
//
// held is what such a file really holds, which may be less than its types allow:
// only NULL, or only small integers. A table that covers held can take its rows.
func (s Shape) Narrow(rows record.Type) (file Shape, held record.Type, err error) {
	file = Shape{IDs: map[string]int{}, Fixed: s.Fixed}
	stored, held, err := s.narrow("", s.Schema.Type(), rows, file.IDs)
	if err != nil {
		return file, held, err
	}
	if len(stored.Fields) == 0 {
		return file, held, errors.New("no column has held a value, so there are no types for a table; declare them in source.schema")
	}
	if file.Schema, err = record.NewSchema(stored.Fields...); err != nil {
		return file, held, err
	}
	return file, held, file.Writable()
}

func (s Shape) narrow(path string, table, rows record.Type, ids map[string]int) (stored, held record.Type, err error) {
	if table.Kind != rows.Kind { // no part is left out
		stored, _, err = s.narrow(path, table, table, ids)
		if held = stored; rows.Kind == record.Null && table.Nullable {
			held = rows
		}
		return stored, held, err
	}
	if !table.Kind.Nested() {
		held = table
		held.Small = rows.Small
		return table, held, nil
	}
	all, given := partsOf(table), partsOf(rows)
	for _, f := range all {
		if !f.Nullable && indexOf(given, f.Name) < 0 {
			return stored, held, fmt.Errorf("the table requires the column %q, which the records lack", dotted(join(path, f.Name)))
		}
	}
	given = slices.DeleteFunc(given, func(f record.Field) bool { return indexOf(all, f.Name) < 0 })
	filler := len(given) == 0 && len(all) > 0 // Parquet has no empty groups
	if filler {
		given = all[:1]
	}
	var storedParts, heldParts []record.Field
	for _, f := range given {
		column, at := all[indexOf(all, f.Name)], join(path, f.Name)
		if _, twice := ids[at]; twice { // under its old name and its new one
			i := indexOf(storedParts, f.Name)
			storedParts[i].Type, _, err = s.narrow(at, column.Type, column.Type, forget(ids, at))
			heldParts[i].Type = storedParts[i].Type
		} else {
			ids[at] = s.IDs[at]
			storedPart, heldPart := column, column
			storedPart.Type, heldPart.Type, err = s.narrow(at, column.Type, f.Type, ids)
			storedParts, heldParts = append(storedParts, storedPart), append(heldParts, heldPart)
		}
		if err != nil {
			return stored, held, err
		}
	}
	if filler {
		heldParts = nil
	}
	return withParts(table, storedParts), withParts(table, heldParts), nil
}

// forget removes the paths below parent.
func forget(ids map[string]int, parent string) map[string]int {
	for path := range ids {
		if strings.HasPrefix(path, parent+separator) {
			delete(ids, path)
		}
	}
	return ids
}

// Reads reports whether a file of another shape is one of this table's as it
// stands: each of its columns has the same id and type here.
func (s Shape) Reads(file Shape) bool {
	for path, id := range file.IDs {
		if s.IDs[path] != id {
			return false
		}
	}
	return storedAlike(s.Schema.Type(), file.Schema.Type())
}

func storedAlike(table, file record.Type) bool {
	all := partsOf(table)
	return table.Kind == file.Kind && table.Zoned == file.Zoned && table.Precision == file.Precision && table.Scale == file.Scale &&
		!slices.ContainsFunc(partsOf(file), func(f record.Field) bool { return !storedAlike(all[indexOf(all, f.Name)].Type, f.Type) })
}

// Covers refuses rows that the table may not hold, and names the column.
func (s Shape) Covers(held record.Type) error {
	for _, f := range s.Schema.Fields() {
		other := record.Type{Kind: record.Null}
		if i := indexOf(held.Fields, f.Name); i >= 0 {
			other = held.Fields[i].Type
		}
		if !f.Covers(other) {
			return fmt.Errorf("column %q is %v in the table, and rows were staged as %v", f.Name, f.Type, other)
		}
	}
	return nil
}
