// Package converter has the interface that changes records and their schema, and
// the built-in converters.
//
// An inferred schema lacks a column until a row has had a value for it, so the
// built-ins take an absent column for NULL. They refuse only a name that looks like
// a misspelling of a column that is there. They report bad arguments from Bind, and
// each has a String method that gives a short name.
package converter

import (
	"context"

	"github.com/weir-ingest/weir/record"
)

// Converter turns each record into none, one or many.
type Converter interface {
	// Bind prepares a Step for records of one schema. Each task calls it, from its
	// own goroutine, for each schema that it meets, and again when it is retried.
	// An error fails the task.
	Bind(ctx context.Context, in *record.Schema) (Step, error)
}

// Step is a bound Converter. It is used by one goroutine.
type Step struct {
	// Schema is given to the outputs that have none of their own.
	Schema *record.Schema
	// Convert emits the outputs for one input, which is lent for the call; emit
	// copies them. Build them with in.With, to keep the origin and the change. If
	// it returns an error, none of them counts and the input is rejected; an error
	// that package fault marked fails the task instead. An input without outputs
	// is counted as filtered.
	Convert func(in record.Record, emit func(record.Record)) error
	// Flush, if set, emits what the step held back. It is called before a segment
	// is sealed. An error fails the task.
	Flush func(emit func(record.Record)) error
}

// Func is a function that is a Converter.
type Func func(ctx context.Context, in *record.Schema) (Step, error)

// Bind calls f.
func (f Func) Bind(ctx context.Context, in *record.Schema) (Step, error) { return f(ctx, in) }

// builtin is a Converter with a short name for rejects and receipts.
type builtin struct {
	name string
	bind func(in *record.Schema) (Step, error)
}

func (b builtin) Bind(_ context.Context, in *record.Schema) (Step, error) { return b.bind(in) }
func (b builtin) String() string                                          { return b.name }

// relabel is the step that gives each record another schema and the same values.
func relabel(out *record.Schema) Step {
	return Step{Schema: out, Convert: func(in record.Record, emit func(record.Record)) error {
		emit(in.With(out, in.Values))
		return nil
	}}
}

// replace is the step that changes the values of some columns, and leaves NULL as
// it is. A column may be -1. What change returns may lie in the arena.
func replace(out *record.Schema, columns []int, change func(column int, v record.Value, a *record.Arena) (record.Value, error)) Step {
	var arena record.Arena
	values := make([]record.Value, out.Len())
	return Step{Schema: out, Convert: func(in record.Record, emit func(record.Record)) (err error) {
		arena.Reset()
		copy(values, in.Values)
		for _, i := range columns {
			if i < 0 || values[i].IsNull() {
				continue
			}
			if values[i], err = change(i, values[i], &arena); err != nil {
				return record.InField(out.Fields()[i].Name, err)
			}
		}
		emit(in.With(out, values))
		return nil
	}}
}
