package source_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

func TestAJobFollowsARealFileIntoYearlyParquet(t *testing.T) {
	original := testenv.Shared(t, "data/real/birdstrikes.csv")
	content, err := os.ReadFile(original)
	require.NoError(t, err)
	in, out := t.TempDir(), t.TempDir()
	job, err := runtime.NewJob("birds").
		Source(source.Files(storage.Local(in), source.FilesConfig{Decoder: csv.Decoder{}, WholeLines: true})).
		To(writer.Files(parquet.Encoder{}, writer.FilesConfig{PartitionBy: []string{"Flight Date"}, Granularity: writer.Year, OpenFiles: 4}),
			publisher.Directory(storage.Local(out))).
		Config(runtime.Config{SegmentBytes: 100_000}).
		State(state.Memory()).
		Build()
	require.NoError(t, err)
	defer job.Close()

	content = append(content, '\n')
	for i, size := range []int{len(content) / 2, len(content), len(content)} {
		require.NoError(t, os.WriteFile(filepath.Join(in, "strikes.csv"), content[:size], 0o600))
		receipt, err := job.Run(t.Context())
		require.NoError(t, err)
		assert.Equal(t, i < 2, receipt.Written > 0, "run %d wrote %d rows", i+1, receipt.Written)
	}
	assert.Equal(t, "0 0 0", testenv.Python(t, `
import duckdb, sys
want = duckdb.read_csv(sys.argv[1])
files = duckdb.read_parquet(sys.argv[2] + "/birds/*/*.parquet", hive_partitioning=True)
got = duckdb.sql('select * exclude ("Flight Date_year") from files')
print(*(len(duckdb.sql(query)) for query in [
    "from want except all from got", "from got except all from want", 'from files where year("Flight Date") <> "Flight Date_year"']))`, original, out))
}
