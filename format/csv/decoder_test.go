package csv_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func input(text string) format.Input { return format.InputOf("in.csv", []byte(text)) }

func declared(text string, fields ...record.Field) format.Input {
	in := input(text)
	in.Schema = record.MustSchema(fields...)
	in.Declared = in.Schema
	return in
}

func decode(t testing.TB, dec csv.Decoder, in format.Input) *formattest.Result {
	t.Helper()
	r, err := formattest.Decode(t.Context(), dec, in)
	require.NoError(t, err)
	return r
}

func replay(row format.BadRow) format.Input { return input(string(row.Prefix) + string(row.Raw)) }

// values returns a column as JSON, with spaces between the values.
func values(r *formattest.Result, column int) string {
	var out []string
	for _, rec := range r.Records {
		out = append(out, string(rec.Schema.Fields()[column].AppendJSON(nil, rec.Values[column])))
	}
	return strings.Join(out, " ")
}

// table puts cells, given with | between them, in the first column of a file.
func table(delimiter, cells string) string {
	return "v" + delimiter + "k\n" + strings.ReplaceAll(cells+"|", "|", delimiter+"x\n")
}

// frozen refuses every change to the schema.
type frozen struct{ formattest.Result }

var errFrozen = errors.New("the schema is frozen")

func (*frozen) Widen(*record.Schema) error { return errFrozen }

func TestTypesAreInferredForTheWholeColumn(t *testing.T) {
	for _, c := range []struct{ delimiter, cells, kind, want string }{
		{",", `1||-7|""| 8 `, "int64", `1 null -7 null 8`},
		{",", `""|3`, "int64", `null 3`},
		{",", `""||x| y `, "string", `"" null "x" " y "`},
		{",", `""|`, "string", `"" null`},
		{",", `|`, "null", `null null`},
		{",", `0042|42|3E2`, "string", `"0042" "42" "3E2"`},
		{",", `3E2|42|0042`, "string", `"3E2" "42" "0042"`},
		{",", `1|+4930123456`, "string", `"1" "+4930123456"`},
		{",", "12|1\x002", "string", `"12" "1\u00002"`},
		{",", `NA|None|0`, "string", `"NA" "None" "0"`},
		{",", `1|7205759403792793601`, "int64", `1 7205759403792793601`},
		{",", `5|5.75|1e3|.5|+2`, "float64", `5.0 5.75 1000.0 0.5 2.0`},
		{",", `1.5|NaN|-Inf`, "float64", `1.5 "NaN" "-Inf"`},
		{",", `1.234|2.345`, "float64", `1.234 2.345`},
		{",", `0.5|9007199254740993`, "decimal(20,1)", `0.5 9007199254740993.0`},
		{",", `731|-98765432109876543210.000000000000000007`, "decimal(38,18)", `731.000000000000000000 -98765432109876543210.000000000000000007`},
		{",", `"1,234"|"1,234.5"|"12,34,567"`, "float64", `1234.0 1234.5 1234567.0`},
		{",", `"1,234"|red`, "string", `"1,234" "red"`},
		{",", `"1,2"|2.5`, "string", `"1,2" "2.5"`},
		{";", `1.234|1,234|0,5`, "float64", `1234.0 1.234 0.5`},
		{";", `1.234|1,234|0.5`, "float64", `1.234 1234.0 0.5`},
		{";", "1\u00a0234,5|1'000|\u22122", "float64", `1234.5 1000.0 -2.0`},
		{"\t", `1.234`, "float64", `1.234`},
		{",", `(3)|4-|5|１２`, "int64", `-3 -4 5 12`},
		{",", `(1)|(2)`, "string", `"(1)" "(2)"`},
		{",", `192.168.100.200|10.100.100.100`, "string", `"192.168.100.200" "10.100.100.100"`},
		{",", `TRUE|false|`, "bool", `true false null`},
		{",", `true|1`, "string", `"true" "1"`},
		{",", `9999-12-31T23:59:59Z|1500-03-01T00:00:00Z|1970-01-01 05:00:00+05:30`, "timestamptz", `"9999-12-31T23:59:59Z" "1500-03-01T00:00:00Z" "1969-12-31T23:30:00Z"`},
		{",", `2024-01-31|2024-01-31 08:00:00.123456789`, "timestamp_ns", `"2024-01-31T00:00:00" "2024-01-31T08:00:00.123456789"`},
		{",", `2024-01-31T08:00:00Z|2024-01-31T08:00:00`, "string", `"2024-01-31T08:00:00Z" "2024-01-31T08:00:00"`},
		{",", `01/02/2024|13/02/2024`, "date", `"2024-02-01" "2024-02-13"`},
		{",", `1/2/2024 12:05 AM|2/13/2024 1:05:09 pm`, "timestamp", `"2024-01-02T00:05:00" "2024-02-13T13:05:09"`},
		{";", `2024/1/2|2 Jan 2024|02-JAN-2024|January 2, 2024|2024年1月2日|1.1.2024`, "date", strings.Repeat(`"2024-01-02" `, 5) + `"2024-01-01"`},
		{",", `01/02/2024|soon`, "string", `"01/02/2024" "soon"`},
		{",", `2023-02-28|2023-02-29`, "string", `"2023-02-28" "2023-02-29"`},
		{",", `1.2.24|1.3.24`, "string", `"1.2.24" "1.3.24"`},
		{",", `08:00:00|9:05:00|2:30 PM`, "time", `"08:00:00" "09:05:00" "14:30:00"`},
		{",", `10:30|2:15`, "string", `"10:30" "2:15"`},
	} {
		t.Run(c.cells, func(t *testing.T) {
			r := decode(t, csv.Decoder{}, input(table(c.delimiter, c.cells)))
			require.Empty(t, r.Rejects)
			assert.Equal(t, c.kind, r.Schema.Fields()[0].Type.String())
			assert.Equal(t, c.want, values(r, 0))
		})
	}
}

