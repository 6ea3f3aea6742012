package sql_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/connector/sql"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/state"
)

func TestARowThatTiesWithTheWatermarkIsReadOnce(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		for name, config := range map[string]sql.SourceConfig{
			"keyed": {Table: "keyed"}, "unkeyed": {Table: "unkeyed"}, "queried": {Query: "SELECT * FROM queried -- all\n;"},
		} {
			key := map[string]string{"keyed": "PRIMARY KEY"}[name]
			d.exec("CREATE TABLE "+name+" (id int "+key+", at WALL)", "INSERT INTO "+name+" VALUES (1, "+minute(0)+"), (5, "+minute(9)+")")
			config.Cursor, config.LookBack = "AT", -1
			p := d.pull(config)
			assert.ElementsMatch(t, []int64{1, 5}, p.ids(), name)
			assert.Empty(t, p.ids(), name)
			assert.Zero(t, p.receipt.Commits, name)

			d.exec("INSERT INTO " + name + " VALUES (3, " + minute(9) + ")")
			assert.Equal(t, []int64{3}, p.ids(), name)
			assert.Empty(t, p.ids(), name)
		}
	})
}

func TestEqualRowsWithoutAKeyAreCounted(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, n int)", "INSERT INTO t VALUES (7, 1), (7, 1)")
		p := d.pull(sql.SourceConfig{Table: "t", Cursor: "n"})
		assert.Equal(t, []int64{7, 7}, p.ids())
		d.exec("INSERT INTO t VALUES (7, 1)")
		assert.Equal(t, []int64{7}, p.ids())
		assert.Empty(t, p.ids())
	})
}

func TestALateCommitWithinTheLookBackIsReadOnce(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id bigint PRIMARY KEY, at WALL)", "INSERT INTO t VALUES (42, "+minute(60)+")")
		byID := d.pull(sql.SourceConfig{Table: "t", Cursor: "id", LookBackIDs: 10})
		byTime := d.pull(sql.SourceConfig{Table: "t", Cursor: "at"})

		late, err := d.Begin()
		require.NoError(t, err)
		_, err = late.Exec(fmt.Sprintf("INSERT INTO t VALUES (41, %s), (32, %s), (31, %s)", minute(59), minute(55), minute(54)))
		require.NoError(t, err)
		assert.Equal(t, []int64{42}, byID.ids())
		assert.Equal(t, []int64{42}, byTime.ids())
		require.NoError(t, late.Commit())

		for _, p := range []*pull{byID, byTime} {
			assert.ElementsMatch(t, []int64{41, 32}, p.ids(), "31 is beyond the look-back")
			assert.Empty(t, p.ids())
		}
	})
}

func TestRowsWithoutACursor(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)", "INSERT INTO t VALUES (1, NULL)")
		config := sql.SourceConfig{Table: "t", Cursor: "at"}
		p := d.pull(config)
		assert.Equal(t, []int64{1}, p.ids())
		d.exec("INSERT INTO t VALUES (2, " + minute(0) + "), (3, " + minute(90) + ")")
		assert.ElementsMatch(t, []int64{2, 3}, p.ids())
		d.exec("INSERT INTO t VALUES (4, NULL)")
		assert.Equal(t, []int64{4}, p.ids())
		assert.Empty(t, p.ids())

		config.NullCursors = sql.SkipNullCursors
		p = d.pull(config)
		assert.ElementsMatch(t, []int64{2, 3}, p.ids())
		assert.Contains(t, p.warnings(), `skipped 2 rows that have no value in the cursor "at"`)

		config.NullCursors = sql.FailOnNullCursors
		assert.ErrorContains(t, d.pull(config).try(), `2 rows have no value in the cursor "at"`)
	})
}

