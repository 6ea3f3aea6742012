package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/datafile"
	"github.com/weir-ingest/weir/connector/iceberg/internal/layout"
	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/record"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/storage"
)

// edit gathers the change from a table's current snapshot to its next.
type edit struct {
	design
	lake   *Lake
	table  *catalog.Table
	tag    warehouse.Tag
	config datafile.Config
	reader *datafile.Reader

	files   *manifest.Files // once they are needed
	change  manifest.Change
	written []string // locations that are of no use unless the edit is committed
	recoded []string // locations that are of no use once it is
}

func (l *Lake) newEdit(t *catalog.Table, tag warehouse.Tag, config datafile.Config) (e *edit, err error) {
	e = &edit{lake: l, table: t, tag: tag, config: config}
	if e.design, err = designOf(t); err == nil {
		e.config.Folder, err = l.dataFolder(t.Name, t)
	}
	e.reader = datafile.NewReader(l.w, e.Shape, t.NameMapping())
	return e, err
}

// remaining returns the data files of the snapshot that the edit has not removed.
func (e *edit) remaining(ctx context.Context) (_ []*manifest.Entry, err error) {
	if e.files == nil {
		if e.files, err = e.lake.manifests.Current(ctx, e.table); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(e.files.Data), func(file *manifest.Entry) bool { return e.change.Remove[file.FilePath()] }), nil
}

func (e *edit) remove(file *manifest.Entry) {
	if e.change.Remove == nil {
		e.change.Remove = map[string]bool{}
	}
	e.change.Remove[file.FilePath()] = true
}

func (e *edit) removeAll(ctx context.Context) error {
	files, err := e.remaining(ctx)
	for _, file := range files {
		e.remove(file)
	}
	return err
}

// add adds a data file of the table's current spec.
func (e *edit) add(file stagedFile) error {
	partition, err := file.stats.Partition.Values(e.spec, e.schema)
	if err != nil {
		return err
	}
	b, err := file.stats.Describe(file.Staged, e.lake.w.Location(file.File.Name), iceberg.EntryContentData, e.spec, partition)
	if err == nil {
		e.change.Add = append(e.change.Add, b.Build())
	}
	return err
}

// write adds data files with the rows that produce gives, which have the table's shape.
func (e *edit) write(ctx context.Context, produce func(add func(record.Record) error) error) (err error) {
	config := e.config
	config.Shape = e.Shape
	if config.Layout, err = layout.New(e.spec, e.schema, e.Shape); err != nil {
		return err
	}
	files, err := e.writeFiles(ctx, config, produce)
	for i := 0; i < len(files) && err == nil; i++ {
		err = e.add(files[i])
	}
	return err
}

