package record

import (
	"bytes"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// setter stores the values of one column type in one Go type.
type setter struct {
	*node
	from     *Type
	keys, to *setter // for a map's keys; for elements, or what a pointer points to
	parsed   *setter // for a Go type with parts, from JSON text
	members  []memberSetter
	copies   copies
	all      []int // the members, for rows that are not as copies expects
	null     Value // stands for a missing member
}

type memberSetter struct {
	*setter
	name    string
	offset  uintptr
	index   int   // among the values, or -1
	missing error // why index is -1
	key     bool
}

func newSetter(n *node, from *Type) (s *setter, err error) {
	s = &setter{node: n, from: from}
	text := from.Kind == String || from.Kind == JSON
	switch {
	case from.Kind == Null:
	case n.shape == shapePointer:
		s.to, err = newSetter(n.elem, from)
	case n.shape < shapePointer:
		err = n.readable(from)
	case text && n.shape == shapeSlice:
		s.parsed, err = newSetter(n, &Type{Kind: List, Elem: &Type{Kind: JSON}})
	case text:
		s.parsed, err = newSetter(n, &Type{Kind: Map, Key: &Type{Kind: String}, Elem: &Type{Kind: JSON}})
	case n.shape == shapeSlice && from.Kind == List:
		s.to, err = newSetter(n.elem, from.Elem)
	case n.shape == shapeMap && from.Kind == Map:
		if s.keys, err = newSetter(n.key, from.Key); err == nil {
			s.to, err = newSetter(n.elem, from.Elem)
		}
	case n.shape == shapeMap && from.Kind == Struct:
		err = s.planEntries()
	case n.shape == shapeStruct && (from.Kind == Struct || from.Kind == Map && from.Key.Kind == String):
		err = s.planMembers()
	default:
		err = n.unreadable(from, "")
	}
	return s, err
}

// readable refuses a column type of which no value fits a node without parts.
func (n *node) readable(from *Type) error {
	dated := func(k Kind) bool { return k == Date || k == Timestamp }
	switch to := n.leaf.Kind; {
	case from.Kind == String, from.Kind == JSON, to == String, to == JSON, from.Kind.numeric() && to.numeric():
	case dated(from.Kind) && dated(to) && from.Zoned == n.leaf.Zoned, from.Kind == to && !dated(to):
	case dated(to) && from.Kind == Date:
		return n.unreadable(from, `; give the field's weir tag the option "date"`)
	case dated(to) && from.Kind == Timestamp && !from.Zoned:
		return n.unreadable(from, `; it has no zone, so give the field's weir tag the option "local"`)
	case dated(to) && from.Kind == Timestamp:
		return n.unreadable(from, `; it has a zone, so take "date" or "local" out of the field's weir tag`)
	case from.Kind == Time:
		return n.unreadable(from, `; use a time.Duration with the option "time" in its weir tag`)
	default:
		return n.unreadable(from, "")
	}
	return nil
}

func (n *node) unreadable(from *Type, advice string) error {
	return fmt.Errorf("a Go %v cannot hold %v%s", n.goType, from, advice)
}

func (s *setter) planMembers() (err error) {
	fields := s.from.Fields
	if s.from.Kind == Map { // spread gives its entries the struct's own order
		for _, m := range s.node.members {
			fields = append(fields, Field{Name: m.name, Type: *s.from.Elem})
		}
		s.from = &Type{Kind: Struct, Fields: fields}
	}
	for _, m := range s.node.members {
		ms, from := memberSetter{name: m.name, offset: m.offset}, &Type{}
		if ms.index, ms.missing = findOrExplain(fields, m.name); ms.index >= 0 {
			ms.name, from = fields[ms.index].Name, &fields[ms.index].Type
		} else if slices.ContainsFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, m.name) }) {
			return ms.missing // the name is ambiguous
		}
		if ms.setter, err = newSetter(m.node, from); err != nil {
			return InField(ms.name, err)
		}
		direct := m.direct()
		if direct != from.Kind {
			direct = Null
		}
		s.copies.add(len(s.members), direct, m.offset, ms.index)
		s.all = append(s.all, len(s.members))
		s.members = append(s.members, ms)
	}
	return nil
}

