package converter

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// Select keeps the named columns, in that order. One that is absent is NULL, but
// at least one must be there. The key stays if all its columns do.
func Select(names ...string) Converter {
	return builtin{inspect.Name("select", names...), func(in *record.Schema) (Step, error) {
		columns, err := inspect.Columns(in, names...)
		if err != nil {
			return Step{}, err
		}
		if slices.Max(columns) < 0 {
			_, err := in.Find(names[0])
			return Step{}, err
		}
		fields := make([]record.Field, len(names))
		for n, i := range columns {
			if fields[n] = record.Col(names[n], record.Null); i >= 0 {
				fields[n] = in.Fields()[i]
			}
		}
		return project(in, fields, columns)
	}}
}

// Drop removes the named columns. The key stays if all its columns do.
func Drop(names ...string) Converter {
	return hider{names, builtin{inspect.Name("drop", names...), func(in *record.Schema) (Step, error) {
		dropped, err := inspect.Columns(in, names...)
		if err != nil {
			return Step{}, err
		}
		var fields []record.Field
		var columns []int
		for i, f := range in.Fields() {
			if !slices.Contains(dropped, i) {
				fields, columns = append(fields, f), append(columns, i)
			}
		}
		if len(fields) == 0 {
			return Step{}, errors.New("no column would be left")
		}
		return project(in, fields, columns)
	}}}
}

// project is the step that fills each field from a column, or with NULL for -1.
func project(in *record.Schema, fields []record.Field, columns []int) (Step, error) {
	out, err := reshape(in, fields, func(name string) []string {
		if n := slices.Index(columns, in.Index(name)); n >= 0 {
			return []string{fields[n].Name}
		}
		return nil
	})
	values := make([]record.Value, len(columns))
	return Step{Schema: out, Convert: func(rec record.Record, emit func(record.Record)) error {
		for n, i := range columns {
			if i >= 0 {
				values[n] = rec.Values[i]
			}
		}
		emit(rec.With(out, values))
		return nil
	}}, err
}

// reshape returns a schema of the fields in in's dataset. It has in's key and
// version, under the names that became gives for each of their columns, unless
// that gives none.
func reshape(in *record.Schema, fields []record.Field, became func(name string) []string) (*record.Schema, error) {
	out, err := record.NewSchema(fields...)
	if err != nil {
		return nil, err
	}
	var key []string
	for _, name := range in.Key() {
		names := became(name)
		if key = append(key, names...); len(names) == 0 {
			key = nil
			break
		}
	}
	version := ""
	if in.VersionField() != "" {
		if names := became(in.VersionField()); len(names) == 1 {
			version = names[0]
		}
	}
	return out.WithDataset(in.Dataset()).WithKey(key, version)
}

// Rename gives columns new names, all at once, so two can swap. The map goes from
// old names to new. The key follows.
func Rename(names map[string]string) Converter {
	names = maps.Clone(names)
	old := slices.Sorted(maps.Keys(names))
	return builtin{inspect.Name("rename", old...), func(in *record.Schema) (Step, error) {
		columns, err := inspect.Columns(in, old...)
		if err != nil {
			return Step{}, err
		}
		fields := slices.Clone(in.Fields())
		for n, i := range columns {
			if names[old[n]] == "" {
				return Step{}, fmt.Errorf("the new name of %q is empty", old[n])
			}
			if i >= 0 {
				fields[i].Name = names[old[n]]
			}
		}
		out, err := reshape(in, fields, func(name string) []string { return []string{fields[in.Index(name)].Name} })
		return relabel(out), err
	}}
}

// Key declares the columns that identify a row, and unless version is empty the
// one that orders the changes to a key. They must be in the schema. A row whose key
// holds NULL is rejected.
func Key(key []string, version string) Converter {
	key = slices.Clone(key)
	return builtin{inspect.Name("key", key...), func(in *record.Schema) (Step, error) {
		if len(key) == 0 {
			return Step{}, errors.New("a key needs at least one column")
		}
		out, err := in.WithKey(key, version)
		var columns []int
		for _, name := range out.Key() {
			columns = append(columns, out.Index(name))
		}
		return Step{Schema: out, Convert: func(rec record.Record, emit func(record.Record)) error {
			for n, i := range columns {
				if rec.Values[i].IsNull() {
					return record.InField(out.Key()[n], errors.New("a key cannot be NULL"))
				}
			}
			emit(rec.With(out, rec.Values))
			return nil
		}}, err
	}}
}
