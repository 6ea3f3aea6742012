package expression

import (
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/fork"
	"github.com/weir-ingest/weir/record"
)

func decimal(precision, scale int) record.Type {
	return record.Type{Kind: record.Decimal, Nullable: true, Precision: precision, Scale: scale}
}

func of(kind record.Kind) record.Type { return record.Col("", kind).Type }

func sample() record.Record {
	str := of(record.String)
	return record.New(record.MustSchema(
		record.Col("id", record.Int64), record.Field{Name: "price", Type: decimal(10, 2)}, record.Col("rate", record.Float64),
		record.Col("small", record.Float32), record.Col("nan", record.Float64), record.Col("Flight Name", record.String),
		record.Col("none", record.String), record.Col("ts", record.Timestamp), record.Col("count", record.Int32),
		record.Field{Name: "tags", Type: record.Type{Kind: record.List, Elem: &str}},
		record.Field{Name: "user", Type: record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("age", record.Int64)}}},
		record.Field{Name: "attrs", Type: record.Type{Kind: record.Map, Key: &record.Type{Kind: record.String}, Elem: &str}},
	),
		record.Int64Value(9007199254740993), record.DecimalValue(1999, 2), record.Float64Value(0.1),
		record.Float32Value(0.1), record.Float64Value(math.NaN()), record.StringValue(" Ünal "),
		record.Value{}, record.TimestampValue(time.Date(2026, 3, 1, 23, 30, 0, 0, time.UTC)), record.Int32Value(3),
		record.ListValue(record.StringValue("a"), record.StringValue("b")),
		record.StructValue(record.Int64Value(41)),
		record.MapValue(record.StringValue("k"), record.StringValue("v")),
	)
}

func compiled(t require.TestingT, text string) *Expression {
	e := new(Expression)
	require.NoError(t, e.UnmarshalText([]byte(text)), text)
	return e
}

func compute(t *testing.T, text string, to record.Type, rec record.Record) (result record.Value, err error) {
	step, err := Compute{record.Field{Name: "result", Type: to}, compiled(t, text)}.Bind(t.Context(), rec.Schema)
	if err != nil {
		return result, err
	}
	err = step.Convert(rec, func(out record.Record) { result = out.Clone().Get("result") })
	if err == nil {
		assert.True(t, to.Holds(result), text)
	}
	return result, err
}

func TestConditions(t *testing.T) {
	for _, text := range []string{
		"id == 9007199254740993", "id != 9007199254740992", "id > 9007199254740992.5", "id / 1 == id", "id * id * id > id",
		"price == 19.99", "price * 3 == 59.97", "rate + 0.2 == 0.3", "small == 0.1", "small == rate", "-price < 0", "1 < count <= 3",
		"7 / 2 == 3.5", "-7 % 2 == -1", "7.5 % 2 == 1.5", "round(2.5) == 3", "round(-1.005, 2) == -1.01", "floor(-1.5) == -2", "ceil(1.2) == 2",
		"abs(-3) == 3", "min(1, 0.5) == 0.5", "max(price, 20) == 20", "number('0042') == 42", "number('1e3') == 1_000.0",
		"nan != nan", "not (nan > 0.5)", "not (0.5 <= nan)",
		"none == nil", "none == NULL", "none != 'a'", "not (none > 'a')", "none + 'a' == nil", "upper(none) == nil", "(none ?? 'x') == 'x'",
		"not (none contains 'a')", "wholly_absent == nil", "!(none && true)", "true or 1 / 0 == 1", "(count > 5 ? 1 / 0 : 2) == 2",
		`trim($env["Flight Name"]) == "Ünal"`, `len($env["flight name"]) == 6`, "'é' != 'e' and 0.25 == 1 / 4", "substring('Ünal', 1, 9) == 'nal'",
		"lower('A') + upper('b') == 'aB'", "replace('a-b', '-', '') == 'ab'", "'abc' matches `^a\\w+`", "'abc' startsWith 'ab'", "'abc' not endsWith 'b'",
		"string(price) == '19.99'", "string(1 / 8) == '0.125'", `string(tags) == '["a","b"]'`, "COUNT in [1, 3]", "count not in [2]",
		"'b' in tags", "'k' in attrs", "'v' not in attrs", "tags[-1] == 'b'", "tags[2] == nil", "user.age == 41", "user?.name == nil", "attrs.k == 'v'", "len(attrs) == 1",
		"ts > '2026-03-01'", "'2026-03-02T00:30:00+01:00' == ts", "date(ts) == '2026-03-01'", "year(ts) * 100 + month(ts) == 202603", "day(ts) + hour(ts) == 24",
		"now() > '2020-01-01'",
	} {
		result, err := compute(t, text, of(record.Bool), sample())
		require.NoError(t, err, text)
		assert.True(t, result.Bool(), text)
	}
}

