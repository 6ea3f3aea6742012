package infer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/infer"
	"github.com/weir-ingest/weir/record"
)

func Example() {
	var t record.Type
	for _, number := range []string{"5", "5.75", "9007199254740993"} {
		t = infer.Number(t, []byte(number))
		fmt.Println(t)
	}
	// Output:
	// int64
	// float64
	// decimal(19,0)
}

// settle corrects a guess as a job does, pass after pass, until it holds every text.
func settle(t require.TestingT, guess func(record.Type, []byte) record.Type, texts []string) record.Type {
	var typ record.Type
	for range 10 {
		before := typ
		for _, text := range texts {
			if _, err := record.Parse(&typ, []byte(text)); err != nil {
				typ = guess(typ, []byte(text))
				_, err = record.Parse(&typ, []byte(text))
				require.NoError(t, err)
			}
		}
		if typ.Equal(before) {
			return typ
		}
	}
	require.Fail(t, "the guess does not settle", "%q", texts)
	return typ
}

func TestNumber(t *testing.T) {
	for texts, want := range map[string]string{
		"1 -9223372036854775808":  "int64",
		"9007199254740992 0.5":    "float64",
		"9007199254740993 0.5":    "decimal(20,1)",
		"0.25 9007199254740993":   "decimal(21,2)",
		"1e3":                     "float64",
		"9223372036854775808":     "decimal(19,0)",
		"0.12345678901234567891":  "decimal(38,20)",
		"1e300 9007199254740993":  "string",
		"1e999":                   "string",
		strings.Repeat("123", 13): "string",
	} {
		assert.Equal(t, want, settle(t, infer.Number, strings.Fields(texts)).String(), texts)
	}
}

func TestText(t *testing.T) {
	for texts, want := range map[string]string{
		"2024-02-29":                               "date",
		"2026-02-29":                               "string",
		"2026-01-01 2026-01-01T08:00":              "timestamp",
		"2026-01-01 2026-01-01T08:00Z":             "string",
		"2026-01-01T08:00:00.1234567+01:00":        "timestamptz_ns",
		"2026-01-01T08:00:00.1234567Z 9999-01-01Z": "string",
		"08:00:00 08:00:00.000000001":              "time_ns",
		"10:30":                                    "string",
		"42":                                       "string",
	} {
		assert.Equal(t, want, settle(t, infer.Text, strings.Fields(texts)).String(), texts)
	}
}

func TestGuessesSettle(t *testing.T) {
	numbers := rapid.StringMatching(`-?[0-9]{1,25}(\.[0-9]{1,25})?(e-?[0-9]{1,2})?`)
	times := rapid.StringMatching(`(15|20|99)26-0[12]-(01|30)(T08:00:00(\.[0-9]{1,10})?Z?)?`)
	rapid.Check(t, func(t *rapid.T) {
		settle(t, infer.Number, rapid.SliceOf(numbers).Draw(t, "numbers"))
		settle(t, infer.Text, rapid.SliceOf(times).Draw(t, "times"))
	})
}

func types(depth int) *rapid.Generator[record.Type] {
	scalars := rapid.SampledFrom([]record.Type{
		{}, {Kind: record.Bool}, {Kind: record.Int64, Small: true}, {Kind: record.Int64}, {Kind: record.Float64},
		{Kind: record.Decimal, Precision: 21, Scale: 2}, {Kind: record.Decimal, Precision: 38, Scale: 30},
		{Kind: record.Date}, {Kind: record.Timestamp}, {Kind: record.Timestamp, Zoned: true}, {Kind: record.String}, {Kind: record.JSON},
	})
	return rapid.Custom(func(t *rapid.T) record.Type {
		typ := scalars.Draw(t, "scalar")
		switch shape := rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "shape"); shape {
		case 1:
			typ = record.Type{Kind: record.List, Elem: new(types(depth-1).Draw(t, "elem"))}
		case 2:
			typ = record.Type{Kind: record.Struct}
			for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b"}), rapid.ID).Draw(t, "names") {
				typ.Fields = append(typ.Fields, record.Field{Name: name, Type: types(depth-1).Draw(t, "member")})
			}
		}
		typ.Nullable = true
		return typ
	})
}

func TestUnifyIsAboveBoth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := types(2).Draw(t, "a"), types(2).Draw(t, "b")
		before := a.String() + b.String()
		above := infer.Unify(a, b)
		require.Equal(t, before, a.String()+b.String(), "an argument was changed")
		require.Equal(t, above, infer.Unify(above, a))
		require.Equal(t, above, infer.Unify(above, b))
	})
}