func TestAnEmptyStringIsNeverEmittedAsNull(t *testing.T) {
	for _, gap := range []int{0, 10_000} {
		var r formattest.Result // one pass, since widening from NULL reads nothing again
		require.NoError(t, csv.Decoder{}.Decode(t.Context(), input(table(",", `""|`+strings.Repeat("|", gap)+"x")), &r))
		assert.Equal(t, `"" `+strings.Repeat("null ", gap)+`"x"`, values(&r, 0))
	}
}

func TestDeclaredTypesAreNotGuesses(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	price := record.Type{Kind: record.Decimal, Precision: 5, Scale: 2, Nullable: true}
	for _, c := range []struct {
		typ                 record.Type
		cells, want, reason string
	}{
		{record.Type{Kind: record.Int64}, `0042|3E2|4294.5`, `42 300`, `"4294.5" is not an integer`},
		{record.Type{Kind: record.Int32}, `1|-2147483648|2147483648`, `1 -2147483648`, `32-bit`},
		{record.Type{Kind: record.String}, `42|""|`, `"42" ""`, `not nullable`},
		{price, `1|-1.29|1,5||1000.00`, `1.00 -1.29 1.50 null`, `decimal(5,2)`},
		{record.Type{Kind: record.Bool}, `1|No|T|2`, `true false true`, `"2" is not a bool`},
		{record.Type{Kind: record.Date}, `20240131|2024-01-31 00:00|2024-01-31 08:00`, `"2024-01-31" "2024-01-31"`, `is not a date`},
		{record.Type{Kind: record.Timestamp, Zoned: true}, `2024-07-01 12:00|2024-07-01T12:00Z|2024-03-31 02:30`, `"2024-07-01T10:00:00Z" "2024-07-01T12:00:00Z"`, `skip`},
		{record.Type{Kind: record.Timestamp, Zoned: true}, `2024-01-01|2024-10-27 02:30`, `"2023-12-31T23:00:00Z"`, `twice`},
	} {
		t.Run(c.cells, func(t *testing.T) {
			r := decode(t, csv.Decoder{Zone: berlin}, declared(table(";", c.cells), record.Field{Name: "v", Type: c.typ}))
			assert.Equal(t, c.want, values(r, 0))
			require.Len(t, r.Rejects, 1)
			assert.ErrorContains(t, r.Rejects[0].Reason, `column "v"`)
			assert.ErrorContains(t, r.Rejects[0].Reason, c.reason)
		})
	}
}

func TestHeadersAreMatchedToTheSchema(t *testing.T) {
	in := input(" QTY ,Id,id,net kg\n1,2,3,4\n")
	in.Schema = record.MustSchema(record.Col("id", record.Int64), record.Col("qty", record.Int64), record.Col("net_kg", record.Int64))
	assert.Equal(t, []string{`{"id":3,"qty":1,"net_kg":null,"Id":2,"net kg":4}`}, decode(t, csv.Decoder{}, in).Lines())

	in = declared("Cost Total $\n5\n", record.Col("cost_total", record.Int32))
	assert.Equal(t, []string{`{"cost_total":5}`}, decode(t, csv.Decoder{}, in).Lines())

	in = declared("a,b\n1,2\n", record.Field{Name: "c", Type: record.Type{Kind: record.Int64}})
	_, err := formattest.Decode(t.Context(), csv.Decoder{}, in)
	assert.ErrorContains(t, err, `the declared column "c" is not among ["a" "b"]`)
}

