package shape

import (
	"errors"
	"fmt"

	"github.com/weir-ingest/weir/record"
)

var errRequired = errors.New("the table requires a value, and this is NULL")

// Mapping carries values from one type to another, exactly or not at all. Members
// of structs are matched by name; those that the target lacks are left behind.
type Mapping struct {
	from, to record.Type
	stored   bool // the values come from a data file
	same     bool
	at       int          // the position of the value in its struct
	parts    [][]*Mapping // for each part of to, those of from that it is taken from
}

// FromRecords returns the mapping of a job's records.
func FromRecords(from, to record.Type) *Mapping { return newMapping(from, to, false) }

// FromFile returns the mapping of a data file's rows, in which the table's type
// says what bytes and timestamps mean.
func FromFile(from, to record.Type) *Mapping { return newMapping(from, to, true) }

func newMapping(from, to record.Type, stored bool) *Mapping {
	m := &Mapping{from: from, to: to, stored: stored}
	m.same = from.Kind == to.Kind && from.Zoned == to.Zoned && !from.Nanos && from.Scale == to.Scale &&
		from.Precision <= to.Precision && (to.Nullable || !from.Nullable)
	if from.Kind != to.Kind {
		return m
	}
	sources, targets := partsOf(from), partsOf(to)
	positions := map[string][]int{}
	for i, f := range sources {
		positions[f.Name] = append(positions[f.Name], i)
	}
	m.same = m.same && len(sources) == len(targets)
	m.parts = make([][]*Mapping, len(targets))
	for i, target := range targets {
		for _, at := range positions[target.Name] {
			part := newMapping(sources[at].Type, target.Type, stored)
			part.at, m.parts[i] = at, append(m.parts[i], part)
		}
		m.same = m.same && len(m.parts[i]) == 1 && m.parts[i][0].same && m.parts[i][0].at == i
	}
	return m
}

// Has reports whether the source has the target's column i.
func (m *Mapping) Has(i int) bool { return len(m.parts[i]) > 0 }

// Row maps a row. The result may be row itself. An error is a *record.FieldError.
func (m *Mapping) Row(row []record.Value, arena *record.Arena) (_ []record.Value, err error) {
	if m.same {
		return row, nil
	}
	out := arena.Values(len(m.parts))
	for i := range out {
		if out[i], err = m.Column(i, row, arena); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Column returns the target's column i of a row.
func (m *Mapping) Column(i int, row []record.Value, arena *record.Arena) (out record.Value, err error) {
	for _, part := range m.parts[i] {
		v := row[part.at]
		if v.IsNull() {
			continue
		}
		if !part.same {
			v, err = part.value(v, arena)
		}
		if err == nil && !out.IsNull() && !out.Equal(v) {
			err = errors.New("it has one value under its old name and another under its new one")
		}
		if err != nil {
			return out, record.InField(m.to.Fields[i].Name, err)
		}
		out = v
	}
	if out.IsNull() && !m.to.Fields[i].Nullable {
		return out, record.InField(m.to.Fields[i].Name, errRequired)
	}
	return out, nil
}

func (m *Mapping) value(v record.Value, arena *record.Arena) (_ record.Value, err error) {
	switch kind := v.Kind(); {
	case kind == record.Null && !m.to.Nullable:
		return v, errRequired
	case kind == record.Null, m.same:
		return v, nil
	case kind != m.to.Kind || !kind.Nested():
		return m.leaf(v)
	case kind == record.Struct:
		members, err := m.Row(v.Values(), arena)
		return record.StructValue(members...), err
	}
	items := arena.Values(len(v.Values()))
	for i, item := range v.Values() {
		if items[i], err = m.parts[i%len(m.parts)][0].value(item, arena); err != nil {
			return v, err
		}
	}
	if m.to.Kind == record.Map {
		return record.MapValue(items...), nil
	}
	return record.ListValue(items...), nil
}

func (m *Mapping) leaf(v record.Value) (record.Value, error) {
	convert := record.Convert
	switch from, to := v.Kind(), m.to.Kind; {
	case m.to.Holds(v):
		return v, nil
	case from == record.JSON && to == record.String:
		return record.TextValue(v.Bytes()), nil
	case m.stored && from == record.Timestamp && to == record.Timestamp && v.Zoned() != m.to.Zoned:
		if v = record.WallClockValue(v.Time()); m.to.Zoned {
			v = record.TimestampValue(v.Time())
		}
	case m.stored && from == record.Bytes && to == record.UUID && len(v.Bytes()) == 16:
		return record.UUIDValue((*[16]byte)(v.Bytes())), nil
	case m.stored && from == record.Bytes && to == record.String,
		from == record.String && to == record.UUID,
		to == record.String && (from == record.UUID || from == record.Int32 || from == record.Int64):
		convert = record.Cast
	}
	out, err := convert(v, &m.from, &m.to)
	if err != nil {
		err = fmt.Errorf("%w, and Iceberg cannot widen the table's column to hold it; change the value with a converter, or declare the type in source.schema and write a new table", err)
	}
	return out, err
}
