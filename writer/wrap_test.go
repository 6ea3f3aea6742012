package writer_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// counting wraps the Parquet encoder as a user would.
type counting struct {
	parquet.Encoder
	rows *int
}

type countingWriter struct {
	*parquet.Writer
	rows *int
}

func (c counting) NewWriter(w io.Writer, schema *record.Schema) (format.Writer, error) {
	inner, err := c.Encoder.NewWriter(w, schema)
	return countingWriter{inner.(*parquet.Writer), c.rows}, err
}

func (w countingWriter) Write(rec record.Record) error {
	*w.rows++
	return w.Writer.Write(rec)
}

// stageBatch writes 100 rows of 3,000 bytes in one call.
func stageBatch(t *testing.T, enc format.Encoder, cfg writer.FilesConfig) []state.Staged {
	t.Helper()
	schema := record.MustSchema(record.Col("text", record.String))
	var batch []record.Record
	for i := range 100 {
		batch = append(batch, record.New(schema, record.StringValue(strings.Repeat("x", 3000+i))))
	}
	w, err := writer.Files(enc, cfg).Build(t.Context(), writer.Target{Dataset: "d", Name: "n", Schema: schema, Staging: new(storage.Memory)})
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Write(t.Context(), batch))
	staged, err := w.Commit(t.Context())
	require.NoError(t, err)
	return staged
}

func TestAWriterThatEmbedsParquetsSeesEveryRow(t *testing.T) {
	rows := 0
	stageBatch(t, counting{rows: &rows}, writer.FilesConfig{})
	assert.Equal(t, 100, rows)
}

func TestASmallFileSizeHoldsWithinABatch(t *testing.T) {
	const limit = 32 << 10
	for _, staged := range stageBatch(t, parquet.Encoder{Codec: parquet.None}, writer.FilesConfig{FileBytes: limit}) {
		assert.LessOrEqual(t, staged.Records, int64(limit/3000+1))
	}
}
