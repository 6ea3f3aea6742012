// Package extractor has the interface that reads one work unit.
package extractor

import (
	"context"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/record"
)

// Extractor reads one work unit. It pushes, so that it is an ordinary loop.
type Extractor interface {
	// Extract reads the unit from after its Start to its end. It is called once. An
	// error from out is returned at once, wrapped or not. If the Extractor is an
	// io.Closer it is closed afterwards.
	//
	// A unit may be read again by a new Extractor: after an error marked with
	// fault.Transient, when a guessed type was wrong, and for a sample. Then Start
	// is as planned, or a value that was given to Advance.
	Extract(ctx context.Context, out Output) error
}

// Func is a function that is an Extractor.
type Func func(ctx context.Context, out Output) error

// Extract calls f.
func (f Func) Extract(ctx context.Context, out Output) error { return f(ctx, out) }

// Output takes what an Extractor reads, from one goroutine at a time. Weir
// implements it, and may add methods. It can be handed to a format.Decoder.
type Output interface {
	// Emit takes a record, which is lent for the call. It blocks while the sinks
	// are behind. The record's schema may differ from the last one's; reuse each
	// *Schema, since work is done when it changes. A record without an Origin is
	// given the unit's key and its number.
	Emit(rec record.Record) error
	// Reject takes a row that could not be read. It returns an error if the job has
	// no place for rejects.
	Reject(row format.BadRow) error
	// Advance says that everything up to the watermark, and nothing beyond it, has
	// been emitted or rejected. It copies the bytes, and is cheap enough to call
	// for every row. Ending with rows after the last Advance is an error, unless
	// the unit never advances.
	Advance(watermark []byte) error

	// Schema returns the schema of the unit's dataset so far, or nil.
	Schema() *record.Schema
	// Widen proposes an inferred schema; see format.Output.
	Widen(proposed *record.Schema) error

	// Progress says how much of the unit's Size is done. Calling it is optional.
	Progress(done int64)
	// Warn puts a message into the receipt. Equal messages are counted.
	Warn(message string)
}
