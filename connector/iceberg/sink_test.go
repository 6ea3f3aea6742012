package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
)

func field(name string, t record.Type) record.Field {
	t.Nullable = true
	return record.Field{Name: name, Type: t}
}

func allTypes() *record.Schema {
	text := record.Type{Kind: record.String}
	return record.MustSchema(record.Col("b", record.Bool), record.Col("i", record.Int32), record.Col("l", record.Int64),
		record.Col("f", record.Float32), record.Col("d", record.Float64), field("n", record.Type{Kind: record.Decimal, Precision: 38, Scale: 18}),
		record.Col("s", record.String), record.Col("y", record.Bytes), record.Col("day", record.Date), record.Col("t", record.Time),
		record.Col("ts", record.Timestamp), field("wall", record.Type{Kind: record.Timestamp}), record.Col("u", record.UUID), record.Col("j", record.JSON),
		field("list", record.Type{Kind: record.List, Elem: &text}), field("map", record.Type{Kind: record.Map, Key: &text, Elem: &text}),
		field("in", record.Type{Kind: record.Struct, Fields: []record.Field{record.Col("x", record.Int64)}}))
}

const allValues = `{"b":true,"i":-7,"l":7205759403792793601,"f":1.5,"d":-0.1,"n":-98765432109876543210.000000000000000007,"s":"é","y":"AAE=",` +
	`"day":"1500-03-01","t":"08:00:00.000400","ts":"1969-12-31T23:30:00Z","wall":"9999-12-31T23:59:59","u":"f79c3e09-677c-4bbd-a479-3f349cb785e7",` +
	`"j":{"a":1},"list":["p"],"map":{"k":"v"},"in":{"x":0}}`

func TestPyicebergReadsEveryType(t *testing.T) {
	w, schema := newWorld(t), allTypes()
	w.write(iceberg.SinkConfig{}, parse(t, schema, allValues), parse(t, schema, `{}`))
	assert.Equal(t, "True|-7|7205759403792793601|1.5|-0.1|-98765432109876543210.000000000000000007|é|b'\\x00\\x01'|1500-03-01|08:00:00.000400|"+
		`1969-12-31 23:30:00+00:00|9999-12-31 23:59:59|f79c3e09-677c-4bbd-a479-3f349cb785e7|{"a":1}|['p']|[('k', 'v')]|{'x': 0}`+"\n{None}",
		w.pyiceberg(`empty, full = rows(); print(*full, sep="|"); print(set(empty))`))
}

// pyiceberg applies the transforms itself to prune, so a wrong partition loses the row.
func TestPyicebergFindsRowsThroughEachTransform(t *testing.T) {
	w, schema := newWorld(t), allTypes()
	for _, by := range []string{
		"hour(ts), year(day), month(wall), b, s", "day(ts), bucket(16, l), bucket(7, s), bucket(5, n), bucket(9, day), truncate(10, i)", "truncate(1, s), bucket(3, u), n, t",
	} {
		w.write(iceberg.SinkConfig{PartitionBy: by}, parse(t, schema, allValues), parse(t, schema, `{}`))
	}
	assert.Equal(t, "3 6\n{(3, 3)}", w.pyiceberg(`
print(len(table().specs()), len(list(table().scan().plan_files())))
print({(len(rows(row_filter=f)), len(list(table().scan(row_filter=f).plan_files()))) for f in [
    "ts = '1969-12-31T23:30:00+00:00'", "day = '1500-03-01'", "wall = '9999-12-31T23:59:59'", "l = 7205759403792793601", "s = 'é'", "i = -7",
    "n = -98765432109876543210.000000000000000007", "s is null"]})`))
}

func TestStatisticsLetReadersSkipFiles(t *testing.T) {
	w := newWorld(t)
	for id := range 5 {
		w.write(iceberg.SinkConfig{}, row(10*id, strings.Repeat("z", 100)), row(10*id+5, "a"))
	}
	assert.Len(t, w.snapshots(), 5)
	assert.Equal(t, "1 5", w.pyiceberg(`print(len(list(table().scan("id = 25").plan_files())), len(rows(row_filter="zone = '" + "z" * 100 + "'")))`))
}

