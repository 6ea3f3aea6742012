package record

import (
	"bytes"
	"math"
	"slices"
	"time"
	"unsafe"
)

// Value is one cell. The zero Value is NULL. Values are small and are passed by
// copy; those of variable size point to memory that the record's owner lends.
//
// An accessor of the wrong kind, NULL included, returns its zero value.
type Value struct {
	_ [0]func()      // == would compare addresses; use Equal
	p unsafe.Pointer // bytes, child values, or a decimal's *big.Int
	n int64          // the number, or the length of what p points to
	tag
}

// tag is a struct of its own because the compiler keeps only those of up to four fields in registers.
type tag struct {
	aux   int32 // a decimal's scale, or a timestamp's nanoseconds beyond n microseconds
	kind  Kind
	zoned bool
}

const secondsPerDay = 24 * 60 * 60

// BoolValue returns a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{tag: tag{kind: Bool}, n: 1}
	}
	return Value{tag: tag{kind: Bool}}
}

// Int32Value returns an Int32.
func Int32Value(n int32) Value { return Value{tag: tag{kind: Int32}, n: int64(n)} }

// Int64Value returns an Int64.
func Int64Value(n int64) Value { return Value{tag: tag{kind: Int64}, n: n} }

// Float32Value returns a Float32.
func Float32Value(f float32) Value {
	return Value{tag: tag{kind: Float32}, n: int64(math.Float64bits(float64(f)))}
}

// Float64Value returns a Float64.
func Float64Value(f float64) Value {
	return Value{tag: tag{kind: Float64}, n: int64(math.Float64bits(f))}
}

// StringValue returns a String. The text must be UTF-8.
func StringValue(s string) Value {
	return Value{tag: tag{kind: String}, p: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s))}
}

// TextValue returns a String that is a view of the UTF-8 text b, without a copy.
func TextValue(b []byte) Value { return view(String, b) }

// BytesValue returns a Bytes that is a view of b.
func BytesValue(b []byte) Value { return view(Bytes, b) }

// JSONValue returns a JSON that is a view of b, which must be one valid JSON value.
func JSONValue(b []byte) Value { return view(JSON, b) }

// UUIDValue returns a UUID that is a view of id.
func UUIDValue(id *[16]byte) Value { return view(UUID, id[:]) }

func view(k Kind, b []byte) Value {
	return Value{tag: tag{kind: k}, p: unsafe.Pointer(unsafe.SliceData(b)), n: int64(len(b))}
}

// DateValue returns the Date that lies the given number of days after 1970-01-01.
func DateValue(days int32) Value { return Value{tag: tag{kind: Date}, n: int64(days)} }

