package iceberg_test

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/runtime"
	"github.com/weir-ingest/weir/source"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

const events = "demo.events"

// world is a lake, and a job whose source the test fills.
type world struct {
	*testing.T
	dir    string
	place  storage.FS
	config iceberg.Config
	store  state.Store
	source *weirtest.Source[record.Record]
}

func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	return &world{t, dir, storage.Local(dir), iceberg.Config{Warehouse: dir, CatalogName: "lake"}, state.Memory(), weirtest.NewSource[record.Record]()}
}

// another returns a second job on the same lake. Its name is to be given to job.
func (w *world) another() *world {
	return &world{w.T, w.dir, w.place, w.config, state.Memory(), weirtest.NewSource[record.Record]()}
}

func (w *world) lakeOn(place storage.FS) *iceberg.Lake {
	lake, err := iceberg.NewLake(place, w.config)
	require.NoError(w, err)
	w.Cleanup(func() { _ = lake.Close() })
	return lake
}

func (w *world) lake() *iceberg.Lake { return w.lakeOn(w.place) }

func (w *world) sinkOn(place storage.FS, c iceberg.SinkConfig) *iceberg.Sink {
	if c.Table == "" {
		c.Table = events
	}
	sink, err := iceberg.NewSink(w.lakeOn(place), c)
	require.NoError(w, err)
	return sink
}

func (w *world) job(name string, src source.Source, sink *iceberg.Sink) *runtime.Builder {
	return runtime.NewJob(name).Source(src).To(sink, sink).State(w.store).Rejects(new(storage.Memory)).Config(runtime.Config{Backoff: time.Millisecond})
}

func run(ctx context.Context, b *runtime.Builder) (runtime.Receipt, error) {
	job, err := b.Build()
	if err != nil {
		return runtime.Receipt{}, err
	}
	defer job.Close()
	return job.Run(ctx)
}

// try runs the job on more records, as a new process would.
func (w *world) try(c iceberg.SinkConfig, records ...record.Record) (runtime.Receipt, error) {
	w.source.Add(records...)
	return run(w.Context(), w.job("j", w.source, w.sinkOn(w.place, c)))
}

func (w *world) write(c iceberg.SinkConfig, records ...record.Record) runtime.Receipt {
	w.Helper()
	receipt, err := w.try(c, records...)
	require.NoError(w, err)
	return receipt
}

// read returns a table's rows as sorted JSON, through the source.
func (w *world) read(table string) ([]string, error) {
	src, err := iceberg.NewSource(w.lake(), iceberg.SourceConfig{Table: table})
	require.NoError(w, err)
	sink := new(weirtest.Sink)
	if _, err = run(w.Context(), weirtest.NewJob(src).To(sink, sink)); err != nil && strings.Contains(err.Error(), "has no table") {
		err = nil
	}
	return slices.Sorted(slices.Values(sink.Lines())), err
}

func (w *world) rows() []string {
	w.Helper()
	rows, err := w.read(events)
	require.NoError(w, err)
	return rows
}

func (w *world) snapshots() []iceberg.Snapshot {
	all, err := w.lake().Snapshots(w.Context(), events)
	require.NoError(w, err)
	return all
}

func (w *world) files(suffix string) (paths []string) {
	require.NoError(w, filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// pyiceberg runs a script that has the catalog as lake, and rows() for the sorted rows of demo.events.
func (w *world) pyiceberg(script string) string {
	w.Helper()
	return testenv.Python(w, `
import sys, pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
lake = SqlCatalog("lake", uri=f"sqlite:///{sys.argv[1]}/catalog.db", warehouse=f"file://{sys.argv[1]}")
table = lambda: lake.load_table("demo.events")
rows = lambda **how: sorted((tuple(row.values()) for row in table().scan(**how).to_arrow().to_pylist()), key=repr)
`+script, w.dir)
}

var zoned = record.MustSchema(record.Col("id", record.Int64), record.Col("zone", record.String))

func row(id int, zone string) record.Record {
	return record.New(zoned, record.Int64Value(int64(id)), record.StringValue(zone))
}

func gone(id int) record.Record {
	rec := record.New(zoned, record.Int64Value(int64(id)), record.Value{})
	rec.Change = record.Delete
	return rec
}

func line(id int, zone string) string { return fmt.Sprintf(`{"id":%d,"zone":%q}`, id, zone) }

// parse makes a record of JSON.
func parse(t *testing.T, schema *record.Schema, text string) record.Record {
	typ := schema.Type()
	v, err := record.ParseJSON(&typ, []byte(text))
	require.NoError(t, err)
	return record.New(schema, v.Values()...)
}

// eachUpsert runs a test with copy-on-write and with merge-on-read.
func eachUpsert(t *testing.T, test func(w *world, c iceberg.SinkConfig)) {
	for name, mergeOnRead := range map[string]bool{"copy-on-write": false, "merge-on-read": true} {
		t.Run(name, func(t *testing.T) {
			test(newWorld(t), iceberg.SinkConfig{Mode: iceberg.Upsert, Key: []string{"id"}, MergeOnRead: mergeOnRead})
		})
	}
}

// hooked is a place that calls a function before it reveals a file.
type hooked struct {
	storage.FS
	before func(name string) error
}

func (h hooked) Reveal(ctx context.Context, file storage.Staged) error {
	if err := h.before(file.Name); err != nil {
		return err
	}
	return h.FS.Reveal(ctx, file)
}