func TestSchemasEvolveWithoutRewriting(t *testing.T) {
	w := newWorld(t)
	nested := func(fields ...record.Field) record.Field {
		return field("in", record.Type{Kind: record.Struct, Fields: fields})
	}
	first := record.MustSchema(record.Col("id", record.Int32), record.Col("old", record.String), nested(record.Col("x", record.Int64), record.Col("y", record.Int64)))
	w.write(iceberg.SinkConfig{}, parse(t, first, `{"id":1,"old":"a","in":{"x":1,"y":2}}`))
	old := w.files(".parquet")
	w.pyiceberg(`table().update_schema().delete_column("in.x").commit()`)

	second := record.MustSchema(record.Col("id", record.Int64), record.Col("old", record.String), nested(record.Col("x", record.Int64)), record.Col("more", record.Bool))
	w.write(iceberg.SinkConfig{Rename: map[string]string{"old": "new"}}, parse(t, second, `{"id":5000000000,"old":"b","in":{"x":3},"more":true}`))
	assert.Equal(t, "['id', 'new', 'in', 'more'] [(1, 'a', {'y': 2, 'x': None}, None), (5000000000, 'b', {'y': None, 'x': 3}, True)]",
		w.pyiceberg(`print([f.name for f in table().schema().fields], rows())`))
	assert.Equal(t, []string{`{"id":1,"new":"a","in":{"y":2,"x":null},"more":null}`, `{"id":5000000000,"new":"b","in":{"y":null,"x":3},"more":true}`}, w.rows())
	assert.Subset(t, w.files(".parquet"), old)
}

func TestAValueThatTheTableCannotHoldIsRejected(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	other, floats := w.another(), record.MustSchema(record.Col("id", record.Float64))
	other.source.Add(parse(t, floats, `{"id":2}`), parse(t, floats, `{"id":5.75}`), gone(1))
	receipt, err := run(t.Context(), other.job("other", other.source, w.sinkOn(w.place, iceberg.SinkConfig{})))
	require.NoError(t, err)
	assert.EqualValues(t, 2, receipt.Rejected)
	assert.Equal(t, []string{line(1, "a"), `{"id":2,"zone":null}`}, w.rows())
}

func TestOverwrite(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"), row(2, "b"))
	byZone := iceberg.SinkConfig{Mode: iceberg.OverwritePartitions, PartitionBy: "zone"}
	w.write(byZone, row(3, "a"), row(4, "c"))
	assert.Equal(t, []string{line(2, "b"), line(3, "a"), line(4, "c")}, w.rows(), "a file of the earlier spec is split")
	w.write(byZone, row(5, "c"))
	assert.Equal(t, "[(2, 'b'), (3, 'a'), (5, 'c')]", w.pyiceberg(`print(rows())`))
	w.write(iceberg.SinkConfig{Mode: iceberg.Overwrite}, row(6, "d"))
	assert.Equal(t, []string{line(6, "d")}, w.rows())
}

// units is a source with a work unit for each list of records.
type units [][]record.Record

func (u units) Plan(context.Context, state.Snapshot) (plan state.Plan, _ error) {
	for i := range u {
		plan.Units = append(plan.Units, state.WorkUnit{Key: fmt.Sprint(i), End: []byte{byte(i)}})
	}
	return plan, nil
}

func (u units) Extractor(_ context.Context, unit state.WorkUnit) (extractor.Extractor, error) {
	return extractor.Func(func(_ context.Context, out extractor.Output) (err error) {
		for _, rec := range u[unit.End[0]] {
			err = errors.Join(err, out.Emit(rec))
		}
		return err
	}), nil
}

var _ source.Source = units{}

func TestDatasetsGoToTheirOwnTables(t *testing.T) {
	w := newWorld(t)
	in := func(dataset string, rec record.Record) record.Record {
		rec.Schema = rec.Schema.WithDataset(dataset)
		return rec
	}
	c := iceberg.SinkConfig{Table: "demo.{dataset}"}
	w.write(c, in("public.a", row(1, "x")), in("events", row(2, "y")))
	w.write(c, in("events", row(3, "z")))
	rows, err := w.read("demo.public_a")
	require.NoError(t, err)
	assert.Equal(t, []string{line(1, "x")}, rows)
	assert.Equal(t, []string{line(2, "y"), line(3, "z")}, w.rows())

	w.pyiceberg(`lake.drop_table("demo.public_a")`)
	_, err = w.try(c, in("events", row(4, "z")))
	assert.ErrorIs(t, err, publisher.ErrMarker)
	assert.ErrorContains(t, err, "demo.public_a")
}