// DateOf returns the Date that t's own calendar shows.
func DateOf(t time.Time) Value {
	y, m, d := t.Date()
	return Value{tag: tag{kind: Date}, n: time.Date(y, m, d, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay}
}

// TimeValue returns the Time of day that lies d after midnight.
func TimeValue(d time.Duration) Value { return Value{tag: tag{kind: Time}, n: int64(d)} }

// TimestampValue returns the instant t as a zoned Timestamp.
func TimestampValue(t time.Time) Value {
	return Value{tag: tag{kind: Timestamp, zoned: true, aux: int32(t.Nanosecond() % 1000)}, n: t.UnixMicro()}
}

// WallClockValue returns what t's own clock shows, as a Timestamp without a zone.
func WallClockValue(t time.Time) Value {
	_, offset := t.Zone()
	v := TimestampValue(t.Add(time.Duration(offset) * time.Second))
	v.zoned = false
	return v
}

// MicrosValue returns the Timestamp that lies n microseconds after 1970-01-01T00:00:00.
func MicrosValue(n int64, zoned bool) Value {
	return Value{tag: tag{kind: Timestamp, zoned: zoned}, n: n}
}

// NanosValue returns the Timestamp that lies n nanoseconds after 1970-01-01T00:00:00.
func NanosValue(n int64, zoned bool) Value {
	micros, rest := n/1000, n%1000
	if rest < 0 {
		micros, rest = micros-1, rest+1000
	}
	return Value{tag: tag{kind: Timestamp, zoned: zoned, aux: int32(rest)}, n: micros}
}

// ListValue returns a List that is a view of the elements.
func ListValue(elems ...Value) Value { return nested(List, elems) }

// MapValue returns a Map that is a view of keys and values in turn.
func MapValue(pairs ...Value) Value { return nested(Map, pairs) }

// StructValue returns a Struct that is a view of the members, in its type's order.
func StructValue(members ...Value) Value { return nested(Struct, members) }

func nested(k Kind, vs []Value) Value {
	return Value{tag: tag{kind: k}, p: unsafe.Pointer(unsafe.SliceData(vs)), n: int64(len(vs))}
}

// Kind returns the value's kind, which is Null for NULL.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.kind == Null }

// Bool returns a Bool.
func (v Value) Bool() bool { return v.kind == Bool && v.n != 0 }

// Int returns an Int32 or Int64.
func (v Value) Int() int64 { return v.number(v.kind == Int64 || v.kind == Int32) }

// Float returns a Float32 or Float64.
func (v Value) Float() float64 {
	return math.Float64frombits(uint64(v.number(v.kind == Float64 || v.kind == Float32)))
}

// Days returns a Date as days after 1970-01-01.
func (v Value) Days() int32 { return int32(v.number(v.kind == Date)) }

// Duration returns a Time as the time since midnight.
func (v Value) Duration() time.Duration { return time.Duration(v.number(v.kind == Time)) }

// Micros returns a Timestamp's whole microseconds after 1970-01-01T00:00:00.
func (v Value) Micros() int64 { return v.number(v.kind == Timestamp) }

// Nanos returns a Timestamp's nanoseconds after 1970-01-01T00:00:00. It is exact
// for every value of a type that has Nanos set.
func (v Value) Nanos() int64 {
	if v.kind != Timestamp {
		return 0
	}
	return v.n*1000 + int64(v.aux)
}

// Zoned reports whether a Timestamp is an instant rather than a wall-clock reading.
func (v Value) Zoned() bool { return v.zoned }

func (v Value) number(ok bool) int64 {
	if ok {
		return v.n
	}
	return 0
}

// Time returns a Timestamp, or the midnight that begins a Date, in UTC.
func (v Value) Time() time.Time {
	switch v.kind {
	case Date:
		return time.Unix(v.n*secondsPerDay, 0).UTC()
	case Timestamp:
		return time.Unix(v.n/1e6, v.n%1e6*1000+int64(v.aux)).UTC()
	}
	return time.Time{}
}

func (k Kind) hasBytes() bool {
	return uint32(1)<<k&(1<<String|1<<Bytes|1<<UUID|1<<JSON) != 0
}

// Bytes returns a lent, read-only view of a String, Bytes, UUID or JSON.
func (v Value) Bytes() []byte {
	if !v.kind.hasBytes() {
		return nil
	}
	return unsafe.Slice((*byte)(v.p), v.n)
}

// Values returns a lent, read-only view of a List's elements, a Struct's members,
// or a Map's keys and values in turn.
func (v Value) Values() []Value {
	if !v.kind.Nested() {
		return nil
	}
	return unsafe.Slice((*Value)(v.p), v.n)
}

// String returns a String's text, and any other value as AppendText spells it.
// The result is the caller's to keep.
func (v Value) String() string {
	if v.kind == String {
		return string(v.Bytes())
	}
	return string(v.appendText(nil))
}

// Equal reports whether two values are of one kind and hold the same. NULL equals
// NULL, NaN equals NaN, and decimals are compared as numbers.
func (v Value) Equal(w Value) bool {
	switch {
	case v.kind != w.kind:
		return false
	case v.kind.hasBytes():
		return bytes.Equal(v.Bytes(), w.Bytes())
	case v.kind.Nested():
		return slices.EqualFunc(v.Values(), w.Values(), Value.Equal)
	case v.kind == Decimal:
		return v.rat().Cmp(w.rat()) == 0
	case math.IsNaN(v.Float()):
		return math.IsNaN(w.Float())
	}
	return v.n == w.n && v.aux == w.aux && v.zoned == w.zoned
}

const valueSize = int64(unsafe.Sizeof(Value{}))

// counted is all ones for the kinds whose n counts bytes, so that sizeOf need not branch.
var counted = [256]int64{String: -1, Bytes: -1, UUID: -1, JSON: -1}

func sizeOf(vs []Value) int64 {
	n := int64(len(vs)) * valueSize
	for i := range vs {
		v := &vs[i]
		if n += v.n & counted[v.kind]; v.kind.Nested() {
			n += sizeOf(v.Values())
		}
	}
	return n
}
