package iceberg_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func TestSinkConforms(t *testing.T) {
	for _, c := range []iceberg.SinkConfig{{}, {Mode: iceberg.Upsert, Key: []string{"id"}}} {
		require.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
			w := newWorld(t)
			return weirtest.SinkTrial{
				New: func() (writer.DataWriterBuilder, publisher.DataPublisher) {
					sink := w.sinkOn(w.place, c)
					return sink, sink
				},
				IDs: func(context.Context) (ids []int64, _ error) {
					for _, line := range w.rows() {
						var row struct{ ID int64 }
						require.NoError(t, json.Unmarshal([]byte(line), &row))
						ids = append(ids, row.ID)
					}
					return ids, nil
				},
			}, nil
		}))
	}
}

func TestSourceConforms(t *testing.T) {
	require.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		w := newWorld(t)
		w.write(iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}}, gone(0))
		return weirtest.SourceTrial{
			New: func() source.Source {
				src, err := iceberg.NewSource(w.lake(), iceberg.SourceConfig{Table: events})
				require.NoError(t, err)
				return src
			},
			Add: func(_ context.Context, ids []int64) error {
				for _, id := range ids {
					w.source.Add(row(int(id), "a"))
				}
				_, err := w.try(iceberg.SinkConfig{PartitionBy: "bucket(2, id)"})
				return err
			},
		}, nil
	}))
}

func TestCrashes(t *testing.T) {
	second := row(9, "b")
	second.Schema = zoned.WithDataset("second")
	for name, c := range map[string]iceberg.SinkConfig{
		"append to two tables": {Table: "demo.{dataset}"},
		"upsert":               {Table: "demo.{dataset}", Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := []string{line(1, "a"), line(2, "a"), line(2, "b"), line(9, "b")}
			if c.Mode == iceberg.Upsert {
				want = []string{line(1, "a"), line(2, "b"), line(9, "b")}
			}
			require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
				w := newWorld(t)
				w.source.Add(row(1, "a"), row(2, "a"))
				return weirtest.Trial{
					Job: func(p *weirtest.Process) *runtime.Builder {
						sink := w.sinkOn(p.FS(w.place), c)
						return runtime.NewJob("events").Source(w.source).To(sink, sink).Config(runtime.Config{Backoff: 1})
					},
					Grow: func(context.Context) error { w.source.Add([]record.Record{row(2, "b"), second}...); return nil },
					Published: func(context.Context) ([]string, error) {
						rows, err := w.read("demo.second")
						return append(rows, w.rows()...), err
					},
					Want: want,
				}, nil
			}, weirtest.CrashConfig{Stride: crashStride}))
		})
	}
}
