package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/shape"
	"github.com/weir-ingest/weir/internal/partition"
	"github.com/weir-ingest/weir/internal/spool"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/writer"
)

const noteVersion = 1

// note is a staged file's Extra.
type note struct {
	Version int `json:"version"`
	// Batch comes with the first file of each writer.
	Batch *batch          `json:"batch,omitempty"`
	Stats json.RawMessage `json:"stats,omitempty"` // a datafile.Stats, unless it is a spool file
}

// batch is what one writer staged: data files or, for an upsert, a spool file.
type batch struct {
	Table catalog.Name  `json:"table"`
	Shape shape.Shape   `json:"shape"`
	Held  record.Type   `json:"held"` // see shape.Shape.Narrow
	Terms []layout.Term `json:"terms,omitempty"`
	// Key is set for an upsert.
	Key          []string `json:"key,omitempty"`
	VersionField string   `json:"version_field,omitempty"`

	files []stagedFile
}

type stagedFile struct {
	state.Staged
	stats datafile.Stats
}

// Build implements writer.DataWriterBuilder.
func (s *Sink) Build(ctx context.Context, target writer.Target) (writer.DataWriter, error) {
	name := s.tableOf(target.Dataset)
	t, err := s.lake.find(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &tableWriter{target: target, batch: batch{Table: name}}
	if err := w.begin(ctx, s, t); err != nil {
		return nil, fmt.Errorf("the table %s: %w", name, err)
	}
	return w, nil
}

// tableWriter stages records in the table's types.
type tableWriter struct {
	target  writer.Target
	batch   batch
	mapping *shape.Mapping
	layout  *layout.Layout
	arena   record.Arena

	files *partition.Writer

	changes *spool.Writer
	count   int64
	// key has the positions of the key's columns, and then of the version's.
	key []int
}

func (w *tableWriter) begin(ctx context.Context, s *Sink, t *catalog.Table) error {
	rows, err := s.named(t, w.target.Schema)
	if err == nil && s.config.Mode == Upsert {
		err = w.findKey(s, t, rows)
	}
	if err != nil {
		return err
	}
	d, err := s.designFor(t, rows, w.batch.Key)
	if err != nil {
		return err
	}
	b := &w.batch
	if b.Shape, b.Held, err = d.Narrow(rows); err != nil {
		return err
	}
	b.Terms, w.mapping = layout.TermsOf(d.spec, d.schema), shape.FromRecords(rows, b.Shape.Schema.Type())
	if w.layout, err = layout.New(d.spec, d.schema, b.Shape); err != nil {
		return err
	}
	if b.Key != nil {
		return w.beginChanges(ctx, d)
	}
	folder, err := s.lake.dataFolder(b.Table, t)
	if err != nil {
		return err
	}
	config := s.filesConfig()
	config.Files.Staging, config.Files.Dataset = w.target.Staging, w.target.Dataset
	config.Files.Reject = w.target.Reject
	config.Files.Prepare = func(rec record.Record, arena *record.Arena) ([]record.Value, error) {
		if rec.Change == record.Delete {
			return nil, errDelete
		}
		return w.mapping.Row(rec.Values, arena)
	}
	config.Shape, config.Layout, config.Folder, config.Base = b.Shape, w.layout, folder, w.target.Name
	w.files, err = datafile.NewWriter(ctx, config)
	return err
}

func (s *Sink) filesConfig() datafile.Config {
	c := s.config
	return datafile.Config{Encoder: c.Parquet, Files: partition.Config{FileBytes: c.FileBytes, MemoryBytes: c.MemoryBytes, OpenFiles: c.OpenFiles}}
}

// findKey sets the batch's key and version field, under the table's names.
func (w *tableWriter) findKey(s *Sink, t *catalog.Table, rows record.Type) error {
	key := s.config.Key
	if len(key) == 0 {
		key = w.target.Schema.Key()
	}
	if len(key) == 0 && t != nil {
		for _, id := range t.CurrentSchema().IdentifierFieldIDs {
			name, _ := t.CurrentSchema().FindColumnName(id)
			key = append(key, name)
		}
	}
	if len(key) == 0 {
		return errors.New("an upsert needs a key; set extract.primary.key.fields")
	}
	named := func(name string) (string, error) {
		if slices.ContainsFunc(rows.Fields, func(f record.Field) bool { return f.Name == name }) {
			return name, nil
		}
		i, err := w.target.Schema.Find(name)
		if err != nil {
			return "", err
		}
		return rows.Fields[i].Name, nil
	}
	for _, name := range key {
		name, err := named(name)
		if err != nil {
			return fmt.Errorf("extract.primary.key.fields: %w", err)
		}
		w.batch.Key = append(w.batch.Key, name)
	}
	if version := cmp.Or(s.config.Version, w.target.Schema.VersionField()); version != "" {
		var err error
		if w.batch.VersionField, err = named(version); err != nil {
			return fmt.Errorf("iceberg.version.field: %w", err)
		}
	}
	return nil
}

func (w *tableWriter) beginChanges(ctx context.Context, d design) (err error) {
	schema := w.batch.Shape.Schema
	for _, name := range w.batch.Key {
		i := schema.Index(name)
		if i < 0 || schema.Fields()[i].Kind.Nested() {
			return fmt.Errorf("the key's column %q is nested, or has held only NULL", name)
		}
		w.key = append(w.key, i)
	}
	if i := schema.Index(w.batch.VersionField); i >= 0 {
		w.key = append(w.key, i)
	}
	if err := d.Writable(); err != nil { // since whole rows are rewritten
		return err
	}
	w.changes, err = spool.Create(ctx, w.target.Staging, w.target.Name, schema)
	return err
}

var (
	errDelete  = errors.New("it is a delete, and the table is only appended to; set iceberg.write.mode=upsert")
	errNullKey = errors.New("a key cannot be NULL")
)

func (w *tableWriter) Write(ctx context.Context, records []record.Record) error {
	if w.files != nil {
		return w.files.Write(ctx, records)
	}
	for _, rec := range records {
		w.arena.Reset()
		values, err := w.values(rec)
		if err != nil {
			err = w.target.Reject(rec, err)
		} else {
			w.count++
			err = w.changes.Write(rec.With(w.batch.Shape.Schema, values))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// values returns a record's values in the table's types, or why it cannot have them.
func (w *tableWriter) values(rec record.Record) (values []record.Value, err error) {
	if rec.Change == record.Delete {
		values = w.arena.Values(w.batch.Shape.Schema.Len())
		for n, i := range w.key {
			if values[i], err = w.mapping.Column(i, rec.Values, &w.arena); err != nil && n < len(w.batch.Key) {
				return nil, err
			}
		}
	} else {
		if values, err = w.mapping.Row(rec.Values, &w.arena); err == nil {
			err = w.layout.Check(values)
		}
		if err != nil {
			return nil, err
		}
	}
	for n, name := range w.batch.Key {
		if values[w.key[n]].IsNull() {
			return nil, record.InField(name, errNullKey)
		}
	}
	return values, nil
}

func (w *tableWriter) Commit(ctx context.Context) (staged []state.Staged, err error) {
	if w.files != nil {
		staged, err = w.files.Commit(ctx)
	} else if w.count > 0 {
		staged = []state.Staged{{Dataset: w.target.Dataset, Records: w.count}}
		staged[0].File, err = w.changes.Commit()
	}
	for i := 0; i < len(staged) && err == nil; i++ {
		n := note{Version: noteVersion, Stats: staged[i].Extra}
		if i == 0 {
			n.Batch = &w.batch
		}
		staged[i].Extra, err = json.Marshal(n)
	}
	return staged, err
}

func (w *tableWriter) Close() error {
	if w.files != nil {
		return w.files.Close()
	}
	return w.changes.Close()
}
