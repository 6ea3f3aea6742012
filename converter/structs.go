package converter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weir-ingest/weir/internal/ascii"
	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// Filter passes on, with all their columns, the records for which keep is true. T
// needs only the fields that keep looks at; see record.Bind. A Delete that lacks
// them passes unasked. Tasks call keep concurrently.
func Filter[T any](keep func(T) bool) Converter {
	return builtin{inspect.Name("filter", inspect.TypeName[T]()), func(in *record.Schema) (Step, error) {
		if keep == nil {
			return Step{}, inspect.ErrNoFunc
		}
		reader, err := inspect.NewReader[T](in)
		return Step{Schema: in, Convert: func(rec record.Record, emit func(record.Record)) error {
			v, err := reader.Read(rec)
			if err == nil && (reader.Partial(rec) || keep(*v)) {
				emit(rec)
			}
			return err
		}}, err
	}}
}

// Map turns each record, read as a T, into a record of U's columns; see record.Bind.
// The key is the one that U's tags declare, else the input's if U has its columns.
// Tasks call fn concurrently, and its error rejects the row.
//
// For a Delete that holds only its key, fn gets zero values in the other fields,
// and only the key and version of its result are kept.
func Map[T, U any](fn func(T) (U, error)) Converter {
	return mapper[T, U](fn)
}

type mapper[T, U any] func(T) (U, error)

func (mapper[T, U]) String() string {
	return inspect.Name("map", inspect.TypeName[T](), inspect.TypeName[U]())
}

func (fn mapper[T, U]) Bind(_ context.Context, in *record.Schema) (Step, error) {
	schema, convert, err := fn.bind(in)
	var from, to record.Record
	return Step{Schema: schema, Convert: func(rec record.Record, emit func(record.Record)) error {
		from = rec
		err := convert(&from, &to)
		if err == nil {
			emit(to)
		}
		return err
	}}, err
}

// BindMap implements inspect.Mapper.
func (fn mapper[T, U]) BindMap(in *record.Schema) (inspect.MapFunc, error) {
	_, convert, err := fn.bind(in)
	return convert, err
}

func (fn mapper[T, U]) bind(in *record.Schema) (*record.Schema, inspect.MapFunc, error) {
	m, err := newMapping[T, U](in, fn == nil, true)
	if err != nil {
		return nil, nil, err
	}
	var result U
	return m.schema, func(in, out *record.Record) error {
		v, err := m.reader.Read(*in)
		if err != nil {
			return err
		}
		if result, err = fn(*v); err != nil {
			return err
		}
		if err := m.build(in, &result, out); err != nil || m.fits(out) {
			return err
		}
		if *out, err = record.Conform(*out, out.Schema, &m.arena); err != nil {
			return fmt.Errorf("%w: %w", inspect.ErrMisfit, err)
		}
		return nil
	}, nil
}

// FlatMap is Map for any number of outputs. Since they would share the input's key,
// only U's tags declare one.
//
// If fn makes nothing of a Delete that holds only its key, that key's columns are
// passed on as a Delete. It is rejected if U lacks them, or has another key.
func FlatMap[T, U any](fn func(T) ([]U, error)) Converter {
	return builtin{inspect.Name("flat-map", inspect.TypeName[T](), inspect.TypeName[U]()), func(in *record.Schema) (Step, error) {
		m, err := newMapping[T, U](in, fn == nil, false)
		if err != nil {
			return Step{}, err
		}
		var out record.Record
		return Step{Schema: m.schema, Convert: func(rec record.Record, emit func(record.Record)) error {
			v, err := m.reader.Read(rec)
			if err != nil {
				return err
			}
			outs, err := fn(*v)
			if err == nil && len(outs) == 0 && m.reader.Partial(rec) {
				return m.passDelete(rec, emit)
			}
			for i := 0; i < len(outs) && err == nil; i++ {
				if err = m.build(&rec, &outs[i], &out); err == nil {
					emit(out)
				}
			}
			return err
		}}, nil
	}}
}

// mapping is what Map and FlatMap share.
type mapping[T, U any] struct {
	reader   *inspect.Reader[T]
	binding  *record.Binding[U]
	schema   *record.Schema
	variants map[*record.Schema]*record.Schema // the binding's other schemas, with the key and dataset
	deleteBy []string                          // the columns of U that identify what a Delete deletes
	texts    []int                             // U's String columns
	nested   bool                              // U has nested columns
	arena    record.Arena
}