func TestCursorsKeepEveryDigit(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		cases := [][3]string{
			{"WALL", "'2020-01-01 08:00:00.000400'", "'2020-01-01 08:00:00.000700'"},
			{"bigint", "9007199254740993", "9007199254740994"},
			{"bigint", "-9223372036854775807", "9223372036854775807"},
			{"smallint", "-32767", "-32766"},
			{"decimal(10,2)", "0.07", "0.08"},
			{"double precision", "0.1", "0.30000000000000004"},
			{"date", "'1500-03-01'", "'1969-12-31'"},
			{"varchar(9)", "'a''b'", "'b'"},
		}
		switch d.kind {
		case mysql:
			cases = append(cases, [3]string{"bigint unsigned", "18446744073709551610", "18446744073709551611"},
				[3]string{"timestamp(6) NULL", "'2020-01-01 08:00:00.000400'", "'2020-01-01 08:00:00.000700'"})
		case postgres:
			cases = append(cases, [3]string{"numeric", "1e30", "1e30 + 1"}, [3]string{"real", "0.1", "0.7"},
				[3]string{"timestamptz", "'2020-01-01 08:00:00.000400+05:30'", "'2020-01-01 02:30:00.000700Z'"})
		}
		for i, c := range cases {
			for _, lookBack := range []int64{-1, 0} {
				table := fmt.Sprintf("t%d_%d", i, -lookBack)
				d.exec("CREATE TABLE "+table+" (id int PRIMARY KEY, c "+c[0]+")", "INSERT INTO "+table+" VALUES (1, "+c[1]+")")
				p := d.pull(sql.SourceConfig{Table: table, Cursor: "c", LookBack: time.Duration(lookBack), LookBackIDs: lookBack})
				assert.Equal(t, []int64{1}, p.ids(), c)
				d.exec("INSERT INTO " + table + " VALUES (2, " + c[2] + ")")
				assert.Equal(t, []int64{2}, p.ids(), c)
				d.exec("INSERT INTO " + table + " VALUES (3, " + c[2] + ")")
				assert.Equal(t, []int64{3}, p.ids(), c)
			}
		}
	})
}

func TestZonesOfProcessAndServerDoNotMatter(t *testing.T) {
	before := time.Local
	t.Cleanup(func() { time.Local = before })
	each(t, func(t *testing.T, d *database) {
		instant := map[string]string{postgres: "timestamptz", mysql: "timestamp NULL", sqlite: "timestamptz"}[d.kind]
		utc := map[string]string{postgres: "Z", sqlite: "Z"}[d.kind]
		d.exec("CREATE TABLE t (id int PRIMARY KEY, wall WALL, instant " + instant + ")")
		base := d.url
		jobs := map[string]*pull{"wall": newPull(t, nil), "instant": newPull(t, nil)}
		zones := [][3]string{{"Asia/Kolkata", "America/Denver", "-07:00"}, {"America/Denver", "Asia/Kolkata", "%2B05:30"}}
		for i := range 4 {
			zone := zones[i%2]
			var err error
			time.Local, err = time.LoadLocation(zone[0])
			require.NoError(t, err)
			d.url = base + map[string]string{
				postgres: "&timezone=" + zone[1] + "&datestyle=German",
				mysql:    "?parseTime=true&loc=Local&time_zone=%27" + zone[2] + "%27",
			}[d.kind]
			// Denver's clocks skipped this hour.
			at := fmt.Sprintf("2020-03-08 02:%d5:00", i)
			d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '%s', '%[2]s%s')", i, at, utc))
			for cursor, p := range jobs {
				p.builder.Source(d.source(sql.SourceConfig{Table: "t", Cursor: cursor}))
				assert.Equal(t, []string{fmt.Sprintf(`{"id":%d,"wall":"%s","instant":"%[2]sZ"}`, i, strings.Replace(at, " ", "T", 1))}, p.run())
			}
		}
	})
}

func TestSQLiteComparesTimesByMeaning(t *testing.T) {
	d := open(t, sqlite)
	d.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME)", "INSERT INTO t VALUES (1, '2020-01-02T00:00:00')")
	p := d.pull(sql.SourceConfig{Table: "t", Cursor: "at", LookBack: -1})
	assert.Equal(t, []int64{1}, p.ids())
	d.exec("INSERT INTO t VALUES (2, '2020-01-02'), (3, '2020-01-02 09:30'), (4, '2020-01-02T10:00:00Z')")
	assert.Equal(t, []string{
		`{"id":2,"at":"2020-01-02T00:00:00"}`, `{"id":3,"at":"2020-01-02T09:30:00"}`, `{"id":4,"at":"2020-01-02T10:00:00"}`,
	}, p.run())
}

func TestAnOutlierDoesNotCarryTheWatermarkAway(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)", "INSERT INTO t VALUES (1, "+minute(0)+"), (2, '9999-12-31 23:59:59'), (3, '3020-01-01')")
		p := d.pull(sql.SourceConfig{Table: "t", Cursor: "at", UnfitValues: sql.NullUnfit})
		assert.ElementsMatch(t, []int64{1, 2, 3}, p.ids())
		odd := map[string][2]string{postgres: {"infinity", "-infinity"}, mysql: {"0000-00-00", "0000-00-00"}, sqlite: {"soon", ""}}[d.kind]
		d.exec(fmt.Sprintf("INSERT INTO t VALUES (4, %s), (5, '%s'), (6, '%s')", minute(1), odd[0], odd[1]))
		assert.ElementsMatch(t, []int64{4, 5, 6}, p.ids())
		d.exec("INSERT INTO t VALUES (7, " + minute(2) + ")")
		assert.Equal(t, []int64{7}, p.ids())
	})
}

