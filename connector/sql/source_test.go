package sql_test

import (
	dbsql "database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/fault"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
)

func TestTypes(t *testing.T) {
	// The declared type, a literal, Weir's type, and the value as JSON.
	cases := map[string][][4]string{
		postgres: {
			{"boolean", "true", "bool", "true"},
			{"smallint", "-32768", "int32", "-32768"},
			{"bigint", "7205759403792793601", "int64", "7205759403792793601"},
			{"real", "0.1", "float32", "0.1"},
			{"float8", "'-Infinity'", "float64", `"-Inf"`},
			{"numeric(38,18)", "-98765432109876543210.000000000000000007", "decimal(38,18)", "-98765432109876543210.000000000000000007"},
			{"numeric", "1.50", "string", `"1.50"`},
			{"text", "''", "string", `""`},
			{"bytea", `'\x00ff'`, "bytes", `"AP8="`},
			{"date", "'1500-03-01'", "date", `"1500-03-01"`},
			{"time", "'23:59:59.999999'", "time", `"23:59:59.999999"`},
			{"timestamptz", "'9999-12-31 23:59:59Z'", "timestamptz", `"9999-12-31T23:59:59Z"`},
			{"uuid", "'f1000000-0000-4000-8000-000000000009'", "uuid", `"f1000000-0000-4000-8000-000000000009"`},
			{"jsonb", `'{"n": 123456789012345678901234567890}'`, "json", `{"n":123456789012345678901234567890}`},
			{"int[]", "'{1,NULL}'", "list<int32>", "[1,null]"},
			{"inet", "'192.0.2.1/8'", "string", `"192.0.2.1/8"`},
		},
		mysql: {
			{"tinyint(1)", "7", "int32", "7"},
			{"int unsigned", "4294967295", "int64", "4294967295"},
			{"bigint unsigned", "18446744073709551610", "decimal(20,0)", "18446744073709551610"},
			{"bigint unsigned", "5", "decimal(20,0)", "5"},
			{"float", "1.2345678", "float32", "1.2345678"},
			{"decimal(38,18)", "-98765432109876543210.000000000000000007", "decimal(38,18)", "-98765432109876543210.000000000000000007"},
			{"decimal(3,0) unsigned", "731", "decimal(3,0)", "731"},
			{"varchar(9) CHARACTER SET latin1", "'Ünï'", "string", `"Ünï"`},
			{"text COLLATE utf8mb4_bin", "'😀'", "string", `"😀"`},
			{"enum('a','b')", "'b'", "string", `"b"`},
			{"blob", "x'00ff'", "bytes", `"AP8="`},
			{"date", "'1500-03-01'", "date", `"1500-03-01"`},
			{"time(6)", "'23:59:59.999999'", "time", `"23:59:59.999999"`},
			{"datetime", "'9999-12-31 23:59:59'", "timestamp", `"9999-12-31T23:59:59"`},
			{"timestamp NULL", "'2020-01-01 00:00:00'", "timestamptz", `"2020-01-01T00:00:00Z"`},
			{"year", "2020", "int32", "2020"},
		},
		sqlite: {
			{"BOOLEAN", "1", "bool", "true"},
			{"BIGINT", "7205759403792793601", "int64", "7205759403792793601"},
			{"NUMERIC(10,2)", "0.1 + 0.2", "decimal(10,2)", "0.30"},
			{"NUMERIC(10,2)", "5", "decimal(10,2)", "5.00"},
			{"NUMERIC", "5.75", "float64", "5.75"},
			{"NVARCHAR(9)", "'0042'", "string", `"0042"`},
			{"BLOB", "x''", "bytes", `""`},
			{"", "'x'", "string", `"x"`},
			{"", "7", "int64", "7"},
			{"DATE", "'1500-03-01 00:00:00'", "date", `"1500-03-01"`},
			{"DATE", "'2020-01-01 10:00:00'", "timestamp", `"2020-01-01T10:00:00"`},
			{"DATETIME", "'2020-01-01T05:30:00.123456789+05:30'", "timestamptz_ns", `"2020-01-01T00:00:00.123456789Z"`},
			{"DATETIME", "1577836800000", "int64", "1577836800000"},
		},
	}
	each(t, func(t *testing.T, d *database) {
		var columns, literals []string
		for i, c := range cases[d.kind] {
			columns, literals = append(columns, fmt.Sprintf("c%d %s", i, c[0])), append(literals, c[1])
		}
		d.exec("CREATE TABLE t (id int, "+strings.Join(columns, ", ")+")",
			"INSERT INTO t VALUES (1, "+strings.Join(literals, ", ")+")", "INSERT INTO t (id) VALUES (2)")
		p := d.pull(sql.SourceConfig{Table: "t"})
		require.Equal(t, []int64{1, 2}, p.ids())
		for i, c := range cases[d.kind] {
			field := p.records[0].Schema.Fields()[i+1]
			assert.Equal(t, c[2], field.Type.String(), c)
			assert.Equal(t, c[3], string(field.AppendJSON(nil, p.records[0].Values[i+1])), c)
			assert.True(t, p.records[1].Values[i+1].IsNull(), c)
		}
	})
}

