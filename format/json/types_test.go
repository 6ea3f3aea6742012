package json_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

// column returns JSON Lines with one of the space-separated values in each row.
func column(values string) string {
	return `{"v":` + strings.ReplaceAll(values, " ", "}\n{\"v\":") + "}"
}

func TestInference(t *testing.T) {
	for _, c := range []struct{ in, typ, want string }{
		{in: `7205759403792793601 -9223372036854775808 0`, typ: "int64"},
		{in: `5 5.75 1e2 -0.0`, typ: "float64", want: `5.0 5.75 100.0 -0.0`},
		{in: `0.30000000000000004 5e-324 1.7976931348623157e+308`, typ: "float64"},
		{in: `9007199254740993 0.5`, typ: "decimal(20,1)", want: `9007199254740993.0 0.5`},
		{in: `0.5 9007199254740993`, typ: "decimal(20,1)", want: `0.5 9007199254740993.0`},
		{in: `18446744073709551616 1`, typ: "decimal(20,0)"},
		{in: `-98765432109876543210.000000000000000007`, typ: "decimal(38,18)"},
		{in: `1e400 1e-400 1e99999999999999999999`, typ: "string", want: `"1e400" "1e-400" "1e99999999999999999999"`},
		{in: `5 5.75 "05" true`, typ: "string", want: `"5" "5.75" "05" "true"`},
		{in: `"0042" "42" "3E2" "true" "NA" "None" "NaN" "" null`, typ: "string"},
		{in: `1.5 "NaN" "-Inf"`, typ: "float64"},
		{in: `false null true`, typ: "bool"},
		{in: `null null`, typ: "null"},
		{in: `"1500-03-01"`, typ: "date"},
		{in: `"2026-01-31" "2026-02-30"`, typ: "string"},
		{in: `"2026-01-31" "2026-01-31T08:00:00"`, typ: "timestamp", want: `"2026-01-31T00:00:00" "2026-01-31T08:00:00"`},
		{in: `"9999-12-31T23:59:59Z" "1500-03-01T00:00:00Z" "1969-12-31T23:30:00Z"`, typ: "timestamptz"},
		{in: `"2026-01-01T01:00:00.000000001+01:00"`, typ: "timestamptz_ns", want: `"2026-01-01T00:00:00.000000001Z"`},
		{in: `"9999-12-31T23:59:59Z" "2026-01-01T00:00:00.000000001Z"`, typ: "string"},
		{in: `"2026-01-01T00:00:00Z" "2026-01-01T00:00:00"`, typ: "string"},
		{in: `"08:00:00.25"`, typ: "time"},
		{in: `"\u00e9\ud83d\ude00\/\ufffd\\ud800"`, typ: "string", want: "\"é😀/\uFFFD\\\\ud800\""},
		{in: `[] [null] [1,2.5]`, typ: "list<float64>", want: `[] [null] [1.0,2.5]`},
		{in: `[0.125,9007199254740993]`, typ: "list<decimal(22,3)>", want: `[0.125,9007199254740993.000]`},
		{in: `{} {"b":[{"c":1}]} {"a":true,"b":[]}`, typ: "struct<b list<struct<c int64>>, a bool>", want: `{"b":null,"a":null} {"b":[{"c":1}],"a":null} {"b":[],"a":true}`},
		{in: `1.50 "x" [1] {"a":12345678901234567890} null`, typ: "json"},
		{in: `[1,[2]]`, typ: "list<json>"},
		{in: `{"net-kg":1,"net_kg":2,"9th":3,"id":4,"Id":5}`, typ: "struct<net-kg int64, net_kg int64, 9th int64, id int64, Id int64>"},
		{in: `{"":1}`, typ: "struct<_ int64>", want: `{"_":1}`},
	} {
		if c.want == "" {
			c.want = c.in
		}
		r := decode(t, json.Decoder{}, input(column(c.in)))
		assert.Equal(t, "v "+c.typ, r.Schema.String(), c.in)
		assert.Equal(t, column(c.want), strings.Join(r.Lines(), "\n"))
	}
}

