package sql_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/internal/formattest"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/writer"
)

// push drives a sink as the runtime does, with the dataset "t".
type push struct {
	t       testing.TB
	sink    *sql.Sink
	dataset string
	spool   storage.Memory
	files   int
	marker  string
	rejects []string
}

func (d *database) push(config sql.SinkConfig) *push {
	return &push{t: d.t, sink: d.sink(config), dataset: "t"}
}

// stage spools each run of records with one schema, and returns their commit.
func (p *push) stage(records ...record.Record) (publisher.Commit, error) {
	ctx := p.t.Context()
	p.files++
	commit := publisher.Commit{Staging: &p.spool, Commit: state.Commit{Sink: p.dataset + "/main", ID: fmt.Sprint("c", p.files), Previous: p.marker}}
	for p.rejects = nil; len(records) > 0; {
		n := slices.IndexFunc(records, func(rec record.Record) bool { return rec.Schema != records[0].Schema })
		if n < 0 {
			n = len(records)
		}
		p.files++
		w, err := p.sink.Build(ctx, writer.Target{
			Dataset: p.dataset, Schema: records[0].Schema, Name: fmt.Sprint(p.files), Staging: &p.spool,
			Reject: func(_ record.Record, reason error) error { p.rejects = append(p.rejects, reason.Error()); return nil },
		})
		if err != nil {
			return commit, err
		}
		require.NoError(p.t, w.Write(ctx, records[:n]))
		staged, err := w.Commit(ctx)
		require.NoError(p.t, err)
		require.NoError(p.t, w.Close())
		commit.Staged, records = append(commit.Staged, staged...), records[n:]
	}
	return commit, nil
}

// refusal returns why the sink refuses records before the commit point.
func (p *push) refusal(records ...record.Record) error {
	commit, err := p.stage(records...)
	if err != nil {
		return err
	}
	return p.sink.Prepare(p.t.Context(), &commit)
}

func (p *push) publish(commit publisher.Commit) {
	p.t.Helper()
	require.NoError(p.t, p.sink.Prepare(p.t.Context(), &commit))
	require.NoError(p.t, p.sink.Publish(p.t.Context(), commit))
	p.marker = commit.ID
}

func (p *push) write(records ...record.Record) {
	p.t.Helper()
	commit, err := p.stage(records...)
	require.NoError(p.t, err)
	p.publish(commit)
}

var (
	num  = record.Int64Value
	text = record.StringValue
	null record.Value
	idV  = record.MustSchema(record.Col("id", record.Int64), record.Col("v", record.String))
)

func keyed(t testing.TB, schema *record.Schema, version string, key ...string) *record.Schema {
	schema, err := schema.WithKey(key, version)
	require.NoError(t, err)
	return schema
}

func deleted(rec record.Record) record.Record {
	rec.Change = record.Delete
	return rec
}