func TestValuesThatWeirCannotHold(t *testing.T) {
	cases := map[string][][2]string{
		postgres: {{"timestamptz", "infinity"}, {"date", "-infinity"}, {"numeric(5,2)", "NaN"}, {"time", "24:00:00"}},
		mysql:    {{"date", "0000-00-00"}, {"datetime", "2020-00-15 00:00:00"}, {"time", "838:59:59"}},
		sqlite:   {{"INTEGER", "12x"}, {"DECIMAL(5,2)", "1.234"}, {"DATETIME", "yesterday"}},
	}
	each(t, func(t *testing.T, d *database) {
		for i, c := range cases[d.kind] {
			config := sql.SourceConfig{Table: fmt.Sprint("t", i), Cursor: "id"}
			d.exec("CREATE TABLE "+config.Table+" (id int, v "+c[0]+")", "INSERT INTO "+config.Table+" VALUES (1, '"+c[1]+"'), (2, NULL)")
			err := d.pull(config).try()
			assert.ErrorContains(t, err, `column "v"`)
			assert.ErrorContains(t, err, "source.querybased.unfit.values")

			p := d.pull(config).keepRejects()
			assert.Equal(t, []int64{2}, p.ids())
			require.Len(t, p.receipt.Rejects, 1)
			assert.Equal(t, `{"id":1,"v":"`+c[1]+`"}`, p.receipt.Rejects[0].Text)
			assert.Empty(t, p.ids())
			assert.Zero(t, p.receipt.Rejected)

			config.UnfitValues = sql.NullUnfit
			job, err := p.builder.Source(d.source(config)).Build()
			require.NoError(t, err)
			_, err = job.Replay(t.Context())
			require.NoError(t, err)
			require.Len(t, p.records, 1)
			assert.Equal(t, `{"id":1,"v":null}`, p.records[0].String())

			p = d.pull(config)
			assert.Equal(t, []string{`{"id":1,"v":null}`, `{"id":2,"v":null}`}, p.run())
			assert.Contains(t, p.warnings(), "was read as NULL:1")
		}
	})
}

func TestSnapshotsSplitAndReplace(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int)")
		d.fill("t", 1, 100, func(n int) string { return fmt.Sprintf("%d, NULLIF(%d, 0)", n, n%10) })
		for _, splitBy := range []string{"", "n"} {
			p := d.pull(sql.SourceConfig{Table: "t", RangeRows: 30, SplitBy: splitBy})
			for range 2 {
				assert.ElementsMatch(t, upTo(1, 100), p.ids())
				assert.GreaterOrEqual(t, p.receipt.Units, 3)
				assert.True(t, p.receipt.Datasets[0].Replaced)
			}
			p.builder.Source(d.source(sql.SourceConfig{Table: "t", Cursor: "id"}))
			assert.ErrorContains(t, p.try(), "earlier runs used snapshots")
		}
	})
}

func TestTablesByPatternAndOddNames(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		const odd = `"o ""r'd` + "`" + `er?"`
		for i, table := range []string{odd, "o2", "o_old", "other"} {
			d.exec("CREATE TABLE "+table+` (id int PRIMARY KEY, "a ""b%s?" int)`, fmt.Sprintf("INSERT INTO %s VALUES (%d, 1)", table, i))
		}
		d.exec("CREATE VIEW o_view AS SELECT * FROM o2")
		p := d.pull(sql.SourceConfig{Tables: []string{"O*"}, Exclude: []string{"*_old", "other"}, Cursor: `a "b%s?`})
		require.NoError(t, p.try())
		got := map[string]int64{}
		for _, rec := range p.records {
			got[rec.Schema.Dataset()] = rec.Get("id").Int()
		}
		assert.Equal(t, map[string]int64{"o \"r'd`er?": 0, "o2": 1}, got)
		assert.Empty(t, p.run())

		schema := map[bool]string{true: "main", false: d.name}[d.kind == sqlite]
		assert.Equal(t, []int64{1}, d.pull(sql.SourceConfig{Table: schema + ".O_VIEW"}).ids())
	})
}