func (e *edit) writeFiles(ctx context.Context, config datafile.Config, produce func(add func(record.Record) error) error) ([]stagedFile, error) {
	config.Base, config.Files.Staging = e.tag.Unique(), e.lake.w.FS
	config.Files.Reject = func(_ record.Record, reason error) error { return reason }
	w, err := datafile.NewWriter(ctx, config)
	if err != nil {
		return nil, err
	}
	var staged []state.Staged
	if err = produce(func(rec record.Record) error { return w.Write(ctx, []record.Record{rec}) }); err == nil {
		staged, err = w.Commit(ctx)
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	files, hidden := make([]stagedFile, len(staged)), make([]storage.Staged, len(staged))
	for i, file := range staged {
		files[i].Staged, hidden[i] = file, file.File
		e.written = append(e.written, e.lake.w.Location(file.File.Name))
		if err := json.Unmarshal(file.Extra, &files[i].stats); err != nil {
			return nil, err
		}
	}
	return files, e.lake.w.Show(ctx, hidden...)
}

// doomed has, for data files, the positions of rows that are to go.
type doomed map[*manifest.Entry][]int64

func (d doomed) files() []*manifest.Entry {
	return slices.SortedFunc(maps.Keys(d), manifest.ByLocation)
}

// copyWithout removes files, and gives add their rows but the doomed ones.
func (e *edit) copyWithout(ctx context.Context, rows doomed, add func(record.Record) error) error {
	for _, entry := range rows.files() {
		file, err := e.files.Open(entry)
		if err != nil {
			return err
		}
		positions := slices.Sorted(slices.Values(rows[entry]))
		err = e.reader.Read(ctx, file, func(rec record.Record) error {
			if len(positions) > 0 && positions[0] == rec.Origin.Position-1 {
				positions = positions[1:]
				return nil
			}
			return add(rec)
		})
		if err != nil {
			return err
		}
		e.remove(entry)
	}
	return nil
}

// markDeleted writes a file of position deletes for each data file. It takes in, and
// replaces, those that name that file alone.
func (e *edit) markDeleted(ctx context.Context, rows doomed) (err error) {
	config := e.config
	config.WholeBounds, config.Layout = true, new(layout.Layout)
	if config.Shape, err = datafile.PositionDeletes(); err != nil {
		return err
	}
	for _, entry := range rows.files() {
		own := slices.DeleteFunc(e.files.DeletesOf(entry), func(d *manifest.Entry) bool { return d.Target() == "" })
		file, err := manifest.Describe(e.table, entry, own)
		if err != nil {
			return err
		}
		positions, err := e.reader.Positions(ctx, file)
		if err != nil {
			return err
		}
		for _, d := range own {
			e.remove(d)
		}
		if positions = slices.Sorted(slices.Values(append(positions, rows[entry]...))); int64(len(positions)) == entry.Count() {
			e.remove(entry)
			continue
		}
		files, err := e.writeFiles(ctx, config, func(add func(record.Record) error) (err error) {
			row := record.New(config.Shape.Schema, record.StringValue(entry.FilePath()), record.Value{})
			for i := 0; i < len(positions) && err == nil; i++ {
				row.Values[1] = record.Int64Value(positions[i])
				err = add(row)
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, f := range files {
			spec := *e.table.PartitionSpecByID(int(entry.SpecID()))
			b, err := f.stats.Describe(f.Staged, e.lake.w.Location(f.File.Name), iceberg.EntryContentPosDeletes, spec, entry.Partition())
			if err != nil {
				return err
			}
			e.change.Add = append(e.change.Add, b.ReferencedDataFile(entry.FilePath()).Build())
		}
	}
	return nil
}

// removePartitions removes the earlier rows of the partitions that the edit adds to.
// Files of an earlier spec are looked into.
func (e *edit) removePartitions(ctx context.Context) error {
	touched := map[string]bool{}
	for _, file := range e.change.Add {
		touched[layout.KeyOf(file, e.spec)] = true
	}
	files, err := e.remaining(ctx)
	if err != nil {
		return err
	}
	partitions, err := layout.New(e.spec, e.schema, e.Shape)
	if err != nil {
		return err
	}
	rows := doomed{}
	var key []byte
	for _, entry := range files {
		if int(entry.Group.Spec) == e.spec.ID() {
			if touched[entry.Group.Key] {
				e.remove(entry)
			}
			continue
		}
		file, err := e.files.Open(entry)
		if err != nil {
			return err
		}
		err = e.reader.ReadSome(ctx, file, partitions.Sources(), func(rec record.Record) error {
			if key = partitions.AppendKey(key[:0], rec.Values); touched[string(key)] {
				rows[entry] = append(rows[entry], rec.Origin.Position-1)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return e.write(ctx, func(add func(record.Record) error) error { return e.copyWithout(ctx, rows, add) })
}

// commit makes the edit the table's next snapshot. It deletes what it wrote only if
// that is certain not to have happened.
func (e *edit) commit(ctx context.Context, more ...table.Update) error {
	draft, err := e.lake.manifests.Write(ctx, e.table, e.change, e.tag)
	e.written = append(e.written, draft.Written...)
	if err != nil {
		e.discard(ctx)
		return err
	}
	_, err = e.lake.catalog.Commit(ctx, e.table, append(draft.Updates, more...), e.tag)
	if errors.Is(err, catalog.ErrLost) {
		e.discard(ctx)
	}
	return err
}

func (e *edit) discard(ctx context.Context) {
	_ = e.lake.w.Delete(ctx, e.written...) // else they are orphans
}