func TestEveryTypeIsExactInTheTable(t *testing.T) {
	want := map[string]string{
		postgres: `|true|-2147483648|7205759403792793601|0.1|-4294.5|-1.29|731|-98765432109876543210.000000000000000007|` + "Ünï, \"q\"\n世界" +
			`|\x00ff80|1500-03-01|23:59:59.999999|9999-12-31 23:59:59+00|1969-12-31 23:29:59.999999|2026-01-01 00:00:00.123456+00|` +
			`f1000000-0000-4000-8000-000000000009|{"n":12345678901234567890}|{1,NULL}|{"a":1,"b":null}|{"city":"Oslo","zips":[150]}`,
		mysql: `|1|-2147483648|7205759403792793601|0.1|-4294.5|-1.29|731|-98765432109876543210.000000000000000007|` + "Ünï, \"q\"\n世界" +
			"|\x00\xff\x80" + `|1500-03-01|23:59:59.999999|9999-12-31 23:59:59.000000|1969-12-31 23:29:59.999999|2026-01-01 00:00:00.123456|` +
			`f1000000-0000-4000-8000-000000000009|{"n":12345678901234567890}|[1,null]|{"a":1,"b":null}|{"city":"Oslo","zips":[150]}`,
		sqlite: `|1|-2147483648|7205759403792793601|0.10000000149011612|-4294.5|-1.29|731|-98765432109876543210.000000000000000007|` + "Ünï, \"q\"\n世界" +
			"|\x00\xff\x80" + `|1500-03-01|23:59:59.999999|9999-12-31 23:59:59+00:00|1969-12-31 23:29:59.999999|2026-01-01 00:00:00.123456789+00:00|` +
			`f1000000-0000-4000-8000-000000000009|{"n":12345678901234567890}|[1,null]|{"a":1,"b":null}|{"city":"Oslo","zips":[150]}`,
	}
	each(t, func(t *testing.T, d *database) {
		d.SetMaxOpenConns(1)
		if d.kind == postgres {
			d.exec("SET timezone = 'UTC'")
		}
		for _, key := range [][]string{nil, {"i64"}} {
			schema, records := formattest.AllTypes()
			p := d.push(sql.SinkConfig{Key: key})
			p.dataset = fmt.Sprint("t", len(key))
			if d.kind != sqlite {
				p.write(records[0])
				require.Len(t, p.rejects, 1)
				assert.Contains(t, p.rejects[0], "it keeps 6 digits of a second")
				records[0].Values[schema.Index("fine")] = record.NanosValue(1767225600123456000, true)
			}
			p.write(records[0], records[1])
			p.write(records[2])
			assert.Len(t, p.rejects, len(key), "a key cannot be NULL")

			var list []string
			for _, f := range schema.Fields() {
				list = append(list, fmt.Sprintf(map[string]string{postgres: `"%s"::text`, mysql: `"%s"`, sqlite: `+"%s"`}[d.kind], f.Name))
			}
			got := d.lines("SELECT " + strings.Join(list, ",") + " FROM " + p.dataset + " ORDER BY coalesce(i64, -1) DESC")
			require.Len(t, got, 3-len(key))
			assert.Equal(t, "NULL"+want[d.kind], got[0])
			assert.Equal(t, 1, strings.Count(got[1], "NULL"), "zero values are not NULL: %s", got[1])
			if key == nil {
				assert.Equal(t, schema.Len(), strings.Count(got[2], "NULL"))
			}
		}
	})
}

func TestTextIsVerbatim(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		const odd = `a "b'` + "`" + `%s?`
		schema := keyed(t, record.MustSchema(record.Col(odd, record.String), record.Col("id", record.Int64)), "", odd)
		p := d.push(sql.SinkConfig{Table: odd})
		long := strings.Repeat("é", 700)
		keys := []string{"", `\N`, `\.`, "a\tb\r\n\\", "'); DROP TABLE t; --", "a", "A", "a ", "0042", "42", long + "x", long + "y"}
		var records []record.Record
		for i, key := range keys {
			records = append(records, record.New(schema, text(key), num(int64(i))))
		}
		p.write(records...)
		p.write(records...)
		quoted := `"` + strings.ReplaceAll(odd, `"`, `""`) + `"`
		assert.Equal(t, keys, d.lines("SELECT "+quoted+" FROM "+quoted+" ORDER BY id"))
	})
}