func TestTasksThatAddDifferentColumnsShareACommit(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	with := func(name string) []record.Record {
		return []record.Record{parse(t, record.MustSchema(record.Col("id", record.Int64), record.Col(name, record.String)), `{"id":2,"`+name+`":"`+name+`"}`)}
	}
	_, err := run(t.Context(), w.job("j", units{with("p"), with("q")}, w.sinkOn(w.place, iceberg.SinkConfig{})))
	require.NoError(t, err)
	assert.Equal(t, "[(1, 'a', None, None), (2, None, 'p', None), (2, None, None, 'q')]", w.pyiceberg(`print(rows())`))
	assert.Len(t, w.files(".parquet"), 3)
}

func TestALostStateOrTableIsARefusal(t *testing.T) {
	w := newWorld(t)
	w.write(iceberg.SinkConfig{}, row(1, "a"))
	store := w.store
	w.store = state.Memory()
	_, err := w.try(iceberg.SinkConfig{})
	assert.ErrorIs(t, err, publisher.ErrMarker)

	ledger := w.files(".iceberg")[0]
	require.NoError(t, os.Rename(ledger, ledger+".away"))
	_, err = w.try(iceberg.SinkConfig{})
	assert.ErrorIs(t, err, publisher.ErrMarker, "the table alone remembers the job")
	require.NoError(t, os.Rename(ledger+".away", ledger))

	w.store = store
	require.NoError(t, os.Remove(filepath.Join(w.dir, "catalog.db")))
	_, err = w.try(iceberg.SinkConfig{}, row(2, "b"))
	assert.ErrorIs(t, err, publisher.ErrMarker)

	job, err := w.job("j", w.source, w.sinkOn(w.place, iceberg.SinkConfig{})).Build()
	require.NoError(t, err)
	require.NoError(t, job.Reset(t.Context()))
	w.write(iceberg.SinkConfig{})
	assert.Equal(t, []string{line(1, "a"), line(2, "b")}, w.rows())
}

func TestTwoJobsAppendAtOnce(t *testing.T) {
	w := newWorld(t)
	var group errgroup.Group
	for n, job := range []*world{w, w.another()} {
		sink := w.sinkOn(w.place, iceberg.SinkConfig{})
		group.Go(func() (err error) {
			for id := 0; id < 15 && err == nil; id++ {
				job.source.Add(row(id, fmt.Sprint(n)))
				_, err = run(t.Context(), job.job(fmt.Sprint(n), job.source, sink))
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, w.rows(), 30)
	assert.Len(t, w.snapshots(), 30)
}

func TestAppendToATableThatPyicebergMade(t *testing.T) {
	w := newWorld(t)
	w.pyiceberg(`
lake.create_namespace("demo")
data = pa.table({"zone": ["a"], "id": [1]})
with lake.create_table("demo.events", data.schema).update_spec() as spec: spec.add_identity("zone")
table().append(data)`)
	w.write(iceberg.SinkConfig{}, row(2, "b"))
	w.write(iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}}, row(1, "c"))
	assert.Equal(t, "[('b', 2), ('c', 1), ('d', 3)]", w.pyiceberg(`table().append(pa.table({"zone": ["d"], "id": [3]})); print(rows())`))
}

func TestWhatIsWrongIsNamed(t *testing.T) {
	w := newWorld(t)
	_, err := iceberg.NewSink(w.lake(), iceberg.SinkConfig{Table: "events", Mode: "merge", PartitionBy: "week(ts)"})
	for _, key := range []string{"iceberg.table", "iceberg.write.mode", "iceberg.partition.by"} {
		assert.ErrorContains(t, err, key)
	}
	w.source.Add(row(1, "a"))
	for want, c := range map[string]iceberg.SinkConfig{
		`no column "ts"`: {PartitionBy: "day(ts)"}, "does not apply": {PartitionBy: "day(zone)"},
		"needs a key": {Mode: iceberg.Upsert}, "extract.primary.key.fields": {Mode: iceberg.Upsert, Key: []string{"nope"}},
	} {
		_, err := w.try(c)
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, w.files(".json"))
}
