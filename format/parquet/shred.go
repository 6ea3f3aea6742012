package parquet

import (
	"errors"
	"fmt"

	"github.com/weir-ingest/weir/record"
)

// field takes the values of one field apart into columns.
type field struct {
	kind     record.Kind
	simple   record.Kind // the kind if that is all there is to check, else none
	optional bool
	def, rep byte    // the levels at which the field has a value
	column   *column // nil if nested
	children []field // a struct's members, a list's element, or a map's key and value
	typ      *record.Type
	name     string
}

// check finds what shred could not write, so that a row is written whole or not at all.
func check(fields []field, values []record.Value) error {
	for i := range fields {
		f, v := &fields[i], &values[i]
		if v.Kind() == f.simple || v.IsNull() && f.optional {
			continue
		}
		if err := f.check(v); err != nil {
			return record.InField(f.name, err)
		}
	}
	return nil
}

func (f *field) check(v *record.Value) error {
	items, n := v.Values(), len(f.children)
	switch {
	case v.IsNull():
		return errors.New("it is NULL, which Parquet allows neither in a column that is not nullable nor as a map's key")
	case v.Kind() != f.kind, f.kind == record.Decimal && !f.typ.Holds(*v),
		f.kind == record.Struct && len(items) != len(f.typ.Fields),
		f.kind == record.Map && len(items)%2 != 0:
		return fmt.Errorf("this %v is not a value of the type %v", v.Kind(), f.typ)
	}
	for ; len(items) > 0; items = items[n:] {
		if err := check(f.children, items); err != nil {
			return err
		}
	}
	return nil
}

// shred adds a value that begins at the repetition level rep.
func (f *field) shred(v *record.Value, rep byte) {
	switch {
	case v.IsNull():
		f.absent(f.def-1, rep)
	case f.column != nil:
		f.column.addValue(v, rep)
	case len(v.Values()) == 0:
		f.absent(f.def, rep)
	default:
		for items := v.Values(); len(items) > 0; items = items[len(f.children):] {
			for i := range f.children {
				f.children[i].shred(&items[i], rep)
			}
			rep = f.rep + 1
		}
	}
}

// absent notes in every column below f that the row is defined only to the level def.
func (f *field) absent(def, rep byte) {
	if f.column != nil {
		f.column.addAbsent(def, rep)
	}
	for i := range f.children {
		f.children[i].absent(def, rep)
	}
}
