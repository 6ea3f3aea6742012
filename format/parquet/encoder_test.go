package parquet_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func encode(t require.TestingT, enc parquet.Encoder, schema *record.Schema, records []record.Record) []byte {
	data, err := formattest.Encode(enc, schema, records)
	require.NoError(t, err)
	return data
}

func decode(t testing.TB, data []byte) *formattest.Result {
	t.Helper()
	got, err := formattest.Decode(t.Context(), parquet.Decoder{}, format.InputOf("a.parquet", data))
	require.NoError(t, err)
	return got
}

func requireRecords(t require.TestingT, want, got []record.Record) {
	require.Len(t, got, len(want))
	for i := range want {
		if !record.StructValue(want[i].Values...).Equal(record.StructValue(got[i].Values...)) {
			require.Failf(t, "a record differs", "row %d:\nwant %v\ngot  %v", i+1, want[i], got[i])
		}
	}
}

func TestEveryTypeSurvivesEveryCodec(t *testing.T) {
	schema, records := formattest.AllTypes()
	for _, codec := range []parquet.Codec{"", parquet.Snappy, parquet.Zstd, parquet.Gzip, parquet.LZ4, parquet.None, "UNCOMPRESSED"} {
		got := decode(t, encode(t, parquet.Encoder{Codec: codec}, schema, records))
		require.Equal(t, schema.String(), got.Schema.String(), codec)
		requireRecords(t, records, got.Records)
	}
}

func TestAFileWithoutRowsIsValid(t *testing.T) {
	schema, _ := formattest.AllTypes()
	require.Empty(t, decode(t, encode(t, parquet.Encoder{}, schema, nil)).Records)
}

func TestARefusedRowLeavesNoTrace(t *testing.T) {
	text := &record.Type{Kind: record.String, Nullable: true}
	schema := record.MustSchema(record.Col("n", record.Int64), record.Field{Name: "tags", Type: record.Type{Kind: record.Map, Key: text, Elem: text}})
	good := record.New(schema, record.Int64Value(2), record.MapValue())
	var file bytes.Buffer
	w, err := parquet.Encoder{}.NewWriter(&file, schema)
	require.NoError(t, err)
	var refusal *record.FieldError
	require.ErrorAs(t, w.Write(record.New(schema, record.Int64Value(1), record.MapValue(record.Value{}, record.StringValue("v")))), &refusal)
	require.Equal(t, "tags.key", refusal.Field)
	require.NoError(t, w.Write(good))
	require.NoError(t, w.Close())
	requireRecords(t, []record.Record{good}, decode(t, file.Bytes()).Records)
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	schema, _ := formattest.AllTypes()
	_, err := parquet.Encoder{Codec: "lzo"}.NewWriter(io.Discard, schema)
	require.ErrorContains(t, err, "writer.codec.type")
	_, err = parquet.Encoder{PageBytes: -1}.NewWriter(io.Discard, schema)
	require.ErrorContains(t, err, "writer.parquet.page.size")
}

func TestAFailedWriteFailsTheFile(t *testing.T) {
	schema, records := formattest.AllTypes()
	r, broken := io.Pipe()
	r.CloseWithError(errLost)
	w, err := parquet.Encoder{}.NewWriter(broken, schema)
	require.NoError(t, err)
	require.NoError(t, w.Write(records[0]))
	require.Positive(t, w.(format.Buffering).Buffered())
	require.ErrorIs(t, w.(format.Buffering).Flush(), errLost)
	require.ErrorIs(t, w.Close(), errLost)
}

func TestWritingAllocatesRarely(t *testing.T) {
	const rows = 100_000
	schema, next := clickRing()
	allocations := testing.AllocsPerRun(1, func() {
		w, err := parquet.Encoder{}.NewWriter(io.Discard, schema)
		for i := 0; i < rows && err == nil; i++ {
			err = w.Write(next())
		}
		require.NoError(t, err)
		require.NoError(t, w.Close())
	})
	require.Less(t, allocations/rows, 0.1)
}
