package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/internal/recordgen"
	"github.com/weir-ingest/weir/record"
)

// The reader expects a row to be spelled as the one before it. Rows that nearly are must
// still be read as the standard library reads them, or be rejected if they are not JSON.
func TestRowsThatAreNearlyAlike(t *testing.T) {
	type member struct {
		record.Field
		value *rapid.Generator[string]
	}
	members := []member{
		{record.Col("n", record.Int64), rapid.StringMatching(`-?(0|[1-9][0-9]{0,11})`)},
		{record.Col("a key that is longer than two words 1", record.Float64), rapid.StringMatching(`-?(0|[1-9][0-9]{0,6})(\.[0-9]{1,8})?(e[0-3])?`)},
		{record.Col("a key that is longer than two words 2", record.String), rapid.StringMatching(`"([a-z !#,:{}]|é|\\"){0,20}"`)},
		{record.Col("ok", record.Bool), rapid.SampledFrom([]string{"true", "false", "null"})},
		{record.Col("at", record.Timestamp), rapid.StringMatching(`"20[0-9]{2}-0[1-9]-1[0-9]T1[0-9]:3[0-9]:59(\.[0-9]{1,6})?Z"`)},
	}
	faults := []string{"01", "1.", "1.e3", "1x", "-", "tru", "truer", `"a`, "\"\t\"", "1,", "1}", ""}
	var fields []record.Field
	for _, m := range members {
		fields = append(fields, m.Field)
	}
	recordgen.Check(t, func(rt *rapid.T) {
		comma, colon := rapid.SampledFrom([]string{",", ", ", " ,\t"}).Draw(rt, "comma"), rapid.SampledFrom([]string{":", ": "}).Draw(rt, "colon")
		var lines []string
		for range 20 {
			var parts []string
			for _, m := range members {
				part := strconv.Quote(m.Name) + colon
				switch rapid.IntRange(0, 30).Draw(rt, "change") {
				case 10: // left out
				case 11:
					parts = append(parts, part+rapid.SampledFrom(faults).Draw(rt, "fault"))
				case 12:
					parts = append(parts, part+" "+m.value.Draw(rt, m.Name)+" ")
				default:
					parts = append(parts, part+m.value.Draw(rt, m.Name))
				}
			}
			lines = append(lines, "{"+strings.Join(parts, comma)+"}")
		}
		in := format.InputOf("a", []byte(strings.Join(lines, "\n")))
		in.Declared = record.MustSchema(fields...)
		got, err := formattest.Decode(t.Context(), json.Decoder{Layout: json.Lines}, in)
		require.NoError(rt, err)

		var want, read []string
		for i, line := range lines {
			var row struct {
				N     *int64
				Float *float64 `json:"a key that is longer than two words 1"`
				Text  *string  `json:"a key that is longer than two words 2"`
				OK    *bool
				At    *time.Time
			}
			if stdjson.Unmarshal([]byte(line), &row) == nil {
				want = append(want, fmt.Sprint(i+1, []record.Value{
					orNull(row.N, record.Int64Value), orNull(row.Float, record.Float64Value), orNull(row.Text, record.StringValue),
					orNull(row.OK, record.BoolValue), orNull(row.At, record.TimestampValue),
				}))
			}
		}
		for _, rec := range got.Records {
			read = append(read, fmt.Sprint(rec.Origin.Position, rec.Values))
		}
		require.Equal(rt, want, read)
		require.Len(rt, got.Rejects, len(lines)-len(want))
	})
}

func orNull[T any](v *T, of func(T) record.Value) record.Value {
	if v == nil {
		return record.Value{}
	}
	return of(*v)
}

func TestRowsThatSpanLinesAlikeKeepTheirLineNumbers(t *testing.T) {
	const row = "{\"a\":1,\n\"long enough\":\"to be read in words\"}\n"
	got, err := formattest.Decode(t.Context(), json.Decoder{}, format.InputOf("a", []byte(strings.Repeat(row, 5))))
	require.NoError(t, err)
	require.Len(t, got.Records, 5)
	for i, rec := range got.Records {
		require.EqualValues(t, 2*i+1, rec.Origin.Position)
	}
}

func TestAKeyGivenTwiceIsARejectAlsoWhenItIsExpected(t *testing.T) {
	const row = `{"a":1,"b":2,"a":3,"b":4,"c":"enough text to follow"}` + "\n"
	got, err := formattest.Decode(t.Context(), json.Decoder{}, format.InputOf("a", []byte(`{"a":1,"b":2,"c":"x"}`+"\n"+strings.Repeat(row, 3))))
	require.NoError(t, err)
	require.Len(t, got.Records, 1)
	require.Len(t, got.Rejects, 3)
}
