package placetest

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/qualitycheck"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

// The job's two input files, and what it must publish of them. Row 3 is a reject.
const (
	firstFile  = "id,zone\n1,east\n2,n/s\n3,\n"
	secondFile = "id,zone\n4,east\n"
)

func wantRows() []string {
	return []string{
		`orders/zone=east {"id":1,"zone":"east"}`,
		`orders/zone=n%2Fs {"id":2,"zone":"n/s"}`,
		`orders/zone=east {"id":4,"zone":"east"}`,
	}
}

func orders(in storage.Reader, out, rejects storage.FS) *runtime.Builder {
	return runtime.NewJob("orders").
		Source(source.Files(in, source.FilesConfig{Decoder: csv.Decoder{}})).
		CheckRows(qualitycheck.NotNull("zone"), qualitycheck.Reject).
		To(writer.Files(json.Encoder{}, writer.FilesConfig{PartitionBy: []string{"zone"}}), publisher.Directory(out)).
		Rejects(rejects)
}

func put(ctx context.Context, place storage.FS, name, text string) error {
	upload, err := place.Stage(ctx, name)
	if err != nil {
		return err
	}
	defer upload.Close()
	_, writeErr := io.WriteString(upload, text)
	staged, err := upload.Commit()
	if err := errors.Join(writeErr, err); err != nil {
		return err
	}
	return place.Reveal(ctx, staged)
}

// lines returns each line of each visible file, after the name of its folder.
func lines(ctx context.Context, place storage.Reader) (all []string, err error) {
	err = place.List(ctx, ".", true, func(info storage.Info) error {
		file, err := place.Open(ctx, info.Name)
		if err != nil {
			return err
		}
		defer file.Close()
		text, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
		for line := range strings.Lines(string(text)) {
			all = append(all, path.Dir(info.Name)+" "+strings.TrimSpace(line))
		}
		return err
	})
	return all, err
}

// RunJob runs a job whose source, output, rejects and state are each in a place that
// fresh returns, while the source grows.
func RunJob(t *testing.T, fresh func() storage.FS) {
	ctx, in, out, rejects, kept := t.Context(), fresh(), fresh(), fresh(), fresh()
	run := func(store storage.FS) (runtime.Receipt, error) {
		job, err := orders(in, out, rejects).State(state.Files(store)).Build()
		require.NoError(t, err)
		defer job.Close()
		return job.Run(ctx)
	}
	counts := func() [3]int64 {
		receipt, err := run(kept)
		require.NoError(t, err)
		return [3]int64{receipt.Read, receipt.Written, receipt.Rejected}
	}
	require.NoError(t, put(ctx, in, "a.csv", firstFile))
	assert.Equal(t, [3]int64{3, 2, 1}, counts())
	assert.Zero(t, counts())
	require.NoError(t, put(ctx, in, "later/b.csv", secondFile))
	assert.Equal(t, [3]int64{1, 1, 0}, counts())
	_, err := run(fresh())
	assert.ErrorContains(t, err, "marker", "lost state is a refusal, not a second copy")

	published, err := lines(ctx, out)
	require.NoError(t, err)
	assert.ElementsMatch(t, wantRows(), published)
	rejected, err := lines(ctx, rejects)
	require.NoError(t, err)
	require.Len(t, rejected, 1)
	assert.Contains(t, rejected[0], "a.csv")
	for _, place := range []storage.FS{out, rejects, kept} {
		staged, err := place.ListStaged(ctx)
		require.NoError(t, err)
		assert.Empty(t, staged)
	}
}

// CrashJob puts the same job through weirtest.CheckCrashes, with its output, rejects
// and state each in a place that fresh returns.
func CrashJob(t *testing.T, fresh func() storage.FS, config weirtest.CrashConfig) {
	require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
		in, out, rejects := new(storage.Memory), fresh(), fresh()
		in.WriteFile("a.csv", []byte(firstFile))
		return weirtest.Trial{
			Job:       func(p *weirtest.Process) *runtime.Builder { return orders(in, p.FS(out), p.FS(rejects)) },
			Published: func(ctx context.Context) ([]string, error) { return lines(ctx, out) },
			Grow:      func(context.Context) error { in.WriteFile("later/b.csv", []byte(secondFile)); return nil },
			Want:      wantRows(),
			State:     fresh(),
		}, nil
	}, config))
}