// planEntries prepares to fill a Go map from a Struct, which is what a JSON object
// is inferred as.
func (s *setter) planEntries() (err error) {
	if s.keys, err = newSetter(s.key, &Type{Kind: String}); err != nil {
		return err
	}
	for i, f := range s.from.Fields {
		to, err := newSetter(s.elem, &s.from.Fields[i].Type)
		if err != nil {
			return InField(f.Name, err)
		}
		s.members = append(s.members, memberSetter{setter: to, name: f.Name})
	}
	return nil
}

// setMembers fills the struct at p.
func (s *setter) setMembers(vs []Value, p unsafe.Pointer, isDelete bool, mem *blocks) error {
	if len(vs) != len(s.from.Fields) {
		return fmt.Errorf("%d values for the %d columns %s", len(vs), len(s.from.Fields), joinFields(s.from.Fields))
	}
	rest := s.all
	if s.copies.set(vs, p, mem) {
		rest = s.copies.others
	}
	for _, i := range rest {
		m, v := &s.members[i], &s.null
		if m.index >= 0 {
			v = &vs[m.index]
		}
		switch at := unsafe.Add(p, m.offset); {
		case v.kind == Timestamp && m.shape == shapePointer && m.elem.leaf.Kind == Timestamp && m.elem.leaf.Zoned == v.zoned:
			*(**time.Time)(at) = mem.time(v.Time())
		case v.kind == Null && isDelete && !m.key:
			m.zero(at)
		default:
			if err := m.set(v, at); err != nil && m.missing != nil {
				return InField(m.name, fmt.Errorf("%w (%w)", err, m.missing))
			} else if err != nil {
				return InField(m.name, err)
			}
		}
	}
	return nil
}

func (s *setter) zero(p unsafe.Pointer) { reflect.NewAt(s.goType, p).Elem().SetZero() }

// set stores *v in the Go value at p.
func (s *setter) set(v *Value, p unsafe.Pointer) error {
	if v.kind == s.leaf.Kind && v.kind != Null && v.zoned == s.leaf.Zoned {
		return s.store(v, p)
	}
	switch {
	case v.kind == Null, v.kind == JSON && isJSONNull(v.Bytes()):
		if !s.nullable() {
			return fmt.Errorf("a Go %v cannot hold NULL; use a pointer, *%[1]v", s.goType)
		}
		s.zero(p)
		return nil
	case v.kind != s.from.Kind && (v.kind != Map || s.shape != shapeStruct) && s.shape >= shapeSlice, s.from.Kind == Null:
		return fmt.Errorf("the %v %s is not %s", v.kind, quoteShort(v.appendText(nil)), s.from.noun())
	case s.parsed != nil:
		return s.setParsed(v.Bytes(), p)
	}
	switch s.shape {
	case shapePointer:
		to := reflect.New(s.elem.goType).UnsafePointer()
		*(*unsafe.Pointer)(p) = to
		return s.to.set(v, to)
	case shapeSlice:
		return s.setSlice(v.Values(), p)
	case shapeMap:
		return s.setMap(v.Values(), p)
	case shapeStruct:
		if v.kind == Map {
			return s.setMembers(spread(v.Values(), s.from.Fields), p, false, nil)
		}
		return s.setMembers(v.Values(), p, false, nil)
	}
	return s.setConverted(*v, p)
}

func isJSONNull(text []byte) bool { return string(bytes.TrimSpace(text)) == "null" }

// spread returns the values of a map's entries in the order of the fields that
// their keys name.
func spread(pairs []Value, fields []Field) []Value {
	vs := make([]Value, len(fields))
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0].String()
		if i := findField(fields, name); i >= 0 && (vs[i].kind == Null || fields[i].Name == name) {
			vs[i] = pair[len(pair)-1]
		}
	}
	return vs
}

func (s *setter) setParsed(text []byte, p unsafe.Pointer) error {
	t := Type{Kind: Map, Key: &Type{Kind: String}, Elem: &Type{Kind: JSON, Nullable: true}}
	if s.shape == shapeSlice {
		t.Kind = List
	}
	v, err := ParseJSON(&t, text)
	if err != nil {
		return err
	}
	return s.parsed.set(&v, p)
}

func (s *setter) setSlice(vs []Value, p unsafe.Pointer) error {
	slice := reflect.MakeSlice(s.goType, len(vs), len(vs))
	reflect.NewAt(s.goType, p).Elem().Set(slice)
	first := slice.UnsafePointer()
	for i := range vs {
		if err := s.to.set(&vs[i], unsafe.Add(first, uintptr(i)*s.elem.size)); err != nil {
			return err
		}
	}
	return nil
}