func TestErrorsNameTheCause(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE orders (id int, flag " + map[bool]string{true: "bytea", false: "blob"}[d.kind == postgres] + ")")
		for want, config := range map[string]sql.SourceConfig{
			`there is no table "order"; the tables are ["orders"]`:         {Table: "order"},
			`no table matches ["x*"]`:                                      {Tables: []string{"x*"}},
			`extract.delta.fields: there is no column "at"; the columns a`: {Table: "orders", Cursor: "at"},
			`extract.primary.key.fields: there is no column "k"`:           {Table: "orders", Key: []string{"k"}},
			`column "flag": a cursor is a number`:                          {Table: "orders", Cursor: "flag"},
			"changed rows need a key":                                      {Table: "orders", Cursor: "id", Extract: sql.ChangedRows},
			"nowhere":                                                      {Query: "SELECT nowhere FROM orders"},
		} {
			_, err := d.source(config).Plan(t.Context(), state.Snapshot{})
			assert.ErrorContains(t, err, want)
			assert.False(t, fault.IsTransient(err), want)
		}
	})
}

func TestSecretsStayOutOfErrorsAndUnits(t *testing.T) {
	const secret = "hunter2"
	for _, address := range []string{
		"postgres://u:" + secret + "%@127.0.0.1/db", "postgres://u:12/" + secret + "@127.0.0.1/db", "mysql://u:1#" + secret + "@127.0.0.1/db",
		"u:" + secret + "@tcp(127.0.0.1)/db", "mysql:u:" + secret + "@127.0.0.1", "password=" + secret,
	} {
		_, err := sql.NewSource(sql.URL(address), sql.SourceConfig{Table: "t"})
		require.ErrorContains(t, err, "URL")
		assert.NotContains(t, err.Error(), secret)
	}
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int)")
		u, err := url.Parse(d.url)
		require.NoError(t, err)
		password, _ := u.User.Password()
		plan, err := d.source(sql.SourceConfig{Table: "t"}).Plan(t.Context(), state.Snapshot{})
		require.NoError(t, err)
		assert.NotContains(t, string(plan.Units[0].End), password)

		u.User = url.UserPassword(u.User.Username(), secret)
		d.url = u.String()
		err = d.pull(sql.SourceConfig{Table: "t"}).try()
		require.Error(t, err)
		assert.Regexp(t, "password authentication failed|Access denied", err.Error())
		assert.NotContains(t, err.Error(), secret)
		assert.False(t, fault.IsTransient(err))

		u.RawQuery = "password=" + secret + "&sslmode=never&tls=never"
		d.url = u.String()
		err = d.pull(sql.SourceConfig{Table: "t"}).try()
		require.ErrorContains(t, err, "the URL's parameters")
		assert.NotContains(t, err.Error(), secret)
	}, postgres, mysql)
}

func TestAMissingSQLiteFileIsNotCreated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "typo.db")
	src, err := sql.NewSource(sql.URL("sqlite:"+path), sql.SourceConfig{Table: "t"})
	require.NoError(t, err)
	_, err = src.Plan(t.Context(), state.Snapshot{})
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.NoFileExists(t, path)
}

func TestBadConfigs(t *testing.T) {
	for want, config := range map[string]sql.SourceConfig{
		"nothing to read":  {},
		"cannot go with":   {Table: "t", Tables: []string{"*"}},
		"needs a cursor":   {Table: "t", Extract: sql.NewRows},
		"has no start":     {Table: "t", Start: "1"},
		"$WATERMARK":       {Query: "SELECT * FROM t WHERE '$WATERMARK'"},
		"syntax error":     {Tables: []string{"["}},
		`"drop"; use one `: {Table: "t", UnfitValues: "drop"},
	} {
		_, err := sql.NewSource(sql.URL("sqlite:x"), config)
		assert.ErrorContains(t, err, want)
	}
}

