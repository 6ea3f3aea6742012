package converter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/record"
)

// debeziumPlaceholder stands for a large value that PostgreSQL left out of an update.
const debeziumPlaceholder = "__debezium_unavailable_value"

// Debezium turns Debezium's change events, bare or in a payload, into the inserts,
// updates and deletes of their rows, which the given columns identify. Tombstones and
// messages are filtered, and a truncation fails the task.
func Debezium(key ...string) Converter {
	return builtin{"debezium", func(in *record.Schema) (Step, error) {
		e := envelope{payload: in.Index("payload"), op: -1}
		fields := in.Fields()
		if e.payload >= 0 && in.Index("op") < 0 {
			fields = fields[e.payload].Fields
		} else {
			e.payload = -1
		}
		if err := e.bind(fields, key); err != nil {
			return Step{}, err
		}
		return Step{Schema: e.out, Convert: e.convert}, nil
	}}
}

// envelope has the positions of an event's parts, or -1.
type envelope struct {
	payload, op   int
	before, after image
	out           *record.Schema
	arena         record.Arena
}

// image is a row within an event. Its schema is nil while it has only been NULL.
type image struct {
	at     int
	schema *record.Schema
}

func (e *envelope) bind(fields []record.Field, key []string) (err error) {
	row := record.Type{Kind: record.Struct}
	e.op = slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == "op" })
	for i, name := range []string{"after", "before"} {
		part := []*image{&e.after, &e.before}[i]
		if part.at = slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == name && f.Kind == record.Struct }); part.at >= 0 {
			row, _ = record.Widen(row, fields[part.at].Type) // a value that does not fit rejects its event
			if part.schema, err = record.NewSchema(fields[part.at].Fields...); err != nil {
				return err
			}
		}
	}
	columns := slices.Clone(row.Fields)
	for i := range columns {
		columns[i].Nullable = true
	}
	if e.out, err = record.NewSchema(columns...); err == nil && len(key) > 0 && len(columns) > 0 {
		e.out, err = e.out.WithKey(key, "")
	}
	return err
}

func (e *envelope) convert(in record.Record, emit func(record.Record)) error {
	event := in.Values
	if e.payload >= 0 {
		event = event[e.payload].Values()
	}
	if in.Change == record.Delete || e.payload >= 0 && len(event) == 0 {
		return nil
	} else if e.op < 0 || event[e.op].IsNull() {
		return errors.New("it has no op, so it is not a Debezium change event")
	}
	part := e.after
	switch op := event[e.op].Bytes(); string(op) {
	case "c", "r":
		in.Change = record.Insert
	case "u":
		in.Change = record.Update
	case "d":
		in.Change, part = record.Delete, e.before
	case "m":
		return nil
	case "t":
		return fault.Fatal(errors.New("the table was truncated, which changes by key cannot express"))
	default:
		return fmt.Errorf("%q is not an op of Debezium's", op)
	}
	if part.at < 0 || event[part.at].IsNull() {
		return fmt.Errorf("the %v has no row", in.Change)
	}
	for i, v := range event[part.at].Values() {
		if string(v.Bytes()) == debeziumPlaceholder && in.Change != record.Delete {
			return record.InField(part.schema.Fields()[i].Name, errors.New("the database left the value out; give the table REPLICA IDENTITY FULL"))
		}
	}
	e.arena.Reset()
	out, err := record.Conform(in.With(part.schema, event[part.at].Values()), e.out, &e.arena)
	if err == nil {
		emit(out)
	}
	return err
}
