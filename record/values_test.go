package record_test

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/record"
)

var (
	int32Type   = record.Type{Kind: record.Int32}
	int64Type   = record.Type{Kind: record.Int64}
	float32Type = record.Type{Kind: record.Float32}
	float64Type = record.Type{Kind: record.Float64}
	stringType  = record.Type{Kind: record.String}
	dateType    = record.Type{Kind: record.Date}
	wallType    = record.Type{Kind: record.Timestamp}
	instantType = record.Type{Kind: record.Timestamp, Zoned: true}
)

func decimal(precision, scale int) record.Type {
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		typ        record.Type
		text, want string // want is empty for a refusal
	}{
		{int64Type, "7205759403792793601", "7205759403792793601"},
		{int64Type, "1e3", "1000"},
		{int64Type, "5.75", ""},
		{int64Type, "9223372036854775808", ""},
		{int32Type, "2147483648", ""},
		{float64Type, "0.10000000000000001", "0.1"},
		{float64Type, "9007199254740993", ""},
		{float64Type, "1e-400", ""},
		{float64Type, "0x1p3", ""},
		{float32Type, "16777217", ""},
		{decimal(38, 18), "-98765432109876543210.000000000000000007", "-98765432109876543210.000000000000000007"},
		{decimal(3, 2), "-.5", "-0.50"},
		{decimal(3, 2), "1.005", ""},
		{decimal(3, 2), "10", ""},
		{decimal(3, 2), ".-5", ""},
		{decimal(3, 2), "1e999999999", ""},
		{dateType, "2024-02-29", "2024-02-29"},
		{dateType, "2023-02-29", ""},
		{wallType, "1500-03-01 10:30", "1500-03-01T10:30:00"},
		{wallType, "2026-01-01T00:00:00Z", ""},
		{instantType, "1970-01-01T05:00:00+05:30", "1969-12-31T23:30:00Z"},
		{instantType, "2026-01-01T00:00:00.0000001Z", ""},
		{instantType, "2026-01-01T00:00:00", ""},
		{record.Type{Kind: record.Timestamp, Nanos: true}, "9999-12-31T23:59:59", ""},
		{record.Type{Kind: record.Time}, "24:00:00", ""},
		{stringType, "\xff", ""},
	} {
		v, err := record.Parse(&c.typ, []byte(c.text))
		assert.Equal(t, c.want, v.String(), "%s as %v", c.text, c.typ)
		assert.Equal(t, c.want == "", err != nil, "%s as %v: %v", c.text, c.typ, err)
	}
}

func TestParseJSONLosesNothing(t *testing.T) {
	object := record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("a", record.String)}}
	texts := record.Type{Kind: record.Map, Key: &stringType, Elem: &stringType}
	for _, c := range []struct {
		typ  record.Type
		text string
	}{
		{stringType, "\"\xff\""}, {stringType, `"\ud800"`}, {stringType, `"\udc00\ud800"`}, {texts, `{"\ud800":"x"}`}, {texts, `[]`},
		{object, `{"a":"1","a":"2"}`}, {object, `{"a":"1","A":"2"}`}, {object, `{"b":"1"}`}, {object, `{"a":"1"} {}`},
	} {
		_, err := record.ParseJSON(&c.typ, []byte(c.text))
		assert.Error(t, err, c.text)
	}
	v, err := record.ParseJSON(&stringType, []byte(`"\ud83d\ude00 \ufffd \\ud800"`))
	require.NoError(t, err)
	assert.Equal(t, "😀 \ufffd \\ud800", v.String())
}