func TestChangedRows(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, v int, at WALL)", "INSERT INTO t VALUES (1, 0, "+minute(0)+"), (2, 0, "+minute(60)+")")
		p := d.pull(sql.SourceConfig{Table: "t", Cursor: "at", Extract: sql.ChangedRows})
		require.Len(t, p.run(), 2)
		rec := p.records[0]
		assert.Equal(t, []string{"id"}, rec.Schema.Key())
		assert.Equal(t, "at", rec.Schema.VersionField())
		assert.Equal(t, record.Update, rec.Change)

		d.exec("UPDATE t SET v = 1 WHERE id = 2")
		assert.Equal(t, []string{`{"id":2,"v":1,"at":"2020-01-01T01:00:00"}`}, p.run(), "a second change within one tick of the cursor")
		d.exec("UPDATE t SET v = 2, at = " + minute(61) + " WHERE id = 1")
		assert.Equal(t, []string{`{"id":1,"v":2,"at":"2020-01-01T01:01:00"}`}, p.run())
		assert.Empty(t, p.run())
	})
}

func TestChangesToColumnsRepeatNoRow(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, price decimal(5,1), old int)", "INSERT INTO t VALUES (1, 1.5, 0)")
		p := d.pull(sql.SourceConfig{Table: "t", Cursor: "id"})
		require.Len(t, p.run(), 1)
		d.exec("ALTER TABLE t ADD COLUMN tag varchar(5) DEFAULT 'x'", "INSERT INTO t VALUES (2, 2.5, 0, 'y')")
		assert.Equal(t, []string{`{"id":2,"price":2.5,"old":0,"tag":"y"}`}, p.run())
		if widen := map[string]string{
			postgres: "ALTER id TYPE bigint, ALTER price TYPE decimal(9,3)", mysql: "MODIFY id bigint, MODIFY price decimal(9,3)",
		}[d.kind]; widen != "" {
			d.exec("ALTER TABLE t " + widen)
		}
		assert.Empty(t, p.run())

		// Without a key, nothing tells the published rows from late ones now.
		d.exec("ALTER TABLE t DROP COLUMN old")
		assert.ErrorContains(t, p.try(), "source.querybased.window.reread")
		p.builder.Source(d.source(sql.SourceConfig{Table: "t", Cursor: "id", Reread: true}))
		assert.ElementsMatch(t, upTo(1, 2), p.ids())
		assert.Contains(t, p.warnings(), `the column "old" is gone`)
		assert.Empty(t, p.ids())
	})
}

func TestStartAndAChangeOfCursor(t *testing.T) {
	d := open(t, sqlite)
	d.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME)")
	d.fill("t", 1, 3, func(n int) string { return fmt.Sprint(n, ",", minute(n*24*60)) })
	p := d.pull(sql.SourceConfig{Table: "t", Cursor: "at", Start: "2020-01-03"})
	assert.Equal(t, []int64{2, 3}, p.ids())
	assert.Empty(t, p.ids())

	d.exec("DELETE FROM t WHERE id > 1")
	assert.Empty(t, p.ids())
	assert.Contains(t, p.warnings(), "if the table was restored")

	p.builder.Source(d.source(sql.SourceConfig{Table: "t", Cursor: "id"}))
	assert.ErrorContains(t, p.try(), `earlier runs used the cursor "at"`)
	assert.ErrorContains(t, d.pull(sql.SourceConfig{Table: "t", Cursor: "at", Start: "May"}).try(), "source.querybased.start.value")
}

func TestTheWindowIsBounded(t *testing.T) {
	d := open(t, sqlite)
	d.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, batch int)")
	d.fill("t", 1, 20_000, func(n int) string { return fmt.Sprint(n, ", 1") })

	assert.ErrorContains(t, d.pull(sql.SourceConfig{Table: "t", Cursor: "batch", WindowRows: 100}).try(), "source.querybased.window.max.rows")

	p := d.pull(sql.SourceConfig{Table: "t", Cursor: "id", WindowRows: 100})
	assert.Len(t, p.ids(), 20_000)
	assert.Contains(t, p.warnings(), "the look-back has 1001 rows")

	store := state.Memory()
	p = d.pull(sql.SourceConfig{Table: "t", Cursor: "batch"})
	p.builder.State(store)
	assert.Len(t, p.ids(), 20_000)
	assert.Empty(t, p.ids())
	saved, err := store.Load(t.Context(), "job")
	require.NoError(t, err)
	require.NotEmpty(t, saved.Watermarks["t"].Value)
	assert.Less(t, len(saved.Watermarks["t"].Value), 1000, "a run of keys takes almost no room")
}

