package cli_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/cli"
	"github.com/weir-ingest/weir/jobfile"
)

// fromBench returns a variable that internal/bench sets.
func fromBench(b *testing.B, name string) string {
	if os.Getenv(name) == "" {
		b.Skip("run it through .ci/bench")
	}
	return os.Getenv(name)
}

// BenchmarkClicks is the whole command on the events in the folder IN, for profiles.
func BenchmarkClicks(b *testing.B) {
	job := filepath.Join(b.TempDir(), "clicks.pull")
	require.NoError(b, os.WriteFile(job, []byte(`job.name=clicks
source.class=files
source.filebased.data.directory=`+fromBench(b, "IN")+`
qualitychecker.row.policies=not-null
qualitychecker.row.policy.types=ERR_FILE
qualitychecker.row.not-null.fields=ts
qualitychecker.row.err.file=${work.dir}/rejects
writer.partition.columns=ts
writer.partition.granularity=HOUR
data.publisher.final.dir=${work.dir}/out`), 0o600))
	for b.Loop() {
		b.Setenv("WEIR_WORK_DIR", b.TempDir())
		require.Zero(b, cli.Run(b.Context(), cli.NewRegistry(), []string{"run", job}, io.Discard, io.Discard))
	}
}

// BenchmarkCommits adds a small file to IN and runs the job file JOB, again and again.
// It compares the medians of runs 6 to 15 and of the last 60, which span two upkeeps.
func BenchmarkCommits(b *testing.B) {
	in := fromBench(b, "IN")
	require.NoError(b, os.MkdirAll(in, 0o700))
	loaded, err := cli.NewRegistry().Load(fromBench(b, "JOB"), jobfile.Options{})
	require.NoError(b, err)
	job, err := loaded.Builder.Build()
	require.NoError(b, err)
	var took []time.Duration
	for id := 0; b.Loop(); {
		var rows []byte
		for range 100 {
			id++
			rows = fmt.Appendf(rows, `{"id":%d,"ts":%q}`+"\n", id, time.Date(2026, 1, 1, 0, 0, id*86/100, 0, time.UTC).Format(time.RFC3339))
		}
		require.NoError(b, os.WriteFile(filepath.Join(in, fmt.Sprint(id, ".jsonl")), rows, 0o600))
		receipt, err := job.Run(b.Context())
		require.NoError(b, err)
		took = append(took, receipt.Times.Publish)
	}
	require.NoError(b, job.Close())
	median := func(some []time.Duration) float64 {
		return slices.Sorted(slices.Values(some))[len(some)/2].Seconds() * 1000
	}
	b.ReportMetric(median(took[min(5, len(took)-1):min(15, len(took))]), "ms/tenth-commit")
	b.ReportMetric(median(took[max(0, len(took)-60):]), "ms/last-commit")
	b.ReportMetric(float64(len(files(filepath.Join(os.Getenv("OUT"), "demo"), ""))), "files")
}
