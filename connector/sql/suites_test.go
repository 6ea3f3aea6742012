package sql_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
	"github.com/weir-ingest/weir/writer"
)

func TestSourceConforms(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		require.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (id int PRIMARY KEY, at WALL)")
			return weirtest.SourceTrial{
				New: func() source.Source { return d.source(sql.SourceConfig{Table: "t", Cursor: "at", RangeRows: 4}) },
				Add: func(_ context.Context, ids []int64) error {
					d.fill("t", int(ids[0]), int(ids[len(ids)-1]), func(n int) string { return fmt.Sprint(n, ",", minute(n/2*4)) })
					return nil
				},
			}, nil
		}))
	})
}

func TestSinkConforms(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		for _, key := range [][]string{nil, {"id"}} {
			require.NoError(t, weirtest.CheckSink(t.Context(), func(context.Context) (weirtest.SinkTrial, error) {
				d.exec("DROP TABLE IF EXISTS test")
				return weirtest.SinkTrial{
					New: func() (writer.DataWriterBuilder, publisher.DataPublisher) {
						sink := d.sink(sql.SinkConfig{Key: key})
						return sink, sink
					},
					IDs: func(context.Context) (ids []int64, err error) {
						for _, line := range d.lines("SELECT id FROM test") {
							id, err := strconv.ParseInt(line, 10, 64)
							require.NoError(t, err)
							ids = append(ids, id)
						}
						return ids, nil
					},
				}, nil
			}))
		}
	})
}

// faultySink makes publishing a step at which faults strike.
type faultySink struct {
	*sql.Sink
	process *weirtest.Process
}

func (s faultySink) Publish(ctx context.Context, commit publisher.Commit) error {
	return s.process.Step("publish", func() error { return s.Sink.Publish(ctx, commit) })
}

// The sink appends, so that a row that is read or published twice shows.
func TestCrashes(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)")
		require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
			d.exec("DROP TABLE IF EXISTS copied", "DROP TABLE IF EXISTS weir_commits", "DELETE FROM t")
			d.fill("t", 1, 4, func(n int) string { return fmt.Sprint(n, ",", minute(10*n)) })
			return weirtest.Trial{
				Job: func(p *weirtest.Process) *runtime.Builder {
					sink := faultySink{d.sink(sql.SinkConfig{Table: "copied"}), p}
					return runtime.NewJob("copy").Source(d.source(sql.SourceConfig{Table: "t", Cursor: "at", RangeRows: 2})).To(sink, sink).
						Config(runtime.Config{Commit: runtime.CommitPartial, SegmentBytes: 1, Parallelism: 1, Backoff: 1})
				},
				Grow: func(context.Context) error {
					d.exec("INSERT INTO t VALUES (5, " + minute(40) + "), (6, " + minute(38) + ")")
					return nil
				},
				Published: func(context.Context) ([]string, error) { return d.lines("SELECT id FROM copied"), nil },
				Want:      []string{"1", "2", "3", "4", "5", "6"},
			}, nil
		}, weirtest.CrashConfig{Stride: crashStride}))
	})
}