func TestWhatATableCannotHoldIsRejected(t *testing.T) {
	at := func(year int, nanos int) record.Value {
		return record.WallClockValue(time.Date(year, 1, 1, 0, 0, 0, nanos, time.UTC))
	}
	decimal := record.Type{Kind: record.Decimal, Precision: 30, Scale: 3}
	plain := func(k record.Kind) record.Type { return record.Type{Kind: k, Nullable: true} }
	cases := []struct {
		kinds, column string
		typ           record.Type
		good, bad     record.Value
	}{
		{"postgres mysql sqlite", "int NOT NULL", plain(record.Int64), num(1), null},
		{"postgres mysql sqlite", "int", plain(record.String), text("12"), text("12x")},
		{"postgres mysql sqlite", "decimal(5,2)", decimal, record.DecimalValue(1290, 3), record.DecimalValue(1295, 3)},
		{"postgres mysql sqlite", "date", plain(record.Timestamp), at(2020, 0), at(2020, 1000)},
		{"postgres mysql", "smallint", plain(record.Int64), num(-32768), num(32768)},
		{"postgres mysql", "varchar(2)", plain(record.String), text("世界"), text("ab ")},
		{"postgres", "text", plain(record.String), text("a"), text("a\x00")},
		{"postgres", "real", plain(record.Float64), record.Float64Value(0.5), record.Float64Value(math.Pi)},
		{"postgres", "timestamp(3)", plain(record.Timestamp), at(-43, 1e6), at(2020, 1e3)},
		{"mysql", "datetime", plain(record.Timestamp), at(2020, 0), at(2020, 5e8)},
		{"mysql", "bigint unsigned", plain(record.Int64), num(math.MaxInt64), num(-1)},
		{"mysql", "tinyint", plain(record.Int64), num(127), num(128)},
		{"mysql", "char(5)", plain(record.String), text("a"), text("a ")},
		{"mysql", "double", plain(record.Float64), record.Float64Value(1), record.Float64Value(math.Inf(-1))},
		{"mysql sqlite", "datetime", plain(record.Timestamp), at(9999, 0), at(10000, 0)},
		{"sqlite", "real", plain(record.Float64), record.Float64Value(math.Inf(-1)), record.Float64Value(math.NaN())},
		{"sqlite", "numeric", plain(record.String), text("42"), text("0042")},
		{"sqlite", "numeric", decimal, record.DecimalValue(1290, 3), record.DecimalValue(123456789012345678, 3)},
	}
	each(t, func(t *testing.T, d *database) {
		p := d.push(sql.SinkConfig{})
		for _, c := range cases {
			if !strings.Contains(c.kinds, d.kind) {
				continue
			}
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (v "+c.column+")")
			schema := record.MustSchema(record.Field{Name: "V", Type: c.typ})
			p.write(record.New(schema, c.good), record.New(schema, c.bad))
			if assert.Len(t, p.rejects, 1, c.column) {
				assert.Contains(t, p.rejects[0], `column "V"`)
			}
			assert.Equal(t, []string{"1"}, d.lines("SELECT count(v) FROM t"), c.column)
		}
	})
}

func TestWhatPublishCouldNeverDoIsRefusedBeforehand(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		p := d.push(sql.SinkConfig{})
		rows := []record.Record{record.New(idV, num(1), text("a")), record.New(idV, num(2), text("b")), record.New(idV, num(3), text("b"))}
		for _, definition := range []string{"id int, v varchar(5) UNIQUE", "id int CHECK (id < 3), v text", "id int, v text, other int NOT NULL"} {
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t ("+definition+")")
			assert.ErrorContains(t, p.refusal(rows...), `table "t"`, definition)
			assert.Empty(t, d.lines("SELECT id FROM t"))
		}
		d.exec("DROP TABLE t")
		assert.ErrorContains(t, d.push(sql.SinkConfig{Mode: sql.Upsert}).refusal(rows...), "extract.primary.key.fields")

		twins := record.New(record.MustSchema(record.Col("id", record.Int64), record.Col("Id", record.Int64)), num(1), num(2))
		if d.kind == postgres {
			p.write(twins)
			assert.Equal(t, []string{"1|2"}, d.lines(`SELECT id, "Id" FROM t`))
			assert.ErrorContains(t, p.refusal(record.New(record.MustSchema(record.Col(strings.Repeat("x", 64), record.Int64)), num(1))), "63 bytes")
		} else {
			assert.ErrorContains(t, p.refusal(twins), `"id" and "Id"`)
		}
		if d.kind == mysql {
			d.exec("CREATE TABLE t (id int, v text) ENGINE=MyISAM")
			assert.ErrorContains(t, p.refusal(rows...), "InnoDB")
		}
	})
}

