package record

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// Binding turns values of the struct type T into records and back. It is safe for
// concurrent use.
type Binding[T any] struct {
	root   *node
	schema *Schema
	nanos  sync.Map // from a set of node.bit to the *Schema in which those have Nanos
}

// Bind returns the binding of a struct type. Each exported field is a column, named
// by its weir tag, else its json tag, else its own name. The fields of an embedded
// struct are columns too. Pointers, slices and maps are nullable, and nil is NULL.
//
//	ID    int64     `weir:"id,key"`             // part of the schema's key
//	Day   time.Time `weir:"day,date"`           // a Date; the clock must show midnight
//	Opens time.Time `weir:"opens,local"`        // a Timestamp without a zone
//	Price string    `weir:"price,decimal=10.2"` // a Decimal; also for numbers and text marshalers
//	Cache string    `weir:"-"`                  // not a column
//
// A time.Duration is an Int64 of nanoseconds, or with the option "time" a Time of
// day. A [16]byte is a UUID and a json.RawMessage is a JSON. Any other type that
// marshals to text and back is a String.
func Bind[T any]() (*Binding[T], error) {
	t := reflect.TypeFor[T]()
	root, err := new(planner).plan(t, options{})
	if err == nil && root.shape != shapeStruct {
		err = errNotStruct
	}
	b := &Binding[T]{root: root}
	if err == nil {
		b.schema, err = root.schema(0)
	}
	if err != nil {
		return nil, fmt.Errorf("binding %v: %w", t, err)
	}
	return b, nil
}

// Schema returns T's schema, in which times have microseconds.
func (b *Binding[T]) Schema() *Schema { return b.schema }

// Record returns *v as an Insert, which shares no memory with v that can change. It
// is valid until the arena is reset, and for good if the arena is nil. A value that
// its column cannot hold exactly is a *FieldError, and is NULL in the record that
// comes with the error. Strings must be UTF-8.
//
// The record's schema is Schema, unless a time in v has digits beyond the
// microsecond, as time.Now does. Then it is a wider variant in which those columns
// have Nanos. Each variant is always the same pointer.
func (b *Binding[T]) Record(v *T, a *Arena) (Record, error) {
	if a == nil {
		a = new(Arena)
	}
	g := getter{arena: a}
	values, err := g.members(b.root, unsafe.Pointer(v))
	return Record{Schema: b.variant(g.nanos), Values: values}, err
}

func (b *Binding[T]) variant(nanos uint64) *Schema {
	if nanos == 0 {
		return b.schema
	}
	s, ok := b.nanos.Load(nanos)
	if !ok {
		made, _ := b.root.schema(nanos) // as valid as b.schema
		s, _ = b.nanos.LoadOrStore(nanos, made)
	}
	return s.(*Schema)
}

// Reader returns a function that sets each bound field of a T from a record of the
// schema from. Columns are matched as Schema.Find does; those that T lacks are
// ignored, and those that from lacks are NULL. Reader fails if no value of a column
// could fit its field.
//
// The function converts values as Cast does, exactly or not at all, and all that it
// stores is the caller's to keep. NULL for a field that cannot be nil is a
// *FieldError, except in a Delete, where the field gets its zero value unless it is
// part of from's key. The function is for one goroutine. Strings share blocks of
// 2 KiB, so strings.Clone those that you keep of only a few rows in many.
func (b *Binding[T]) Reader(from *Schema) (func(Record, *T) error, error) {
	t := from.Type()
	s, err := newSetter(b.root, &t)
	if err != nil {
		return nil, fmt.Errorf("reading into %v: %w", b.root.goType, err)
	}
	for i := range s.members {
		m := &s.members[i]
		for _, name := range from.Key() {
			m.key = m.key || m.index == from.Index(name)
		}
	}
	var mem blocks
	return func(r Record, v *T) error {
		if r.Schema != from && !equalFields(r.Schema.Fields(), t.Fields) {
			return fmt.Errorf("the reader is for the columns %v, and the record has %v", from, r.Schema)
		}
		return s.setMembers(r.Values, unsafe.Pointer(v), r.Change == Delete, &mem)
	}, nil
}