func TestResultsAreExactOrRefused(t *testing.T) {
	for _, c := range []struct {
		text          string
		to            record.Type
		want, refusal string
	}{
		{text: "price * count", to: decimal(12, 2), want: "59.97"},
		{text: "rate * 3", to: decimal(12, 2), want: "0.30"},
		{text: "rate", to: decimal(3, 1), want: "0.1"},
		{text: "round(price / 3, 2)", to: decimal(12, 2), want: "6.66"},
		{text: "id * 10000", to: decimal(38, 0), want: "90071992547409930000"},
		{text: "id + 1", to: of(record.Int64), want: "9007199254740994"},
		{text: "1 / 4", to: of(record.Float64), want: "0.25"},
		{text: "1 / 3", to: of(record.Float64), want: "0.3333333333333333"},
		{text: "nan", to: of(record.Float64), want: "NaN"},
		{text: "date(ts)", to: of(record.Date), want: "2026-03-01"},
		{text: "count", to: of(record.String), want: "3"},
		{text: "price / 3", to: decimal(12, 2), refusal: "round it"},
		{text: "price / 2", to: decimal(12, 2), refusal: "9.995"},
		{text: "7 / 2", to: of(record.Int64), refusal: "3.5"},
		{text: "id * 10000", to: of(record.Int64), refusal: "90071992547409930000"},
		{text: "id", to: of(record.Float64), refusal: "cannot hold 9007199254740993"},
		{text: "1e300 * 1e300", to: of(record.Float64), refusal: "cannot hold"},
		{text: "1e-300 * 1e-300", to: of(record.Float64), refusal: "cannot hold"},
		{text: "count / 0", to: of(record.Int64), refusal: "division by zero"},
		{text: "nan + 1", to: of(record.Float64), refusal: "NaN is not a number"},
		{text: "count == '3'", to: of(record.Bool), refusal: "cannot be compared"},
		{text: "ts > 'soon'", to: of(record.Bool), refusal: "cannot be compared"},
		{text: "count and true", to: of(record.Bool), refusal: "neither true nor false"},
		{text: "number('0x10')", to: of(record.Int64), refusal: "not a number"},
		{text: "pricee * 2", to: of(record.Int64), refusal: `"price"`},
	} {
		result, err := compute(t, c.text, c.to, sample())
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, c.text)
		} else if assert.NoError(t, err, c.text) {
			assert.Equal(t, c.want, result.String(), c.text)
		}
	}
}

func TestWhatDoesNotCompile(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1": "character 3", "a >": "character", "uper(a)": "no function uper", "round()": "takes 1", "a ** 2": "operator **",
		"a matches '('": "missing closing", "a matches b": "in quotes", "let x = 1; x": "cannot be used", "99999999999999999999": "out of range",
	} {
		assert.ErrorContains(t, new(Expression).UnmarshalText([]byte(text)), want, text)
	}
}

func TestIntegersNeverWrap(t *testing.T) {
	schema := record.MustSchema(record.Col("a", record.Int64), record.Col("b", record.Int64))
	rapid.Check(t, func(r *rapid.T) {
		a, b := rapid.Int64().Draw(r, "a"), rapid.Int64().Draw(r, "b")
		want := new(big.Int).Mul(big.NewInt(a), big.NewInt(b))
		want.Sub(want, big.NewInt(a))
		got, err := compute(t, "a * b - a", of(record.Int64), record.New(schema, record.Int64Value(a), record.Int64Value(b)))
		if require.Equal(r, want.IsInt64(), err == nil, err); err == nil {
			require.Equal(r, want.Int64(), got.Int())
		}
	})
}

func TestADeleteWithItsKeyAloneGoesEverywhere(t *testing.T) {
	schema, err := record.MustSchema(record.Col("id", record.Int64), record.Col("zone", record.String)).WithKey([]string{"id"}, "")
	require.NoError(t, err)
	route, err := Route{"east": compiled(t, "zone == 'east'"), "low": compiled(t, "id < 5")}.Bind(schema, []string{"east", "low", "all"})
	require.NoError(t, err)
	for _, c := range []struct {
		change record.Change
		zone   record.Value
		want   fork.Set
	}{
		{record.Insert, record.Value{}, 0b100},
		{record.Insert, record.StringValue("east"), 0b101},
		{record.Delete, record.StringValue("west"), 0b100},
		{record.Delete, record.Value{}, 0b101},
	} {
		got, err := route(record.Record{Schema: schema, Values: []record.Value{record.Int64Value(8), c.zone}, Change: c.change})
		require.NoError(t, err)
		assert.Equal(t, c.want, got, fmt.Sprint(c))
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{"price * 1.5 > id", "tags[0] + user.age", "attrs in tags", "min(tags, attrs) ?? string(tags[0])", "1 < -rate < 3e2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if new(Expression).UnmarshalText([]byte(text)) == nil {
			_, _ = compute(t, text, of(record.String), sample()) // which checks a result's type
		}
	})
}