func TestARefusedSchemaRejectsOnlyTheRowsThatNeedIt(t *testing.T) {
	in := input("v,tag\n5,\n5.75,\n6,x\n05,\n7,\n")
	in.Schema = record.MustSchema(record.Col("v", record.Int64))
	var out frozen
	require.NoError(t, csv.Decoder{}.Decode(t.Context(), in, &out))
	assert.Equal(t, []string{`{"v":5}`, `{"v":7}`}, out.Lines())
	require.Len(t, out.Rejects, 3)
	for i, cause := range []string{`"5.75"`, `column "tag"`, `"05"`} {
		assert.ErrorIs(t, out.Rejects[i].Reason, errFrozen)
		assert.ErrorContains(t, out.Rejects[i].Reason, cause)
	}
}

func TestALateValueWidensTheColumn(t *testing.T) {
	r := decode(t, csv.Decoder{}, input("v\n"+strings.Repeat("5\n", 30_000)+"5.75"))
	require.Len(t, r.Records, 30_001)
	assert.Equal(t, `{"v":5.75}`, r.Records[30_000].String())
}

func TestAColumnOfTimesRejectsOtherText(t *testing.T) {
	in := input(table(",", "soon|45322|2024-01-31||later"))
	in.Times = []string{"V"}
	var r formattest.Result
	require.NoError(t, csv.Decoder{}.Decode(t.Context(), in, &r))
	assert.Equal(t, `"2024-01-31" null`, values(&r, 0))
	require.Len(t, r.Rejects, 3)
	assert.ErrorContains(t, r.Rejects[1].Reason, "serial number")
}

func TestBadRowsAreRejectedWithLineAndText(t *testing.T) {
	r := decode(t, csv.Decoder{}, input("id,name\r\n1,\"two\r\nlines\"\r\n2\r\n3,a,b\r\n4,a,\r\n5,\"a\"b\r\n6,caf\xe9\r\nid,name\r\n7,5\" nail\r\nTotal,\r\n"))
	var got []string
	for _, row := range r.Rejects {
		got = append(got, fmt.Sprintf("%v %s", row.Origin, row.Raw))
	}
	assert.Equal(t, []string{"in.csv:4 2", "in.csv:5 3,a,b", "in.csv:6 4,a,", `in.csv:7 5,"a"b`, "in.csv:8 6,caf\xe9"}, got)
	for i, cause := range []string{"too few", "too many", "too many", "closing quote", "source.encoding"} {
		assert.ErrorContains(t, r.Rejects[i].Reason, cause)
	}
	assert.Equal(t, `"two\r\nlines" "name" "5\" nail" null`, values(r, 1))
	assert.Equal(t, int64(10), r.Records[2].Origin.Position)
}

func TestARepeatedHeaderIsRejected(t *testing.T) {
	var r formattest.Result
	require.NoError(t, csv.Decoder{}.Decode(t.Context(), input("id;v\n1;0,5\n\uFEFFid;v\n2;1,234\n"), &r))
	assert.Equal(t, `0.5 1.234`, values(&r, 1))
	require.Len(t, r.Rejects, 1)
	assert.ErrorContains(t, r.Rejects[0].Reason, "repeats the header")
}

func TestTotals(t *testing.T) {
	const file = "item;qty\nbolt;1,5\nTotal;7\nnut;2\nTotal;10,5\n"
	r := decode(t, csv.Decoder{}, input(file))
	assert.Equal(t, `1.5 7.0 2.0`, values(r, 1))
	require.Len(t, r.Rejects, 1)
	assert.ErrorContains(t, r.Rejects[0].Reason, "source.csv.totals")
	assert.Len(t, decode(t, csv.Decoder{}, replay(r.Rejects[0])).Rejects, 1)
	assert.Equal(t, `10.5`, values(decode(t, csv.Decoder{Totals: "keep"}, replay(r.Rejects[0])), 1))

	r = decode(t, csv.Decoder{Totals: "SKIP"}, input(file))
	assert.Equal(t, `1.5 7.0 2.0`, values(r, 1))
	assert.Empty(t, r.Rejects)
}

