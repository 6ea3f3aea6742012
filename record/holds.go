package record

import (
	"math"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/weir-ingest/weir/internal/ascii"
)

const maxSmall = 1 << 53

// Holds reports whether v is a value of the type as it stands: of its kind, scale,
// zone and range. Writers may rely on this for every record that they are given.
func (t *Type) Holds(v Value) bool { return t.holds(&v) }

func (t *Type) holds(v *Value) bool {
	if v.kind != t.Kind {
		return v.kind == Null && t.Nullable
	}
	switch v.kind {
	case Int32:
		return v.n == int64(int32(v.n))
	case Int64:
		return !t.Small || v.n >= -maxSmall && v.n <= maxSmall
	case String:
		return utf8.Valid(v.Bytes())
	case Decimal:
		return v.Scale() == t.Scale && v.digits() <= t.Precision
	case Time:
		return v.n >= 0 && v.n < int64(24*time.Hour) && (t.Nanos || v.n%1000 == 0)
	case Timestamp:
		if t.Nanos {
			back := NanosValue(v.Nanos(), v.zoned)
			return v.zoned == t.Zoned && back.n == v.n
		}
		return v.zoned == t.Zoned && v.aux == 0
	case Struct:
		return holdAll(t.Fields, v.Values())
	case List, Map:
		vs := v.Values()
		for i := range vs {
			if !t.child(i).holds(&vs[i]) {
				return false
			}
		}
		return v.kind == List || len(vs)%2 == 0
	}
	return true
}

// child returns the type of item i among the Values of a list or map.
func (t *Type) child(i int) *Type {
	if t.Kind == Map && i%2 == 0 {
		return t.Key
	}
	return t.Elem
}

func holdAll(fields []Field, vs []Value) bool {
	if len(vs) != len(fields) {
		return false
	}
	for i := range vs {
		// The commonest cases of holds, without its call.
		switch t, v := &fields[i].Type, &vs[i]; {
		case v.kind == t.Kind && (v.kind == Float64 || v.kind == Bool || v.kind == Int64 && uint64(v.n) <= maxSmall):
		case v.kind == String && t.Kind == String && ascii.Is(unsafe.Slice((*byte)(v.p), v.n)):
		case !t.holds(v):
			return false
		}
	}
	return true
}

// rowCheck is holdAll for one schema, in loops that seldom branch.
type rowCheck struct {
	usual []usualValue // for each field
	texts []int        // the String fields
}

// usualValue describes values that a type holds for certain, but for their UTF-8.
type usualValue struct {
	tag
	most uint64 // of n
}

func newRowCheck(fields []Field) rowCheck {
	c := rowCheck{usual: make([]usualValue, len(fields))}
	for i := range fields {
		t, u := &fields[i].Type, &c.usual[i]
		u.kind, u.most = t.Kind, math.MaxUint64
		switch t.Kind {
		case String:
			c.texts = append(c.texts, i)
		case Int32:
			u.most = math.MaxInt32
		case Int64:
			if t.Small {
				u.most = maxSmall
			}
		case Timestamp:
			if u.zoned = t.Zoned; t.Nanos {
				u.most = math.MaxInt64 / 1000
			}
		case Decimal, Time, List, Map, Struct:
			u.kind = math.MaxUint8 // none
		}
	}
	return c
}

// Holds reports whether the values are a row of the schema as they stand; see Type.Holds.
func (s *Schema) Holds(values []Value) bool {
	if s == nil || len(values) != len(s.check.usual) {
		return len(values) == 0 && s.Len() == 0
	}
	for i, usual := 0, s.check.usual[:len(values)]; i < len(values); i++ {
		if v, u := &values[i], &usual[i]; (v.tag != u.tag || uint64(v.n) > u.most) && !s.spec.Fields[i].holds(v) {
			return false
		}
	}
	for _, i := range s.check.texts {
		if text := values[i].Bytes(); !ascii.Is(text) && !utf8.Valid(text) {
			return false
		}
	}
	return true
}