func TestBadRowsLeaveTheSchemaAlone(t *testing.T) {
	for value, want := range map[string]string{
		`1,"w":{"b":1,"b":1}`:     `column "w.b": the key is given twice`,
		`null,"\u0076":1`:         "given twice",
		`1,"v":"x"`:               "given twice",
		`"\ud800"`:                "surrogate",
		`"\udc00\ud800"`:          "surrogate",
		`"\ud83d\u0041"`:          "surrogate",
		`1,"\ud800":1`:            "surrogate",
		"\"0123456789\xff\"":      "source.encoding",
		"{\"\xed\xa0\x80\":1}":    "source.encoding",
		"\"0123456789\t1234567\"": "not valid JSON",
	} {
		r := decode(t, json.Decoder{}, input(column("1 "+value+" 2")))
		assert.Equal(t, []string{`{"v":1}`, `{"v":2}`}, r.Lines(), value)
		require.Len(t, r.Rejects, 1, value)
		assert.ErrorContains(t, r.Rejects[0].Reason, want)
	}
}

// lossless is an Output whose schema is committed: it may only widen without loss.
type lossless struct{ formattest.Result }

var errDrift = errors.New("the type cannot change")

func (o *lossless) Widen(proposed *record.Schema) error {
	if _, ok := o.Schema.Widen(proposed); !ok {
		return errDrift
	}
	return o.Result.Widen(proposed)
}

func TestDriftEvolvesOrRejects(t *testing.T) {
	var out lossless
	file := strings.Repeat("{\"v\":5}\n", 30_000) + `{"v":5.75,"tag":"x"}` + "\n" + `{"v":"05","lost":1}` + "\n" + `{"v":6}`
	require.NoError(t, json.Decoder{}.Decode(t.Context(), input(file), &out))
	assert.Equal(t, []string{`{"v":5}`, `{"v":5.75,"tag":"x"}`, `{"v":6.0,"tag":null}`}, out.Lines()[29_999:])
	require.Len(t, out.Rejects, 1)
	assert.EqualValues(t, 30_002, out.Rejects[0].Origin.Position)
	assert.ErrorIs(t, out.Rejects[0].Reason, errDrift)
}

func TestAlternatingShapesShareASchema(t *testing.T) {
	var out formattest.Result
	require.NoError(t, json.Decoder{}.Decode(t.Context(), input(strings.Repeat(`{"a":1}{"b":2,"a":3}`, 1000)), &out))
	require.Len(t, out.Records, 2000)
	for i, rec := range out.Records[1:] {
		require.Same(t, out.Schema, rec.Schema)
		require.Equal(t, []string{`{"a":3,"b":2}`, `{"a":1,"b":null}`}[i%2], rec.String())
	}
}