func newMapping[T, U any](in *record.Schema, nilFunc, inheritKey bool) (*mapping[T, U], error) {
	reader, errT := inspect.NewReader[T](in)
	binding, errU := record.Bind[U]()
	if err := errors.Join(errT, errU); err != nil {
		return nil, err
	}
	if nilFunc {
		return nil, inspect.ErrNoFunc
	}
	inherited, err := in.WithFields(binding.Schema().Fields()...)
	if err != nil {
		return nil, err
	}
	m := &mapping[T, U]{reader: reader, binding: binding, variants: map[*record.Schema]*record.Schema{}}
	for i, f := range binding.Schema().Fields() {
		if m.nested = m.nested || f.Kind.Nested(); f.Kind == record.String {
			m.texts = append(m.texts, i)
		}
	}
	key := binding.Schema().Key()
	if m.deleteBy = key; len(key) == 0 {
		if m.deleteBy = inherited.Key(); inheritKey {
			key = inherited.Key()
		}
	}
	m.schema, err = inherited.WithKey(key, inherited.VersionField())
	return m, err
}

// build makes the output for v, which lasts until the next call.
func (m *mapping[T, U]) build(in *record.Record, v *U, out *record.Record) (err error) {
	m.arena.Reset()
	if in.Change == record.Delete && m.reader.Partial(*in) {
		*out, err = m.buildDelete(*in, v)
		return err
	}
	built, err := m.binding.Record(v, &m.arena)
	out.Schema, out.Values, out.Origin, out.Change = m.schemaFor(built.Schema), built.Values, in.Origin, in.Change
	return err
}

// fits reports whether an output is known to fit. Of a flat struct only the text can fail to.
func (m *mapping[T, U]) fits(out *record.Record) bool {
	if m.nested || out.Schema != m.schema || out.Change == record.Delete {
		return false
	}
	for _, i := range m.texts {
		if text := out.Values[i].Bytes(); !ascii.Is(text) && !utf8.Valid(text) {
			return false
		}
	}
	return true
}

// schemaFor returns what stands for one of the binding's schemas.
func (m *mapping[T, U]) schemaFor(own *record.Schema) *record.Schema {
	if own == m.binding.Schema() {
		return m.schema
	}
	if m.variants[own] == nil {
		m.variants[own], _ = m.schema.WithFields(own.Fields()...) // the names are the same
	}
	return m.variants[own]
}

// buildDelete returns the key and version of v. Its other fields were made of zeros
// that stood for NULL, and need not even be valid.
func (m *mapping[T, U]) buildDelete(in record.Record, v *U) (record.Record, error) {
	if len(m.deleteBy) == 0 {
		return in, m.noKey(in)
	}
	out, err := m.binding.Record(v, &m.arena)
	out.Schema = m.schemaFor(out.Schema)
	zero, _ := m.binding.Record(new(U), &m.arena) // fields whose zero is not valid are NULL
	for i, f := range out.Schema.Fields() {
		switch value := out.Values[i]; {
		case !slices.Contains(m.deleteBy, f.Name):
			if f.Name != m.schema.VersionField() || in.Get(in.Schema.VersionField()).IsNull() {
				out.Values[i] = record.Value{}
			}
		case value.IsNull() && err != nil:
			return in, fmt.Errorf("%w: %w", m.noKey(in), err)
		case value.IsNull() || value.Equal(zero.Values[i]) && !m.wasKey(in, f.Name):
			return in, m.noKey(in)
		}
	}
	return in.With(out.Schema, out.Values), nil
}

// passDelete emits the input's own key and version in U's columns.
func (m *mapping[T, U]) passDelete(in record.Record, emit func(record.Record)) error {
	if len(m.deleteBy) == 0 || len(m.deleteBy) != len(in.Schema.Key()) {
		return m.noKey(in)
	}
	m.arena.Reset()
	values := m.arena.Values(m.schema.Len())
	for i, f := range m.schema.Fields() {
		isKey := slices.Contains(m.deleteBy, f.Name)
		if isKey && !m.wasKey(in, f.Name) {
			return m.noKey(in)
		}
		if j, _ := in.Schema.Find(f.Name); j >= 0 && !in.Values[j].IsNull() && (isKey || f.Name == m.schema.VersionField()) {
			var err error
			if values[i], err = record.Cast(in.Values[j], &in.Schema.Fields()[j].Type, &f.Type); err != nil {
				return record.InField(f.Name, err)
			}
		}
	}
	emit(in.With(m.schema, values))
	return nil
}

func (m *mapping[T, U]) wasKey(in record.Record, name string) bool {
	i, _ := in.Schema.Find(name) // -1 is no key
	return inspect.IsKey(in.Schema, i)
}

func (m *mapping[T, U]) noKey(in record.Record) error {
	return fmt.Errorf(`the delete holds only its key %q, and no key of %s follows from that; give it fields that do, tagged weir:",key", or have the source send whole rows`,
		in.Schema.Key(), inspect.TypeName[U]())
}
