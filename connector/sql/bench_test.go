package sql_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// mixedRows makes the table "t".
func mixedRows(t testing.TB, rows int) *database {
	d := open(t, postgres)
	d.exec(fmt.Sprintf(`CREATE UNLOGGED TABLE t AS SELECT n::bigint AS id, n %% 1000 AS shop, n %% 3 = 0 AS paid, n / 7.0::float8 AS weight,
		(n %% 100000 / 100.0)::numeric(12,2) AS total, 'item ' || n %% 50 AS item, NULLIF(md5(n::text), md5('5')) AS note,
		date '2020-01-01' + n %% 900 AS day, timestamptz '2020-01-01Z' + n * interval '1 second' AS at,
		md5(n::text)::uuid AS ref, jsonb_build_object('n', n) AS doc FROM generate_series(1, %d) n`, rows),
		"ALTER TABLE t ADD PRIMARY KEY (id)", "VACUUM ANALYZE t")
	return d
}

type counter struct {
	extractor.Output
	rows int
}

func (c *counter) Emit(record.Record) error { c.rows++; return nil }
func (c *counter) Advance([]byte) error     { return nil }

// extract reads a source's first plan, and returns the number of rows.
func extract(t testing.TB, src *sql.Source) int {
	plan, err := src.Plan(t.Context(), state.Snapshot{})
	require.NoError(t, err)
	var out counter
	for _, unit := range plan.Units {
		e, err := src.Extractor(t.Context(), unit)
		require.NoError(t, err)
		require.NoError(t, e.Extract(t.Context(), &out))
	}
	return out.rows
}

func TestPostgresRowsAllocateNothing(t *testing.T) {
	const rows = 20_000
	src := mixedRows(t, rows).source(sql.SourceConfig{Table: "t", Cursor: "id"})
	assert.Less(t, testing.AllocsPerRun(1, func() { assert.Equal(t, rows, extract(t, src)) }), rows/10.0)
}

func BenchmarkPostgres(b *testing.B) {
	const rows = 2_000_000
	d := mixedRows(b, rows)
	src := d.source(sql.SourceConfig{Table: "t", Cursor: "id"})
	run := func(name string, once func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				once(b)
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("BareCopy", func(b *testing.B) {
		conn, err := pgconn.Connect(b.Context(), d.url)
		require.NoError(b, err)
		defer conn.Close(context.Background())
		_, err = conn.CopyTo(b.Context(), io.Discard, "COPY t TO STDOUT (FORMAT binary)")
		require.NoError(b, err)
	})
	run("Extract", func(b *testing.B) { require.Equal(b, rows, extract(b, src)) })
	run("ToParquet", func(b *testing.B) {
		job, err := runtime.NewJob("bench").Source(src).State(state.Memory()).
			To(writer.Files(parquet.Encoder{}, writer.FilesConfig{}), publisher.Directory(storage.Local(b.TempDir()))).Build()
		require.NoError(b, err)
		receipt, err := job.Run(b.Context())
		require.NoError(b, err)
		require.EqualValues(b, rows, receipt.Written)
	})
}

// BenchmarkSink spools, rehearses and publishes a commit of new rows.
func BenchmarkSink(b *testing.B) {
	records := make([]record.Record, 200_000)
	for _, kind := range []string{sqlite, postgres, mysql} {
		for mode, key := range map[string][]string{"Append": nil, "Upsert": {"id"}} {
			b.Run(kind+mode, func(b *testing.B) {
				p := open(b, kind).push(sql.SinkConfig{Key: key})
				for b.Loop() {
					for i := range records {
						records[i] = record.New(idV, num(int64(p.files*len(records)+i)), text("some words of text"))
					}
					p.write(records...)
				}
				b.ReportMetric(float64(len(records)*b.N)/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