func TestDeclaredTypes(t *testing.T) {
	integer := record.Type{Kind: record.Int32}
	text := record.Type{Kind: record.String}
	many := `{"k0":0`
	for i := range 40 {
		many += fmt.Sprintf(`,"k%d":0`, i)
	}
	for _, c := range []struct {
		typ             record.Type
		good, want, bad string
	}{
		{integer, `"0042" 5.0 1e3`, `42 5 1000`, `5.5 2147483648 "" true null [1]`},
		{record.Type{Kind: record.Decimal, Precision: 4, Scale: 2}, `-1.29 "7"`, `-1.29 7.00`, `0.125 100`},
		{record.Type{Kind: record.Float64}, `"1.5" 2`, `1.5 2.0`, `9007199254740993`},
		{record.Type{Kind: record.Bool}, `"true"`, `true`, `1`},
		{text, "1.50 {\"a\":\t1} \"2026-01-01\"", `"1.50" "{\"a\":1}" "2026-01-01"`, `null`},
		{record.Type{Kind: record.Bytes}, `"AP8="`, `"AP8="`, `1234 "?"`},
		{record.Type{Kind: record.Date}, `"2026-01-31"`, `"2026-01-31"`, `20260131 "31/01/2026"`},
		{record.Type{Kind: record.List, Elem: &integer}, `["1",2]`, `[1,2]`, `[null] [1.5] {}`},
		{record.Type{Kind: record.Map, Key: &text, Elem: &integer}, `{"":1,"b":2} {}`, `{"":1,"b":2} {}`, `{"a":1,"a":2} {"a":"x"} [] ` + many + "}"},
		{record.Type{Kind: record.Struct, Fields: []record.Field{{Name: "n", Type: integer}}}, `{"n":"1","more":"2"}`, `{"n":1,"more":"2"}`, `{} 1`},
	} {
		in := input(column(c.bad+" "+c.good) + "\n{}")
		in.Declared = record.MustSchema(record.Field{Name: "v", Type: c.typ})
		r := decode(t, json.Decoder{}, in)
		assert.Equal(t, column(c.want), strings.Join(r.Lines(), "\n"))
		assert.Len(t, r.Rejects, len(strings.Fields(c.bad))+1, c.bad)
		for _, row := range r.Rejects {
			assert.ErrorContains(t, row.Reason, `column "v`)
		}
	}
}

func TestUndeclaredColumnsBecomeNullable(t *testing.T) {
	in := input(`{"a":null}`)
	in.Schema = record.MustSchema(record.Field{Name: "a", Type: record.Type{Kind: record.Int32}}, record.Field{Name: "b", Type: record.Type{Kind: record.Bool}})
	assert.Equal(t, "a int32, b bool", decode(t, json.Decoder{}, in).Schema.String())
}

func TestTimeColumnsRejectOtherText(t *testing.T) {
	in := input(column(`"soon" true null "2026-01-01T00:00:00Z" "" 5 {} "2026-01-01T00:00:00"`))
	in.Times = []string{"V"}
	r := decode(t, json.Decoder{}, in)
	assert.Equal(t, []string{`{"v":null}`, `{"v":"2026-01-01T00:00:00Z"}`}, r.Lines())
	require.Len(t, r.Rejects, 6)
	assert.ErrorContains(t, r.Rejects[0].Reason, `column "v": "soon"`)
}

func TestObjectsUsedAsMaps(t *testing.T) {
	var nested, flat strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&nested, "{\"id\":%d,\"by\":{\"user%[1]d\":1}}\n", i)
		fmt.Fprintf(&flat, "{\"user%d\":1}\n", i)
	}
	r := decode(t, json.Decoder{}, input(nested.String()))
	assert.Equal(t, "id int64, by json", r.Schema.String())
	assert.Equal(t, strings.Fields(nested.String()), r.Lines())

	in := input(flat.String())
	assert.ErrorContains(t, json.Decoder{}.Decode(t.Context(), in, new(counter)), "line 1001: 1001 rows have each added columns")

	in.Limits.Columns = 50
	r = decode(t, json.Decoder{}, in)
	assert.Len(t, r.Records, 50)
	require.Len(t, r.Rejects, 1450)
	assert.ErrorContains(t, r.Rejects[0].Reason, "limit of 50 columns")
}

func TestShortRowCannotTakeMuchMemory(t *testing.T) {
	wide := `{"k":0`
	for i := range 100 {
		wide += fmt.Sprintf(`,"k%d":0`, i)
	}
	in := input(column("[" + wide + "}] [" + strings.Repeat("{},", 2000) + "{}]"))
	in.Limits.RecordBytes = 1 << 20
	r := decode(t, json.Decoder{}, in)
	assert.Len(t, r.Records, 1)
	require.Len(t, r.Rejects, 1)
	assert.ErrorContains(t, r.Rejects[0].Reason, "source.limits.record.bytes")
}
