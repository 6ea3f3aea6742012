package json_test

import (
	stdjson "encoding/json"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func TestEveryTypeReadsBack(t *testing.T) {
	schema, records := formattest.AllTypes()
	records = slices.Repeat(records, 200) // several buffers
	for _, enc := range []json.Encoder{{}, {Array: true}} {
		file, err := formattest.Encode(enc, schema, records)
		require.NoError(t, err)
		assert.Equal(t, enc.Array, stdjson.Valid(file))
		in := format.InputOf("in", file)
		in.Schema = schema
		r := decode(t, json.Decoder{}, in)
		require.Len(t, r.Records, len(records))
		for i, rec := range r.Records {
			require.Same(t, schema, rec.Schema)
			require.True(t, slices.EqualFunc(records[i].Values, rec.Values, record.Value.Equal), "%v", rec)
		}
	}
}

func TestEncodedText(t *testing.T) {
	schema := record.MustSchema(record.Col(`x"`, record.Float64), record.Col("s", record.String), record.Col("j", record.JSON))
	records := []record.Record{
		record.New(schema, record.Float64Value(math.NaN()), record.StringValue("<é\n\x00"), record.JSONValue([]byte("[\n1 ]"))),
		record.New(schema, record.Float64Value(math.Inf(-1)), record.StringValue(""), record.Value{}),
	}
	const first, second = `{"x\"":"NaN","s":"<é\n\u0000","j":[1]}`, `{"x\"":"-Inf","s":"","j":null}`
	for _, c := range []struct {
		enc             json.Encoder
		rows            int
		extension, want string
	}{
		{json.Encoder{}, 0, ".jsonl", ""},
		{json.Encoder{}, 2, ".jsonl", first + "\n" + second + "\n"},
		{json.Encoder{Array: true}, 0, ".json", "[\n]\n"},
		{json.Encoder{Array: true}, 2, ".json", "[\n" + first + ",\n" + second + "\n]\n"},
	} {
		file, err := formattest.Encode(c.enc, schema, records[:c.rows])
		require.NoError(t, err)
		assert.Equal(t, c.want, string(file))
		assert.Equal(t, c.extension, c.enc.Extension())
	}
}

func TestFailedWriteIsReported(t *testing.T) {
	schema, records := formattest.AllTypes()
	r, closed := io.Pipe()
	require.NoError(t, r.Close())
	w, err := json.Encoder{}.NewWriter(closed, schema)
	require.NoError(t, err)
	require.NoError(t, w.Write(records[0]))
	assert.ErrorIs(t, w.Close(), io.ErrClosedPipe)
}