func TestTablesEvolve(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		decimal := func(p, s int) record.Field {
			return record.Field{Name: "price", Type: record.Type{Kind: record.Decimal, Precision: p, Scale: s}}
		}
		first := record.MustSchema(record.Col("n", record.Int64), record.Col("id", record.Int32), record.Col("late", record.Null), decimal(3, 1))
		second := record.MustSchema(record.Col("n", record.Float64), record.Col("id", record.Int64), record.Col("late", record.Int64), decimal(30, 2))
		third, err := second.WithFields(append(second.Fields(), record.Col("tag", record.String))...)
		require.NoError(t, err)
		p := d.push(sql.SinkConfig{})
		p.write(record.New(first, num(5), record.Int32Value(1), null, record.DecimalValue(15, 1)))
		p.write(record.New(second, record.Float64Value(5.75), num(1<<40), num(7), record.DecimalValue(123456789012345678, 2)),
			record.New(third, null, num(1<<41), null, record.DecimalValue(1, 2), text("x")))
		assert.Empty(t, p.rejects)

		got := d.pull(sql.SourceConfig{Query: "SELECT id, n, late, price, tag FROM t"}).run()
		assert.ElementsMatch(t, []string{
			`{"id":1,"n":5.0,"late":null,"price":1.50,"tag":null}`,
			`{"id":1099511627776,"n":5.75,"late":7,"price":1234567890123456.78,"tag":null}`,
			`{"id":2199023255552,"n":null,"late":null,"price":0.01,"tag":"x"}`,
		}, got)

		p.write(record.New(record.MustSchema(record.Col("tag", record.Int64), record.Col("late", record.Float64)), num(1), record.Float64Value(0.5)))
		assert.Equal(t, []string{"1|0.5"}, d.lines("SELECT tag, late FROM t WHERE id IS NULL"), "the table is still Weir's to widen")
	})
}

func TestAnUpsertLeavesOtherColumnsAlone(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(5) NOT NULL, note varchar(5) DEFAULT 'new')", "INSERT INTO t VALUES (1, 'a', 'mine'), (2, 'b', '')")
		p := d.push(sql.SinkConfig{Mode: sql.Upsert})
		p.write(record.New(idV, num(1), text("c")), deleted(record.New(idV, num(2), null)), record.New(idV, num(3), text("d")))
		assert.Equal(t, []string{"1|c|mine", "3|d|new"}, d.lines("SELECT * FROM t ORDER BY id"))

		appender := d.push(sql.SinkConfig{Mode: sql.Append})
		_, err := appender.stage(deleted(record.New(keyed(t, idV, "", "id"), num(1), null)))
		require.NoError(t, err)
		assert.Len(t, appender.rejects, 1)
	})
}

// Within a commit the greatest version wins, then the last change; one without a
// version overrides what came before it.
func TestChangesToAKeyApplyInOrder(t *testing.T) {
	type row struct {
		version record.Value
		value   int64
		gone    bool
	}
	fields := record.MustSchema(record.Col("a", record.Int64), record.Col("b", record.String), record.Col("version", record.Int64), record.Col("v", record.Int64))
	each(t, func(t *testing.T, d *database) {
		for _, version := range []string{"", "version"} {
			schema, p := keyed(t, fields, version, "a", "b"), d.push(sql.SinkConfig{})
			p.dataset = "t" + version
			model, n := map[string]row{}, int64(0)
			change := rapid.Custom(func(r *rapid.T) record.Record {
				n++
				rec := record.New(schema, num(rapid.Int64Range(0, 3).Draw(r, "a")), text(rapid.SampledFrom([]string{"x", "X"}).Draw(r, "b")),
					rapid.SampledFrom([]record.Value{num(1), num(2), num(3), num(4), num(10), null}).Draw(r, "version"), num(n))
				rec.Change = record.Change(rapid.IntRange(0, 2).Draw(r, "change"))
				return rec
			})
			for seed := range 12 {
				records := rapid.SliceOfN(change, 8, 30).Example(seed)
				for _, rec := range records {
					key, next := fmt.Sprint(rec.Values[0], "|", rec.Values[1]), row{rec.Values[2], rec.Values[3].Int(), rec.Change == record.Delete}
					if order, _ := record.Compare(next.version, model[key].version); version == "" || order >= 0 {
						model[key] = next
					}
				}
				want := []string{}
				for key, r := range model {
					if r.gone {
						delete(model, key)
					} else {
						want = append(want, fmt.Sprint(key, "|", r.value))
					}
				}
				p.write(records...)
				require.ElementsMatch(t, want, d.lines("SELECT a, b, v FROM "+p.dataset), "seed %d", seed)
			}
		}
	})
}

