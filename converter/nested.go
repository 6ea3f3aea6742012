package converter

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// Flatten replaces struct columns by their members, at every depth: the named
// columns, or all if none is named. The names on a member's path are joined with
// the separator, which is "_" if empty. The members of a NULL struct are NULL.
// Lists and maps stay as they are.
func Flatten(separator string, names ...string) Converter {
	separator = cmp.Or(separator, "_")
	return builtin{inspect.Name("flatten", names...), func(in *record.Schema) (Step, error) {
		var named []int
		if len(names) > 0 {
			var err error
			if named, err = inspect.Columns(in, names...); err != nil {
				return Step{}, err
			}
		}
		f := flattening{separator: separator, became: map[string][]string{}, sources: map[string]string{}}
		for i, field := range in.Fields() {
			isNamed := slices.Contains(named, i)
			if isNamed && field.Kind == record.Null {
				continue // its members are not known yet
			}
			if isNamed && field.Kind != record.Struct {
				return Step{}, record.InField(field.Name, fmt.Errorf("it is %v, and only a struct can be flattened", field.Type))
			}
			first := len(f.fields)
			if err := f.add(field, field.Name, []int{i}, isNamed || named == nil); err != nil {
				return Step{}, err
			}
			for _, leaf := range f.fields[first:] {
				f.became[field.Name] = append(f.became[field.Name], leaf.Name)
			}
		}
		out, err := reshape(in, f.fields, func(name string) []string { return f.became[name] })
		values := make([]record.Value, len(f.paths))
		return Step{Schema: out, Convert: func(rec record.Record, emit func(record.Record)) error {
			for n, path := range f.paths {
				v := rec.Values[path[0]]
				for depth := 1; depth < len(path) && !v.IsNull(); depth++ {
					v = v.Values()[path[depth]]
				}
				values[n] = v
			}
			emit(rec.With(out, values))
			return nil
		}}, err
	}}
}

type flattening struct {
	separator string
	fields    []record.Field
	paths     [][]int             // to each field's value
	became    map[string][]string // the fields that each input column gave
	sources   map[string]string   // each field's dotted path
}

func (f *flattening) add(field record.Field, source string, path []int, descend bool) error {
	if field.Kind != record.Struct || !descend {
		if other, taken := f.sources[field.Name]; taken {
			return fmt.Errorf("%q and %q would both be named %q; rename one first, or use another separator", other, source, field.Name)
		}
		f.sources[field.Name] = source
		f.fields, f.paths = append(f.fields, field), append(f.paths, path)
		return nil
	}
	for i, member := range field.Fields {
		name := member.Name
		member.Name, member.Nullable = field.Name+f.separator+name, member.Nullable || field.Nullable
		if err := f.add(member, source+"."+name, append(slices.Clip(path), i), true); err != nil {
			return err
		}
	}
	return nil
}

// Explode makes a row of each element of a list column, or of each entry of a map
// column as a struct of "key" and "value". The other columns are repeated. An empty
// or NULL list gives one row with NULL, so no row is lost. The key no longer
// identifies a row and is removed; Key declares a new one.
func Explode(name string) Converter {
	return builtin{inspect.Name("explode", name), func(in *record.Schema) (Step, error) {
		columns, err := inspect.Columns(in, name)
		if err != nil {
			return Step{}, err
		}
		i, fields := columns[0], slices.Clone(in.Fields())
		isMap := i >= 0 && fields[i].Kind == record.Map
		switch {
		case i < 0 || fields[i].Kind == record.Null:
		case isMap:
			entry := []record.Field{{Name: "key", Type: *fields[i].Key}, {Name: "value", Type: *fields[i].Elem}}
			fields[i].Type = record.Type{Kind: record.Struct, Nullable: true, Fields: entry}
		case fields[i].Kind == record.List:
			fields[i].Type = *fields[i].Elem
			fields[i].Nullable = true
		default:
			return Step{}, record.InField(fields[i].Name, fmt.Errorf("it is %v, and only a list or a map can be exploded", fields[i].Type))
		}
		out, err := reshape(in, fields, func(name string) []string {
			if slices.Contains(in.Key(), name) || in.Index(name) == i {
				return nil
			}
			return []string{name}
		})
		if i < 0 {
			return relabel(out), err
		}
		values := make([]record.Value, len(fields))
		return Step{Schema: out, Convert: func(rec record.Record, emit func(record.Record)) error {
			copy(values, rec.Values)
			items := values[i].Values()
			if len(items) == 0 {
				values[i] = record.Value{}
				emit(rec.With(out, values))
			}
			for n := 0; n < len(items); n++ {
				if values[i] = items[n]; isMap {
					values[i] = record.StructValue(items[n : n+2]...)
					n++
				}
				emit(rec.With(out, values))
			}
			return nil
		}}, err
	}}
}
