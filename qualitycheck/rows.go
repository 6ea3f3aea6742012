package qualitycheck

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// rowPolicy is a RowPolicy with a short name for rejects and receipts.
type rowPolicy struct {
	name string
	bind func(*record.Schema) (func(record.Record) error, error)
}

func (p rowPolicy) Bind(s *record.Schema) (func(record.Record) error, error) { return p.bind(s) }
func (p rowPolicy) String() string                                           { return p.name }

// RowFunc is a function that is a RowPolicy. It sees every record, deletes too, and
// tasks call it concurrently.
type RowFunc func(record.Record) error

// Bind returns f.
func (f RowFunc) Bind(*record.Schema) (func(record.Record) error, error) {
	if f == nil {
		return nil, inspect.ErrNoFunc
	}
	return f, nil
}

func (f RowFunc) String() string { return "row-func" }

// StructFunc judges each record, read as a T; see record.Bind. A record that does
// not fit T does not pass. A Delete passes unasked if T has fields beyond the key.
// Tasks call check concurrently.
func StructFunc[T any](check func(T) error) RowPolicy {
	return rowPolicy{inspect.Name("struct-func", inspect.TypeName[T]()), func(s *record.Schema) (func(record.Record) error, error) {
		if check == nil {
			return nil, inspect.ErrNoFunc
		}
		reader, err := inspect.NewReader[T](s)
		return func(rec record.Record) error {
			if rec.Change == record.Delete && reader.BeyondKey() {
				return nil
			}
			v, err := reader.Read(rec)
			if err != nil {
				return err
			}
			return check(*v)
		}, err
	}}
}

// NotNull wants a value in each of the columns. One that the schema lacks is NULL.
func NotNull(names ...string) RowPolicy {
	return rowPolicy{inspect.Name("not-null", names...), func(s *record.Schema) (func(record.Record) error, error) {
		if len(names) == 0 {
			return nil, errors.New("a column's name is needed")
		}
		type column struct {
			index  int
			isKey  bool
			reason error
		}
		columns := make([]column, len(names))
		for n, name := range names {
			i, err := inspect.Column(s, name)
			if err != nil {
				return nil, err
			}
			reason := errors.New("is NULL")
			if _, absent := s.Find(name); absent != nil {
				reason = fmt.Errorf("is missing: %w", absent)
			}
			columns[n] = column{i, inspect.IsKey(s, i), record.InField(name, reason)}
		}
		return func(rec record.Record) error {
			for _, c := range columns {
				if (c.index < 0 || rec.Values[c.index].IsNull()) && (c.isKey || rec.Change != record.Delete) {
					return c.reason
				}
			}
			return nil
		}, nil
	}}
}

// valuePolicy judges the values of one column that are not NULL. bind gets the
// column's type, which is Null while the column is absent.
func valuePolicy(kind, name string, bind func(*record.Type) (func(record.Value) error, error)) RowPolicy {
	return rowPolicy{inspect.Name(kind, name), func(s *record.Schema) (func(record.Record) error, error) {
		columns, err := inspect.Columns(s, name)
		if err != nil {
			return nil, err
		}
		i, field := columns[0], record.Col(name, record.Null)
		if i >= 0 {
			field = s.Fields()[i]
		}
		if field.Kind.Nested() {
			return nil, record.InField(field.Name, fmt.Errorf("it is %v, and %s is for single values; flatten or explode it first", field.Type, kind))
		}
		check, err := bind(&field.Type)
		if err != nil {
			return nil, record.InField(field.Name, err)
		}
		isKey := inspect.IsKey(s, i)
		return func(rec record.Record) error {
			if i < 0 || rec.Values[i].IsNull() || rec.Change == record.Delete && !isKey {
				return nil
			}
			if err := check(rec.Values[i]); err != nil {
				return record.InField(field.Name, err)
			}
			return nil
		}, nil
	}}
}

// Pattern wants the whole of each value to match a regular expression in the syntax
// of package regexp. A value that is not text is matched in its standard spelling.
// NULL passes.
func Pattern(name, expr string) RowPolicy {
	re, err := regexp.Compile(expr)
	if err == nil {
		re.Longest() // so that a match of the whole is found if there is one
	}
	return valuePolicy("pattern", name, func(*record.Type) (func(record.Value) error, error) {
		var text []byte
		return func(v record.Value) error {
			text, _ = v.AppendText(text[:0]) // it never fails
			if len(re.Find(text)) == len(text) && (len(text) > 0 || re.Match(text)) {
				return nil
			}
			return fmt.Errorf("%.80q does not match %s", text, expr)
		}, err
	})
}

// OneOf wants each value to be among those allowed. They are read as the column's
// type, so "1.5" allows the decimal 1.50. Letter case counts. NULL passes.
func OneOf[V string | int | int64 | float64](name string, allowed ...V) RowPolicy {
	texts := make([]string, len(allowed))
	for i, v := range allowed {
		texts[i] = spell(v)
	}
	return valuePolicy("one-of", name, func(t *record.Type) (func(record.Value) error, error) {
		if len(texts) == 0 {
			return nil, errors.New("no value is allowed; list at least one")
		}
		set := make(map[string]bool, len(texts))
		for _, text := range texts {
			// What an inferred type cannot hold is not among its values so far.
			if v, err := record.Parse(t, []byte(text)); err == nil {
				set[v.String()] = true
			}
		}
		list := fmt.Sprintf("%.200s", fmt.Sprintf("%q", texts))
		var text []byte
		return func(v record.Value) error {
			if text, _ = v.AppendText(text[:0]); set[string(text)] {
				return nil
			}
			return fmt.Errorf("%.80q is not one of %s", text, list)
		}, nil
	})
}
