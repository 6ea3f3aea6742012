package sql_test

import (
	"context"
	"crypto/rand"
	dbsql "database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

const (
	postgres = "postgres"
	mysql    = "mysql"
	sqlite   = "sqlite"
)

// database is an empty database of a test's own, with a connection that owes
// nothing to the package. Double quotes quote names in it.
type database struct {
	*dbsql.DB
	t         testing.TB
	kind, url string
	name      string
}

func open(t testing.TB, kind string) *database {
	t.Helper()
	d := &database{t: t, kind: kind, name: "weir_" + strings.ToLower(rand.Text()[:12])}
	connect := func(driver, address string) {
		db, err := dbsql.Open(driver, address)
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		d.DB = db
	}
	switch kind {
	case sqlite:
		path := filepath.Join(t.TempDir(), "a b.db")
		d.url = "sqlite:" + path + "?_sync=0"
		connect("sqlite", path+"?_sync=0&_busy_timeout=60000&_journal=WAL")
		require.NoError(t, d.Ping())
	case postgres:
		d.url = testenv.Var(t, "POSTGRES") + "&search_path=" + d.name
		connect("pgx", d.url)
		d.exec("CREATE SCHEMA " + d.name)
		t.Cleanup(func() { d.exec("DROP SCHEMA " + d.name + " CASCADE") })
	case mysql:
		u, err := url.Parse(testenv.Var(t, "MYSQL"))
		require.NoError(t, err)
		server := u.User.String() + "@tcp(" + u.Host + ")/"
		connect("mysql", server)
		d.exec("CREATE DATABASE " + d.name)
		connect("mysql", server+d.name+"?sql_mode=ANSI_QUOTES&time_zone=%27%2B00:00%27")
		t.Cleanup(func() { d.exec("DROP DATABASE " + d.name) })
		u.Path = d.name
		d.url = u.String()
	}
	return d
}

// each runs a test on the kinds of database, by default on all.
func each(t *testing.T, test func(*testing.T, *database), kinds ...string) {
	if len(kinds) == 0 {
		kinds = []string{sqlite, postgres, mysql}
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, open(t, kind)) })
	}
}

// exec runs statements, in which WALL is the type of a timestamp without a zone.
func (d *database) exec(statements ...string) {
	d.t.Helper()
	wall := map[string]string{postgres: "timestamp", mysql: "datetime(6)", sqlite: "datetime"}[d.kind]
	for _, statement := range statements {
		_, err := d.ExecContext(context.Background(), strings.ReplaceAll(statement, "WALL", wall))
		require.NoError(d.t, err, statement)
	}
}

// fill inserts a row for each n from first to last.
func (d *database) fill(table string, first, last int, row func(n int) string) {
	d.t.Helper()
	var rows []string
	for n := first; n <= last; n++ {
		rows = append(rows, "("+row(n)+")")
	}
	d.exec("INSERT INTO " + table + " VALUES " + strings.Join(rows, ","))
}

// lines returns a query's rows as "a|b|NULL".
func (d *database) lines(query string) []string {
	d.t.Helper()
	rows, err := d.QueryContext(context.Background(), query)
	require.NoError(d.t, err, query)
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(d.t, err)
	lines := []string{}
	for rows.Next() {
		cells, into := make([]dbsql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			into[i] = &cells[i]
		}
		require.NoError(d.t, rows.Scan(into...))
		parts := make([]string, len(cells))
		for i, cell := range cells {
			if parts[i] = cell.String; !cell.Valid {
				parts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(parts, "|"))
	}
	require.NoError(d.t, rows.Err())
	return lines
}

func (d *database) source(config sql.SourceConfig) *sql.Source {
	d.t.Helper()
	src, err := sql.NewSource(sql.URL(d.url), config)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { src.Close() })
	return src
}

func (d *database) sink(config sql.SinkConfig) *sql.Sink {
	d.t.Helper()
	sink, err := sql.NewSink(sql.URL(d.url), config)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { sink.Close() })
	return sink
}

// pull is a job whose sink is memory.
type pull struct {
	t       testing.TB
	builder *runtime.Builder
	receipt runtime.Receipt
	records []record.Record // of the last run
}

func newPull(t testing.TB, src source.Source) *pull {
	p := &pull{t: t}
	p.builder = runtime.NewJob("job").Source(src).State(state.Memory()).Config(runtime.Config{Retries: -1}).
		To(writer.Spool(), publisher.Func(func(ctx context.Context, commit publisher.Commit) error {
			for rec, err := range commit.Records(ctx) {
				if err != nil {
					return err
				}
				p.records = append(p.records, rec.Clone())
			}
			return nil
		}))
	return p
}

func (d *database) pull(config sql.SourceConfig) *pull { return newPull(d.t, d.source(config)) }

func (p *pull) keepRejects() *pull {
	p.builder.Rejects(new(storage.Memory))
	return p
}

func (p *pull) try() error {
	p.t.Helper()
	job, err := p.builder.Build()
	require.NoError(p.t, err)
	p.records = nil
	p.receipt, err = job.Run(p.t.Context())
	return err
}

// run returns the records that a run published, as JSON.
func (p *pull) run() []string {
	p.t.Helper()
	require.NoError(p.t, p.try())
	lines := []string{}
	for _, rec := range p.records {
		lines = append(lines, rec.String())
	}
	return lines
}

// ids returns the column "id" of the records that a run published.
func (p *pull) ids() []int64 {
	p.t.Helper()
	require.NoError(p.t, p.try())
	return p.lastIDs()
}

func (p *pull) lastIDs() []int64 {
	ids := []int64{}
	for _, rec := range p.records {
		ids = append(ids, rec.Get("id").Int())
	}
	return ids
}

func (p *pull) warnings() string { return fmt.Sprint(p.receipt.Warnings) }

func upTo(first, last int64) []int64 {
	var ids []int64
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

// minute spells the time that lies n minutes into 2020.
func minute(n int) string {
	return time.Date(2020, 1, 1, 0, n, 0, 0, time.UTC).Format("'2006-01-02 15:04:05'")
}
