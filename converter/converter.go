// Package converter has the interface that changes records and their schema, and
// the built-in converters.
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