func (s *setter) setMap(vs []Value, p unsafe.Pointer) error {
	m := reflect.MakeMap(s.goType)
	reflect.NewAt(s.goType, p).Elem().Set(m)
	key, elem := reflect.New(s.key.goType), reflect.New(s.elem.goType)
	put := func(k Value, to *setter, v *Value) error {
		if err := s.keys.set(&k, key.UnsafePointer()); err != nil {
			return err
		}
		if err := to.set(v, elem.UnsafePointer()); err != nil {
			return InField(k.String(), err)
		}
		before := m.Len()
		if m.SetMapIndex(key.Elem(), elem.Elem()); m.Len() == before {
			return fmt.Errorf("the key %q is there twice, which a Go map cannot hold", k.String())
		}
		return nil
	}
	var err error
	if s.from.Kind == Map {
		for i := 0; i+1 < len(vs) && err == nil; i += 2 {
			err = put(vs[i], s.to, &vs[i+1])
		}
	}
	for i := 0; i < min(len(s.members), len(vs)) && err == nil; i++ {
		if vs[i].kind != Null { // the object did not have this member
			err = put(StringValue(s.members[i].name), s.members[i].setter, &vs[i])
		}
	}
	return err
}

// setConverted stores a value that is not of the node's own kind.
func (s *setter) setConverted(v Value, p unsafe.Pointer) error {
	isInt := v.kind == Int32 || v.kind == Int64
	switch {
	case isInt && (s.shape == shapeInt || s.shape == shapeUint):
		return s.store(&v, p)
	case isInt && s.shape == shapeFloat64 && v.n >= -maxSmall && v.n <= maxSmall:
		*(*float64)(p) = float64(v.n)
		return nil
	}
	to := s.leaf
	if s.shape == shapeUint {
		to = Type{Kind: Decimal, Precision: 20}
	}
	cast := func() (Value, error) {
		if v.kind == JSON {
			return ParseJSON(&to, v.Bytes()) // Cast would keep the quotes of a string
		}
		return Cast(v, s.from, &to)
	}
	out, err := cast()
	if err != nil && s.bit != 0 {
		to.Nanos = true
		if finer, errFiner := cast(); errFiner == nil {
			out, err = finer, nil
		}
	}
	if err != nil {
		return err
	}
	return s.store(&out, p)
}

// store stores a value of the node's own kind; or any integer in an integer.
func (s *setter) store(v *Value, p unsafe.Pointer) error {
	switch s.shape {
	case shapeBool:
		*(*bool)(p) = v.n != 0
	case shapeInt:
		if storeInt(p, s.size, v.n); loadInt(p, s.size) != v.n {
			return s.overflow(v)
		}
	case shapeUint:
		u, ok := uint64(v.n), v.n >= 0
		if v.p != nil {
			n := v.BigUnscaled()
			u, ok = n.Uint64(), n.IsUint64()
		}
		if !ok || u > math.MaxUint64>>(64-8*s.size) {
			return s.overflow(v)
		}
		storeInt(p, s.size, int64(u))
	case shapeFloat32:
		*(*float32)(p) = float32(v.Float())
	case shapeFloat64, shapeClock:
		*(*int64)(p) = v.n
	case shapeString:
		*(*string)(p) = string(v.Bytes())
	case shapeBytes:
		*(*[]byte)(p) = append([]byte{}, v.Bytes()...)
	case shapeUUID:
		copy((*[16]byte)(p)[:], v.Bytes())
	case shapeTime:
		*(*time.Time)(p) = v.Time()
	case shapeText:
		s.zero(p) // or the new value might reuse memory of the last, which the caller kept
		return reflect.NewAt(s.goType, p).Interface().(encoding.TextUnmarshaler).UnmarshalText(bytes.Clone(v.Bytes()))
	}
	return nil
}

func (s *setter) overflow(v *Value) error {
	return fmt.Errorf("%s does not fit a Go %v", v.String(), s.goType)
}

func storeInt(p unsafe.Pointer, size uintptr, n int64) {
	switch size {
	case 8:
		*(*int64)(p) = n
	case 4:
		*(*int32)(p) = int32(n)
	case 2:
		*(*int16)(p) = int16(n)
	default:
		*(*int8)(p) = int8(n)
	}
}
