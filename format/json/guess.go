package json

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/weir-ingest/weir/internal/infer"
	"github.com/weir-ingest/weir/record"
)

// mostMembers is where an inferred object is taken for a map, whose keys are data.
const mostMembers = 1000

// guess returns the schema, widened as far as the valid object in text needs and
// the declared types allow.
func (r *reader) guess(s *record.Schema, text []byte) (*record.Schema, error) {
	g := guesser{jx: jx.DecodeBytes(text), limit: r.in.Limits.Columns}
	declared := r.in.Declared.Type()
	t, err := g.object(s.Type(), &declared, func(name string, was, now record.Type, raw []byte) error {
		isTime := slices.ContainsFunc(r.in.Times, func(time string) bool {
			return time == name || s.Index(time) < 0 && strings.EqualFold(time, name)
		})
		if isTime && now.Kind != was.Kind && !countsTime(now.Kind) {
			return notTime(was, raw)
		}
		return nil
	})
	if errors.Is(err, errTooWide) {
		return nil, fmt.Errorf("the row's keys would take the schema past the limit of %d columns; raise source.limits.columns or, if keys are data, declare their object as a map in source.schema", g.limit)
	}
	if err != nil {
		return nil, err
	}
	return s.WithFields(t.Fields...)
}

// countsTime reports whether a kind can say when something happened. A number may count from an epoch.
func countsTime(k record.Kind) bool {
	return k == record.Date || k == record.Timestamp || k == record.Int64 || k == record.Float64 || k == record.Decimal
}

func notTime(column record.Type, raw []byte) error {
	if column.Kind == record.Null {
		return fmt.Errorf("%.80s is not a time, such as 2026-01-31T08:00:00Z", raw)
	}
	return mismatch(fmt.Sprintf("%.80s", raw), &column)
}

func columns(t record.Type) int {
	if t.Elem != nil {
		return columns(*t.Elem)
	}
	n := len(t.Fields)
	for _, f := range t.Fields {
		n += columns(f.Type)
	}
	return n
}

// guesser widens types to hold valid JSON. Its methods take the type so far, which
// they do not modify, and the declared type that stands in its place, or nil.
type guesser struct {
	jx    *jx.Decoder
	limit int
}

var errTooWide = errors.New("too many columns")

func nullable(k record.Kind) record.Type { return record.Type{Kind: k, Nullable: true} }

func (g guesser) value(t record.Type, declared *record.Type, raw []byte) (record.Type, error) {
	g.jx = jx.DecodeBytes(raw)
	open := t.Kind == record.Null && declared == nil
	switch c := raw[0]; {
	case c == '{' && (t.Kind == record.Struct || open):
		wider, err := g.object(t, declared, nil)
		if declared == nil && errors.Is(err, errTooWide) {
			return nullable(record.JSON), nil
		}
		return wider, err
	case c == '{' && t.Kind == record.Map, c == '[' && (t.Kind == record.List || open):
		return g.collection(t, declared)
	case declared != nil:
		return t, nil
	case c == 'n' || t.Kind == record.JSON:
		t.Nullable = t.Nullable || c == 'n'
		return t, nil
	case c == '{' || c == '[':
		return nullable(record.JSON), nil
	case c == '"':
		text, err := g.jx.StrBytes()
		if _, misfit := fromString(&t, false, text); misfit != nil {
			t = infer.Text(t, text)
		}
		return t, err
	}
	if _, misfit := fromWord(&t, raw); misfit == nil {
		return t, nil
	} else if raw[0] == 't' || raw[0] == 'f' {
		return infer.Unify(t, nullable(record.Bool)), nil
	}
	return infer.Number(t, raw), nil
}

// raw returns the text of the next value.
func (g guesser) raw() ([]byte, error) {
	g.jx.Next() // Raw would keep the white space before it
	return g.jx.Raw()
}

// object widens a struct. The function, which is given for a row, may refuse the change of a column.
func (g guesser) object(t record.Type, declared *record.Type, allow func(name string, was, now record.Type, raw []byte) error) (record.Type, error) {
	if t.Kind == record.Null {
		t = nullable(record.Struct)
	}
	t.Fields = slices.Clone(t.Fields)
	seen, i, total := make([]bool, len(t.Fields)), -1, columns(t)
	mostColumns, mostFields := g.limit, g.limit
	if declared == nil { // it can become JSON, and should before it crowds out the rest
		mostColumns, mostFields = g.limit/2, mostMembers
	}
	mostColumns, mostFields = max(mostColumns, total), max(mostFields, len(t.Fields))
	members, err := g.jx.ObjIter()
	for err == nil && members.Next() {
		name := string(columnName(members.Key()))
		if i = fieldIndex(t.Fields, name, i+1); i < 0 {
			i, total = len(t.Fields), total+1
			t.Fields, seen = append(t.Fields, record.Col(name, record.Null)), append(seen, false)
		}
		seen[i] = true
		was, now := t.Fields[i].Type, &t.Fields[i].Type
		var raw []byte
		if raw, err = g.raw(); err == nil {
			*now, err = g.value(was, declaredMember(declared, name, i), raw)
		}
		if err == nil && allow != nil {
			err = allow(name, was, *now, raw)
		}
		if err != nil {
			return t, record.InField(name, err)
		}
		if total += columns(*now) - columns(was); total > mostColumns || len(t.Fields) > mostFields {
			return t, errTooWide
		}
	}
	for i := range t.Fields {
		if f := &t.Fields[i]; !seen[i] && !f.Nullable && declaredMember(declared, f.Name, i) == nil {
			f.Nullable = true
		}
	}
	return t, cmp.Or(err, members.Err())
}

// collection widens the elements of a list or the values of a map.
func (g guesser) collection(t record.Type, declared *record.Type) (record.Type, error) {
	elem := nullable(record.Null)
	if t.Kind == record.Null {
		t = nullable(record.List)
	} else {
		elem = *t.Elem
	}
	t.Elem = &elem
	item := func(*jx.Decoder) error {
		raw, err := g.raw()
		if err == nil {
			elem, err = g.value(elem, declaredElem(declared), raw)
		}
		return err
	}
	if t.Kind == record.List {
		return t, g.jx.Arr(item)
	}
	return t, g.jx.ObjBytes(func(d *jx.Decoder, _ []byte) error { return item(d) })
}
