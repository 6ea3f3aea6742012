package expression

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/weir-ingest/weir/record"
)

// A value is a record's, or a computed number. The zero value is NULL.
type value struct {
	record.Value
	typ   *record.Type // of a value from a record
	exact *big.Rat     // set instead of Value for a number that is no int64
}

func boolean(b bool) value { return value{Value: record.BoolValue(b)} }
func integer(n int) value  { return value{Value: record.Int64Value(int64(n))} }
func text(s string) value  { return value{Value: record.StringValue(s)} }

func number(r *big.Rat) value {
	if r.IsInt() && r.Num().IsInt64() {
		return value{Value: record.Int64Value(r.Num().Int64())}
	}
	return value{exact: r}
}

func (v value) null() bool    { return v.exact == nil && v.IsNull() }
func (v value) isText() bool  { return v.Kind() == record.String }
func (v value) isInt() bool   { return v.Kind() == record.Int32 || v.Kind() == record.Int64 }
func (v value) isFloat() bool { return v.Kind() == record.Float32 || v.Kind() == record.Float64 }
func (v value) isTime() bool  { return v.Kind() == record.Date || v.Kind() == record.Timestamp }

func (v value) isNumber() bool {
	return v.exact != nil || v.isInt() || v.isFloat() || v.Kind() == record.Decimal
}

func (v value) finite() bool {
	return !v.isFloat() || !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
}

// describe names a value in an error.
func (v value) describe() string {
	switch {
	case v.exact != nil:
		if digits, ends := v.exact.FloatPrec(); ends {
			return v.exact.FloatString(digits)
		}
		return v.exact.RatString()
	case v.isText():
		return fmt.Sprintf("the text %.40q", v.String())
	case v.Kind().Nested():
		return "a " + v.Kind().String()
	}
	return fmt.Sprintf("%.80s", v.String())
}

func (v value) rational() (*big.Rat, error) {
	switch {
	case v.exact != nil:
		return v.exact, nil
	case v.isInt():
		return new(big.Rat).SetInt64(v.Int()), nil
	case v.isNumber() && v.finite():
		if r, ok := new(big.Rat).SetString(v.String()); ok {
			return r, nil
		}
	}
	return nil, fmt.Errorf("%s is not a number", v.describe())
}

// spelled returns a value as text, in its standard spelling.
func (v value) spelled() (string, error) {
	if v.Kind().Nested() {
		return string(v.typ.AppendJSON(nil, v.Value)), nil
	} else if v.exact == nil {
		return v.String(), nil
	}
	digits, ends := v.exact.FloatPrec()
	if !ends {
		return "", fmt.Errorf("the digits of %s do not end; round it", v.describe())
	}
	return v.exact.FloatString(digits), nil
}

// as returns the value in a column's type, exactly; but a fraction becomes the nearest float.
func (v value) as(to *record.Type) (record.Value, error) {
	float := to.Kind == record.Float32 || to.Kind == record.Float64
	if v.isNumber() && v.finite() && (v.exact != nil || v.isFloat() || float) {
		r, err := v.rational()
		if err != nil {
			return record.Value{}, err
		} else if float {
			return nearestFloat(r, to.Kind)
		}
		spelled, err := value{exact: r}.spelled()
		if err != nil {
			return record.Value{}, err
		}
		v = text(spelled)
	}
	from := v.typ
	if from == nil {
		from = &record.Type{Kind: v.Kind(), Nullable: true, Zoned: v.Zoned()}
	}
	return record.Cast(v.Value, from, to)
}

func nearestFloat(r *big.Rat, kind record.Kind) (record.Value, error) {
	f, exact := r.Float64()
	result, bits := record.Float64Value(f), 64
	if kind == record.Float32 {
		small, ok := r.Float32()
		f, exact, result, bits = float64(small), ok, record.Float32Value(small), 32
	}
	// An integer must come out as itself, be it in binary or as the float is spelled.
	spelled, ok := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, bits))
	if !ok || !exact && (f == 0 || r.IsInt() && spelled.Cmp(r) != 0) {
		return record.Value{}, fmt.Errorf("a %s cannot hold %s", kind, value{exact: r}.describe())
	}
	return result, nil
}

// truth takes NULL for false.
func truth(v value, err error) (bool, error) {
	if err == nil && !v.null() && v.Kind() != record.Bool {
		err = fmt.Errorf("%s is neither true nor false", v.describe())
	}
	return v.Bool(), err
}

// compare orders two values. NULL and NaN have no order.
func compare(a, b value) (order int, ordered bool, err error) {
	switch {
	case a.null() || b.null():
		return 0, false, nil
	case a.isNumber() && b.isNumber():
		return compareNumbers(a, b)
	case a.isText() && !b.isText():
		order, ordered, err = compare(b, a)
		return -order, ordered, err
	case b.isText() && !a.isText():
		if read, ok := readAs(a, b); ok {
			b = read
		}
	}
	if a.isTime() && b.isTime() {
		return a.Time().Compare(b.Time()), true, nil
	}
	if order, ok := record.Compare(a.Value, b.Value); ok {
		return order, true, nil
	}
	return 0, false, fmt.Errorf("%s cannot be compared with %s", a.describe(), b.describe())
}

func compareNumbers(a, b value) (order int, ordered bool, err error) {
	if a.Kind() == b.Kind() && a.exact == nil || !a.finite() || !b.finite() {
		// Beside a NaN or an infinity, any finite number does as well as 0.
		if a.exact != nil {
			a = integer(0)
		} else if b.exact != nil {
			b = integer(0)
		}
		order, ordered = record.Compare(a.Value, b.Value)
		return order, ordered, nil
	}
	x, y, err := rationals(a, b)
	if err != nil {
		return 0, false, err
	}
	return x.Cmp(y), true, nil
}

func rationals(a, b value) (x, y *big.Rat, err error) {
	if x, err = a.rational(); err == nil {
		y, err = b.rational()
	}
	return x, y, err
}

// readAs reads a text as what it is compared with, if that has no literal of its own.
func readAs(like, spelled value) (value, bool) {
	var types []record.Type
	switch kind := like.Kind(); kind {
	case record.Date, record.Timestamp:
		for _, nanos := range []bool{false, true} {
			types = append(types, record.Type{Kind: record.Timestamp, Nanos: nanos}, record.Type{Kind: record.Timestamp, Zoned: true, Nanos: nanos})
		}
	case record.Time, record.UUID:
		types = []record.Type{{Kind: kind, Nanos: kind == record.Time}}
	}
	for i := range types {
		if v, err := record.Parse(&types[i], spelled.Bytes()); err == nil {
			return value{Value: v}, true
		}
	}
	return value{}, false
}
