package parquet_test

import (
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
