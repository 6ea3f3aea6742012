// Package checked lets a decoder that checks each value as it parses say so, and spares
// the runtime a second pass over the record. An Output of anyone else's in between hides
// the method, so what it emits is checked in full.
package checked

import "github.com/weir-ingest/weir/record"

// Output is an Output that takes such records.
type Output interface {
	// EmitChecked is Emit for a record whose schema holds its values. It may change *rec.
	EmitChecked(rec *record.Record) error
}

// Emitter hands checked records to any Output.
type Emitter struct {
	plain   interface{ Emit(record.Record) error }
	checked Output // or nil
}

// To returns the Emitter for an Output.
func To(out interface{ Emit(record.Record) error }) Emitter {
	checked, _ := out.(Output)
	return Emitter{out, checked}
}

// Emit is Output.EmitChecked.
func (e *Emitter) Emit(rec *record.Record) error {
	if e.checked != nil {
		return e.checked.EmitChecked(rec)
	}
	return e.plain.Emit(*rec)
}
