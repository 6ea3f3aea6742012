package pgcdc_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/pgcdc"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/weirtest"
)

// database is a schema of a test's own. Its slot has the same name.
type database struct {
	*testing.T
	conn      *pgx.Conn
	name, url string
	sink      *weirtest.Sink
	job       *runtime.Job
	seen      int
}

func open(t *testing.T, statements string) *database {
	d := &database{T: t, name: "cdc_" + strings.ToLower(rand.Text()[:12]), sink: new(weirtest.Sink)}
	d.url = testenv.Var(t, "POSTGRES") + "&search_path=" + d.name
	d.conn = d.connect()
	d.exec("CREATE SCHEMA " + d.name + ";" + statements)
	t.Cleanup(d.drop)
	return d
}

func (d *database) drop() {
	ctx := context.WithoutCancel(d.Context())
	_, _ = d.conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", d.name)
	_, _ = d.conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+d.name+"; DROP SCHEMA "+d.name+" CASCADE")
}

func (d *database) connect() *pgx.Conn {
	conn, err := pgx.Connect(d.Context(), d.url)
	require.NoError(d, err)
	d.Cleanup(func() { conn.Close(context.WithoutCancel(d.Context())) })
	return conn
}

func (d *database) exec(statements string) {
	d.Helper()
	_, err := d.conn.Exec(d.Context(), statements)
	require.NoError(d, err)
}

func (d *database) query(sql string) (text string) {
	require.NoError(d, d.conn.QueryRow(d.Context(), "SELECT ("+sql+")::text").Scan(&text))
	return text
}

func (d *database) source(c pgcdc.Config) source.Source {
	if c.Slot = d.name; c.Tables == nil {
		c.Tables = []string{"t"}
	}
	src, err := pgcdc.NewSource(d.url, c)
	require.NoError(d, err)
	return src
}

func (d *database) capture(c pgcdc.Config) *database {
	var err error
	d.job, err = weirtest.NewJob(d.source(c)).To(d.sink, d.sink).Build()
	require.NoError(d, err)
	return d
}

func (d *database) run() error { _, err := d.job.Run(d.Context()); return err }

// changes runs the job, and returns what is new in the sink.
func (d *database) changes() (lines []string) {
	d.Helper()
	require.NoError(d, d.run())
	all := d.sink.Records()
	for _, rec := range all[d.seen:] {
		lines = append(lines, fmt.Sprint(rec.Change, " ", rec))
	}
	d.seen = len(all)
	return lines
}

const full = "CREATE TABLE t (id int PRIMARY KEY, note text); ALTER TABLE t REPLICA IDENTITY FULL;"

func TestASnapshotAndThenChanges(t *testing.T) {
	d := open(t, full+"INSERT INTO t VALUES (70, ''), (2, NULL)").capture(pgcdc.Config{})
	assert.Equal(t, []string{`insert {"id":70,"note":""}`, `insert {"id":2,"note":null}`}, d.changes())
	assert.Empty(t, d.changes())

	d.exec("UPDATE t SET id = 71 WHERE id = 70; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'c')")
	d.exec("BEGIN; INSERT INTO t VALUES (4, 'never'); ROLLBACK")
	d.exec("ALTER TABLE t ADD at timestamptz; UPDATE t SET at = '1969-12-31 23:30Z' WHERE id = 3")
	assert.Equal(t, []string{
		`delete {"id":70,"note":null}`, `insert {"id":71,"note":""}`, `delete {"id":2,"note":null}`, `insert {"id":3,"note":"c"}`,
		`update {"id":3,"note":"c","at":"1969-12-31T23:30:00Z"}`,
	}, d.changes())
	assert.Equal(t, []string{"id"}, d.sink.Records()[0].Schema.Key())
}

func TestATransactionThatCommitsLateComesWhole(t *testing.T) {
	d := open(t, full).capture(pgcdc.Config{})
	d.changes()
	slow := d.connect()
	_, err := slow.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (41, 'a')")
	require.NoError(t, err)
	d.exec("INSERT INTO t VALUES (42, 'b')")
	assert.Len(t, d.changes(), 1)
	_, err = slow.Exec(t.Context(), "INSERT INTO t VALUES (43, 'c'); COMMIT")
	require.NoError(t, err)
	assert.Equal(t, []string{`insert {"id":41,"note":"a"}`, `insert {"id":43,"note":"c"}`}, d.changes())
}

const large = "CREATE TABLE t (id int PRIMARY KEY, n int, note text); INSERT INTO t SELECT 1, 0, string_agg(md5(i::text), '') FROM generate_series(1, 1250) i"

func TestAnUnchangedLargeValueIsIntactOrARefusal(t *testing.T) {
	d := open(t, large).capture(pgcdc.Config{})
	assert.ErrorContains(t, d.run(), "REPLICA IDENTITY FULL")
	d.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	d.changes()
	d.exec("UPDATE t SET n = 1")
	assert.Equal(t, []string{`update {"id":1,"n":1,"note":"` + d.query("SELECT note FROM t") + `"}`}, d.changes())

	d = open(t, large).capture(pgcdc.Config{SmallValues: true})
	d.changes()
	d.exec("UPDATE t SET n = 1")
	assert.ErrorContains(t, d.run(), "REPLICA IDENTITY FULL")
}

