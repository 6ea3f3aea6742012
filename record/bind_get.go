package record

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// getter turns one Go struct into values.
type getter struct {
	arena *Arena
	nanos uint64 // the nodes that met digits beyond the microsecond
}

func (g *getter) members(n *node, p unsafe.Pointer) (vs []Value, first error) {
	vs = g.arena.Values(len(n.members))
	for _, m := range n.copies.words {
		v := &vs[m.index]
		v.kind, v.n = m.kind, *(*int64)(unsafe.Add(p, m.offset))
	}
	for _, m := range n.copies.texts {
		vs[m.index].setString(*(*string)(unsafe.Add(p, m.offset)))
	}
	for _, m := range n.copies.flags {
		v := &vs[m.index]
		v.kind, v.n = Bool, int64(*(*uint8)(unsafe.Add(p, m.offset)))
	}
	for _, i := range n.copies.others {
		m, v := &n.members[i], &vs[i]
		if err := g.get(m.node, unsafe.Add(p, m.offset), v); err != nil {
			*v, first = Value{}, cmp.Or(first, InField(m.name, err))
		}
	}
	return vs, first
}

// get stores the Go value at p in *v, which is NULL before.
func (g *getter) get(n *node, p unsafe.Pointer, v *Value) (err error) {
	switch n.shape {
	case shapeBool:
		*v = BoolValue(*(*bool)(p))
	case shapeInt:
		v.kind, v.n = n.leaf.Kind, loadInt(p, n.size)
	case shapeUint:
		u := uint64(loadInt(p, n.size)) & (math.MaxUint64 >> (64 - 8*n.size))
		if v.kind, v.n = n.leaf.Kind, int64(u); v.n < 0 {
			if n.decimal == nil {
				return fmt.Errorf("%d does not fit an int64; tag the field with decimal=20.0", u)
			}
			*v = BigDecimalValue(new(big.Int).SetUint64(u), 0)
		}
	case shapeFloat32:
		*v = Float32Value(*(*float32)(p))
	case shapeFloat64:
		v.kind, v.n = Float64, *(*int64)(p)
	case shapeString:
		v.setString(*(*string)(p))
	case shapeBytes:
		if b := *(*[]byte)(p); b != nil && n.leaf.Kind == JSON {
			*v, err = Parse(&n.leaf, g.arena.Bytes(b))
		} else if b != nil {
			*v = BytesValue(g.arena.Bytes(b))
		}
	case shapeUUID:
		*v = view(UUID, g.arena.Bytes((*[16]byte)(p)[:]))
	case shapeTime:
		return g.time(n, (*time.Time)(p), v)
	case shapeClock:
		*v = TimeValue(*(*time.Duration)(p))
		return g.fit(n, v)
	case shapeText:
		var text []byte
		text, err = reflect.NewAt(n.goType, p).Interface().(encoding.TextMarshaler).MarshalText()
		*v = TextValue(g.arena.Bytes(text))
	case shapePointer:
		if to := *(*unsafe.Pointer)(p); to != nil {
			return g.get(n.elem, to, v)
		}
	case shapeSlice:
		return g.slice(n, *(*[]byte)(p), v)
	case shapeMap:
		return g.pairs(n, reflect.NewAt(n.goType, p).Elem(), v)
	case shapeStruct:
		var vs []Value
		vs, err = g.members(n, p)
		*v = nested(Struct, vs)
	}
	if n.decimal != nil && err == nil {
		*v, err = Cast(*v, &n.leaf, n.decimal)
	}
	return err
}

// setString is StringValue in place, on a NULL.
func (v *Value) setString(s string) {
	v.kind, v.p, v.n = String, unsafe.Pointer(unsafe.StringData(s)), int64(len(s))
}

func loadInt(p unsafe.Pointer, size uintptr) int64 {
	switch size {
	case 8:
		return *(*int64)(p)
	case 4:
		return int64(*(*int32)(p))
	case 2:
		return int64(*(*int16)(p))
	}
	return int64(*(*int8)(p))
}

// maxSeconds bounds the times whose microseconds fit an int64, in any zone.
const maxSeconds = math.MaxInt64/1_000_000 - 2*secondsPerDay

func (g *getter) time(n *node, t *time.Time, v *Value) error {
	switch s := t.Unix(); {
	case s > maxSeconds || s < -maxSeconds:
		return fmt.Errorf("the year %d is out of range", t.Year())
	case n.leaf.Zoned:
		*v = TimestampValue(*t)
	case n.leaf.Kind == Timestamp:
		*v = WallClockValue(*t)
	default:
		// Where a change of clocks skips midnight, the day begins later.
		if *v = DateOf(*t); DateOf(t.Add(-1)).n == v.n {
			return fmt.Errorf("%s is not a date: it has a time of day", t.Format(time.RFC3339Nano))
		}
	}
	if v.aux == 0 {
		return nil
	}
	return g.fit(n, v)
}

// fit checks a Time or Timestamp, and notes whether it needs nanoseconds.
func (g *getter) fit(n *node, v *Value) error {
	if v.aux != 0 || v.Duration()%time.Microsecond != 0 {
		g.nanos |= n.bit
	}
	if t := (Type{Kind: v.kind, Zoned: v.zoned, Nanos: true}); t.holds(v) {
		return nil
	}
	if v.kind == Time {
		return fmt.Errorf("%v is not a time of day", v.Duration())
	}
	return fmt.Errorf("%s has nanoseconds, which only the years 1677 to 2262 can have", v.String())
}

// slice takes a slice of any type as a []byte, for its address and length alone.
func (g *getter) slice(n *node, header []byte, v *Value) error {
	if header == nil {
		return nil
	}
	vs, first := g.arena.Values(len(header)), unsafe.Pointer(unsafe.SliceData(header))
	for i := range vs {
		if err := g.get(n.elem, unsafe.Add(first, uintptr(i)*n.elem.size), &vs[i]); err != nil {
			return err
		}
	}
	*v = nested(List, vs)
	return nil
}

// pairs gives a map's entries in the order of their keys, so that output repeats.
func (g *getter) pairs(n *node, m reflect.Value, v *Value) error {
	if m.IsNil() {
		return nil
	}
	vs := g.arena.Values(2 * m.Len())
	entries := unsafe.Slice((*[2]Value)(unsafe.Pointer(unsafe.SliceData(vs))), m.Len())
	key, elem := reflect.New(n.key.goType), reflect.New(n.elem.goType)
	for i, it := 0, m.MapRange(); it.Next(); i++ {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		if err := g.get(n.key, key.UnsafePointer(), &entries[i][0]); err != nil {
			return err
		}
		if err := g.get(n.elem, elem.UnsafePointer(), &entries[i][1]); err != nil {
			return InField(entries[i][0].String(), err)
		}
	}
	slices.SortFunc(entries, func(a, b [2]Value) int {
		order, _ := Compare(a[0], b[0])
		return order
	})
	*v = nested(Map, vs)
	return nil
}