func TestARejectedRowReplaysAsItsFileWasRead(t *testing.T) {
	dec := csv.Decoder{Encoding: "windows-1252"}
	in := declared("Report\n\nn; caf\xe9; price; day;\nx; \xfc; 1.234; 01/02/2024;\n1; a; 0,5; 13/02/2024;\n", record.Col("n", record.Int64))
	r := decode(t, dec, in)
	require.Len(t, r.Rejects, 1)
	assert.Equal(t, []string{`{"n":"x","café":"ü","price":1234,"day":"2024-02-01"}`}, decode(t, dec, replay(r.Rejects[0])).Lines())

	r = decode(t, csv.Decoder{}, input("é,n\ncaf\xe9,1\n"))
	require.Len(t, r.Rejects, 1)
	assert.Equal(t, []string{`{"é":"café","n":1}`}, decode(t, dec, replay(r.Rejects[0])).Lines())

	_, err := formattest.Decode(t.Context(), dec, input(strings.Replace(string(r.Rejects[0].Prefix), "version=1", "version=2", 1)))
	assert.ErrorContains(t, err, "not of version 1")
}

func TestSkipCountsRecordsAndRejects(t *testing.T) {
	in := input("a,b\n\"0,5\",x\n\nbad\n1.234,z\n")
	in.Schema, in.Skip = record.MustSchema(record.Col("a", record.Float64)), 2
	r := decode(t, csv.Decoder{}, in)
	assert.Equal(t, []string{`{"a":1234.0,"b":"z"}`}, r.Lines())
	assert.Empty(t, r.Rejects)
}

func TestLongLines(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	r := decode(t, csv.Decoder{}, input("a,b\n1,"+long+"\n2,\""+long+`"""`))
	require.Len(t, r.Records, 2)
	assert.True(t, r.Records[0].Values[1].String() == long && r.Records[1].Values[1].String() == long+`"`)
}

// endless is a file that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestBrokenInputIsAnError(t *testing.T) {
	errLost := errors.New("connection lost")
	followedBy := func(text string, rest io.Reader) format.Input {
		return format.Input{Open: func() (io.Reader, error) { return io.MultiReader(strings.NewReader(text), rest), nil }}
	}
	for want, in := range map[string]format.Input{
		"line 2: a quote opens and is not closed":          input("id,name\n1,\"bolt\n2,nut\n3,washer"),
		"line 3: a quote opens":                            input("id,name\n0,a\n1,\"bolt\n2,\"nut\"\n3,washer"),
		"line 1: a quote opens":                            input("\"id,name\n1,bolt\n"),
		"line 3: connection lost":                          followedBy("a,b\n1,2\n3,4", iotest.ErrReader(errLost)),
		"line 2: unexpected EOF":                           followedBy("a,b\n1,2", iotest.ErrReader(io.ErrUnexpectedEOF)),
		"line 1: the row is longer than the limit of 1000": followedBy("", endless{}),
		"the quote that opens on line 2 may lack its end":  followedBy("a,b\n1,\"", endless{}),
		"line 2: the row is longer":                        input("a\n" + strings.Repeat("x", 1001) + "\n"),
		"more columns than the limit of 3":                 input("a,b,c,d\n1,2,3,4\n"),
		"workbook":                                         input("PK\x03\x04\x14\x00"),
		"markup":                                           input("<!DOCTYPE html>\n<p>Not found"),
	} {
		in.Limits = format.Limits{RecordBytes: 1000, Columns: 3}
		r, err := formattest.Decode(t.Context(), csv.Decoder{}, in)
		assert.ErrorContains(t, err, want)
		assert.False(t, slices.Contains(r.Lines(), `{"a":3,"b":4}`), "half a row was emitted")
	}
}

type failing struct{ formattest.Result }

func (*failing) Emit(record.Record) error { return io.ErrClosedPipe }

func TestDecodeStops(t *testing.T) {
	assert.ErrorIs(t, csv.Decoder{}.Decode(t.Context(), input("a\n1\n"), &failing{}), io.ErrClosedPipe)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, csv.Decoder{}.Decode(ctx, input("a\n1\n"), &formattest.Result{}), context.Canceled)
}

func TestWrongSettingsAreNamedTogether(t *testing.T) {
	err := csv.Decoder{Delimiter: "::", Quote: "«", DateOrder: "ydm", SkipLines: -1, FirstYear: -1, Header: "true", Columns: []string{"a"}}.Validate()
	for _, key := range []string{"delimiter", "quote", "date.order", "skip.lines", "date.first.year", "columns"} {
		assert.ErrorContains(t, err, "source.csv."+key)
	}
	assert.ErrorContains(t, csv.Encoder{Delimiter: `"`}.Validate(), "writer.csv.delimiter")
}