// hooked calls a function before each record that a source emits.
type hooked struct {
	*sql.Source
	before func(record.Record) error
}

type hookedOutput struct {
	extractor.Output
	before func(record.Record) error
}

func (h hooked) Extractor(ctx context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	e, err := h.Source.Extractor(ctx, unit)
	return extractor.Func(func(ctx context.Context, out extractor.Output) error {
		return e.Extract(ctx, hookedOutput{out, h.before})
	}), err
}

func (o hookedOutput) Emit(rec record.Record) error {
	if err := o.before(rec); err != nil {
		return err
	}
	return o.Output.Emit(rec)
}

func TestAFailedRangeIsNeitherLostNorRepeated(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)")
		d.fill("t", 1, 400, func(n int) string { return fmt.Sprint(n, ",", minute(n)) })
		for _, failing := range []int64{150, 400} {
			src := d.source(sql.SourceConfig{Table: "t", Cursor: "at", RangeRows: 100})
			p := newPull(t, hooked{src, func(rec record.Record) error {
				if rec.Get("id").Int() == failing {
					return errors.New("no")
				}
				return nil
			}})
			p.builder.Config(runtime.Config{Commit: runtime.CommitPartial, Retries: -1})
			require.Error(t, p.try())
			assert.Equal(t, 4, p.receipt.Units)
			first := p.lastIDs()
			assert.InDelta(t, 300, len(first), 5)

			p.builder.Source(src)
			assert.ElementsMatch(t, upTo(1, 400), append(first, p.ids()...))
			assert.Empty(t, p.ids())
		}
	})
}

func TestAnUpdateDuringTheRunHidesNoOtherRow(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at WALL)")
		d.fill("t", 1, 300, func(n int) string { return fmt.Sprint(n, ",", minute(n)) })
		p := newPull(t, hooked{d.source(sql.SourceConfig{Table: "t", Cursor: "at", RangeRows: 100}), func(rec record.Record) error {
			if rec.Get("id").Int() != 50 {
				return nil
			}
			_, err := d.Exec("UPDATE t SET at = " + minute(500) + " WHERE id IN (10, 150)")
			return err
		}})
		p.builder.Config(runtime.Config{Parallelism: 1})
		assert.ElementsMatch(t, append(upTo(1, 300), 10), p.ids(), "10 was read before and after its change")
		assert.Empty(t, p.ids())
	})
}

// Whatever arrives within the look-back, and whichever ranges fail, each row is published once.
func TestEveryRowOnce(t *testing.T) {
	d, tables := open(t, sqlite), 0
	rapid.Check(t, func(r *rapid.T) {
		const lookBack = 3
		tables++
		table := fmt.Sprint("t", tables)
		d.exec("CREATE TABLE " + table + " (id int" + rapid.SampledFrom([]string{"", " PRIMARY KEY"}).Draw(r, "key") + ", c int)")
		src := d.source(sql.SourceConfig{Table: table, Cursor: "c", LookBackIDs: lookBack, RangeRows: rapid.Int64Range(1, 6).Draw(r, "rows"), MaxRanges: 4})
		defer src.Close()
		var failing int64
		p := newPull(t, hooked{src, func(rec record.Record) error {
			if rec.Get("id").Int() == failing {
				return errors.New("no")
			}
			return nil
		}})
		p.builder.Config(runtime.Config{Retries: -1, Commit: rapid.SampledFrom(
			[]runtime.CommitPolicy{runtime.CommitFull, runtime.CommitSuccessful, runtime.CommitPartial}).Draw(r, "policy")})

		var rows, greatest int64
		var got []int64
		for range rapid.IntRange(1, 4).Draw(r, "runs") {
			for _, step := range rapid.SliceOfN(rapid.Int64Range(-lookBack-1, 6), 0, 10).Draw(r, "steps") {
				cursor := "NULL"
				if step >= -lookBack {
					cursor, greatest = fmt.Sprint(greatest+step), max(greatest, greatest+step)
				}
				rows++
				d.exec(fmt.Sprintf("INSERT INTO %s VALUES (%d, %s)", table, rows, cursor))
			}
			failing = rapid.Int64Range(0, rows).Draw(r, "failing")
			_ = p.try() // it fails if it meets that row
			got = append(got, p.lastIDs()...)
		}
		failing = 0
		require.NoError(r, p.try())
		require.ElementsMatch(r, upTo(1, rows), append(got, p.lastIDs()...))
	})
}
