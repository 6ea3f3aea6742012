package record

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Conform returns r as a record of the schema to. Fields are matched by name,
// missing ones become NULL, and values go through Convert. In a Delete any field
// may be NULL. The result may share memory with r and with the arena.
func Conform(r Record, to *Schema, a *Arena) (Record, error) {
	if r.Schema == to && to.Holds(r.Values) {
		return r, nil
	}
	vs, err := convertFields(r.Values, r.Schema.Fields(), to.Fields(), a, r.Change == Delete)
	return r.With(to, vs), err
}

func convertFields(vs []Value, from, to []Field, a *Arena, allowNull bool) ([]Value, error) {
	if len(vs) != len(from) {
		return nil, fmt.Errorf("%d values for the %d columns %s", len(vs), len(from), joinFields(from))
	}
	out := a.Values(len(to))
	for i := range from {
		if vs[i].kind == Null {
			continue
		}
		f, j := &from[i], i
		if j >= len(to) || to[j].Name != f.Name {
			if j = exactField(to, f.Name); j < 0 {
				return nil, InField(f.Name, errors.New("is not in the schema"))
			}
		}
		v, err := convert(vs[i], &f.Type, &to[j].Type, a)
		if err != nil {
			return nil, InField(f.Name, err)
		}
		out[j] = v
	}
	for j := range to {
		if out[j].kind == Null && !allowNull && !to[j].holds(&out[j]) {
			return nil, InField(to[j].Name, errNull)
		}
	}
	return out, nil
}

// Convert returns the same value in another type, or an error if that type cannot
// hold it exactly. Numbers convert to numbers, dates to timestamps without a zone
// and back, and nested values part by part. Text stays text; see Cast.
func Convert(v Value, from, to *Type) (Value, error) { return convert(v, from, to, new(Arena)) }

func convert(v Value, from, to *Type, a *Arena) (Value, error) {
	if v.kind.Nested() && v.kind == to.Kind && v.kind == from.Kind {
		return convertNested(v, from, to, a)
	}
	if !v.kind.Nested() && to.holds(&v) {
		return v, nil
	}
	out, ok := Value{}, false
	switch {
	case v.kind == Null:
		return v, errNull
	case v.kind.numeric() && to.Kind.numeric():
		out, ok = convertNumber(v, to)
	case v.kind == Date && to.Kind == Timestamp:
		out = MicrosValue(v.n*secondsPerDay*1e6, false)
		ok = to.holds(&out) && out.Time().Equal(v.Time())
	case v.kind == Timestamp && to.Kind == Date:
		out = DateOf(v.Time())
		ok = !v.zoned && out.Time().Equal(v.Time())
	}
	if !ok {
		return Value{}, fmt.Errorf("the %v %s is not %s", v.kind, quoteShort(v.appendText(nil)), to.noun())
	}
	return out, nil
}

// convertNumber takes a float for the number that it is spelled as, so that the
// float 0.1 is the decimal 0.1. A large float is spelled with zeros for its last
// digits, and is an integer only if those are its true digits.
func convertNumber(v Value, to *Type) (Value, bool) {
	switch f := v.Float(); {
	case v.kind == Float32 && to.Kind == Float64:
		return Float64Value(f), true
	case v.kind == Float64 && to.Kind == Float32 && (float64(float32(f)) == f || math.IsNaN(f)):
		return Float32Value(float32(f)), true
	case v.kind <= Int64 && to.Kind == Float64 && v.n >= -maxSmall && v.n <= maxSmall:
		return Float64Value(float64(v.n)), true
	}
	out, ok := parse(to, v.appendText(nil))
	if ok && to.Kind.float() {
		ok = out.exact().Cmp(v.exact()) == 0
	}
	binary, whole := v, out
	if to.Kind.float() {
		binary, whole = out, v
	}
	if ok && binary.kind.float() && whole.kind <= Int64 {
		ok = big.NewFloat(binary.Float()).Cmp(new(big.Float).SetInt64(whole.n)) == 0
	}
	return out, ok
}