func TestTheSlotFollowsTheStateAndNeverLeadsIt(t *testing.T) {
	d := open(t, full+"CREATE TABLE busy (n int)").capture(pgcdc.Config{})
	slot := "SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = '" + d.name + "'"
	d.changes()
	before := d.query(slot)
	d.exec("INSERT INTO busy SELECT generate_series(1, 1000)")
	assert.Empty(t, d.changes())
	assert.NotEqual(t, before, d.query(slot))
	state, err := d.job.State(t.Context())
	require.NoError(t, err)
	assert.Contains(t, string(state.Watermarks["changes"].Value), `"lsn":`+d.query(slot)+",")

	d.exec("INSERT INTO t VALUES (1, 'a')")
	d.exec("SELECT pg_replication_slot_advance('" + d.name + "', pg_current_wal_flush_lsn())")
	assert.ErrorContains(t, d.run(), "ahead of the job's state")
	require.NoError(t, d.job.Reset(t.Context()))
	assert.Equal(t, []string{`insert {"id":1,"note":"a"}`}, d.changes())
}

func TestWhatWouldLoseChangesIsAnError(t *testing.T) {
	for want, statements := range map[string]string{
		"truncated": "TRUNCATE t", "made again": "DROP TABLE t;" + full, "no table t": "DROP TABLE t",
		"is gone": "SELECT pg_drop_replication_slot('%s')", "no longer sends": "ALTER PUBLICATION %s DROP TABLE t",
		"needs a primary key": "ALTER TABLE t DROP CONSTRAINT t_pkey",
	} {
		d := open(t, full).capture(pgcdc.Config{})
		d.changes()
		d.exec(strings.ReplaceAll(statements, "%s", d.name))
		assert.ErrorContains(t, d.run(), want)
	}
}

func TestPartitionedAndOddlyNamedTables(t *testing.T) {
	d := open(t, `CREATE TABLE p (id int, zone int, twice int GENERATED ALWAYS AS (id * 2) STORED, PRIMARY KEY (zone, id)) PARTITION BY LIST (zone);
		CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1, 1);
		CREATE TABLE "A ""b" ("the id" int PRIMARY KEY, day date)`).capture(pgcdc.Config{Tables: []string{"p", `"A ""b"`}})
	assert.Equal(t, []string{`insert {"id":1,"zone":1}`}, d.changes())
	d.exec(`UPDATE p SET zone = 2; INSERT INTO "A ""b" VALUES (1, '2026-01-01'), (2, 'infinity')`)
	receipt, err := d.job.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":1,"zone":1}`, `{"id":1,"zone":1}`, `{"id":1,"zone":2}`}, d.sink.Lines("p"))
	assert.Equal(t, []string{`{"the id":1,"day":"2026-01-01"}`}, d.sink.Lines(`A "b`))
	assert.Contains(t, receipt.Rejects[0].Reason, "infinity")
}

func TestAPreviewMakesNoSlot(t *testing.T) {
	d := open(t, full+"INSERT INTO t VALUES (1, 'a')").capture(pgcdc.Config{})
	_, err := d.job.Preview(t.Context(), 5)
	require.NoError(t, err)
	assert.Equal(t, "0", d.query("SELECT count(*) FROM pg_replication_slots WHERE slot_name = '"+d.name+"'"))
}

func TestSourceConforms(t *testing.T) {
	testenv.Var(t, "POSTGRES")
	require.NoError(t, weirtest.CheckSource(t.Context(), func(context.Context) (weirtest.SourceTrial, error) {
		d := open(t, full)
		return weirtest.SourceTrial{
			New: func() source.Source { return d.source(pgcdc.Config{}) },
			Add: func(_ context.Context, ids []int64) error {
				for _, id := range ids {
					d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 'a')", id))
				}
				return nil
			},
		}, nil
	}))
}

func TestCrashes(t *testing.T) {
	testenv.Var(t, "POSTGRES")
	var d *database
	require.NoError(t, weirtest.CheckCrashes(t.Context(), func(context.Context) (weirtest.Trial, error) {
		if d != nil {
			d.drop() // slots and connections are few
			d.conn.Close(t.Context())
		}
		d = open(t, full+"INSERT INTO t VALUES (1, 'a')")
		return weirtest.Trial{
			Job: func(*weirtest.Process) *runtime.Builder {
				return runtime.NewJob("j").Source(d.source(pgcdc.Config{})).To(d.sink, d.sink).Config(runtime.Config{Backoff: 1})
			},
			Grow:      func(context.Context) error { d.exec("INSERT INTO t VALUES (2, 'b')"); return nil },
			Published: func(context.Context) ([]string, error) { return d.sink.Lines(), nil },
			Want:      []string{`{"id":1,"note":"a"}`, `{"id":2,"note":"b"}`},
		}, nil
	}, weirtest.CrashConfig{Stride: 2}))
}
