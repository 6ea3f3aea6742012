// Package recordgen draws random types and values for property tests.
package recordgen

import (
	"flag"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/record"
)

// Check is rapid.Check with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

// Schema draws a schema of one to three columns.
func Schema(t *rapid.T) *record.Schema {
	return record.MustSchema(TypeOf(t, record.Struct, 3).Fields...)
}

// Record draws a record of the schema.
func Record(t *rapid.T, s *record.Schema) record.Record {
	return record.New(s, Value(t, s.Type()).Values()...)
}

// Type draws a type that nests at most depth deep.
func Type(t *rapid.T, depth int) record.Type {
	last := record.Struct
	if depth <= 0 {
		last = record.JSON
	}
	return TypeOf(t, kindFrom(t, record.Null, last), depth)
}

// kindFrom scatters what it draws, since a range would favour its low end.
func kindFrom(t *rapid.T, first, last record.Kind) record.Kind {
	const prime = 1_000_003
	return first + record.Kind(rapid.Uint32().Draw(t, "kind")*prime>>8%uint32(last-first+1))
}

// TypeOf draws a type of one kind.
func TypeOf(t *rapid.T, kind record.Kind, depth int) record.Type {
	flag := func(label string) bool { return rapid.Bool().Draw(t, label) }
	typ := record.Type{Kind: kind, Nullable: kind == record.Null || flag("nullable")}
	switch kind {
	case record.Int64:
		typ.Small = flag("small")
	case record.Decimal:
		typ.Precision = rapid.IntRange(1, record.MaxPrecision).Draw(t, "precision")
		typ.Scale = rapid.IntRange(0, typ.Precision).Draw(t, "scale")
	case record.Time, record.Timestamp:
		typ.Nanos, typ.Zoned = flag("nanos"), kind == record.Timestamp && flag("zoned")
	case record.List:
		typ.Elem = new(Type(t, depth-1))
	case record.Map:
		typ.Key, typ.Elem = new(TypeOf(t, kindFrom(t, record.Bool, record.UUID), 0)), new(Type(t, depth-1))
		typ.Key.Nullable = false
	case record.Struct:
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c d"}), 1, 3, rapid.ID).Draw(t, "names") {
			typ.Fields = append(typ.Fields, record.Field{Name: name, Type: Type(t, depth-1)})
		}
	}
	return typ
}

// Value draws a value that the type holds. Dates lie in the years 1 to 9999.
func Value(t *rapid.T, typ record.Type) record.Value {
	if typ.Kind == record.Null || typ.Nullable && rapid.IntRange(0, 7).Draw(t, "null") == 7 {
		return record.Value{}
	}
	if typ.Kind.Nested() {
		return nested(t, typ)
	}
	const firstDay, lastDay, microsPerDay = -719162, 2932896, 86400_000_000
	number := func(least, most int64) int64 { return rapid.Int64Range(least, most).Draw(t, "number") }
	switch typ.Kind {
	case record.Bool:
		return record.BoolValue(number(0, 1) == 1)
	case record.Int32:
		return record.Int32Value(int32(number(math.MinInt32, math.MaxInt32)))
	case record.Int64:
		if typ.Small {
			return record.Int64Value(number(-1<<53, 1<<53))
		}
		return record.Int64Value(number(math.MinInt64, math.MaxInt64))
	case record.Float32:
		return record.Float32Value(float32(float(t, float64(rapid.Float32().Draw(t, "float")))))
	case record.Float64:
		return record.Float64Value(float(t, rapid.Float64().Draw(t, "float")))
	case record.Decimal:
		digits := rapid.StringOfN(rapid.RuneFrom([]rune("0123456789")), 1, typ.Precision, -1).Draw(t, "digits")
		n, _ := new(big.Int).SetString(strings.Repeat("-", int(number(0, 1)))+digits, 10)
		return record.BigDecimalValue(n, typ.Scale)
	case record.String:
		return record.StringValue(rapid.String().Draw(t, "text"))
	case record.Bytes:
		return record.BytesValue(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	case record.Date:
		return record.DateValue(int32(number(firstDay, lastDay)))
	case record.Time:
		if typ.Nanos {
			return record.TimeValue(time.Duration(number(0, microsPerDay*1000-1)))
		}
		return record.TimeValue(time.Duration(number(0, microsPerDay-1)) * time.Microsecond)
	case record.Timestamp:
		if typ.Nanos {
			return record.NanosValue(number(math.MinInt64, math.MaxInt64), typ.Zoned)
		}
		return record.MicrosValue(number(firstDay*microsPerDay, lastDay*microsPerDay), typ.Zoned)
	case record.UUID:
		return record.UUIDValue(new(rapid.Make[[16]byte]().Draw(t, "uuid")))
	}
	return record.JSONValue([]byte(`{"n":[` + strconv.FormatInt(number(-9, 9), 10) + `]}`))
}

func float(t *rapid.T, finite float64) float64 {
	return rapid.SampledFrom([]float64{finite, finite, finite, math.Trunc(finite), math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(t, "special")
}

func nested(t *rapid.T, typ record.Type) record.Value {
	var vs []record.Value
	if typ.Kind == record.Struct {
		for _, f := range typ.Fields {
			vs = append(vs, Value(t, f.Type))
		}
		return record.StructValue(vs...)
	}
	for range rapid.IntRange(0, 3).Draw(t, "length") {
		if typ.Kind == record.Map {
			vs = append(vs, Value(t, *typ.Key))
		}
		vs = append(vs, Value(t, *typ.Elem))
	}
	if typ.Kind == record.Map {
		return record.MapValue(vs...)
	}
	return record.ListValue(vs...)
}
