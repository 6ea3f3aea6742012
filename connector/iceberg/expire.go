package iceberg

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/weir-ingest/weir/connector/iceberg/internal/catalog"
	"github.com/weir-ingest/weir/connector/iceberg/internal/manifest"
	"github.com/weir-ingest/weir/connector/iceberg/internal/warehouse"
)

// Snapshot describes a table at one moment.
type Snapshot struct {
	ID        int64     `json:"id"`
	Time      time.Time `json:"time"`
	Operation string    `json:"operation"` // append, overwrite, delete, or replace for a compaction
	Current   bool      `json:"current"`
	// Records counts the rows of the data files, those that delete files name included.
	Records     int64 `json:"records"`
	DataFiles   int64 `json:"data_files"`
	DeleteFiles int64 `json:"delete_files"`
}

func oldestFirst(t *catalog.Table) []table.Snapshot {
	return slices.SortedStableFunc(slices.Values(t.Snapshots()), func(a, b table.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
}

// Snapshots lists a table's snapshots, oldest first.
func (l *Lake) Snapshots(ctx context.Context, name string) (all []Snapshot, err error) {
	t, err := l.load(ctx, catalog.Name(name))
	if err != nil {
		return nil, err
	}
	for _, s := range oldestFirst(t) {
		shown := Snapshot{ID: s.SnapshotID, Time: time.UnixMilli(s.TimestampMs).UTC(), Current: t.Head() != nil && *t.Head() == s.SnapshotID}
		if s.Summary != nil {
			shown.Operation = string(s.Summary.Operation)
		}
		shown.Records, _ = manifest.Count(&s, "total-records")
		shown.DataFiles, _ = manifest.Count(&s, "total-data-files")
		shown.DeleteFiles, _ = manifest.Count(&s, "total-delete-files")
		all = append(all, shown)
	}
	return all, nil
}

// Expire drops snapshots, and deletes the files that only they needed. It leaves the
// newest keep, those that a branch or tag names, and those that were the newest less
// than olderThan ago, which a reader may still be scanning.
func (l *Lake) Expire(ctx context.Context, name string, keep int, olderThan time.Duration) (done Tidied, err error) {
	err = l.tend(ctx, catalog.Name(name), func(t *catalog.Table, tag warehouse.Tag) error {
		expired := expendable(t, keep, time.Now().Add(-olderThan))
		if len(expired) == 0 {
			return nil
		}
		files, err := l.manifests.Reachable(ctx, t, expired)
		if err != nil {
			return err
		}
		err = untilWon(ctx, func() (err error) {
			if t, err = l.load(ctx, catalog.Name(name)); err != nil {
				return err
			}
			var ids []int64
			for _, s := range expendable(t, keep, time.Now().Add(-olderThan)) {
				if slices.ContainsFunc(expired, func(e table.Snapshot) bool { return e.SnapshotID == s.SnapshotID }) {
					ids = append(ids, s.SnapshotID)
				}
			}
			if done.Snapshots = len(ids); len(ids) > 0 {
				t, err = l.catalog.Commit(ctx, t, []table.Update{table.NewRemoveSnapshotsUpdate(ids, false)}, tag)
			}
			return err
		})
		if err != nil {
			return err
		}
		needed, err := l.manifests.Reachable(ctx, t, t.Snapshots())
		if err != nil {
			return err
		}
		var locations []string
		for file := range files {
			if !needed[file] && t.Properties().GetBool(gcProperty, true) {
				locations = append(locations, l.w.Location(file))
			}
		}
		done.Removed = len(locations)
		return l.w.Delete(ctx, locations...)
	})
	return done, err
}

// gcProperty is false in a table that shares its files with another.
const gcProperty = "gc.enabled"

func expendable(t *catalog.Table, keep int, before time.Time) (expired []table.Snapshot) {
	named := map[int64]bool{}
	for _, ref := range t.Refs() {
		named[ref.SnapshotID] = true
	}
	all := oldestFirst(t)
	for i := 0; i < len(all)-max(keep, 1); i++ {
		if !named[all[i].SnapshotID] && all[i+1].TimestampMs <= before.UnixMilli() {
			expired = append(expired, all[i])
		}
	}
	return expired
}