// cutter relays connections to a test's server. It closes the next cuts of those
// on which the server sends more than a limit.
func (d *database) cutter(limit int64, cuts *atomic.Int32) {
	u, err := url.Parse(d.url)
	require.NoError(d.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d.t, err)
	d.t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn, address string) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		if _, err := io.CopyN(client, server, limit); err == nil && cuts.Add(-1) < 0 {
			_, _ = io.Copy(client, server)
		}
	}
	go func(address string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, address)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	d.url = u.String()
}

func TestAConnectionThatClosesInMidResult(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, pad text)")
		d.fill("t", 1, 1000, func(n int) string { return fmt.Sprint(n, ", repeat('x', 500)") })
		var cuts atomic.Int32
		d.cutter(200_000, &cuts)
		p := d.pull(sql.SourceConfig{Table: "t", Cursor: "id"})
		p.builder.Config(runtime.Config{Commit: runtime.CommitPartial, Retries: -1})

		cuts.Store(1)
		require.ErrorContains(t, p.try(), "the connection was lost")
		assert.True(t, p.receipt.Errors[0].Transient)
		assert.Empty(t, p.records)

		cuts.Store(1)
		p.builder.Config(runtime.Config{Backoff: time.Nanosecond})
		assert.ElementsMatch(t, upTo(1, 1000), p.ids())
		assert.Equal(t, 1, p.receipt.Retries)
	}, postgres, mysql)
}

// foreign hides a driver, so that Weir does not know it.
type foreign struct{ driver.Driver }

func TestAnApplicationsPool(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)", "INSERT INTO t VALUES (1, "+minute(0)+")")
		d.SetMaxOpenConns(1)
		src, err := sql.NewSource(sql.Pool(d.DB, sql.Dialect{}), sql.SourceConfig{Table: "t", Cursor: "at"})
		require.NoError(t, err)
		p := newPull(t, src)
		assert.Equal(t, []string{`{"id":1,"at":"2020-01-01T00:00:00"}`}, p.run())
		assert.Empty(t, p.run())
		require.NoError(t, src.Close())
		require.NoError(t, d.Ping(), "the pool stays open")
		if d.kind == mysql {
			assert.Equal(t, []string{"1"}, d.lines("SELECT @@net_write_timeout = @@global.net_write_timeout"))
		}
	})
}

func TestAnUnknownDriverWithADialect(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, price decimal(5,2), at WALL, doc text)", "INSERT INTO t VALUES (1, 1.29, "+minute(0)+", '[1]')")
		dbsql.Register(d.name, foreign{d.Driver()})
		address := map[string]string{postgres: d.url, sqlite: strings.TrimPrefix(d.url, "sqlite:")}[d.kind]
		pool, err := dbsql.Open(d.name, address)
		require.NoError(t, err)
		defer pool.Close()
		db := sql.Pool(pool, sql.Dialect{
			Placeholder: func(n int) string { return fmt.Sprint("$", n) },
			Tables:      "SELECT 't'",
			Type: func(col *dbsql.ColumnType) (record.Type, bool) {
				return record.Type{Kind: record.JSON}, col.Name() == "doc"
			},
		})
		src, err := sql.NewSource(db, sql.SourceConfig{Tables: []string{"*"}, Cursor: map[string]string{postgres: "at", sqlite: "id"}[d.kind]})
		require.NoError(t, err)
		p := newPull(t, src)
		assert.Equal(t, []string{`{"id":1,"price":1.29,"at":"2020-01-01T00:00:00","doc":[1]}`}, p.run())
		d.exec("INSERT INTO t (id, at) VALUES (2, " + minute(0) + ")")
		assert.Equal(t, []int64{2}, p.ids())

		_, err = sql.NewSink(db, sql.SinkConfig{})
		assert.ErrorContains(t, err, "drivers")
	}, sqlite, postgres)
}

func TestAllOfChinook(t *testing.T) {
	src, err := sql.NewSource(sql.URL("sqlite:"+testenv.Shared(t, "data/chinook/chinook.sqlite")), sql.SourceConfig{Tables: []string{"*"}})
	require.NoError(t, err)
	defer src.Close()
	p := newPull(t, src)
	require.NoError(t, p.try())
	assert.Len(t, p.receipt.Datasets, 11)
	var invoices, cents int64
	for _, rec := range p.records {
		if rec.Schema.Dataset() == "Invoice" {
			total, _ := rec.Get("Total").Unscaled()
			invoices, cents = invoices+1, cents+total
		}
	}
	assert.Equal(t, [2]int64{412, 232860}, [2]int64{invoices, cents})
}