func convertNested(v Value, from, to *Type, a *Arena) (Value, error) {
	vs := v.Values()
	if v.kind == Struct {
		out, err := convertFields(vs, from.Fields, to.Fields, a, false)
		return nested(Struct, out), err
	}
	if v.kind == Map && len(vs)%2 != 0 {
		return Value{}, errors.New("a map has a key without a value")
	}
	out := a.Values(len(vs))
	for i := range vs {
		var err error
		if out[i], err = convert(vs[i], from.child(i), to.child(i), a); err != nil {
			return Value{}, err
		}
	}
	return nested(v.kind, out), nil
}

// Cast is Convert, and also goes to and from text: any value becomes a String in
// its standard spelling or a JSON, and a String or JSON is parsed. A String and
// Bytes cast to each other as UTF-8.
func Cast(v Value, from, to *Type) (Value, error) {
	switch {
	case v.kind == Null || v.kind == to.Kind:
	case to.Kind == String && v.kind.Nested():
		return TextValue(from.AppendJSON(nil, v)), nil
	case to.Kind == String && v.kind == Bytes, to.Kind == JSON && v.kind == String:
		return Parse(to, v.Bytes())
	case to.Kind == String:
		return TextValue(v.appendText(nil)), nil
	case to.Kind == JSON:
		return JSONValue(from.AppendJSON(nil, v)), nil
	case to.Kind == Bytes && v.kind == String:
		return BytesValue(v.Bytes()), nil
	case v.kind == JSON, v.kind == String && to.Kind.Nested():
		return ParseJSON(to, v.Bytes())
	case v.kind == String:
		return Parse(to, v.Bytes())
	}
	return Convert(v, from, to)
}

func (k Kind) numeric() bool { return k >= Int32 && k <= Decimal }

// fromDecimal fits the result of parseDecimal to an integer or decimal type.
func fromDecimal(t *Type, d Value, ok bool) (Value, bool) {
	if !ok {
		return Value{}, false
	}
	if d, ok = d.rescale(t.Scale); ok && t.Kind != Decimal {
		d, ok = Value{tag: tag{kind: t.Kind}, n: d.n}, d.p == nil
	}
	return d, ok && t.holds(&d)
}

// Compare orders two values: numbers of any kinds exactly, and otherwise values
// of one kind. It reports false for values without an order, such as NULL and NaN.
func Compare(v, w Value) (order int, ok bool) {
	switch {
	case math.IsNaN(v.Float()) || math.IsNaN(w.Float()):
		return 0, false
	case v.kind.float() && w.kind.float(), math.IsInf(v.Float(), 0) || math.IsInf(w.Float(), 0):
		return cmp.Compare(v.Float(), w.Float()), v.kind.numeric() && w.kind.numeric()
	case v.kind == Decimal && w.kind == Decimal && v.aux == w.aux && v.p == nil && w.p == nil:
	case v.kind.numeric() && w.kind.numeric() && (v.kind > Int64 || w.kind > Int64):
		return v.exact().Cmp(w.exact()), true
	case v.kind != w.kind && (!v.kind.numeric() || !w.kind.numeric()), v.kind == Null, v.kind.Nested(), v.zoned != w.zoned:
		return 0, false
	case v.kind.hasBytes():
		return slices.Compare(v.Bytes(), w.Bytes()), true
	}
	return cmp.Or(cmp.Compare(v.n, w.n), cmp.Compare(v.aux, w.aux)), true
}

func (k Kind) float() bool { return k == Float32 || k == Float64 }

// exact returns a finite number as it is spelled, so that the float 0.1 equals the decimal 0.1.
func (v Value) exact() *big.Rat {
	d, _ := parseDecimal(v.appendText(nil))
	return d.rat()
}

func exactField(fields []Field, name string) int {
	for i := range fields {
		if fields[i].Name == name {
			return i
		}
	}
	return -1
}

// findField is exactField, else the only field that differs in letter case alone.
func findField(fields []Field, name string) int {
	found := exactField(fields, name)
	if found >= 0 {
		return found
	}
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}