func TestRowsAndMarkerMoveTogetherAndOnce(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		ctx, p := t.Context(), d.push(sql.SinkConfig{})
		marker := func() string {
			marker, err := p.sink.Marker(ctx, "t/main")
			require.NoError(t, err)
			return marker
		}
		assert.Empty(t, marker())
		var commits []publisher.Commit
		for i := range int64(2) {
			commit, err := p.stage(record.New(idV, num(i), text("a")))
			require.NoError(t, err)
			require.NoError(t, p.sink.Prepare(ctx, &commit))
			assert.Equal(t, commit.Previous, marker())
			var racers sync.WaitGroup
			for range 3 {
				racers.Go(func() { assert.NoError(t, p.sink.Publish(ctx, commit)) })
			}
			racers.Wait()
			assert.Equal(t, commit.ID, marker())
			p.marker, commits = commit.ID, append(commits, commit)
		}
		assert.ErrorIs(t, p.sink.Publish(ctx, commits[0]), publisher.ErrMarker)
		assert.Equal(t, []string{"0", "1"}, d.lines("SELECT id FROM t ORDER BY id"))

		// This replace fails at its second file, after it has added a column.
		wider := record.MustSchema(record.Col("id", record.Int64), record.Col("extra", record.Int64))
		commit, err := p.stage(record.New(idV, num(8), null), record.New(wider, num(1), num(9)))
		require.NoError(t, err)
		d.exec("DELETE FROM t WHERE id = 1", "CREATE UNIQUE INDEX one ON t (id)")
		commit.Replace, commit.Staged = []string{"t"}, append(commit.Staged, commit.Staged...)
		require.Error(t, p.sink.Publish(ctx, commit))
		assert.Equal(t, commits[1].ID, marker())
		assert.Equal(t, []string{"0"}, d.lines("SELECT id FROM t"))

		commit.Staged = commit.Staged[:2]
		p.publish(commit)
		assert.Equal(t, []string{"1|9", "8|NULL"}, d.lines("SELECT id, extra FROM t ORDER BY id"))

		commit, err = p.stage()
		require.NoError(t, err)
		commit.Replace = []string{"t", "absent"}
		p.publish(commit)
		assert.Empty(t, d.lines("SELECT id FROM t"))
	})
}

func TestFromEachDatabaseToEach(t *testing.T) {
	each(t, func(t *testing.T, from *database) {
		from.exec("CREATE TABLE orders (id int PRIMARY KEY, total decimal(10,2), at WALL)")
		each(t, func(t *testing.T, to *database) {
			from.exec("DELETE FROM orders")
			from.fill("orders", 1, 3000, func(n int) string { return fmt.Sprint(n, ", 1.25,", minute(n)) })
			sink := to.sink(sql.SinkConfig{})
			job, err := runtime.NewJob("copy").State(state.Memory()).To(sink, sink).
				Source(from.source(sql.SourceConfig{Table: "orders", Cursor: "at", Key: []string{"id"}, RangeRows: 1000})).Build()
			require.NoError(t, err)
			for _, want := range []float64{3750, 3751} {
				_, err = job.Run(t.Context())
				require.NoError(t, err)
				var rows, total float64
				require.NoError(t, to.QueryRow("SELECT count(*), sum(total) FROM orders").Scan(&rows, &total))
				assert.Equal(t, [2]float64{3000, want}, [2]float64{rows, total})
				from.exec("UPDATE orders SET total = 2.25, at = " + minute(4000) + " WHERE id = 7")
			}
		})
	})
}
