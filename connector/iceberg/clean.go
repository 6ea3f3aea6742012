package iceberg

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
	"github.com/weir-ingest/weir/storage"
)

// Clean deletes orphans: files in the table's data and metadata folders that it does not
// need, and that are older than the given age. At any age it spares the files of Weir's
// pending commits and running tasks. Only the age spares another engine's; see OrphanAge.
func (l *Lake) Clean(ctx context.Context, name string, olderThan time.Duration) (done Tidied, err error) {
	err = l.tend(ctx, catalog.Name(name), func(t *catalog.Table, _ warehouse.Tag) error {
		if !t.Properties().GetBool(gcProperty, true) {
			return errors.New("it shares its files, since " + gcProperty + " is false")
		}
		// In this order, a listed file of a commit is in a ledger or else in the table.
		files, err := l.filesOf(ctx, t, time.Now().Add(-olderThan))
		if err != nil {
			return err
		}
		if files, err = l.withoutPending(ctx, t.Name, files); err != nil {
			return err
		}
		if t, err = l.load(ctx, t.Name); err != nil {
			return err
		}
		needed, err := l.needed(ctx, t)
		if err != nil {
			return err
		}
		var orphans []string
		for _, file := range files {
			if !needed[file.Name] {
				orphans = append(orphans, l.w.Location(file.Name))
			}
		}
		done.Removed = len(orphans)
		return l.w.Delete(ctx, orphans...)
	})
	return done, err
}

func (l *Lake) filesOf(ctx context.Context, t *catalog.Table, before time.Time) (files []storage.Info, err error) {
	for _, folder := range []string{"data", "metadata"} {
		dir, err := l.w.Name(t.Folder(folder))
		if err != nil {
			return nil, err
		}
		found, err := l.w.Below(ctx, dir)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return slices.DeleteFunc(files, func(file storage.Info) bool {
		known := path.Ext(file.Name) == ".parquet" || path.Ext(file.Name) == ".avro" || catalog.IsMetadataFile(file.Name)
		return !known || file.ModTime.After(before)
	}), nil
}

// withoutPending leaves out the files of commits that the table does not have yet.
func (l *Lake) withoutPending(ctx context.Context, name catalog.Name, files []storage.Info) ([]storage.Info, error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return nil, err
	}
	for property := range t.Properties() {
		sink, ok := strings.CutPrefix(property, writerProperty)
		if !ok {
			continue
		}
		book, err := l.loadLedger(ctx, sink)
		if err != nil {
			return nil, err
		}
		if book.Tables[name] != markerOf(t, sink) {
			tag := warehouse.NewTag(sink, string(name))
			files = slices.DeleteFunc(files, func(file storage.Info) bool { return tag.Marks(file.Name) || slices.Contains(book.Files, file.Name) })
		}
	}
	// A metadata file of a later version may be about to become the current one.
	return slices.DeleteFunc(files, func(file storage.Info) bool { return catalog.FileVersion(file.Name) > catalog.FileVersion(t.File) }), nil
}

// needed returns the names of the files that a table refers to.
func (l *Lake) needed(ctx context.Context, t *catalog.Table) (map[string]bool, error) {
	needed, err := l.manifests.Reachable(ctx, t, t.Snapshots())
	if err != nil {
		return nil, err
	}
	locations := []string{t.File}
	for entry := range t.PreviousFiles() {
		locations = append(locations, entry.MetadataFile)
	}
	for file := range t.PartitionStatistics() {
		locations = append(locations, file.StatisticsPath)
	}
	for _, location := range locations {
		name, err := l.w.Name(location)
		if err != nil {
			return nil, err
		}
		needed[name] = true
	}
	return needed, nil
}