func TestSpellingsReadBack(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		typ := recordgen.Type(t, 2)
		v := recordgen.Value(t, typ)
		require.True(t, typ.Holds(v))
		text := typ.AppendJSON(nil, v)
		require.True(t, json.Valid(text), "%s", text)
		back, err := record.ParseJSON(&typ, text)
		require.NoError(t, err)
		require.True(t, v.Equal(back), "%s became %v", text, back)
		if !v.IsNull() && !typ.Kind.Nested() {
			back, err = record.Parse(&typ, []byte(v.String()))
			require.NoError(t, err)
			require.True(t, v.Equal(back), "%v became %v", v, back)
		}
	})
}

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{1,22}(\.[0-9]{1,4}0{0,20})?([eE][-+]?[0-9])?`).Draw(t, "text")
		scale := rapid.IntRange(0, 20).Draw(t, "scale")
		typ := decimal(scale+rapid.IntRange(1, 30).Draw(t, "whole"), scale)
		want, _ := new(big.Rat).SetString(text)
		want.Mul(want, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
		v, err := record.Parse(&typ, []byte(text))
		require.Equal(t, want.IsInt() && len(new(big.Int).Abs(want.Num()).String()) <= typ.Precision, err == nil)
		if err == nil {
			require.Equal(t, want.Num().String(), v.BigUnscaled().String())
		}
	})
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		want := time.Unix(0, rapid.Int64().Draw(t, "nanos")).In(time.FixedZone("", 60*rapid.IntRange(-1439, 1439).Draw(t, "offset")))
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000 -0700"}).Draw(t, "layout")
		v, err := record.Parse(&record.Type{Kind: record.Timestamp, Zoned: true, Nanos: true}, []byte(want.Format(layout)))
		require.NoError(t, err)
		require.Equal(t, want.UnixNano(), v.Nanos())
	})
}

func TestConvertBetweenFloatsAndOtherNumbers(t *testing.T) {
	for _, c := range []struct {
		v    record.Value
		to   record.Type
		want string // empty for a refusal
	}{
		{record.Float64Value(1e18), int64Type, "1000000000000000000"},
		{record.Float64Value(1 << 60), int64Type, ""}, // it is spelled 1152921504606847000, and is 1152921504606846976
		{record.Int64Value(1234567890123450000), float64Type, ""},
		{record.Int32Value(1_000_010_000), float32Type, ""},
		{record.DecimalValue(10000000000000001, 17), float64Type, ""},
		{record.DecimalValue(1, 1), float64Type, "0.1"},
		{record.Float64Value(float64(float32(0.1))), float32Type, "0.1"},
		{record.Float64Value(math.Inf(-1)), float32Type, "-Inf"},
		{record.Float64Value(math.NaN()), int64Type, ""},
	} {
		v, err := record.Convert(c.v, &record.Type{Kind: c.v.Kind()}, &c.to)
		assert.Equal(t, c.want, v.String(), "%v to %v", c.v, c.to)
		assert.Equal(t, c.want == "", err != nil)
	}
}

func TestConvertCanBeUndone(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		kinds := []record.Kind{record.Int32, record.Int64, record.Float32, record.Float64, record.Decimal, record.Date, record.Timestamp}
		from := recordgen.TypeOf(t, rapid.SampledFrom(kinds).Draw(t, "from"), 0)
		v := recordgen.Value(t, from)
		for _, kind := range kinds {
			to := recordgen.TypeOf(t, kind, 0)
			there, err := record.Convert(v, &from, &to)
			if err != nil {
				continue
			}
			require.True(t, to.Holds(there))
			if from.Kind == record.Float64 && kind == record.Float32 { // 0.1 stays 0.1, with fewer binary digits
				require.True(t, v.String() == there.String() || v.Float() == there.Float(), "%v became %v", v, there)
				continue
			}
			back, err := record.Convert(there, &to, &from)
			require.NoError(t, err)
			require.True(t, v.Equal(back) || v.Kind() == back.Kind() && v.String() == "-0.0" && back.String() == "0.0", "%v became %v, then %v", v, there, back)
		}
	})
}

func TestWiden(t *testing.T) {
	small := record.Type{Kind: record.Int64, Small: true}
	for _, c := range []struct {
		a, b record.Type
		want string // empty if there is no such type
	}{
		{int32Type, int64Type, "int64 not null"},
		{record.Type{}, stringType, "string"},
		{small, float64Type, "float64 not null"},
		{int64Type, float64Type, ""},
		{int64Type, decimal(4, 2), "decimal(21,2) not null"},
		{decimal(38, 0), decimal(2, 1), ""},
		{dateType, wallType, "timestamp not null"},
		{dateType, instantType, ""},
		{wallType, instantType, ""},
		{int64Type, stringType, ""},
	} {
		for _, pair := range [][2]record.Type{{c.a, c.b}, {c.b, c.a}} {
			wider, ok := record.Widen(pair[0], pair[1])
			if assert.Equal(t, c.want != "", ok, "%v", pair); ok {
				assert.Equal(t, c.want, wider.String())
			}
		}
	}
}

func TestWidenHoldsBothSides(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		a := recordgen.Type(t, 2)
		for kind := range record.Struct + 1 {
			b := recordgen.TypeOf(t, kind, 2)
			wider, ok := record.Widen(a, b)
			if _, reverse := record.Widen(b, a); !ok {
				require.False(t, reverse)
				continue
			}
			for _, side := range []record.Type{a, b} {
				require.True(t, wider.Covers(side), "%v covers %v", wider, side)
				v := recordgen.Value(t, side)
				there, err := record.Convert(v, &side, &wider)
				if err != nil { // the one limit of widening
					require.ErrorContains(t, err, "1677 to 2262")
					continue
				}
				require.True(t, wider.Holds(there))
				back, err := record.Convert(there, &wider, &side)
				require.NoError(t, err)
				require.True(t, v.Equal(back), "%v became %v, then %v", v, there, back)
			}
		}
	})
}

func TestCompare(t *testing.T) {
	for _, ascending := range [][2]record.Value{
		{record.Float64Value(1 << 53), record.Int64Value(1<<53 + 1)},
		{record.DecimalValue(-2, 1), record.DecimalValue(1, 1)},
		{record.DecimalValue(19, 2), record.DecimalValue(2, 1)},
		{record.Int32Value(5), record.Float64Value(math.Inf(1))},
		{record.NanosValue(-2, true), record.NanosValue(-1, true)},
	} {
		order, ok := record.Compare(ascending[0], ascending[1])
		assert.True(t, ok && order < 0, "%v", ascending)
	}
	for _, other := range []record.Value{{}, record.Float64Value(math.NaN()), record.StringValue("1")} {
		_, ok := record.Compare(record.Int64Value(1), other)
		assert.False(t, ok, "%v", other)
	}
}

// fuzzParser wants all that a parser accepts to be spelled in a way that reads back.
func fuzzParser(f *testing.F, types []record.Type, parse func(*record.Type, []byte) (record.Value, error), seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, typ := range types {
			v, err := parse(&typ, text)
			if year := v.Time().Year(); err != nil || v.IsNull() || year < 0 || year > 9999 {
				continue
			}
			require.True(t, typ.Holds(v), "%v holds %v", typ, v)
			back, err := record.ParseJSON(&typ, typ.AppendJSON(nil, v))
			require.NoError(t, err)
			require.True(t, v.Equal(back), "%q as %v is %v, then %v", text, typ, v, back)
		}
	})
}

func FuzzParse(f *testing.F) {
	fuzzParser(f, []record.Type{
		{Kind: record.Bool}, int32Type, int64Type, float32Type, float64Type, decimal(9, 2), decimal(76, 38), stringType, {Kind: record.Bytes},
		dateType, {Kind: record.Time, Nanos: true}, wallType, instantType, {Kind: record.Timestamp, Zoned: true, Nanos: true}, {Kind: record.UUID},
	}, record.Parse, "TRUE", "-12.50e1", "AQI=", "10:30:01.5", "1969-12-31 23:30:00.25 +01:00", "123e4567-e89b-12d3-a456-426614174000")
}

func FuzzParseJSON(f *testing.F) {
	list := record.Type{Kind: record.List, Nullable: true, Elem: new(record.Col("", record.Float64).Type)}
	fuzzParser(f, []record.Type{
		stringType, list,
		{Kind: record.Map, Key: &int32Type, Elem: &list},
		{Kind: record.Struct, Fields: []record.Field{{Name: "a", Type: stringType}, {Name: "b", Type: list}}},
	}, record.ParseJSON, `"\u00e9"`, `[1.5,null,"NaN"]`, `{"1":[]}`, `{"a":"x","b":[2]}`, `{"b":null}`)
}
