package record

import "slices"

// maxWidened is the most digits that widening gives a decimal: Iceberg, Spark and
// DuckDB stop there.
const maxWidened = 38

// Widen returns the narrowest type that holds every value of t and of u without
// loss. Members of structs are matched by name, and those that one side lacks
// become nullable. Where there is no such type, at any depth, the result keeps
// t's and ok is false.
func Widen(t, u Type) (wider Type, ok bool) {
	wider, ok = widenKinds(t, u)
	wider.Nullable = t.Nullable || u.Nullable || t.Kind == Null || u.Kind == Null
	return wider, ok
}

// Covers reports whether every value of u is a value of t after a lossless
// conversion, whatever the order of the members of structs.
func (t Type) Covers(u Type) bool {
	wider, ok := Widen(t, u)
	t.Nullable = t.Nullable || t.Kind == Null
	return ok && wider.Equal(t)
}

func widenKinds(t, u Type) (Type, bool) {
	switch {
	case u.Kind == Null:
		return t, true
	case t.Kind == Null:
		return u, true
	case t.Kind.numeric() && u.Kind.numeric():
		return widenNumbers(t, u)
	case t.Kind == Date && u.Kind == Timestamp && !u.Zoned:
		return u, true
	case t.Kind == Timestamp && u.Kind == Date:
		return t, !t.Zoned
	case t.Kind != u.Kind || t.Zoned != u.Zoned:
		return t, false
	case t.Kind == Struct:
		var ok bool
		t.Fields, ok = widenFields(t.Fields, u.Fields)
		return t, ok
	case t.Kind.Nested():
		elem, ok := Widen(*t.Elem, *u.Elem)
		if t.Elem = &elem; t.Kind == Map {
			key, keyOK := Widen(*t.Key, *u.Key)
			t.Key, ok = &key, ok && keyOK
		}
		return t, ok
	}
	t.Nanos = t.Nanos || u.Nanos
	return t, true
}

func widenNumbers(t, u Type) (Type, bool) {
	small := func(x Type) bool { return x.Kind == Int32 || x.Small }
	wholeDigits := func(x Type) int {
		return [...]int{Int32: 10, Int64: 19, Decimal: x.Precision - x.Scale}[x.Kind]
	}
	switch {
	case t.Kind == u.Kind && t.Kind != Decimal && t.Kind != Int64:
		return t, true
	case t.Kind <= Int64 && u.Kind <= Int64:
		return Type{Kind: Int64, Small: small(t) && small(u)}, true
	case t.Kind.float() || u.Kind.float():
		if (t.Kind.float() || small(t)) && (u.Kind.float() || small(u)) {
			return Type{Kind: Float64}, true
		}
		return t, false
	}
	scale := max(t.Scale, u.Scale)
	precision := max(wholeDigits(t), wholeDigits(u)) + scale
	if precision > max(maxWidened, t.Precision, u.Precision) {
		return t, false
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, true
}

func widenFields(ts, us []Field) ([]Field, bool) {
	index := make(map[string]int, len(us))
	for i, f := range us {
		index[f.Name] = i
	}
	out, all := slices.Clone(ts), true
	for i, f := range ts {
		var other Type // NULL, where us lacks the field
		if j, ok := index[f.Name]; ok {
			other = us[j].Type
			delete(index, f.Name)
		}
		var ok bool
		out[i].Type, ok = Widen(f.Type, other)
		all = all && ok
	}
	for _, f := range us {
		if _, added := index[f.Name]; added {
			f.Nullable = true
			out = append(out, f)
		}
	}
	return out, all
}

// Widen returns the schema that holds the records of s and of other, as the
// function Widen does for types. It returns s itself if s holds them already.
func (s *Schema) Widen(other *Schema) (wider *Schema, ok bool) {
	if s == nil || other == nil {
		if s == nil {
			s = other
		}
		return s, true
	}
	spec := s.spec
	spec.Fields, ok = widenFields(s.Fields(), other.Fields())
	if len(spec.Key) == 0 {
		spec.Key, spec.Version = other.Key(), other.VersionField()
	}
	wider, _ = newSchema(spec) // both sides are valid, so their union is
	if wider.Equal(s) {
		return s, ok
	}
	return wider, ok
}
