package csv_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/record"
)

func TestFormulasAreDisarmedOnlyOnRequest(t *testing.T) {
	schema := record.MustSchema(record.Col("@n", record.Int64), record.Col("text", record.String))
	var records []record.Record
	for _, text := range []string{"=A1", "+1", " -1", "\tx", "a=b"} {
		records = append(records, record.New(schema, record.Int64Value(-1), record.StringValue(text)))
	}
	for enc, want := range map[csv.Encoder]string{
		{}:                                 "@n,text\n-1,=A1\n-1,+1\n-1,\" -1\"\n-1,\"\tx\"\n-1,a=b\n",
		{DisarmFormulas: true}:             "'@n,text\n-1,'=A1\n-1,'+1\n-1,' -1\n-1,\"'\tx\"\n-1,a=b\n",
		{Delimiter: "tab", NoHeader: true}: "-1\t=A1\n-1\t+1\n-1\t\" -1\"\n-1\t\"\tx\"\n-1\ta=b\n",
	} {
		file, err := formattest.Encode(enc, schema, records)
		require.NoError(t, err)
		assert.Equal(t, want, string(file))
	}
}

func TestExtensionFollowsTheDelimiter(t *testing.T) {
	assert.Equal(t, ".csv", csv.Encoder{Delimiter: ";"}.Extension())
	assert.Equal(t, ".tsv", csv.Encoder{Delimiter: "tab"}.Extension())
}

func TestAFailedWriteIsReported(t *testing.T) {
	r, closed := io.Pipe()
	require.NoError(t, r.Close())
	w, err := csv.Encoder{}.NewWriter(closed, record.MustSchema(record.Col("a", record.Int64)))
	require.NoError(t, err)
	assert.ErrorIs(t, w.Close(), io.ErrClosedPipe)
}
