package record

import (
	"fmt"
)

// Change says what a record does to the row with its key.
type Change uint8

// The kinds of change. A Delete may hold its key alone.
const (
	Insert Change = iota
	Update
	Delete
)

func (c Change) String() string { return [...]string{"insert", "update", "delete"}[c] }

// Origin says where a record came from.
type Origin struct {
	Source   string // a file, a table, a topic's partition
	Position int64  // a line, a row number, an offset
}

func (o Origin) String() string { return fmt.Sprintf("%s:%d", o.Source, o.Position) }

// Record is one row. A Record that is handed to a function is lent for that call
// and is read-only; Clone keeps it.
type Record struct {
	Schema *Schema
	Values []Value // one for each field
	Origin Origin
	Change Change
}

// New returns an Insert of the values.
func New(schema *Schema, values ...Value) Record { return Record{Schema: schema, Values: values} }

// With returns a record of other values that has r's origin and change.
func (r Record) With(schema *Schema, values []Value) Record {
	r.Schema, r.Values = schema, values
	return r
}

// Get returns the named field's value, or NULL if there is no such field. In a
// loop, look the field up once with Schema.Find.
func (r Record) Get(name string) Value {
	if i := r.Schema.Index(name); i >= 0 {
		return r.Values[i]
	}
	return Value{}
}

// Clone returns a copy that shares no lent memory with r.
func (r Record) Clone() Record {
	r.Values = new(Arena).CloneValues(r.Values)
	return r
}

// Size estimates the memory that the record's values take.
func (r Record) Size() int64 { return sizeOf(r.Values) }

// String returns the record as a JSON object.
func (r Record) String() string { return string(r.AppendJSON(nil)) }
