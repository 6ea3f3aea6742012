// Package infer guesses types from text, and corrects guesses.
//
// Guesses form a lattice of finite height, so that correcting them ends:
// integers below floats below decimals, dates below timestamps, every scalar
// below string, and everything below JSON.
package infer

import (
	"bytes"
	"slices"

	"github.com/weir-ingest/weir/record"
)

const (
	maxDigits   = 38 // beyond this, common readers turn decimals into floats
	int64Digits = 19
)

func nullable(k record.Kind) record.Type { return record.Type{Kind: k, Nullable: true} }

// Number returns the narrowest type above current that holds the number in text
// exactly, which may be String. The caller has decided that text is a number.
func Number(current record.Type, text []byte) record.Type {
	own := []record.Type{{Kind: record.Int64, Small: true}, {Kind: record.Int64}, {Kind: record.Float64}, decimalOf(text)}
	if bytes.ContainsAny(text, ".eE") {
		own = own[2:]
	} else {
		own = slices.Delete(own, 2, 3)
	}
	return firstHolding(current, text, own)
}

// decimalOf returns the decimal type of a number, with room for any int64.
func decimalOf(text []byte) record.Type {
	v, err := record.Parse(&record.Type{Kind: record.Decimal, Precision: 2 * maxDigits, Scale: maxDigits}, text)
	if err != nil {
		return nullable(record.String)
	}
	plain, _ := v.AppendText(nil)
	whole, frac, _ := bytes.Cut(bytes.TrimLeft(plain, "-0"), []byte("."))
	scale := len(bytes.TrimRight(frac, "0"))
	precision := scale + max(len(whole), min(int64Digits, maxDigits-scale))
	if precision > maxDigits {
		return nullable(record.String)
	}
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

// Text returns the narrowest type above current that holds text as a date, a time
// or a timestamp in the standard spelling, and otherwise as a string.
func Text(current record.Type, text []byte) record.Type {
	own := []record.Type{
		{Kind: record.Date},
		{Kind: record.Timestamp, Zoned: true}, {Kind: record.Timestamp, Zoned: true, Nanos: true},
		{Kind: record.Timestamp}, {Kind: record.Timestamp, Nanos: true},
	}
	if len(text) >= len("00:00:00") { // 10:30 may as well be a score or a duration
		own = append(own, record.Type{Kind: record.Time}, record.Type{Kind: record.Time, Nanos: true})
	}
	return firstHolding(current, text, own)
}

func firstHolding(current record.Type, text []byte, candidates []record.Type) record.Type {
	for _, own := range candidates {
		if _, err := record.Parse(&own, text); err != nil {
			continue
		}
		t := Unify(current, own)
		if _, err := record.Parse(&t, text); err == nil && t.Kind != record.String {
			return t
		}
	}
	return Unify(current, nullable(record.String))
}

// Unify returns the least guess above both. Unlike record.Widen it always has an
// answer, but values read as t or u may have to be read again from their text.
func Unify(t, u record.Type) record.Type {
	wider, ok := record.Widen(t, u)
	switch {
	case ok:
	case t.Kind == record.Struct && u.Kind == record.Struct:
		for _, f := range u.Fields {
			i := slices.IndexFunc(t.Fields, func(g record.Field) bool { return g.Name == f.Name })
			if i >= 0 {
				wider.Fields[i].Type = Unify(t.Fields[i].Type, f.Type)
			}
		}
	case t.Kind == record.List && u.Kind == record.List:
		elem := Unify(*t.Elem, *u.Elem)
		wider.Elem = &elem
	case t.Kind.Nested() || u.Kind.Nested() || t.Kind == record.JSON || u.Kind == record.JSON:
		return nullable(record.JSON)
	case t.Kind == record.Float64 && exact(u):
		return Unify(u, record.Type{Kind: record.Decimal, Precision: 1, Nullable: true})
	case u.Kind == record.Float64 && exact(t):
		return Unify(u, t)
	default:
		return nullable(record.String)
	}
	return wider
}

func exact(t record.Type) bool { return t.Kind == record.Int64 || t.Kind == record.Decimal }
