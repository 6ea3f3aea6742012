package record

import (
	"fmt"
	"runtime"
	"unsafe"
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

// Arena hands out memory for values and takes it all back at once, so that a
// steady stream of records allocates nothing. The zero Arena is ready. It is not
// safe for concurrent use.
type Arena struct {
	values []Value
	bytes  []byte
	size   int64
}

// Reset takes back everything that the arena handed out.
func (a *Arena) Reset() { a.values, a.bytes, a.size = a.values[:0], a.bytes[:0], 0 }

// Size returns the memory that the arena has handed out since Reset.
func (a *Arena) Size() int64 { return a.size }

// Values returns n NULLs to fill.
func (a *Arena) Values(n int) []Value {
	vs := take(&a.values, n)
	clear(vs)
	a.size += int64(n) * valueSize
	return vs
}

// Bytes returns a copy of b.
func (a *Arena) Bytes(b []byte) []byte {
	c := take(&a.bytes, len(b))
	copy(c, b)
	a.size += int64(len(b))
	return c
}

// take cuts n items from a block. A full block is left to those who point into
// it and is followed by a larger one, so that one block soon serves a whole cycle.
func take[T any](block *[]T, n int) []T {
	used := len(*block)
	if used+n > cap(*block) {
		*block, used = make([]T, 0, max(n, 2*cap(*block))), 0
	}
	*block = (*block)[:used+n]
	return (*block)[used : used+n : used+n]
}

// Prefetch reads through the arena in order. Before its values are visited in any other
// order, that brings them into the processor's cache at a fraction of the cost.
func (a *Arena) Prefetch() {
	const line = 64
	var sum int64
	for i := 0; i < len(a.values); i += line / int(valueSize) {
		sum += a.values[i].n
	}
	for i := 0; i < len(a.bytes); i += line {
		sum += int64(a.bytes[i])
	}
	runtime.KeepAlive(sum)
}

// CloneValues returns a copy of the values, and of all that they point to, that is valid until Reset.
func (a *Arena) CloneValues(vs []Value) []Value {
	out := take(&a.values, len(vs))
	copy(out, vs)
	text, grown := a.bytes, int64(len(vs))*valueSize
	for i := range vs {
		switch v := &vs[i]; {
		case counted[v.kind] != 0:
			n := int(v.n)
			if cap(text)-len(text) <= n { // so that even an empty copy points within the block
				text = make([]byte, 0, max(n+1, 2*cap(text)))
			}
			spare := text[len(text):cap(text)]
			copy(spare, unsafe.Slice((*byte)(v.p), n))
			out[i].p, text, grown = unsafe.Pointer(unsafe.SliceData(spare)), text[:len(text)+n], grown+v.n
		case v.kind.Nested():
			a.bytes = text
			out[i].p = unsafe.Pointer(unsafe.SliceData(a.CloneValues(v.Values())))
			text = a.bytes
		}
	}
	a.bytes, a.size = text, a.size+grown
	return out
}
